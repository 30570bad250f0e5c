"""The files of a watch, with those that rotation has made of them, and reading one a stretch at a time."""

import glob
import gzip
import os
import re
import stat
import zlib
from hashlib import blake2b
from io import BufferedIOBase
from typing import NamedTuple

from nafuda.base.files import detect_encoding

STRETCH = 1024 * 1024  # bytes
MARKED = 1024  # bytes at a file's start, and before a position, by which the file is known again
UNREADABLE = (OSError, EOFError, zlib.error)

# app.log.1, app.log-20270301, app.log.old; then app.1.log, app-2027-03-01.log
_ROTATED = re.compile(
    r"(.+?)[._-](?:\d[\d_.T:-]*|old|bak)(?:\.gz)?|(.+)\.gz"
    r"|(.+?)(?:\.\d{1,3}|[._-]\d{4}-?\d\d-?\d\d[\d_.T:-]*)(\.[A-Za-z]+)(?:\.gz)?"
)
_CONTROLS = bytes([*range(8), *range(14, 27), *range(28, 32)])
_SAMPLED = 4096


class Found(NamedTuple):
    path: str
    inode: int
    size: int
    modified: float
    is_rotated: bool  # it has the name of an earlier part of a log


def is_glob(pattern: str) -> bool:
    return any(sign in pattern for sign in "*?[")


def named_by(pattern: str, root: str) -> list[str]:
    """The paths that a watch names now. One that is no glob names its path, be it there or not."""
    pattern = os.path.expanduser(pattern)
    if not is_glob(pattern) or os.path.lexists(os.path.join(root, pattern)):
        return [os.path.normpath(os.path.join(root, pattern))]
    paths = (os.path.join(root, path) for path in glob.glob(pattern, root_dir=root, recursive=True))
    return sorted(os.path.normpath(path) for path in paths if not os.path.isdir(path))


def look_at(path: str, *, is_rotated: bool = False) -> Found:
    status = os.stat(path)
    if not stat.S_ISREG(status.st_mode):
        raise OSError(0, "It is not a regular file")
    return Found(path, status.st_ino, status.st_size, status.st_mtime, is_rotated)


def rotated_in(folder: str) -> dict[str, list[str]]:
    """For each log that has earlier parts in this folder, their paths."""
    parts: dict[str, list[str]] = {}
    names = set(names_in(folder))
    for name in names:
        is_being_packed = name.endswith(".gz") and name[:-3] in names
        if not is_being_packed and (found := _ROTATED.fullmatch(name)):
            log = "".join(filter(None, found.groups()))
            parts.setdefault(os.path.join(folder, log), []).append(os.path.join(folder, name))
    return parts


def names_in(folder: str) -> list[str]:
    try:
        return os.listdir(folder)
    except OSError:
        return []


class LogFile:
    """An open log, which stays readable if it is renamed or deleted."""

    def __init__(self, path: str) -> None:
        self._raw = open(os.open(path, os.O_RDONLY | os.O_NONBLOCK), "rb", buffering=0)  # noqa: SIM115
        self.inode = os.fstat(self._raw.fileno()).st_ino
        self._unpacked: BufferedIOBase | None = (
            gzip.GzipFile(fileobj=self._raw) if path.endswith(".gz") else None
        )

    @property
    def is_packed(self) -> bool:
        return self._unpacked is not None

    def status(self) -> os.stat_result:
        return os.fstat(self._raw.fileno())

    def read(self, offset: int, size: int) -> bytes:
        if self._unpacked is None:
            return os.pread(self._raw.fileno(), size, offset)
        return self._unpacked.read(size) if self._unpacked.seek(offset) == offset else b""

    def mark(self, offset: int) -> str:
        """A fingerprint of what comes before the offset, in two halves: the file's start, and the last bytes."""
        size = min(offset, MARKED)
        return _digest(self.read(0, size)) + _digest(self.read(offset - size, size))

    def has_mark(self, offset: int, mark: str) -> bool:
        return mark.startswith(_digest(self.read(0, min(offset, MARKED)))) and self.mark(offset) == mark

    def encoding(self) -> str | None:
        """None for a file that is not text."""
        head = self.read(0, _SAMPLED)
        if head and not head.strip(b"\0") and not self.is_packed:
            # A program that writes on at its old place in a truncated file leaves a hole before it.
            head = self.read(max(0, self.status().st_size - _SAMPLED), _SAMPLED)
            if not head.strip(b"\0"):
                return None
        elif (wide := detect_encoding(head)).startswith("utf-16") and b"\0" in head:
            wide = wide if wide != "utf-16" else "utf-16-le" if head[0] == 0xFF else "utf-16-be"
            text = head.decode(wide, "ignore")
            if 4 * sum(" " <= letter <= "~" for letter in text) > len(text):
                return wide
        head = head.lstrip(b"\0")
        controls = len(head) - len(head.translate(None, _CONTROLS))
        return None if controls > len(head) / (4 if controls < 16 else 20) else "utf-8"

    def close(self) -> None:
        self._raw.close()


def _digest(data: bytes) -> str:
    return blake2b(data, digest_size=8).hexdigest()
