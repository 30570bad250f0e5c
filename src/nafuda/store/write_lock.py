"""The SQLite store's write lock: a file lock that is granted in the order in which it was asked for.

`flock` alone excludes, and frees the lock of a process that dies, but a loop that takes it again at once starves
everybody else. So whoever has to wait takes a ticket, which is a named pipe in a folder beside the store, and sleeps
on it until the holder wakes the first in the queue. Only fairness rests on the queue, never exclusion.
"""

import errno
import os
import select
import time
from contextlib import suppress

from nafuda.base import locks

# How often a waiter polls, in case the holder or the first in the queue was killed or stopped.
_POLL_MS = 50


class WriteLock:
    """One connection's hold on the lock of the database at `path`."""

    def __init__(self, path: str) -> None:
        self._path = f"{path}.lock"
        self._queue = os.path.join(os.path.dirname(path), f"queue.{os.path.basename(path)}")
        self._descriptor: int | None = None
        self._pipe: int | None = None

    def acquire(self, timeout: float) -> None:
        """Take the lock after those who are already waiting, or raise TimeoutError."""
        self._descriptor = descriptor = os.open(self._path, os.O_CREAT | os.O_RDONLY, 0o600)
        try:
            if self._tickets() or not locks.lock(descriptor, self._path, wait=False):
                self._wait(descriptor, time.monotonic() + timeout)
        except BaseException:
            self.release()
            raise

    def release(self) -> None:
        """Give the lock up, if it is held, and wake the first in the queue."""
        if self._descriptor is not None:
            os.close(self._descriptor)
            self._descriptor = None
            any(map(self._wake, self._tickets()))

    def _wait(self, descriptor: int, deadline: float) -> None:
        ticket = f"{time.monotonic_ns():020}-{os.urandom(4).hex()}"
        previous = None
        try:
            while True:
                if ticket not in (tickets := self._tickets()):
                    self._join(ticket)
                    tickets = self._tickets()
                first, is_late = min([ticket, *tickets]), time.monotonic() > deadline
                may_try = first in (ticket, previous) or is_late
                if may_try and locks.lock(descriptor, self._path, wait=False):
                    self._remove(first)  # if it was only slow, it joins again in the same place
                    return
                if is_late:
                    raise TimeoutError
                previous = first
                self._sleep()
        finally:
            self._remove(ticket)
            self._close_pipe()

    def _tickets(self) -> list[str]:
        try:
            return sorted(os.listdir(self._queue))
        except OSError:
            return []

    def _join(self, ticket: str) -> None:
        self._close_pipe()
        with suppress(OSError):  # on a disk that is read-only or has no named pipes, it waits without one
            os.makedirs(self._queue, 0o700, exist_ok=True)
            os.mkfifo(f"{self._queue}/{ticket}", 0o600)
            self._pipe = os.open(f"{self._queue}/{ticket}", os.O_RDWR | os.O_NONBLOCK)

    def _sleep(self) -> None:
        if self._pipe is None:
            time.sleep(0.002)
            return
        poll = select.poll()
        poll.register(self._pipe, select.POLLIN)
        if poll.poll(_POLL_MS):
            os.read(self._pipe, 4096)

    def _wake(self, ticket: str) -> bool:
        """Wake a waiter, and return whether it is still there."""
        try:
            with open(os.open(f"{self._queue}/{ticket}", os.O_WRONLY | os.O_NONBLOCK), "wb", 0) as pipe:
                pipe.write(b".")
        except OSError as error:
            if error.errno == errno.ENXIO:  # nobody reads it
                self._remove(ticket)
            return False
        return True

    def _remove(self, ticket: str) -> None:
        with suppress(OSError):
            os.unlink(f"{self._queue}/{ticket}")

    def _close_pipe(self) -> None:
        if self._pipe is not None:
            os.close(self._pipe)
            self._pipe = None
