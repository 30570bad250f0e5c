"""The queries of import and export.

`scope || ''` in a query keeps the planner from scanning a whole scope through its index.
"""

from nafuda.store import key_values, messages, notes
from nafuda.store.database import Database, placeholders
from nafuda.store.messages import Message
from nafuda.store.notes import JOURNAL, Note


def roll_back(db: Database) -> None:
    """Undo everything that this transaction has done, and leave an empty one in its place."""
    db.finish(commit=False)
    db.begin(write=False)


def has_notes(db: Database, scope: str) -> bool:
    return bool(db.row("SELECT 1 FROM notes WHERE scope = ? LIMIT 1", scope))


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
    return bool(db.row(f"{sql} LIMIT 1", *parameters))


def list_by_key(db: Database, scope: str, key: str, *, up_to: int) -> list[Note]:
    """Return the versions of a key whose seq is at most `up_to`."""
    return notes.select(db, "scope = ? AND key = ? AND seq <= ? AND state <> 'erased'", scope, key, up_to)


def notes_after(db: Database, scopes: list[str], after: int, limit: int) -> list[Note]:
    """Return the next page of notes after a seq, in the order written, erased ones too."""
    where = f"seq > ? AND scope || '' IN ({placeholders(scopes)}) ORDER BY seq LIMIT ?"
    return notes.select(db, where, after, *scopes, limit)


def owns_origin(db: Database, note: Note) -> bool:
    """Whether the note may be exported under its origin: no later note has that origin, and none has it as id."""
    rival = "((origin = ? AND seq > ?) OR id = ?) AND project = ? AND state <> 'erased'"
    return not db.row(f"SELECT 1 FROM notes WHERE {rival}", note.origin, note.seq, note.origin, note.project)


def messages_after(db: Database, project: str, party: str | None, after: int, limit: int) -> list[Message]:
    """Return the next page of the project's mail after a seq, or of the mail to and from one party."""
    among, parties = (" AND (recipient = ? OR sender = ?)", [party, party]) if party else ("", [])
    return messages.select(
        db, f"seq > ? AND project = ?{among} ORDER BY seq LIMIT ?", after, project, *parties, limit
    )
