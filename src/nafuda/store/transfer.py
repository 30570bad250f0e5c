"""The queries of import and export.

`scope || ''` in a query keeps the planner from scanning a whole scope through its index.
"""

import json
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import starmap
from typing import NamedTuple

from nafuda.store import key_values, messages, notes
from nafuda.store.database import Database, placeholders
from nafuda.store.messages import Message
from nafuda.store.notes import ARCHIVED, ERASED, JOURNAL, VISIBLE, VOID, Note
from nafuda.store.runs import IN_SESSION


class TurnMatch(NamedTuple):
    """What an import compares of a stored turn."""

    id: str
    session: str
    created_at: str
    digest: str
    state: str
    stored_at: str | None  # None for an erased one


class Ending(NamedTuple):
    """How an import ends a stored note."""

    id: str
    reason: str
    successor: str | None


class TurnLog:
    """The turns that one import has dealt with, in an anonymous temporary file."""

    def __init__(self) -> None:
        self._db = sqlite3.connect("")
        self._db.executescript(
            "PRAGMA journal_mode = OFF;"
            "CREATE TABLE log (identity TEXT, conversation TEXT, created_at TEXT, id TEXT, state TEXT);"
            "CREATE INDEX by_identity ON log (identity);"
            "CREATE INDEX by_time ON log (conversation, state, created_at);"
        )

    def close(self) -> None:
        self._db.close()

    def add(self, identity: str, conversation: str, created_at: str, turn_id: str, state: str) -> None:
        row = (identity, conversation, created_at, turn_id, state)
        self._db.execute("INSERT INTO log VALUES (?, ?, ?, ?, ?)", row)

    def find(self, identity: str) -> tuple[str, str] | None:
        """Return the id and the state of a turn with this identity."""
        found = self._db.execute("SELECT id, state FROM log WHERE identity = ? LIMIT 1", (identity,))
        return next(found, None)

    def list_before(self, conversation: str, moment: str, limit: int) -> Iterator[tuple[str, str]]:
        """Yield the id and the state of turns up to a moment: all that have ended, and the latest of the rest."""
        sql = (
            "SELECT id, state FROM log WHERE conversation = ? AND state = ? AND created_at <= ?"
            " ORDER BY created_at DESC LIMIT ?"
        )
        for state, count in ((ARCHIVED, limit), (VOID, -1), (ERASED, -1)):
            yield from self._db.execute(sql, (conversation, state, moment, count))


@contextmanager
def rolled_back(db: Database) -> Iterator[None]:
    """Undo what the block writes, and nothing before it."""
    db.execute("SAVEPOINT trial")
    yield
    db.execute("ROLLBACK TO trial")


def has_notes(db: Database, scope: str) -> bool:
    return bool(db.row(f"SELECT 1 FROM notes WHERE scope = ? AND {VISIBLE} LIMIT 1", scope))


def has_id(db: Database, table: str, row_id: str) -> bool:
    return bool(db.row(f"SELECT 1 FROM {table} WHERE id = ?", row_id))


def list_by_origin(db: Database, origin: str) -> list[Note]:
    """Return the notes of any project, erased ones too, that have this origin or this id."""
    return notes.select(db, "origin = ? OR id = ?", origin, origin)


def record_move(db: Database, note: Note) -> None:
    """Record that the note is leaving its scope, so that an import does not put a copy back there."""
    key_values.put(db, note.project, f"left.{note.id}.{note.scope}", "")


def was_moved_from(db: Database, note: Note, scope: str) -> bool:
    return key_values.get(db, note.project, f"left.{note.id}.{scope}") is not None


def has_duplicate(db: Database, note: Note, scopes: list[str], *, day: str | None, up_to: int) -> bool:
    """Whether a note in any state, even erased, has this text under the same key or a generated one.

    Journal entries repeat themselves, so they are duplicates only on the same `day`. Notes whose seq is above
    `up_to` are ignored.
    """
    sql = f"SELECT 1 FROM notes WHERE digest = ? AND seq <= ? AND scope || '' IN ({placeholders(scopes)})"
    parameters = [notes.text_digest(note.text), up_to, *scopes]
    if note.key_given:
        sql += " AND (key_given = 0 OR key = ? OR state = 'erased')"
        parameters.append(note.key)
    if note.kind == JOURNAL and day:
        sql += " AND SUBSTR(created_at, 1, 10) = ?"
        parameters.append(day)
    return bool(db.row(f"{sql} AND {VISIBLE} LIMIT 1", *parameters))


def list_by_key(db: Database, scope: str, key: str, *, up_to: int) -> list[Note]:
    """Return the versions of a key whose seq is at most `up_to`."""
    return notes.select(db, "scope = ? AND key = ? AND seq <= ? AND state <> 'erased'", scope, key, up_to)


def void_notes(db: Database, endings: Sequence[Ending], now: str) -> int:
    """Void those of the notes that are live or archived, each by its first ending, and return their number."""
    ids = [ending.id for ending in endings]
    sql = f"SELECT id, state, project, scope FROM notes WHERE id IN ({placeholders(ids)})"
    valid = {note_id: place for note_id, state, *place in db.rows(sql, *ids) if state not in (VOID, ERASED)}
    for project, scope in set(map(tuple, valid.values())):
        notes.require_lock(db, project, scope)
    due = enumerate((ending for ending in endings if valid.pop(ending.id, None)), notes.latest_change(db) + 1)
    rows = [(ending.reason, now, ending.successor, change, ending.id) for change, ending in due]
    columns = "state = 'void', indexed = 0, reason = ?, ended_at = ?, superseded_by = ?, changed = ?"
    db.execute_many(f"UPDATE notes SET {columns} WHERE id = ?", rows)
    return len(rows)


def notes_after(db: Database, scopes: list[str], after: int, limit: int) -> list[Note]:
    """Return the next page of notes after a seq, in the order written, erased ones too."""
    where = f"seq > ? AND scope || '' IN ({placeholders(scopes)}) ORDER BY seq LIMIT ?"
    return notes.select(db, where, after, *scopes, limit)


def owns_origin(db: Database, note: Note) -> bool:
    """Whether the note may be exported under its origin: no later note has that origin, and none has it as id."""
    rival = f"((origin = ? AND seq > ?) OR id = ?) AND project = ? AND state <> 'erased' AND {VISIBLE}"
    return not db.row(f"SELECT 1 FROM notes WHERE {rival}", note.origin, note.seq, note.origin, note.project)


def has_turns(db: Database, scopes: list[str]) -> bool:
    sql = f"SELECT 1 FROM notes WHERE scope IN ({placeholders(scopes)}) AND state <> 'erased' AND {VISIBLE} LIMIT 1"
    return bool(scopes and db.row(sql, *scopes))


def list_turn_matches(
    db: Database, project: str, column: str, value: str, start: str, end: str
) -> list[TurnMatch]:
    """Return the turns from a span of time, erased ones too, that have this `origin` or this `digest`."""
    sql = (
        "SELECT id, notes.session, created_at, digest, state, stored_at"
        f" FROM {db.indexed_by('notes', f'notes_by_{column}')} LEFT JOIN turns USING (id)"
        f" WHERE {column} = ? AND created_at BETWEEN ? AND ? AND kind = 'turn' AND notes.project || '' = ?"
    )
    return list(starmap(TurnMatch, db.rows(sql, value, start, end, project)))


def list_opening_turns(
    db: Database, project: str, sessions: Sequence[str], scopes: Sequence[str], position: int
) -> list[Note]:
    """Return each session's turn at a position, from 1, among those in the scopes that are no summary and not void."""
    numbered = (
        "SELECT id, ROW_NUMBER() OVER (PARTITION BY turns.session ORDER BY created_at, seq) AS place"
        " FROM turns JOIN notes USING (id)"
        f" WHERE turns.project = ? AND turns.session IN ({placeholders(sessions)}) AND is_summary = 0"
        f" AND state || '' = 'archived' AND scope || '' IN ({placeholders(scopes)}) AND {VISIBLE}"
    )
    where = f"id IN (SELECT id FROM ({numbered}) AS numbered WHERE place = ?)"
    return notes.select(db, where, project, *sessions, *scopes, position) if sessions and scopes else []


def list_session_notes(db: Database, project: str) -> list[tuple[str, str, str, str]]:
    """Return the session, time, id and state of each fact and observation that was written in a session."""
    where = "project = ? AND session IS NOT NULL AND kind IN ('fact', 'observation')"
    return db.rows(f"SELECT session, created_at, id, state FROM notes WHERE {where}", project)


def list_erased_digests(db: Database, project: str) -> set[str]:
    """Return the digests of the texts of the project's erased notes."""
    sql = "SELECT digest FROM notes WHERE project = ? AND state = 'erased' AND kind <> 'turn'"
    return {digest for (digest,) in db.rows(sql, project)}


def digest_of(db: Database, note_id: str) -> str:
    return str(db.value("SELECT digest FROM notes WHERE id = ?", note_id))


def set_turn_end(
    db: Database, turn_id: str, ended_at: str | None, ended_by: str | None, digest: str | None
) -> None:
    """Store how an imported turn ended, and for an erased one the digest of the text that it had."""
    sql = "UPDATE notes SET ended_at = ?, ended_by = ?, digest = COALESCE(?, digest) WHERE id = ?"
    db.execute(sql, ended_at, ended_by, digest, turn_id)


def list_linked(db: Database, turn_id: str) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """Return a turn's own sources and dependents, each by the name under which an import finds it."""
    name = "CASE WHEN kind = 'turn' THEN id ELSE COALESCE(origin, id) END"
    sql = f"SELECT {name} FROM links JOIN notes ON id = {{}} WHERE {{}} = ? AND {VISIBLE} ORDER BY seq"
    sources = db.rows(sql.format("source", "dependent"), turn_id)
    dependents = db.rows(sql.format("dependent", "source"), turn_id)
    return tuple(name for (name,) in sources), tuple(name for (name,) in dependents)


def find_run(db: Database, project: str, session: str) -> tuple[str | None, list[str]]:
    """Return the id of the run that had this session, if any, and the ids of the mail that it was woken for."""
    sql = "SELECT id, cause, mail FROM runs WHERE project = ? AND session = ? AND machine <> ?"
    row = db.row(sql, project, session, IN_SESSION)
    return (row[0], [row[1], *json.loads(row[2])]) if row else (None, [])


def messages_after(db: Database, project: str, party: str | None, after: int, limit: int) -> list[Message]:
    """Return the next page of the project's mail after a seq, or of the mail to and from one party."""
    among, parties = (" AND (recipient = ? OR sender = ?)", [party, party]) if party else ("", [])
    return messages.select(
        db, f"seq > ? AND project = ?{among} ORDER BY seq LIMIT ?", after, project, *parties, limit
    )
