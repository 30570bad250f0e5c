"""Slow answers, kept between processes, and the time allowed for working them out.

Each answer is a small file named for its question, so writers never contend. The caller stores beside
an answer the state that it rests on. A cache that is missing, damaged or read-only costs only time.
"""

from __future__ import annotations

import os
import time

from nafuda.base.clock import DAY
from nafuda.base.home import home, private_folder
from nafuda.base.text import digest

SECOND = 10**9
_FOLDER = ("cache", "checkout")
_KEPT = 30 * DAY * SECOND
_END = "end"


class Allowance:
    """Seconds of slow work, shared by a run of questions so that many together cannot stall a hook.

    `with allowance as deadline:` spends from it. A pause restores it.
    """

    def __init__(self, seconds: float = 1.5) -> None:
        self._seconds = self._left = seconds
        self._since = time.monotonic()

    def spent(self) -> bool:
        if time.monotonic() - self._since > 1:
            self._left = self._seconds
        return self._left <= self._seconds / 3  # too little to give a question a fair try

    def __enter__(self) -> float:
        self._since = time.monotonic()
        return self._since + self._left

    def __exit__(self, *_: object) -> None:
        self._left -= time.monotonic() - self._since
        self._since = time.monotonic()


def recall(question: str) -> list[str]:
    *fields, end = os.fsdecode(read("/".join((home(), *_FOLDER, digest(question))))).split("\0")
    return fields if end == _END else []


def keep(question: str, fields: list[str]) -> None:
    from nafuda.base.files import write_atomically

    name = digest(question)
    try:
        folder = private_folder(*_FOLDER)
        if name.startswith("0") and not os.path.exists(f"{folder}/{name}"):  # one new answer in sixteen
            _sweep(folder)
        write_atomically(f"{folder}/{name}", os.fsencode("\0".join([*fields, _END])))
    except OSError:
        pass


def stamp(path: str) -> str:
    """Text that differs after the file, or the folder's list of names, has changed. Empty if it is absent."""
    try:
        facts = os.stat(path)
    except (OSError, ValueError):
        return ""
    return f"{facts.st_ctime_ns} {facts.st_mtime_ns} {facts.st_size} {facts.st_ino}"


def changed_at(stamp: str) -> int:
    return int(stamp.partition(" ")[0] or 0)


def settled(stamps: list[str], moment: int) -> bool:
    """Whether any change after `moment` must show. Two changes in one tick of the clock can share a stamp."""
    ticks = ((at, SECOND // 50 if at % SECOND else 2 * SECOND) for at in map(changed_at, stamps))
    return all(at + tick < moment for at, tick in ticks)


def file_clock() -> int:
    """Now, in nanoseconds, by the clock that stamps files, which lags the one that programs read."""
    try:
        folder = private_folder(*_FOLDER)
        os.utime(folder)
        return os.stat(folder).st_ctime_ns
    except OSError:
        return time.time_ns() - SECOND // 50


def read(path: str) -> bytes:
    """A file's bytes, or none if it cannot be read."""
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


def _sweep(folder: str) -> None:
    oldest = file_clock() - _KEPT
    for entry in os.scandir(folder):
        if entry.stat().st_mtime_ns < oldest:
            os.unlink(entry.path)
