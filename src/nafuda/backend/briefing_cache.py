"""Keeping notes that are known not to hold out of the briefings that hooks have cached on this machine."""

from __future__ import annotations

import os
import shutil

from nafuda.base.files import write_atomically
from nafuda.base.home import home, private_folder


def invalidate(labels: list[str]) -> None:
    """Remove the lines that open with these labels. The change is stored already, so this never fails."""
    openings = tuple(label.encode("utf-8", "replace") for label in labels)
    for folder, _, names in os.walk(os.path.join(home(), "cache", "briefings")):
        for name in filter(str.isalnum, names):  # the others are passing between hooks
            try:
                with open(path := os.path.join(folder, name), "rb") as file:
                    lines = file.readlines()
                if len(kept := [line for line in lines if not line.startswith(openings, 2)]) < len(lines):
                    write_atomically(path, b"".join(kept))
            except OSError:
                pass


def drop_cached_briefings() -> None:
    shutil.rmtree(private_folder("cache", "briefings"), ignore_errors=True)
