"""The folder that holds this user's store, caches and log."""

import os
import sys

from nafuda.base.variables import absolute_path, getenv


def home() -> str:
    """Return NAFUDA_HOME, or else the platform's usual folder for a user's data."""
    if chosen := getenv("NAFUDA_HOME"):
        return absolute_path(chosen)
    if sys.platform == "darwin":
        return os.path.expanduser("~/Library/Application Support/nafuda")
    return os.path.join(getenv("XDG_DATA_HOME") or os.path.expanduser("~/.local/share"), "nafuda")


def private_folder(*parts: str) -> str:
    """Return the home or a folder in it. If it is missing, create it so that only its owner can enter."""
    path = home()
    os.makedirs(path, 0o700, exist_ok=True)
    for part in parts:
        path = os.path.join(path, part)
        os.makedirs(path, 0o700, exist_ok=True)
    return path
