"""A server's connections to the store: a few for readers, and a few for writers, who wait in order of arrival."""

import threading
import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import TypeVar, cast

from nafuda.backend.context import Context
from nafuda.backend.group_commit import Write, WriteQueue
from nafuda.base.errors import StoreBusy, StoreError
from nafuda.store.database import Database
from nafuda.store.opening import database_url, open_store

MAX_READERS = MAX_WRITERS = 4
_QUICK_READ_SECONDS = 0.05  # for which a read of SQLite keeps the next one waiting
# The wait for a connection, and again for another process's lock. Together they are less than a client waits.
TIMEOUT_SECONDS = 10.0
_TOO_BUSY = "The server is too busy to take this now, and has done nothing. Try again."

R = TypeVar("R")


class Pool:
    """Connections that threads borrow. They are opened as they are needed."""

    def __init__(self) -> None:
        self._readers, self._writers = _FairSemaphore(MAX_READERS), _FairSemaphore(MAX_WRITERS)
        self._projects: dict[str, _FairSemaphore] = {}
        self._queues: dict[str, WriteQueue] = {}
        self._idle: list[Database] = []
        self._reading, self._read_began = threading.Lock(), 0.0

    @contextmanager
    def borrow(self, *, write: bool, project: str = "", owner: str = "") -> Iterator[Database]:
        """Lend a connection, or raise StoreBusy if none comes free in time.

        Writers who would wait for one lock in the store wait here instead, and leave the connections to others.
        """
        slots = ExitStack()

        def acquire_slots() -> None:
            deadline = time.monotonic() + TIMEOUT_SECONDS
            if write:
                queue = self._projects.setdefault(_lock_name(project), _FairSemaphore(1))
                slots.enter_context(queue.hold(deadline))
            slots.enter_context((self._writers if write else self._readers).hold(deadline))
            if not write:
                if not database_url():  # PostgreSQL's readers mostly wait for the network
                    slots.enter_context(self._one_quick_read_at_a_time())
                self._queue(project).wait_for_group()

        @contextmanager
        def release_slot() -> Iterator[None]:
            slots.close()
            try:
                yield
            finally:
                acquire_slots()

        with slots:
            acquire_slots()
            db = self._take()
            db.release_slot = release_slot
            try:
                db.confine(project, owner)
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

    def write(
        self,
        project: str,
        owner: str,
        in_group: Callable[[Database], tuple[Context, R]],
        alone: Callable[[Database], R],
    ) -> R:
        """Do a write within a group's transaction, or if that cannot be, alone."""
        queue, write = self._queue(project), Write(in_group)
        if not queue.join(write, TIMEOUT_SECONDS):
            raise StoreBusy(_TOO_BUSY)
        with ExitStack() as borrowed:
            db = None
            if not write.is_taken:
                with queue.leading():
                    db = borrowed.enter_context(self.borrow(write=True, project=project, owner=owner))
                    queue.run_group(db)
            if write.error:
                raise write.error
            if write.ctx:
                return cast(R, write.result)
            if not db:
                db = borrowed.enter_context(self.borrow(write=True, project=project, owner=owner))
            return alone(db)

    def close(self) -> None:
        """Close the idle connections. The pool can still be used."""
        with suppress(IndexError):
            while True:
                with suppress(StoreError):
                    self._idle.pop().close()

    @contextmanager
    def _one_quick_read_at_a_time(self) -> Iterator[None]:
        """Let the read under way end first, unless it is slow. Side by side, threads only contend for the GIL."""
        timeout = max(0, self._read_began + _QUICK_READ_SECONDS - time.monotonic())
        if not self._reading.acquire(timeout=timeout):
            yield
            return
        self._read_began = time.monotonic()
        try:
            yield
        finally:
            self._reading.release()

    def _queue(self, project: str) -> WriteQueue:
        name = _lock_name(project)
        return self._queues.get(name) or self._queues.setdefault(name, WriteQueue())

    def _take(self) -> Database:
        try:
            return self._idle.pop()
        except IndexError:
            return open_store(timeout=TIMEOUT_SECONDS)


def _lock_name(project: str) -> str:
    return project if database_url() else ""


class _FairSemaphore:
    """A semaphore that serves in order of arrival. Python's lets newcomers overtake, and starves a few under load."""

    def __init__(self, size: int) -> None:
        self._free, self._lock = size, threading.Lock()
        self._waiting: deque[threading.Event] = deque()

    @contextmanager
    def hold(self, deadline: float) -> Iterator[None]:
        self._acquire(deadline)
        try:
            yield
        finally:
            self._release()

    def _acquire(self, deadline: float) -> None:
        with self._lock:
            if self._free:
                self._free -= 1
                return
            self._waiting.append(turn := threading.Event())
        turn.wait(deadline - time.monotonic())
        with self._lock:
            if not turn.is_set():
                self._waiting.remove(turn)
                raise StoreBusy(_TOO_BUSY)

    def _release(self) -> None:
        with self._lock:
            if self._waiting:
                self._waiting.popleft().set()
            else:
                self._free += 1
