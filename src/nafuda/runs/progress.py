"""Reporting a live run's activity to the store, and renewing its lease."""

import threading
import time
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from typing import Self

from nafuda.base import environment
from nafuda.base.errors import Error
from nafuda.base.secrets import mask_and_elide
from nafuda.base.text import one_line, strip_ansi
from nafuda.mail import wakeups
from nafuda.runs import supervisor, waker_operations
from nafuda.runs.processes import RunLease
from nafuda.runs.service import DaemonContext
from nafuda.runs.waker_operations import MAX_ACTIVITY_LINES
from nafuda.store.opening import database_url

_REPORT_SECONDS = 0.4
_RENEW_SECONDS = 2
_MAX_LINE_CHARS = 300


def is_store_shared() -> bool:
    """Return whether wakers on other machines may be using the same store."""
    return bool(database_url() or environment.server_url())


def lease_of(context: DaemonContext, run_id: str) -> RunLease | None:
    """Return the lease of a run, which needs none unless a waker elsewhere could take it over."""

    def renew() -> bool | None:
        with suppress(Error):
            return run_id in waker_operations.renew_leases(context.heartbeat_backend, wakeups.machine_id())
        return None

    # Cut off from the store, a run must end before another waker marks it as lost and starts another.
    margin = wakeups.HEARTBEAT_SECONDS + supervisor.INTERRUPT_SECONDS + 2 * supervisor.GRACE_SECONDS
    return RunLease(renew, _RENEW_SECONDS, wakeups.LEASE_SECONDS - margin) if is_store_shared() else None


class Progress:
    """Collects lines on what a run is doing. A thread stores them, so that the run never waits for the store."""

    def __init__(self, context: DaemonContext, run_id: str, stopping: threading.Event) -> None:
        self._backend, self._run_id, self._stopping = context.backend, run_id, stopping
        self._unsent: deque[str] = deque(maxlen=MAX_ACTIVITY_LINES)
        self._lines: list[str] = []  # taken from `_unsent`, and not yet stored
        self._ended = threading.Event()
        self._sender = threading.Thread(target=self._send_until_ended, daemon=True)

    def __enter__(self) -> Self:
        self._sender.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._ended.set()
        self._sender.join()
        if self._unsent or self._lines:
            self._send()

    def add(self, line: str) -> None:
        if line.strip():
            self._unsent.append(line)

    def describe_with(self, describe: Callable[[str], list[str]]) -> Callable[[str], None]:
        """Return a function that adds what `describe` makes of a line of output."""
        return lambda line: self._unsent.extend(describe(line))

    def _send_until_ended(self) -> None:
        sent_at = time.monotonic()
        while not self._ended.wait(_REPORT_SECONDS):
            if self._unsent or time.monotonic() - sent_at >= wakeups.HEARTBEAT_SECONDS:
                self._send()
                sent_at = time.monotonic()

    def _send(self) -> None:
        new = (self._unsent.popleft() for _ in range(len(self._unsent)))
        self._lines += (one_line(mask_and_elide(strip_ansi(line), _MAX_LINE_CHARS)) for line in new)
        del self._lines[:-MAX_ACTIVITY_LINES]
        with suppress(Error):
            if not waker_operations.heartbeat(self._backend, wakeups.machine_id(), self._run_id, self._lines):
                self._stopping.set()  # the store has ended the run, or was restored to a time before it
            self._lines = []
