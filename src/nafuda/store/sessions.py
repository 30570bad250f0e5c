"""Sessions of a client, each bound to one agent or to none."""

from __future__ import annotations

from typing import Any

from nafuda.base import jsonlite
from nafuda.base.record import Record
from nafuda.store.database import Database


class Session(Record):
    id: str
    agent: str | None  # its id
    client: str
    started_at: str
    seen_at: str
    ended_at: str | None = None
    attended: bool = True
    briefings: int = 0
    briefing_due: bool = True
    prompts: int = 0
    # What the journal entry is made from.
    asked: str = ""
    files: tuple[str, ...] = ()
    outcome: str = ""
    journal_entry: str | None = None
    # What it has been told, so that nothing is told twice.
    notes_seen: tuple[str, ...] = ()
    mail_seen: int = 0
    skills_offered: tuple[str, ...] = ()
    last_event: str = ""
    last_wiring: str = ""


_LISTS = ("files", "notes_seen", "skills_offered")
_FLAGS = ("attended", "briefing_due")


def select(db: Database, where: str, *parameters: object) -> list[Session]:
    """For this package's other modules: the sessions that meet a condition."""
    found = []
    for row in db.rows(f"SELECT {', '.join(Session._fields)} FROM sessions WHERE {where}", *parameters):
        values: dict[str, Any] = dict(zip(Session._fields, row, strict=True))
        values.update({name: tuple(jsonlite.loads(values[name])) for name in _LISTS})
        values.update({name: bool(values[name]) for name in _FLAGS})
        found.append(Session(**values))
    return found


def get(db: Database, project: str, session: str) -> Session | None:
    found = select(db, "project = ? AND id = ?", project, session)
    return found[0] if found else None


def save(db: Database, project: str, session: Session) -> None:
    values = session.fields()
    values.update({name: jsonlite.dumps(values[name]) for name in _LISTS})
    values.update({name: int(values[name]) for name in _FLAGS})
    db.upsert("sessions", {"project": project, "id": values.pop("id")}, values)


def list_active_since(db: Database, agent: str, moment: str) -> list[Session]:
    return select(db, "agent = ? AND seen_at >= ? AND ended_at IS NULL", agent, moment)


def latest_work_entry(db: Database, agent: str) -> str | None:
    """The journal entry of the agent's latest attended session that changed files."""
    entry: str | None = db.value(
        "SELECT journal_entry FROM sessions WHERE agent = ? AND attended = 1 AND files <> '[]'"
        " ORDER BY seen_at DESC LIMIT 1",
        agent,
    )
    return entry


def list_edits_under(db: Database, project: str, folder: str) -> list[tuple[str, str]]:
    """Each file in the folder that a session has edited, with the id of its agent, the latest last."""
    sql = "SELECT files, agent FROM sessions WHERE project = ? AND files LIKE ? ORDER BY seen_at"
    rows = db.rows(sql, project, f"%{folder}%")
    return [
        (path, agent) for files, agent in rows for path in jsonlite.loads(files) if path.startswith(folder)
    ]


def list_latest(db: Database, project: str, agent: str | None, limit: int) -> list[Session]:
    if agent:
        where = "project = ? AND agent = ? ORDER BY started_at DESC LIMIT ?"
        return select(db, where, project, agent, limit)
    return select(db, "project = ? ORDER BY started_at DESC LIMIT ?", project, limit)


def list_by_prefix(db: Database, project: str, start: str) -> list[Session]:
    """Up to two sessions whose id begins so."""
    return select(db, "project = ? AND SUBSTR(id, 1, ?) = ? LIMIT 2", project, len(start), start)
