"""nafuda's own log: what went wrong where nobody may have been looking. `doctor` reads it back."""

from __future__ import annotations

import os

from nafuda.base import clock, jsonlite
from nafuda.base.home import home, private_folder
from nafuda.base.record import Record
from nafuda.base.text import clip

_FILE_BYTES = 256 * 1024  # then it takes the place of the one older file
_MESSAGE_BYTES = 2000


class LogEntry(Record):
    time: str
    level: str
    project: str  # its folder
    message: str


def path() -> str:
    return os.path.join(home(), "nafuda.log")


def files() -> list[str]:
    """Oldest first."""
    return list(filter(os.path.isfile, (f"{path()}.1", path())))


def warn(project: str, message: str, level: str = "warning") -> None:
    """Never fails: whoever calls this is already dealing with a failure."""
    line = jsonlite.dumps(LogEntry(clock.now(), level, project, clip(message, _MESSAGE_BYTES)).fields())
    try:
        private_folder()
        with open(os.open(path(), os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o600), "ab", buffering=0) as file:
            file.write(f"{line}\n".encode())
            if file.tell() > _FILE_BYTES:
                os.replace(path(), f"{path()}.1")
    except OSError:
        pass


def entries() -> list[LogEntry]:
    """Oldest first."""
    found = []
    for name in files():
        with open(name, encoding="utf-8", errors="replace") as file:
            for line in file:
                try:
                    fields = jsonlite.loads(line)
                    found.append(LogEntry(*(str(fields[field]) for field in LogEntry._fields)))
                except (ValueError, TypeError, KeyError):
                    continue  # cut short by a full disk
    return found
