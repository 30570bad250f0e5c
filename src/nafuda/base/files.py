"""Reading text files as people really save them, and writing files whole or not at all."""

from __future__ import annotations

import codecs
import os

from nafuda.base.errors import BadInput

StrPath = str | os.PathLike[str]

_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
    (codecs.BOM_UTF8, "utf-8-sig"),
)


def detect_encoding(head: bytes) -> str:
    """The Unicode encoding that a file's first bytes show. Legacy encodings are never guessed."""
    for mark, encoding in _MARKS:
        if head.startswith(mark):
            return encoding
    if len(head) >= 4 and (head[0] == 0) != (head[1] == 0):
        return "utf-16-be" if head[0] == 0 else "utf-16-le"
    return "utf-8"


def decode(data: bytes, name: str) -> str:
    """The text of a file called `name`, with plain newlines."""
    try:
        text = data.decode(detect_encoding(data))
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise BadInput(f"{name}, line {line}: this is not UTF-8 or UTF-16 text. Save it as UTF-8.") from None
    return text.replace("\r\n", "\n").replace("\r", "\n")


def read_text(path: StrPath, limit: int, name: str | None = None) -> str:
    """The text of a file of at most `limit` bytes. Errors call it `name`, or else by its path."""
    name = name or os.fspath(path)
    try:
        if os.path.exists(path) and not os.path.isfile(path):
            raise BadInput(f"{name} is not a regular file. Put a text file there.")
        with open(path, "rb") as file:
            data = file.read(limit + 1)
    except OSError as error:
        raise BadInput(f"{name} cannot be read: {error.strerror}. Check its path and permissions.") from None
    if len(data) > limit:
        raise BadInput(f"{name} is larger than the limit of {limit:,} bytes. Make it smaller.")
    return decode(data, name)


def read_or_empty(path: str) -> bytes:
    """Return a file's bytes, or none if it cannot be read. Never waits, even on a named pipe."""
    try:
        descriptor = os.open(path, os.O_RDONLY | os.O_NONBLOCK)
    except (OSError, ValueError):
        return b""
    try:
        return os.read(descriptor, os.fstat(descriptor).st_size)
    except OSError:
        return b""
    finally:
        os.close(descriptor)


def write_atomically(path: StrPath, data: str | bytes) -> None:
    """Replace the file in one step, keeping its permissions and any link that points to it."""
    target = os.path.realpath(path)
    os.makedirs(os.path.dirname(target), exist_ok=True)
    draft = f"{target}.{os.urandom(4).hex()}.tmp"
    try:
        with open(draft, "wb") as file:
            if os.path.exists(target):
                os.chmod(draft, os.stat(target).st_mode)
            elif not os.stat(os.path.dirname(target)).st_mode & 0o077:
                os.chmod(draft, 0o600)  # as private as its folder
            file.write(data.encode() if isinstance(data, str) else data)
        os.replace(draft, target)
    finally:
        if os.path.exists(draft):
            os.unlink(draft)
