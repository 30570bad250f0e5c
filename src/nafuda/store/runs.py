"""Runs: one for each time that an agent was woken."""

import json

from nafuda.base.environment import CLIENTS
from nafuda.base.record import Record
from nafuda.store.database import Database, dump_json, placeholders
from nafuda.store.tasks import Task

COMMAND = "command"  # the program of an agent that is not woken in a client

RUNNING = "running"
SUCCEEDED = "succeeded"
FAILED = "failed"
TIMED_OUT = "timed_out"
RATE_LIMITED = "rate_limited"
UNAVAILABLE = "unavailable"  # the model's server was down
STOPPED = "stopped"  # by `nafuda stop`, or with its daemon
LOST = "lost"  # its daemon died
IN_SESSION = "session"  # the machine of a run that is a turn of an open session, and so has no waker

# A command's session has its run's id. A client names its session only as it ends, so until then the time decides.
_IS_ITS_SESSION = (
    "s.project = runs.project AND s.agent = runs.agent AND (s.id IN (runs.id, runs.session)"
    " OR (runs.session IS NULL AND s.client = runs.program AND s.attended = 0"
    " AND s.seen_at > runs.started_at AND s.started_at < COALESCE(runs.ended_at, '9999')))"
)


class Run(Record):
    """One run of an agent's program, and its outcome."""

    id: str
    agent: str  # its id
    program: str
    machine: str
    cause: str
    hops: int
    mail: tuple[str, ...]  # the ids of the messages that it was woken for
    started_at: str
    heard_at: str  # its latest heartbeat
    ended_at: str | None = None
    outcome: str = RUNNING
    summary: str = ""
    output: str = ""
    diff: str = ""
    branch: str | None = None
    session: str | None = None
    tokens: int | None = None
    cost: float | None = None
    task: str | None = None  # that of its cause
    answer: str = ""  # its final text
    denied: str = ""  # the calls that its client refused, one on each line
    activity: str = ""  # the latest lines on what it has been doing
    activity_lines: int = 0  # how many there have been in all
    stop_requested_at: str | None = None

    @property
    def is_headless_client(self) -> bool:
        return self.program in CLIENTS and self.machine != IN_SESSION


class Spending(Record):
    """The totals of one agent's runs."""

    agent: str
    runs: int
    tokens: int | None  # None where no run reported any
    cost: float | None


def _select(db: Database, where: str, *parameters: object) -> list[Run]:
    rows = db.rows(f"SELECT {', '.join(Run._fields)} FROM runs WHERE {where}", *parameters)
    mail = Run._fields.index("mail")
    return [Run(*row).replace(mail=tuple(json.loads(row[mail]))) for row in rows]


def save(db: Database, project: str, run: Run) -> None:
    values = {**run.fields(), "mail": dump_json(run.mail)}
    db.upsert("runs", {"id": values.pop("id"), "project": project}, values)


def get(db: Database, project: str, run_id: str) -> Run | None:
    return next(iter(_select(db, "id = ? AND project = ?", run_id, project)), None)


def list_running(db: Database, project: str) -> list[Run]:
    return _select(db, "project = ? AND ended_at IS NULL", project)


def get_running(db: Database, project: str, agent: str) -> Run | None:
    """Return the agent's live run. It has at most one."""
    return next(iter(list_running_of(db, project, (agent,))), None)


def list_running_of(db: Database, project: str, agents: tuple[str, ...]) -> list[Run]:
    where = f"project = ? AND ended_at IS NULL AND agent IN ({placeholders(agents)})"
    return _select(db, where, project, *agents)


def list_latest(db: Database, project: str, agent: str | None, limit: int) -> list[Run]:
    """Return the latest runs of the project or of one agent, newest first."""
    column, value = ("agent", agent) if agent else ("project", project)
    return _select(db, f"{column} = ? ORDER BY started_at DESC, seq DESC LIMIT ?", value, limit)


def list_by_task(db: Database, project: str, task: Task) -> list[Run]:
    """Return a task's runs, oldest first. A command may have been given its message along with another task's."""
    where = "project = ? AND started_at >= ? AND (task = ? OR mail LIKE ?) ORDER BY seq"
    return _select(db, where, project, task.created_at, task.id, f'%"{task.message}"%')


def list_by_message(db: Database, project: str, message: str, sent_at: str) -> list[Run]:
    """Return the runs that were given a message, oldest first."""
    where = "project = ? AND started_at >= ? AND mail LIKE ? ORDER BY seq"
    return _select(db, where, project, sent_at, f'%"{message}"%')


def list_by_session(db: Database, project: str, session: str) -> list[Run]:
    """Return the runs that took place in a session, oldest first."""
    where = (
        f"project = ? AND EXISTS (SELECT 1 FROM sessions s WHERE s.id = ? AND {_IS_ITS_SESSION}) ORDER BY seq"
    )
    return _select(db, where, project, session)


def find_session(db: Database, run: Run) -> str | None:
    """Return the id of the session in which a run took place, if one is on record."""
    sql = f"SELECT s.id FROM runs JOIN sessions s ON {_IS_ITS_SESSION} WHERE runs.id = ? ORDER BY s.id <> runs.id"
    found: str | None = db.value(f"{sql}, s.started_at LIMIT 1", run.id)
    return found


def delete(db: Database, run: Run) -> None:
    db.execute("DELETE FROM runs WHERE id = ?", run.id)


def costs_since(db: Database, project: str, moment: str) -> list[tuple[str, float]]:
    """Return (start, cost) for each run that started after the given time and has a cost, oldest first."""
    sql = "SELECT started_at, cost FROM runs WHERE project = ? AND started_at > ? AND cost > 0 ORDER BY started_at"
    return db.rows(sql, project, moment)


def start_times_since(db: Database, project: str, agent: str | None, moment: str) -> list[str]:
    """Return when the runs of the project or of one agent started after the given time, oldest first."""
    column, value = ("agent", agent) if agent else ("project", project)
    sql = f"SELECT started_at FROM runs WHERE {column} = ? AND started_at > ? ORDER BY started_at"
    return [started_at for (started_at,) in db.rows(sql, value, moment)]


def prune(db: Database, project: str, before: str, keep: int) -> None:
    """Delete the runs that ended before the given time, except the newest `keep` and those of open tasks."""
    oldest_kept = "SELECT started_at FROM runs WHERE project = ? ORDER BY started_at DESC LIMIT 1 OFFSET ?"
    sql = (
        f"DELETE FROM runs WHERE project = ? AND ended_at < ? AND started_at < ({oldest_kept})"
        " AND NOT EXISTS (SELECT 1 FROM tasks WHERE tasks.id = runs.task AND tasks.ended_at IS NULL)"
    )
    db.execute(sql, project, before, project, keep - 1)


def end_sessions(db: Database, run: Run, now: str) -> None:
    """End the sessions that a run left open. A client that fails or is killed reports no end itself."""
    db.execute(
        "UPDATE sessions SET ended_at = ?"
        " WHERE agent = ? AND seen_at >= ? AND (started_at >= ? OR id = ?) AND attended = 0 AND ended_at IS NULL",
        *(now, run.agent, run.started_at, run.started_at, run.session),
    )


def last_client(db: Database, agent: str) -> str | None:
    """Return the coding client in which the agent last had a session."""
    client: str | None = db.value(
        f"SELECT client FROM sessions WHERE agent = ? AND client IN ({placeholders(CLIENTS)})"
        " ORDER BY seen_at DESC LIMIT 1",
        agent,
        *CLIENTS,
    )
    return client


def spending_by_agent(db: Database, project: str, since: str) -> list[Spending]:
    """Return the totals of the runs that started after the given time, the most costly agent first."""
    rows = db.rows(
        "SELECT name, COUNT(*), SUM(tokens), SUM(cost) FROM runs JOIN agents ON agents.id = runs.agent"
        " WHERE runs.project = ? AND started_at > ? GROUP BY name"
        " ORDER BY COALESCE(SUM(cost), 0) DESC, COUNT(*) DESC, name",
        *(project, since),
    )
    return [
        Spending(name, runs, None if tokens is None else int(tokens), cost)
        for name, runs, tokens, cost in rows
    ]


def causes_during(db: Database, project: str, start: str, end: str) -> list[tuple[str, str, int]]:
    """Return (agent id, cause, hops) for each run that was under way at some time in this span."""
    sql = (
        "SELECT agent, cause, hops FROM runs"
        " WHERE project = ? AND started_at <= ? AND (ended_at IS NULL OR ended_at >= ?)"
    )
    return db.rows(sql, project, end, start)


def list_overlapping(db: Database, project: str, run: Run, end: str) -> list[Run]:
    """Return the other runs that were under way at some time between a run's start and `end`."""
    where = "project = ? AND id <> ? AND started_at <= ? AND (ended_at IS NULL OR ended_at > ?) ORDER BY seq"
    return _select(db, where, project, run.id, end, run.started_at)


def outcomes_since(db: Database, agent: str, moment: str) -> list[tuple[str, str]]:
    """Return (id, outcome) for each of the agent's runs that started after the given time, oldest first."""
    sql = "SELECT id, outcome FROM runs WHERE agent = ? AND started_at > ? ORDER BY started_at, seq"
    return db.rows(sql, agent, moment)
