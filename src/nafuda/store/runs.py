"""Runs: the times that an agent was woken."""

from __future__ import annotations

from nafuda.base import jsonlite
from nafuda.base.environment import CLIENTS
from nafuda.base.record import Record
from nafuda.store.database import Database, marks

RUNNING = "running"
SUCCEEDED = "succeeded"
FAILED = "failed"
TIMED_OUT = "timed_out"
RATE_LIMITED = "rate_limited"
STOPPED = "stopped"  # its waker was told to stop
LOST = "lost"  # its waker died


class Run(Record):
    id: str
    agent: str  # its id
    program: str
    machine: str
    cause: str
    hops: int
    mail: tuple[str, ...]
    started_at: str
    heard_at: str
    ended_at: str | None = None
    outcome: str = RUNNING
    summary: str = ""
    output: str = ""
    diff: str = ""
    branch: str | None = None
    session: str | None = None
    tokens: int | None = None
    cost: float | None = None


def _select(db: Database, where: str, *parameters: object) -> list[Run]:
    rows = db.rows(f"SELECT {', '.join(Run._fields)} FROM runs WHERE {where}", *parameters)
    mail = Run._fields.index("mail")
    return [Run(*row).replace(mail=tuple(jsonlite.loads(row[mail]))) for row in rows]


def save(db: Database, project: str, run: Run) -> None:
    values = {**run.fields(), "mail": jsonlite.dumps(run.mail)}
    db.upsert("runs", {"id": values.pop("id"), "project": project}, values)


def by_id(db: Database, project: str, run_id: str) -> Run | None:
    return next(iter(_select(db, "id = ? AND project = ?", run_id, project)), None)


def live(db: Database, project: str) -> list[Run]:
    return _select(db, "project = ? AND ended_at IS NULL", project)


def latest(db: Database, project: str, agent: str | None, limit: int) -> list[Run]:
    """Newest first."""
    column, value = ("agent", agent) if agent else ("project", project)
    return _select(db, f"{column} = ? ORDER BY started_at DESC, seq DESC LIMIT ?", value, limit)


def starts_since(db: Database, project: str, agent: str | None, moment: str) -> list[str]:
    """Oldest first."""
    column, value = ("agent", agent) if agent else ("project", project)
    sql = f"SELECT started_at FROM runs WHERE {column} = ? AND started_at > ? ORDER BY started_at"
    return [started_at for (started_at,) in db.rows(sql, value, moment)]


def prune(db: Database, project: str, before: str, keep: int) -> None:
    """Drop the runs that ended before that moment, except the newest `keep`."""
    oldest_kept = "SELECT started_at FROM runs WHERE project = ? ORDER BY started_at DESC LIMIT 1 OFFSET ?"
    sql = f"DELETE FROM runs WHERE project = ? AND ended_at < ? AND started_at < ({oldest_kept})"
    db.execute(sql, project, before, project, keep - 1)


def blank_lines(db: Database, project: str, sign: str, blank: str) -> None:
    """Replace each line that has `sign` in it, in whatever runs printed or changed."""
    for column in ("summary", "output", "diff"):
        sql = f"SELECT id, {column} FROM runs WHERE project = ? AND REPLACE({column}, ?, '') <> {column}"
        for run_id, text in db.rows(sql, project, sign):
            lines = (blank if sign in line else line for line in text.split("\n"))
            db.update("runs", {"id": run_id}, {column: "\n".join(lines)})


def end_sessions(db: Database, run: Run, now: str) -> None:
    """A client that fails or is killed reports no end, and its session would go on counting as open."""
    db.execute(
        "UPDATE sessions SET ended_at = ?"
        " WHERE agent = ? AND seen_at >= ? AND started_at >= ? AND attended = 0 AND ended_at IS NULL",
        *(now, run.agent, run.started_at, run.started_at),
    )


def last_client(db: Database, agent: str) -> str | None:
    """The coding client in which the agent last had a session."""
    client: str | None = db.value(
        f"SELECT client FROM sessions WHERE agent = ? AND client IN ({marks(CLIENTS)}) ORDER BY seen_at DESC LIMIT 1",
        agent,
        *CLIENTS,
    )
    return client
