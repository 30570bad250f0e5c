"""A procrastinate worker in a thread of its own. It takes agents' jobs, and holds each until it is released."""

import asyncio
import logging
import threading
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress

import procrastinate
from psycopg_pool import AsyncConnectionPool

from nafuda.store import jobs

_CONNECTING = 5.0  # seconds

# They would log every failure with a traceback. The duty meets the same failures, and explains them.
for _library in ("procrastinate", "psycopg"):
    logging.getLogger(_library).addHandler(logging.NullHandler())


class Worker:
    """It ends by itself when it loses the database. Ending lets go of its jobs, and stops no run."""

    def __init__(self, conninfo: str, agents: set[str], poll: float, on_job: Callable[[], None]) -> None:
        self.agents, self._conninfo, self._poll, self._on_job = agents, conninfo, poll, on_job
        self.failure: Exception | None = None
        self._held: dict[str, Future[None]] = {}
        self._stop: Future[None] = Future()
        # A daemon, so that a database that has frozen cannot keep the process from ending.
        self._thread = threading.Thread(target=lambda: asyncio.run(self._work()), daemon=True)
        self._thread.start()

    @property
    def is_working(self) -> bool:
        return self._thread.is_alive()

    def held(self) -> set[str]:
        """The agents whose job, and so whose lock, it has."""
        return set(self._held.copy())

    def release(self, agent: str) -> None:
        if job := self._held.pop(agent, None):
            job.cancel()

    def stop(self) -> None:
        self._stop.cancel()
        self._thread.join(_CONNECTING)

    async def _hold(self, agent: str) -> None:
        self._held[agent] = job = Future[None]()
        self._on_job()
        try:
            await asyncio.wait([asyncio.wrap_future(job)])
        finally:
            self._held.pop(agent, None)

    async def _work(self) -> None:
        asyncio.get_running_loop().set_exception_handler(lambda *_: None)  # a job that was taken back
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
        unprepared = {"prepare_threshold": None}  # for a pooler's sake
        pool = AsyncConnectionPool(
            self._conninfo, kwargs=unprepared, min_size=1, max_size=2, timeout=_CONNECTING, open=False
        )
        async with pool, app.open_async(pool):
            await app.run_worker_async(
                queues=[jobs.queue_name(agent) for agent in self.agents],
                concurrency=len(self.agents),  # the budgets say how many may run at once
                fetch_job_polling_interval=self._poll,
                update_heartbeat_interval=jobs.HEARTBEAT_SECONDS,
                shutdown_graceful_timeout=0,
                delete_jobs="always",
                install_signal_handlers=False,
            )
