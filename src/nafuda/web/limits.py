"""Each token's rate limit and its number of open streams. A server's workers, forked after these are made, share them.

Both rest on POSIX record locks, which the kernel frees when their holder dies. Those do not exclude a process's own
threads, so use them from the event loop alone.
"""

import fcntl
import math
import mmap
import os
import struct
import tempfile
import time
import weakref
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from starlette.exceptions import HTTPException

from nafuda.base.text import digest

MAX_STREAMS = 100  # of one token

_BUCKET = struct.Struct("Qdd")  # a token's hash, the requests that it has left, and when it had them
_BUCKETS = 2**16
_PROBES = 8


class Limits:
    """`rate` is requests a minute. A token may spend a minute's requests at once, and gets them back evenly."""

    def __init__(self, rate: int) -> None:
        self._rate = rate
        self._buckets = mmap.mmap(-1, (_BUCKETS + _PROBES) * _BUCKET.size)
        # Its first byte is the lock of the buckets, and each open stream locks another.
        self._locks, path = tempfile.mkstemp()
        os.unlink(path)
        weakref.finalize(self, os.close, self._locks)
        self._own_streams: set[int] = set()

    def spend(self, token: str) -> None:
        """Count one request, or raise a 429 that says how long to wait."""
        key = _hash(token)
        fcntl.lockf(self._locks, fcntl.LOCK_EX, 1)
        try:
            offset, now = self._find_bucket(key), time.monotonic()
            holder, left, then = _BUCKET.unpack_from(self._buckets, offset)
            left = min(self._rate, left + (now - then) * self._rate / 60) if holder == key else self._rate
            _BUCKET.pack_into(self._buckets, offset, key, left - (left >= 1), now)
        finally:
            fcntl.lockf(self._locks, fcntl.LOCK_UN, 1)
        if left < 1:
            wait = math.ceil((1 - left) * 60 / self._rate)
            message = (
                f"This token is past the limit of {self._rate:,} requests a minute. Try again in {wait} s."
            )
            raise HTTPException(429, message, {"Retry-After": str(wait)})

    @contextmanager
    def stream(self, token: str) -> Iterator[None]:
        """Count one open stream for the length of the block, or raise a 429."""
        byte = self._lock_free_byte(1 + _hash(token) * MAX_STREAMS)
        self._own_streams.add(byte)
        try:
            yield
        finally:
            self._own_streams.remove(byte)
            fcntl.lockf(self._locks, fcntl.LOCK_UN, 1, byte)

    def _find_bucket(self, key: int) -> int:
        """Return the offset of the key's bucket, or else of the one near its place that was used least lately."""
        last_used = {}
        for number in range(key % _BUCKETS, key % _BUCKETS + _PROBES):
            offset = number * _BUCKET.size
            holder, _, last_used[offset] = _BUCKET.unpack_from(self._buckets, offset)
            if holder == key:
                return offset
        return min(last_used, key=last_used.__getitem__)

    def _lock_free_byte(self, first: int) -> int:
        for byte in set(range(first, first + MAX_STREAMS)) - self._own_streams:
            with suppress(BlockingIOError, PermissionError):
                fcntl.lockf(self._locks, fcntl.LOCK_EX | fcntl.LOCK_NB, 1, byte)
                return byte
        raise HTTPException(
            429, f"A token may have {MAX_STREAMS} streams open. Close one.", {"Retry-After": "5"}
        )


def _hash(token: str) -> int:
    return int(digest(token)[:13], 16)
