"""Reading text files in any Unicode encoding, and writing files atomically."""

import json
import os

from nafuda.base.errors import BadInput

StrPath = str | os.PathLike[str]
_MAX_EXCERPTED_BYTES = 2**20


def detect_encoding(head: bytes) -> str:
    """Return the Unicode encoding that a file's first bytes show. Legacy encodings are never guessed."""
    return json.detect_encoding(head)


def decode(data: bytes, name: str) -> str:
    """Return a file's text, with plain newlines. An error calls the file `name`."""
    try:
        text = data.decode(detect_encoding(data))
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise BadInput(f"{name}, line {line}: this is not UTF-8 or UTF-16 text. Save it as UTF-8.") from None
    return text.replace("\r\n", "\n").replace("\r", "\n")


def read_text(path: StrPath, limit: int, name: str | None = None) -> str:
    """Return the text of a file of at most `limit` bytes. Errors call it `name`, or else by its path."""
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


def read_lines(spec: str) -> str:
    """Return the lines of a text file that FILE:FIRST-LAST or FILE:LINE names, or for a bare FILE all of them."""
    path, _, span = spec.rpartition(":")
    first, _, last = span.partition("-")
    if not (path and first.isdecimal() and (last or first).isdecimal() and len(span) < 20):
        return read_text(spec, _MAX_EXCERPTED_BYTES)
    lines = read_text(path, _MAX_EXCERPTED_BYTES).removesuffix("\n").split("\n")
    if not 1 <= int(first) <= int(last or first) <= len(lines):
        raise BadInput(f"{path} has no lines {span}. Give a range from 1 to {len(lines):,}.")
    return "\n".join(lines[int(first) - 1 : int(last or first)])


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
    """Replace the file in one step, keeping its permissions and any symbolic link that points to it."""
    target = os.path.realpath(path)
    os.makedirs(os.path.dirname(target), exist_ok=True)
    temporary = f"{target}.{os.urandom(4).hex()}.tmp"
    try:
        with open(temporary, "wb") as file:
            if os.path.exists(target):
                os.chmod(temporary, os.stat(target).st_mode)
            elif not os.stat(os.path.dirname(target)).st_mode & 0o077:
                os.chmod(temporary, 0o600)  # as private as its folder
            file.write(data.encode() if isinstance(data, str) else data)
        os.replace(temporary, target)
    finally:
        if os.path.exists(temporary):
            os.unlink(temporary)
