"""Finding SKILL.md files, and telling cheaply whether any has come, gone or changed.

A search leaves a stamp for each folder that it listed and each file that it found. A folder's stamp changes
when an entry is added or removed, so comparing the stamps proves the search still right without repeating it.
"""

from __future__ import annotations

import os
import time

from nafuda.base.record import Record
from nafuda.skills.document import FILE_NAME

Stamp = tuple[int, ...]

MAX_FOLDERS, _DEEPEST = 20_000, 12
_NEVER = frozenset({".git", ".hg", ".archive", ".hub", ".venv", "venv", "node_modules", "__pycache__"})
_OF_A_SKILL = frozenset({"references", "templates", "assets", "scripts"})
_ABSENT: Stamp = ()
_TOO_FRESH: Stamp = (0,)


class Search(Record):
    files: dict[str, str]  # each path and its source, in order of precedence
    stamps: dict[str, Stamp]
    failures: dict[str, str]  # folders that could not be searched, and why


def stamp(path: str) -> Stamp:
    try:
        status = os.stat(path)
    except (OSError, ValueError):
        return _ABSENT
    return status.st_ctime_ns, status.st_mtime_ns, status.st_size, status.st_ino


def unchanged(stamps: dict[str, Stamp]) -> bool:
    return all(stamp(path) == before for path, before in stamps.items())


def search(places: list[tuple[str, str]]) -> Search:
    """The skill files under each (folder, source). Links are followed, and no folder is entered twice."""
    found, entered = Search({}, {}, {}), set()
    for top, source in places:
        waiting, room = [(top, 0)], MAX_FOLDERS
        while waiting and room:
            folder, depth = waiting.pop()
            found.stamps[folder] = _settled_stamp(folder)
            try:
                status = os.stat(folder)
                if (status.st_dev, status.st_ino) in entered:
                    continue
                entered.add((status.st_dev, status.st_ino))
                file, below = _contents(folder)
            except OSError as error:
                if source == "folder" or not isinstance(error, FileNotFoundError):
                    found.failures[folder] = f"this folder cannot be read: {error.strerror}."
                continue
            if file:
                found.files[file], found.stamps[file] = source, _settled_stamp(file)
            if depth < _DEEPEST:
                waiting += [(path, depth + 1) for path in reversed(below)]
            room -= 1
        if waiting:
            found.failures[top] = f"the search stopped at {MAX_FOLDERS:,} folders. Name a narrower one."
    return found


def _contents(folder: str) -> tuple[str, list[str]]:
    """A folder's own skill file, if it has one, and the folders in it that may hold more."""
    with os.scandir(folder) as listing:
        entries = sorted(listing, key=lambda entry: entry.name)
    if any(entry.name == "pyvenv.cfg" for entry in entries):
        return "", []
    file = next((entry.path for entry in entries if entry.name.lower() == FILE_NAME.lower()), "")
    skipped = _NEVER | _OF_A_SKILL if file else _NEVER
    return file, [entry.path for entry in entries if entry.name not in skipped and os.path.isdir(entry)]


def _settled_stamp(path: str) -> Stamp:
    """Two changes within one tick of the file system's clock leave one stamp, so a new one is no proof."""
    if not (taken := stamp(path)):
        return taken
    tick = 0.02 if taken[0] % 10**9 else 2.0
    return _TOO_FRESH if abs(time.time() - taken[0] / 1e9) < tick else taken
