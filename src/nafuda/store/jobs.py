"""Wake-ups in procrastinate's queue, which only PostgreSQL has. On SQLite all of this does nothing.

A job says "look at this agent". Each agent has a queue and a lock of its own, and at most one job waiting. Jobs are
added through procrastinate's SQL functions, on the store's own connection, so that they commit with the mail.
"""

from nafuda.store.database import Database

TASK = "nafuda.wake"
HEARTBEAT_SECONDS = 3
_STALLED_SECONDS = 10  # without a heartbeat, after which a worker loses its jobs

_DEFER = (
    "SELECT procrastinate_defer_jobs_v1(ARRAY[CAST("
    " ROW(name, CAST(? AS text), 0, name, name, jsonb_build_object('agent', CAST(? AS text)), NULL)"
    " AS procrastinate_job_to_defer_v1)]) FROM CAST(? AS text) AS name"
)
_DROP = "SELECT procrastinate_finish_job_v1(id, 'aborted', true) FROM ({} FOR UPDATE) AS dropped"
_TAKEN = "SELECT id FROM procrastinate_jobs j WHERE lock = ? AND status = 'doing'"
_WORKER_IS_STALLED = (
    "NOT EXISTS (SELECT 1 FROM procrastinate_workers w WHERE w.id = j.worker_id"
    f" AND last_heartbeat > now() - interval '{_STALLED_SECONDS} seconds')"
)


def install(db: Database) -> None:
    """Create procrastinate's tables, unless they exist."""
    if db.dialect == "postgres" and not db.value("SELECT to_regclass('procrastinate_jobs') IS NOT NULL"):
        from procrastinate.schema import SchemaManager  # optional, and slow to import

        db.execute(SchemaManager.get_schema())


def queue_name(agent: str) -> str:
    """Return the name of the agent's queue, which is also that of its lock."""
    return f"nafuda.{agent}"


def enqueue(db: Database, agent: str) -> None:
    """Add a job for the agent, unless one is waiting."""
    waiting = "SELECT 1 FROM procrastinate_jobs WHERE queueing_lock = ? AND status = 'todo'"
    if db.dialect == "postgres" and not db.row(waiting, queue_name(agent)):
        db.execute(_DEFER, TASK, agent, queue_name(agent))


def has_live_worker(db: Database, agent: str) -> bool:
    """Return whether the agent's job is held by a worker whose heartbeat is fresh, by the database's clock."""
    held = f"{_TAKEN} AND NOT {_WORKER_IS_STALLED}"
    return db.dialect == "postgres" and bool(db.row(held, queue_name(agent)))


def release(db: Database, agent: str, *, only_if_stalled: bool) -> None:
    """Abort the job that a dead worker had taken, which frees the agent's lock."""
    taken = f"{_TAKEN} AND {_WORKER_IS_STALLED}" if only_if_stalled else _TAKEN
    if db.dialect == "postgres" and db.row(taken, queue_name(agent)):
        db.execute(_DROP.format(taken), queue_name(agent))
