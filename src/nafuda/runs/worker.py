"""Wake-ups on PostgreSQL, where procrastinate shares them out among the wakers. Needs the `postgres` extra.

Mail that asks for a wake-up queues a job in the same transaction. The waker whose worker takes that job holds the
agent's queue lock, and it alone claims a run. The budgets still decide whether a run may start, so a job that comes
too early is released, and another is queued when the agent is due. A worker that loses the database loses its locks
while its runs go on; from then on, a run's own record and lease keep a second one from starting.
"""

import asyncio
import logging
import threading
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress

import procrastinate
from psycopg_pool import AsyncConnectionPool

from nafuda.base.errors import StoreError
from nafuda.runs import waker_operations
from nafuda.runs.service import DaemonContext, TickResult
from nafuda.runs.waker import WakeService
from nafuda.runs.waker_operations import DueAgents, WakeTarget
from nafuda.store import jobs
from nafuda.store.opening import URL_VARIABLE, database_url
from nafuda.store.postgres_connection import Location

# PostgreSQL announces a new job, but not a lock that comes free.
_POLL_SECONDS = 1.0
_POLL_SECONDS_UNTIL_IDLE = 0.05
_CONNECT_TIMEOUT_SECONDS = 5.0
_MAX_FAILURES = 3  # of workers in a row, while the store itself answers

# These would print every failure with a traceback. The service meets the same failures, and explains them.
logging.getLogger("procrastinate").addHandler(logging.NullHandler())
logging.getLogger("psycopg").addHandler(logging.NullHandler())


class QueuedWakeService(WakeService):
    """Wakes only the agents whose job this process holds."""

    def __init__(self, context: DaemonContext) -> None:
        super().__init__(context)
        self._worker: Worker | None = None
        self._failures = 0
        # All of these hold agents' ids.
        self._team: list[str] = []
        self._held: set[str] = set()
        self._waiting: list[str] = []  # due, but their job is not held here
        self._blocked: set[str] = set()  # cannot be woken here, so their jobs are left to other machines

    def tick(self) -> TickResult:
        # Read before asking who is due, so that the answer includes the mail that these jobs came with.
        self._held = self._worker.held() if self._worker else set()
        result = super().tick()
        if self._worker:
            for agent_id in self._held - self.running.keys():
                self._worker.release(agent_id)
        if self._waiting or not (self._team or self.context.until_idle):
            self._team = waker_operations.requeue(self.context.backend, self._waiting)
        self._ensure_worker(set(self._team) - self._blocked)
        return result.replace(busy=result.busy or bool(self._waiting))

    def _select_targets(self, agents: DueAgents) -> list[WakeTarget]:
        wakeable = super()._select_targets(agents)
        self._blocked |= {target.id for target in agents.due}
        self._blocked -= {target.id for target in wakeable}
        ours = self._held.union(agents.pinned)  # no other waker could use a pinned agent's job
        self._waiting = [target.id for target in wakeable if target.id not in ours]
        return [target for target in wakeable if target.id in ours]

    def _ensure_worker(self, agent_ids: set[str]) -> None:
        """Keep a worker running for exactly these agents, replacing one that has died or serves others."""
        worker = self._worker
        if worker and not (worker.is_alive() and worker.agent_ids == agent_ids):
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
        if agent_ids and not self._worker:
            conninfo = Location(database_url(), URL_VARIABLE).conninfo
            poll = _POLL_SECONDS_UNTIL_IDLE if self.context.until_idle else _POLL_SECONDS
            self._worker = Worker(conninfo, agent_ids, poll, self.context.request_tick)

    def close(self) -> None:
        super().close()
        if self._worker:
            self._worker.stop()


class Worker:
    """A procrastinate worker in its own thread, which takes agents' jobs and holds each until it is released.

    It ends by itself when it loses the database. Ending releases its jobs, and stops no run.
    """

    def __init__(
        self, conninfo: str, agent_ids: set[str], poll_seconds: float, on_job: Callable[[], None]
    ) -> None:
        self.agent_ids = agent_ids
        self.failure: Exception | None = None
        self._conninfo = conninfo
        self._poll_seconds = poll_seconds
        self._on_job = on_job
        # Cancelling one of these futures is how another thread signals the event loop.
        self._held: dict[str, Future[None]] = {}
        self._stop: Future[None] = Future()
        # A daemon thread, so that a frozen database cannot keep the process from ending.
        self._thread = threading.Thread(target=lambda: asyncio.run(self._serve_until_stopped()), daemon=True)
        self._thread.start()

    def is_alive(self) -> bool:
        return self._thread.is_alive()

    def held(self) -> set[str]:
        """Return the agents whose job, and so whose queue lock, this worker has."""
        return set(self._held.copy())

    def release(self, agent_id: str) -> None:
        if job := self._held.pop(agent_id, None):
            job.cancel()

    def stop(self) -> None:
        self._stop.cancel()
        self._thread.join(_CONNECT_TIMEOUT_SECONDS)

    async def _hold(self, agent: str) -> None:
        """The task itself. Its parameter is named in the stored jobs."""
        self._held[agent] = job = Future[None]()
        self._on_job()
        try:
            await asyncio.wait([asyncio.wrap_future(job)])
        finally:
            self._held.pop(agent, None)

    async def _serve_until_stopped(self) -> None:
        # Finishing a job that another waker has taken back raises an error, which does no harm.
        asyncio.get_running_loop().set_exception_handler(lambda *_: None)
        serving = asyncio.create_task(self._serve())
        await asyncio.wait([serving, asyncio.wrap_future(self._stop)], return_when=asyncio.FIRST_COMPLETED)
        serving.cancel()
        with suppress(asyncio.CancelledError):
            try:
                await serving
            except Exception as error:
                self.failure = error

    async def _serve(self) -> None:
        app = procrastinate.App(connector=procrastinate.PsycopgConnector())
        app.task(name=jobs.TASK)(self._hold)
        pool = AsyncConnectionPool(
            self._conninfo,
            kwargs={"prepare_threshold": None},  # prepared statements do not survive a connection pooler
            min_size=1,
            max_size=2,
            timeout=_CONNECT_TIMEOUT_SECONDS,
            open=False,
        )
        async with pool, app.open_async(pool):
            await app.run_worker_async(
                queues=[jobs.queue_name(agent_id) for agent_id in self.agent_ids],
                concurrency=len(self.agent_ids),  # the budgets say how many may run at once
                fetch_job_polling_interval=self._poll_seconds,
                update_heartbeat_interval=jobs.HEARTBEAT_SECONDS,
                shutdown_graceful_timeout=0,
                delete_jobs="always",
                install_signal_handlers=False,
            )
