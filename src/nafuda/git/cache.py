"""Slow answers about a checkout, cached between processes, and the time allowed for computing them.

Each answer is a small file named for its key. The caller stores with an answer the state that it depends on,
such as the stamps of some files, and compares that before it trusts the answer.
"""

import os
import time

from nafuda.base.cache import Cache
from nafuda.base.text import digest

SECOND_NS = 10**9
_TICK_NS = SECOND_NS // 50  # of the clock that stamps files, at most
_END = "end"  # the last field of an entry that is whole
_answers = Cache("checkout")


class TimeBudget:
    """Seconds of slow work, shared by a burst of questions so that together they cannot stall a hook.

    `with budget as deadline:` spends from it. A second's pause restores it.
    """

    def __init__(self, seconds: float = 1.5) -> None:
        self._seconds = self._left = seconds
        self._since = time.monotonic()

    def is_spent(self) -> bool:
        if time.monotonic() - self._since > 1:
            self._left = self._seconds
        return self._left <= self._seconds / 3  # too little to give a question a fair try

    def __enter__(self) -> float:
        self._since = time.monotonic()
        return self._since + self._left

    def __exit__(self, *_: object) -> None:
        self._left -= time.monotonic() - self._since
        self._since = time.monotonic()


def load(key: str) -> list[str]:
    """Return the fields that were saved under the key, or none."""
    *fields, end = os.fsdecode(_answers.read_bytes(digest(key))).split("\0")
    return fields if end == _END else []


def save(key: str, fields: list[str]) -> None:
    name = digest(key)
    if name.startswith("0") and not os.path.exists(_answers.path(name)):  # one new key in sixteen
        _answers.sweep()
    _answers.write(name, os.fsencode("\0".join([*fields, _END])))


def load_if_current(key: str, state: str) -> str | None:
    """Return the answer that was saved as `[state, answer]`, if the state is still the same."""
    fields = load(key)
    return fields[1] if len(fields) == 2 and fields[0] == state else None


def stamp(path: str) -> str:
    """Return text that differs once the file, or the folder's list of names, has changed; "" if it is absent."""
    try:
        status = os.stat(path)
    except (OSError, ValueError):
        return ""
    return f"{status.st_ctime_ns} {status.st_mtime_ns} {status.st_size} {status.st_ino}"


def ctime_of(stamp: str) -> int:
    return int(stamp.partition(" ")[0] or 0)


def are_older(stamps: list[str], moment_ns: int) -> bool:
    """Return whether the stamps are a whole tick older than the moment, so that any later change alters them.

    A time with no fraction is taken to come from a file system that counts in steps of two seconds.
    """
    return all(
        at + (_TICK_NS if at % SECOND_NS else 2 * SECOND_NS) < moment_ns for at in map(ctime_of, stamps)
    )


def file_time_ns() -> int:
    """Return the time by the clock that stamps files, which lags the one that programs read."""
    _answers.make_folder()
    try:
        os.utime(_answers.path())
        return os.stat(_answers.path()).st_ctime_ns
    except OSError:
        return time.time_ns() - _TICK_NS
