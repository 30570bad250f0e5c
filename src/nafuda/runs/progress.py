"""A live run's link to the store: what it has been doing, and the lease that lets it go on."""

import math
import time
from collections import deque
from collections.abc import Callable

from nafuda.backend.base import Backend
from nafuda.base import environment
from nafuda.base.errors import Error
from nafuda.base.secrets import mask_and_elide
from nafuda.base.text import one_line, strip_ansi
from nafuda.mail import wakeups
from nafuda.runs import supervisor, waker_operations
from nafuda.runs.processes import RunLease
from nafuda.runs.waker_operations import MAX_ACTIVITY_LINES
from nafuda.store.opening import database_url

_REPORT_SECONDS = 0.4
_MAX_LINE_CHARS = 300


def is_store_shared() -> bool:
    """Return whether wakers on other machines may be using the same store."""
    return bool(database_url() or environment.server_url())


class Progress:
    """Collects lines on what a run is doing, and sends them with its heartbeats."""

    def __init__(self, backend: Backend, run_id: str) -> None:
        self._backend, self._run_id = backend, run_id
        self._unsent: deque[str] = deque(maxlen=MAX_ACTIVITY_LINES)
        self._sent_at = time.monotonic()

    def add(self, line: str) -> None:
        if line.strip():
            self._unsent.append(line)

    def describe_with(self, describe: Callable[[str], list[str]]) -> Callable[[str], None]:
        """Return a function that adds what `describe` makes of a line of output."""
        return lambda line: self._unsent.extend(describe(line))

    def send(self) -> bool | None:
        """Send a heartbeat with the new lines. Return whether the run may go on, or None if the store is silent."""
        lines = [one_line(mask_and_elide(strip_ansi(line), _MAX_LINE_CHARS)) for line in self._unsent]
        self._sent_at = time.monotonic()
        try:
            is_live = waker_operations.heartbeat(self._backend, wakeups.machine_id(), self._run_id, lines)
        except Error:
            return None
        self._unsent.clear()
        return is_live

    @property
    def lease(self) -> RunLease:
        # Cut off from a shared store, a run must end before a waker elsewhere marks it as lost and starts another.
        margin = wakeups.HEARTBEAT_SECONDS + supervisor.NOTICE_SECONDS + 2 * supervisor.GRACE_SECONDS
        duration = wakeups.LEASE_SECONDS - margin if is_store_shared() else math.inf
        return RunLease(self._send_if_due, _REPORT_SECONDS, duration)

    def _send_if_due(self) -> bool | None:
        is_due = self._unsent or time.monotonic() - self._sent_at >= wakeups.HEARTBEAT_SECONDS
        return self.send() if is_due else None
