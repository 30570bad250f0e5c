"""A server's connections to the store: a few for readers, and one for writers, who take turns in any case."""

import threading
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from nafuda.base.errors import StoreError
from nafuda.store.database import Database
from nafuda.store.opening import open_store

READERS = 4
TIMEOUT = 10.0  # seconds for a turn, and again for another process's lock: together less than a client waits


class Pool:
    def __init__(self) -> None:
        self._readers, self._writers = _Turns(READERS), _Turns(1)
        self._idle: list[Database] = []

    @contextmanager
    def borrow(self, *, write: bool) -> Iterator[Database]:
        with self._writers if write else self._readers:
            db = self._take()
            try:
                yield db
            except StoreError:
                # If the database has restarted, every other connection is dead too.
                self._idle.append(db)
                self.close()
                raise
            except BaseException:
                self._idle.append(db)
                raise
            self._idle.append(db)

    def close(self) -> None:
        with suppress(IndexError):
            while True:
                with suppress(StoreError):
                    self._idle.pop().close()

    def _take(self) -> Database:
        try:
            return self._idle.pop()
        except IndexError:
            return open_store(timeout=TIMEOUT)


class _Turns:
    """A semaphore that serves in order of arrival. Python's lets newcomers overtake, and starves a few under load."""

    def __init__(self, places: int) -> None:
        self._free, self._guard = places, threading.Lock()
        self._waiting: deque[threading.Event] = deque()

    def __enter__(self) -> None:
        with self._guard:
            if self._free:
                self._free -= 1
                return
            self._waiting.append(mine := threading.Event())
        mine.wait(TIMEOUT)
        with self._guard:
            if not mine.is_set():
                self._waiting.remove(mine)
                raise StoreError("The server is too busy to take this now, and has done nothing. Try again.")

    def __exit__(self, *_: object) -> None:
        with self._guard:
            if self._waiting:
                self._waiting.popleft().set()
            else:
                self._free += 1
