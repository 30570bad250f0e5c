"""The injection log: the context that each session was given.

The table `tellings` has a row for each injection, and `told_texts` holds each distinct text once.
"""

from nafuda.base.text import digest
from nafuda.store import sessions
from nafuda.store.database import Database
from nafuda.store.sessions import Session

_PRUNE_EVERY = 100  # injections; pruning reads the whole log


def add(
    db: Database, project: str, session: str, now: str, occasion: str, text: str, notes: list[str]
) -> None:
    """Log an injected text, with the ids of the notes in it."""
    ids = f" {' '.join(notes)} "
    key = digest(project + ids + text)  # projects share no row, so that they never wait for one
    db.execute(
        "INSERT INTO told_texts (digest, text, notes) VALUES (?, ?, ?) ON CONFLICT DO NOTHING", key, text, ids
    )
    db.insert(
        "tellings",
        {"project": project, "session": session, "told_at": now, "occasion": occasion, "digest": key},
    )


def prune(db: Database, project: str, keep: int) -> None:
    """Delete all but about the last `keep` injections of the project."""
    if db.value("SELECT MAX(seq) FROM tellings") % min(keep, _PRUNE_EVERY):
        return
    oldest = "SELECT seq FROM tellings WHERE project = ? ORDER BY seq DESC LIMIT 1 OFFSET ?"
    if db.execute(f"DELETE FROM tellings WHERE project = ? AND seq <= ({oldest})", project, project, keep):
        db.execute("DELETE FROM told_texts WHERE digest NOT IN (SELECT digest FROM tellings)")


def list_by_session(db: Database, project: str, session: str) -> list[tuple[str, str, str, list[str]]]:
    """Return the time, occasion, text and note ids of each of a session's injections, in order."""
    sql = (
        "SELECT told_at, occasion, text, notes FROM tellings JOIN told_texts USING (digest)"
        " WHERE project = ? AND session = ? ORDER BY seq"
    )
    return [(at, occasion, text, ids.split()) for at, occasion, text, ids in db.rows(sql, project, session)]


def list_latest(
    db: Database, project: str, occasion: str, limit: int
) -> list[tuple[str, str, str, list[str]]]:
    """Return the time, session, text and note ids of the latest injections on one occasion, newest first."""
    sql = (
        "SELECT told_at, session, text, notes FROM tellings JOIN told_texts USING (digest)"
        " WHERE project = ? AND occasion = ? ORDER BY seq DESC LIMIT ?"
    )
    rows = db.rows(sql, project, occasion, limit)
    return [(at, session, text, ids.split()) for at, session, text, ids in rows]


def list_sessions_given_note(
    db: Database, project: str, note: str, agent: str | None, limit: int
) -> list[Session]:
    """Return the sessions that were given a note, newest first. This scans the log, whose size is bounded."""
    texts = "SELECT digest FROM told_texts WHERE notes LIKE ?"
    given = f"SELECT session FROM tellings WHERE project = ? AND digest IN ({texts})"
    by_agent, agents = (" AND agent = ?", [agent]) if agent else ("", [])
    where = f"project = ? AND id IN ({given}){by_agent} ORDER BY started_at DESC LIMIT ?"
    return sessions.select(db, where, project, project, f"% {note} %", *agents, limit)
