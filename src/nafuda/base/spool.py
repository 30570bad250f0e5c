"""Durable queues under NAFUDA_HOME/spool, for writes that the store cannot take yet.

An entry is a private JSON file named QUEUE-NUMBER-TAG-RANDOM, which appears whole and is synced to the disk. Its
number is one more than the last in its queue, so the order does not depend on the clock.
"""

import fcntl
import json
import os
import re
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import Any

from nafuda.base.cache import Cache
from nafuda.base.home import home, private_folder

_FOLDER = "spool"
_NAME = r"\w+-\d+-\w+-\w+\.json"
_LOCKS = Cache("locks")
_POLL_SECONDS = 0.01


def names(queue: str = "", tag: str = "") -> list[str]:
    """Return the entries of one queue or of all, oldest first, or only those with a tag."""
    try:
        found = os.listdir(_path())
    except OSError:
        return []
    return sorted(
        name for name in found if re.fullmatch(_NAME, name) and name.startswith(queue) and tag in name
    )


def tag_of(name: str) -> str:
    return name.split("-")[2]


def append(queue: str, tag: str, value: Any) -> None:
    """Add an entry, or raise OSError. Neither the queue's name nor the tag may hold a hyphen."""
    private_folder(_FOLDER)
    number = max((int(name.split("-")[1]) for name in names(queue)), default=0) + 1
    _write(f"{queue}-{number:012}-{tag}-{os.urandom(4).hex()}.json", value)


def read(name: str) -> Any:
    """Return an entry's value, or None if it has gone. Raise ValueError if it is damaged."""
    try:
        with open(_path(name), "rb") as file:
            return json.load(file)
    except FileNotFoundError:
        return None


def remove(name: str) -> None:
    with suppress(FileNotFoundError):
        os.unlink(_path(name))


def rewrite(change: Callable[[str], str]) -> None:
    """Pass the `text` of every object in every entry through `change`."""

    def visit(value: Any) -> Any:
        if isinstance(value, dict):
            return {key: change(item) if key == "text" else visit(item) for key, item in value.items()}
        return list(map(visit, value)) if isinstance(value, list) else value

    for name in names():
        with suppress(ValueError):
            if (changed := visit(value := read(name))) != value:
                _write(name, changed)


@contextmanager
def lock(name: str, timeout: float) -> Iterator[bool]:
    """Take turns with other processes, and yield False if the turn did not come in time.

    Nothing may rest on this but efficiency and tidiness: where no file can be locked, it is everyone's turn.
    """
    deadline, is_my_turn = time.monotonic() + timeout, True
    _LOCKS.make_folder()
    with ExitStack() as stack:
        with suppress(OSError):
            stack.callback(os.close, file := os.open(_LOCKS.path(name), os.O_CREAT | os.O_RDONLY, 0o600))
            while not (is_my_turn := _try_lock(file)) and time.monotonic() < deadline:
                time.sleep(_POLL_SECONDS)
        yield is_my_turn


def _try_lock(file: int) -> bool:
    try:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


def _write(name: str, value: Any) -> None:
    temporary = f"{name}.tmp"
    try:
        with open(os.open(_path(temporary), os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600), "w") as file:
            json.dump(value, file)
            file.flush()
            os.fsync(file.fileno())
        os.replace(_path(temporary), _path(name))
    finally:
        remove(temporary)
    folder = os.open(_path(), os.O_RDONLY)
    try:
        os.fsync(folder)
    finally:
        os.close(folder)


def _path(name: str = "") -> str:
    return os.path.join(home(), _FOLDER, name)
