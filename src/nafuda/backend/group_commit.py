"""Group commit: the writes that wait for one lock in a server share a transaction, and so one sync of the disk.

The leader, which is first in the queue, takes the lock and runs its own write and those behind it, each under a
savepoint. A write that raises is rolled back, and its own thread runs it again alone. That happens to all of them if
the transaction is lost before its commit.
"""

import threading
import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import copy_context
from typing import Any

from nafuda.backend.context import Context
from nafuda.backend.local import run_after_commit
from nafuda.base.errors import StoreError
from nafuda.store.database import Database

_MAX_SECONDS = 0.05  # after which a group takes on no more
_BACKLOG = 5  # queued writes, beyond which reads make way


class Write:
    """A queued write. `work` may run in another thread, within that one's transaction."""

    def __init__(self, work: Callable[[Database], tuple[Context, Any]]) -> None:
        self.work, self.variables = work, copy_context()
        self.signal = threading.Event()  # set when it is first in the queue, or its group has ended
        self.is_taken = False
        self.ctx: Context | None = None  # set, with the result, if it succeeds in its group
        self.result: Any = None
        self.error: BaseException | None = None  # from the commit, or after it


class WriteQueue:
    """The writes that wait for one lock."""

    def __init__(self) -> None:
        self._writes: deque[Write] = deque()
        self._changing = threading.Lock()
        self._group_ended, self._group_began = threading.Event(), 0.0

    def join(self, write: Write, timeout: float) -> bool:
        """Wait until the write is first in the queue, or a group has dealt with it. Return False if neither came."""
        with self._changing:
            self._writes.append(write)
            self._writes[0].signal.set()
        write.signal.wait(timeout)
        with self._changing:
            if not (write.is_taken or write.signal.is_set()):
                self._writes.remove(write)
                return False
        return write.signal.wait()

    @contextmanager
    def leading(self) -> Iterator[None]:
        """Lead a group. Afterwards, wake its members and the next leader."""
        ended = self._group_ended = threading.Event()
        self._group_began = time.monotonic()
        try:
            yield
        finally:
            ended.set()
            with self._changing:
                self._writes.popleft()
                while self._writes and self._writes[0].is_taken:
                    self._writes.popleft().signal.set()
                if self._writes:
                    self._writes[0].signal.set()

    def run_group(self, db: Database) -> None:
        """Run the first writes in one transaction, unless there is only one."""
        if len(self._writes) == 1:
            return
        group: list[Write] = []
        is_committing = False
        try:
            with db.transaction(write=True):
                db.can_restart, deadline = True, time.monotonic() + _MAX_SECONDS
                while time.monotonic() < deadline and (write := self._take(len(group))):
                    group.append(write)
                    with db.attempt():
                        write.ctx, write.result = write.variables.run(write.work, db)
                is_committing = True
        except BaseException as error:
            can_repeat = not is_committing and isinstance(error, StoreError)  # a failed commit may have held
            for write in group:
                write.ctx, write.error = None, None if can_repeat else error
            if not (group and can_repeat):
                raise
        for write in group:
            try:
                if write.ctx:
                    run_after_commit(write.ctx)
            except Exception as error:
                write.error = error

    def wait_for_group(self) -> None:
        """If writes are queuing, let the next group go first, unless it is held up. Other threads would slow it."""
        if len(self._writes) > _BACKLOG:
            self._group_ended.wait(self._group_began + 3 * _MAX_SECONDS - time.monotonic())

    def _take(self, position: int) -> Write | None:
        with self._changing:
            if position == len(self._writes):
                return None
            self._writes[position].is_taken = True
            return self._writes[position]
