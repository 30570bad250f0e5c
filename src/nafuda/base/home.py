"""The folder that holds this user's store, caches and log."""

import os
import sys

from nafuda.base.variables import getenv


def home() -> str:
    if chosen := getenv("NAFUDA_HOME"):
        return os.path.abspath(os.path.expanduser(chosen))
    if sys.platform == "darwin":
        return os.path.expanduser("~/Library/Application Support/nafuda")
    return os.path.join(getenv("XDG_DATA_HOME") or os.path.expanduser("~/.local/share"), "nafuda")


def private_folder(*parts: str) -> str:
    """The home, or a folder in it, made if need be so that only its owner can enter."""
    path = home()
    os.makedirs(path, 0o700, exist_ok=True)
    for part in parts:
        path = os.path.join(path, part)
        os.makedirs(path, 0o700, exist_ok=True)
    return path
