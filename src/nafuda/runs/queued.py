"""Wake-ups on PostgreSQL, where procrastinate shares them out among the wakers.

Mail that asks for a wake-up queues a job in its own transaction. The waker whose worker takes that job holds the
agent's lock, and it alone claims a run. Whether a run may start is still the budgets' decision, so a job that comes
too early is let go, and another is queued when the agent is due. A worker lets go of its locks when it loses the
database, while its runs go on: it is a run's own record and lease that keep a second one from starting then.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

from nafuda.base.environment import server_url
from nafuda.base.errors import StoreError
from nafuda.runs import jobs
from nafuda.runs.service import Duty, Shift, Turn
from nafuda.runs.waker import Wakeups
from nafuda.runs.wakes import Sleeper
from nafuda.store.opening import URL_VARIABLE, database_url

if TYPE_CHECKING:
    from nafuda.runs.worker import Worker

_POLL, _EAGER_POLL = 1.0, 0.05  # seconds; a new job is announced, but a lock that comes free is not
_MAX_FAILURES = 3  # of workers in a row, while the store itself answers


def wakeups_for_this_store(shift: Shift) -> Duty:
    return QueuedWakeups(shift) if database_url() and not server_url() else Wakeups(shift)


class QueuedWakeups(Wakeups):
    def __init__(self, shift: Shift) -> None:
        super().__init__(shift)
        self._worker: Worker | None = None
        self._held: set[str] = set()
        self._waiting: list[str] = []  # due, and without a job here
        self._obstructed: set[str] = set()  # their jobs are left to other machines
        self._team: list[str] = []
        self._failures = 0

    def step(self) -> Turn:
        # Noted before the survey, which is then sure to see the mail that these jobs came with.
        self._held = self._worker.held() if self._worker else set()
        turn = super().step()
        if self._worker:
            for agent in self._held - self._errands.keys():
                self._worker.release(agent)
        if self._waiting or not (self._team or self.shift.until_idle):
            self._team = jobs.queue_again(self.shift.backend, self._waiting)
        self._keep_working(set(self._team) - self._obstructed)
        return turn.replace(busy=turn.busy or bool(self._waiting))

    def _to_wake(self, due: list[Sleeper]) -> list[Sleeper]:
        able = super()._to_wake(due)
        self._obstructed |= {sleeper.id for sleeper in due}
        self._obstructed -= {sleeper.id for sleeper in able}
        self._waiting = [sleeper.id for sleeper in able if sleeper.id not in self._held]
        return [sleeper for sleeper in able if sleeper.id in self._held]

    def _keep_working(self, agents: set[str]) -> None:
        if (worker := self._worker) and not (worker.is_working and worker.agents == agents):
            self._worker = None
            worker.stop()
            self._failures = self._failures + 1 if worker.failure else 0
            if self._failures >= _MAX_FAILURES:
                raise StoreError(
                    f"The queue of wake-ups keeps failing ({type(worker.failure).__name__}). It needs three "
                    "more connections, and LISTEN. Check the server's log and max_connections."
                )
        elif self._held:
            self._failures = 0
        if agents and not self._worker:
            from nafuda.runs.worker import Worker
            from nafuda.store.postgres_connection import Location

            conninfo = Location(database_url(), URL_VARIABLE).conninfo
            poll = _EAGER_POLL if self.shift.until_idle else _POLL
            self._worker = Worker(conninfo, agents, poll, self.shift.nudge)

    def close(self) -> None:
        super().close()
        if self._worker:
            self._worker.stop()
