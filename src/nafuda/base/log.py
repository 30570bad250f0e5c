"""nafuda's own log: what went wrong where nobody may have been looking. `doctor` reads it back."""

import json
import os
from contextlib import suppress

from nafuda.base import clock
from nafuda.base.home import home, private_folder
from nafuda.base.record import Record
from nafuda.base.text import clip

_MAX_FILE_BYTES = 256 * 1024  # then the file is rotated, and one older file is kept
_MAX_MESSAGE_BYTES = 2000


class LogEntry(Record):
    time: str
    level: str
    project: str  # its folder
    message: str


def path() -> str:
    return os.path.join(home(), "nafuda.log")


def files() -> list[str]:
    """Return the log files that exist, oldest first."""
    return list(filter(os.path.isfile, (f"{path()}.1", path())))


def warn(project: str, message: str, level: str = "warning") -> None:
    """Append an entry. This never fails, since the caller is already dealing with a failure."""
    entry = LogEntry(clock.now(), level, project, clip(message, _MAX_MESSAGE_BYTES))
    line = json.dumps(entry.fields(), separators=(",", ":"))
    with suppress(OSError):
        private_folder()
        with open(os.open(path(), os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o600), "ab", buffering=0) as file:
            file.write(f"{line}\n".encode())
            if file.tell() > _MAX_FILE_BYTES:
                os.replace(path(), f"{path()}.1")


def entries() -> list[LogEntry]:
    """Return every entry, oldest first."""
    found = []
    for name in files():
        with open(name, encoding="utf-8", errors="replace") as file:
            for line in file:
                with suppress(ValueError, TypeError, KeyError, RecursionError):  # cut short by a full disk
                    fields = json.loads(line)
                    found.append(LogEntry(*(str(fields[field]) for field in LogEntry._fields)))
    return found
