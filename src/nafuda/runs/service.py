"""The interface between the loop of `nafuda up` and the services that it runs."""

import os
import sys
import threading
import traceback
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress

from nafuda.backend.base import Backend
from nafuda.backend.connection import connect
from nafuda.base import log
from nafuda.base.errors import Error
from nafuda.base.record import Record
from nafuda.runs.waker_operations import register_worker


class DaemonContext:
    """State shared by the daemon's services and their background threads."""

    def __init__(self, backend: Backend, *, until_idle: bool, say: Callable[[str], None]) -> None:
        self.backend = backend
        self.project = register_worker(backend)
        self.root = backend.root
        # With a connection of its own, so that a heartbeat never queues behind a write that waits for the lock.
        self.heartbeat_backend = connect(self.root, hints=backend.hints)
        self.until_idle = until_idle
        self.stopping = threading.Event()
        self.outcomes: Counter[str] = Counter()  # of the runs so far
        self._say = say
        self._said: set[str] = set()
        self.tick_requests, self._tick_writer = os.pipe()
        os.set_blocking(self._tick_writer, False)

    def say(self, text: str) -> None:
        """Print a line of progress. The work goes on if the output has been closed."""
        with suppress(OSError):
            self._say(text)

    def say_once(self, text: str) -> bool:
        """Print a line unless it has been printed before, and return whether it was new."""
        if text in self._said:
            return False
        self._said.add(text)
        self.say(text)
        return True

    def report_error(self, error: Exception) -> None:
        """Print and log, once, an error that the daemon survives."""
        if isinstance(error, Error):
            summary = details = str(error)
        else:
            summary = f"Unexpected failure: {error!r}"
            details = "".join(traceback.format_exception(error, limit=-4))
        if self.say_once(summary):
            log.warn(self.root, f"nafuda up: {details}", "error")

    def request_tick(self) -> None:
        """Have every service tick now."""
        with suppress(BlockingIOError):
            os.write(self._tick_writer, b".")

    def stop(self) -> None:
        """Ask the loop, and all work in the background, to end."""
        self.stopping.set()
        self.request_tick()

    def close(self) -> None:
        self.heartbeat_backend.close()
        os.close(self.tick_requests)
        os.close(self._tick_writer)


class TickResult(Record):
    """When a service wants its next tick, and whether it is idle."""

    delay: float  # seconds; a tick request or new mail cuts it short
    busy: bool = False  # work is under way or left to do, and --until-idle waits for it


class Service(ABC):
    """One recurring job of the daemon.

    Services share one thread, so a tick returns promptly and leaves long work to `submit`, or to its next tick.
    """

    def __init__(self, context: DaemonContext) -> None:
        self.context = context
        self.running: dict[str, Future[object]] = {}
        # Unbounded, since a claimed run must never wait for a thread. The budgets limit concurrency.
        self._executor = ThreadPoolExecutor(sys.maxsize)

    @abstractmethod
    def tick(self) -> TickResult: ...

    def submit(self, key: str, function: Callable[..., object], *args: object) -> None:
        """Call a function in the background, and request a tick when it is done."""
        self.running[key] = self._executor.submit(function, *args)
        self.running[key].add_done_callback(lambda _: self.context.request_tick())

    def collect_finished(self) -> None:
        """Remove finished work from `running`. Its error, if any, is raised here and so fails the tick."""
        for key, future in list(self.running.items()):
            if future.done():
                self.running.pop(key).result()

    def close(self) -> None:
        """Wait for work under way to end. `context.stopping` is already set."""
        self._executor.shutdown()
