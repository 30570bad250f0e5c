"""Finding the files of a watch, including those that rotation has made, and reading them by offset."""

import codecs
import glob
import gzip
import os
import re
import stat
import zlib
from hashlib import blake2b
from typing import NamedTuple

from nafuda.base.files import detect_encoding

CHUNK_BYTES = 1024 * 1024
FINGERPRINT_BYTES = 1024  # at a file's start, and again before a position
READ_ERRORS = (OSError, EOFError, zlib.error)

_ROTATED_NAME = re.compile(
    r"(.+?)[._-](?:\d[\d_.T:-]*|old|bak)(?:\.gz)?|(.+)\.gz"  # app.log.1, app.log-20270301, app.log.old
    r"|(.+?)(?:\.\d{1,3}|[._-]\d{4}-?\d\d-?\d\d[\d_.T:-]*)(\.[A-Za-z]+)(?:\.gz)?"  # app.1.log, app-2027-03-01.log
)
_CONTROL_BYTES = bytes([*range(8), *range(14, 27), *range(28, 32)])  # not whitespace, backspace or escape
_SAMPLE_BYTES = 4096


class FileInfo(NamedTuple):
    """A file as it was when last listed."""

    path: str  # empty for a file that was deleted while open
    inode: int
    size: int
    modified: float
    is_rotated: bool  # it has the name of an earlier part of a log

    @property
    def is_compressed(self) -> bool:
        return self.path.endswith(".gz")


def is_glob(pattern: str) -> bool:
    return any(character in pattern for character in "*?[")


def expand_pattern(pattern: str, root: str) -> list[str]:
    """Return the paths that a watch names. A plain path is returned whether it exists or not."""
    pattern = os.path.expanduser(pattern)
    if not is_glob(pattern) or os.path.lexists(os.path.join(root, pattern)):
        return [os.path.normpath(os.path.join(root, pattern))]
    paths = (os.path.join(root, path) for path in glob.glob(pattern, root_dir=root, recursive=True))
    return sorted(os.path.normpath(path) for path in paths if not os.path.isdir(path))


def stat_file(path: str, *, is_rotated: bool = False) -> FileInfo:
    """Describe a regular file. Anything else raises OSError."""
    status = os.stat(path)
    if not stat.S_ISREG(status.st_mode):
        raise OSError(0, "It is not a regular file")
    return FileInfo(path, status.st_ino, status.st_size, status.st_mtime, is_rotated)


def find_rotated(folder: str) -> dict[str, list[str]]:
    """Return the paths of the rotated files in a folder, by the path of the log that they came from."""
    rotated: dict[str, list[str]] = {}
    names = set(list_folder(folder))
    for name in names:
        is_being_compressed = name.endswith(".gz") and name.removesuffix(".gz") in names
        if not is_being_compressed and (match := _ROTATED_NAME.fullmatch(name)):
            original = "".join(filter(None, match.groups()))
            rotated.setdefault(os.path.join(folder, original), []).append(os.path.join(folder, name))
    return rotated


def list_folder(folder: str) -> list[str]:
    """Return the names in a folder, or none if it cannot be read."""
    try:
        return os.listdir(folder)
    except OSError:
        return []


class LogFile:
    """An open log, plain or gzipped, which stays readable if it is renamed or deleted."""

    def __init__(self, path: str) -> None:
        # Without O_NONBLOCK, opening would hang if a named pipe had just taken the file's place.
        self._raw = open(os.open(path, os.O_RDONLY | os.O_NONBLOCK), "rb", buffering=0)  # noqa: SIM115
        self._gzip = gzip.GzipFile(fileobj=self._raw) if path.endswith(".gz") else None
        self.inode = self.stat().st_ino

    @property
    def is_compressed(self) -> bool:
        return self._gzip is not None

    def stat(self) -> os.stat_result:
        return os.fstat(self._raw.fileno())

    def read(self, offset: int, size: int) -> bytes:
        """Return up to `size` bytes of the content, which for an archive is what it unpacks to."""
        if self._gzip is None:
            return os.pread(self._raw.fileno(), size, offset)
        return self._gzip.read(size) if self._gzip.seek(offset) == offset else b""

    def fingerprint(self, offset: int) -> str:
        """Identify the content before an offset, by a digest of its first bytes and another of its last."""
        size = min(offset, FINGERPRINT_BYTES)
        return _digest(self.read(0, size)) + _digest(self.read(offset - size, size))

    def has_fingerprint(self, offset: int, fingerprint: str) -> bool:
        # The start is compared first, since seeking in an archive is slow.
        head = _digest(self.read(0, min(offset, FINGERPRINT_BYTES)))
        return fingerprint.startswith(head) and self.fingerprint(offset) == fingerprint

    def encoding(self) -> str | None:
        """Return a codec that can decode from any offset, or None if the file is binary."""
        sample = self.read(0, _SAMPLE_BYTES)
        encoding = detect_encoding(sample)
        if sample and not sample.strip(b"\0") and not self.is_compressed:
            # A program that writes on at its old offset in a truncated file leaves a hole before it.
            sample = self.read(max(0, self.stat().st_size - _SAMPLE_BYTES), _SAMPLE_BYTES)
            if not sample.strip(b"\0"):
                return None
        elif encoding.startswith("utf-16") and b"\0" in sample:  # every newline in UTF-16 has a zero byte
            is_little_endian = encoding == "utf-16-le" or sample.startswith(codecs.BOM_UTF16_LE)
            codec = "utf-16-le" if is_little_endian else "utf-16-be"
            # Without a byte-order mark, only a zero byte has suggested UTF-16, and binary files have those too.
            if encoding == "utf-16" or _is_partly_ascii(sample.decode(codec, "ignore")):
                return codec
        return None if _is_binary(sample.lstrip(b"\0")) else "utf-8"

    def close(self) -> None:
        self._raw.close()


def _is_partly_ascii(text: str) -> bool:
    return sum(" " <= character <= "~" for character in text) > len(text) / 4


def _is_binary(sample: bytes) -> bool:
    """Return whether control characters make up a twentieth of the sample, or a quarter if they are few."""
    controls = len(sample) - len(sample.translate(None, _CONTROL_BYTES))
    return controls > len(sample) / (4 if controls < 16 else 20)


def _digest(data: bytes) -> str:
    return blake2b(data, digest_size=8).hexdigest()
