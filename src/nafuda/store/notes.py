"""Notes, and the markers of the branches that have some.

An erased note leaves an empty row, so that importing it again cannot bring it back. Queries here leave such rows
out unless they say otherwise. A valid note is one that is live or archived.
"""

import json
from collections.abc import Iterable, Sequence
from functools import lru_cache
from operator import attrgetter, itemgetter
from typing import Any

from nafuda.base.authors import Author
from nafuda.base.record import Record, to_json
from nafuda.base.text import digest, one_line
from nafuda.git.citations import Citation
from nafuda.store.database import Database, Row, dump_json, placeholders

LIVE, ARCHIVED, WITHHELD, VOID, ERASED = "live", "archived", "withheld", "void", "erased"
FACT, OBSERVATION, JOURNAL = "fact", "observation", "journal"
KINDS = (FACT, OBSERVATION, JOURNAL)  # those that can be written to a shelf
TURN = "turn"
# The condition that a `seq` is not that of a note whose import has yet to finish. See `imports`.
VISIBLE = "NOT EXISTS (SELECT 1 FROM unfinished_imports WHERE seq BETWEEN first_seq AND last_seq)"

_PUBLIC_FIELDS = (
    *("id", "key", "text", "kind", "at", "state", "reason", "written_by", "created_at", "expires_at"),
    *("lease_ends_at", "version", "about", "branch", "ended_at", "ended_by", "superseded_by"),
)


class Note(Record):
    """One thing remembered."""

    id: str
    project: str
    scope: str
    kind: str
    key: str
    text: str
    written_by: Author
    created_at: str
    key_given: bool = True  # False if the key was generated from the text
    state: str = LIVE
    reason: str | None = None
    expires_at: str | None = None
    lease_ends_at: str | None = None
    warnings_left: int = 0
    ended_at: str | None = None
    ended_by: str | None = None
    superseded_by: str | None = None
    version: int = 1
    about: str | None = None
    branch: str | None = None
    session: str | None = None
    citations: tuple[Citation, ...] = ()
    origin: str | None = None  # its id in the source that it was imported from
    attributes: dict[str, Any] | None = None  # other tools' fields
    seq: int = 0
    agent: str | None = None  # the name of its agent, where a search gives it; not stored

    @property
    def at(self) -> str:
        """The note's address: agent, branch, project or global."""
        return self.scope.partition(":")[0]

    def __repr__(self) -> str:
        return f"Note({', '.join(f'{name}={getattr(self, name)!r}' for name in _PUBLIC_FIELDS[:6])})"

    def as_json(self) -> dict[str, Any]:
        public = {name: to_json(getattr(self, name)) for name in _PUBLIC_FIELDS}
        if self.kind == TURN:
            public["session"] = self.session
        if self.agent:
            public["agent"] = self.agent
        return {**public, "citations": [str(citation) for citation in self.citations]}


_PLAIN_FIELDS = tuple(
    name for name in Note._fields if name not in ("written_by", "citations", "attributes", "agent")
)
_READ_COLUMNS = (*_PLAIN_FIELDS, "author_type", "author_name", "citations", "attributes")
_COLUMNS = ", ".join(_READ_COLUMNS)
_author = lru_cache(maxsize=64)(Author)  # there are few
_get_plain_fields = attrgetter(*_PLAIN_FIELDS, "written_by.type", "written_by.name")
_INDEXED_COLUMNS = {
    "scope", "kind", "key", "key_given", "text", "about", "author_name", "session", "created_at",
}  # fmt: skip
_VALID = "state NOT IN ('void', 'erased')"
_MAX_CHANGES_REREAD = 1000
_NEXT_CHANGE = "(SELECT COALESCE(MAX(changed), 0) + 1 FROM notes)"


@lru_cache(maxsize=1)  # each step of a write asks about the same text
def text_digest(text: str) -> str:
    """Return a digest that ignores spacing and a final full stop."""
    return digest(one_line(text).rstrip(".。"))


def select(db: Database, where: str, *parameters: object) -> list[Note]:
    """Return the notes that meet a SQL condition. For use within this package."""
    sql = f"SELECT {_COLUMNS} FROM (SELECT * FROM notes WHERE {VISIBLE}) AS notes WHERE {where}"
    return [from_values(row) for row in db.rows(sql, *parameters)]


def require_lock(db: Database, project: str, scope: str) -> None:
    """Make sure that this transaction may change a note of that project and scope."""
    db.require_owner_lock(None if scope.startswith("global:") else project)


def select_in_reach(db: Database, where: str, *parameters: object) -> list[Note]:
    """Like `select`, but only the notes that this transaction's locks allow it to change."""
    in_reach, more = db.notes_in_reach()
    return select(db, f"{where} AND {in_reach}", *parameters, *more)


def insert(db: Database, note: Note, *, in_feed: bool = True) -> None:
    """Store a new note. One that may be deleted stays out of the change feed, whose count must never fall."""
    require_lock(db, note.project, note.scope)
    row, change = {**_to_row(note), "indexed": 0}, _NEXT_CHANGE if in_feed else 0
    db.execute(
        f"INSERT INTO notes ({', '.join(row)}, changed) VALUES ({placeholders(row)}, {change})", *row.values()
    )


def to_loadable(note: Note) -> Row:
    """Return what `load` needs of a note, which can be worked out before the write lock is taken."""
    return *to_values(note), text_digest(note.text), 1, 0


def load(db: Database, rows: Sequence[Row]) -> None:
    """Store notes under their own seqs. The caller indexes them, and puts them in the change feed."""
    db.load("notes", (*_READ_COLUMNS, "digest", "indexed", "changed"), rows)


def update(db: Database, note: Note, **changes: Any) -> Note:
    """Store the changed fields, and return the updated note."""
    changed = note.replace(**changes)
    before = _to_row(note)
    row = {column: value for column, value in _to_row(changed).items() if value != before[column]}
    if row.keys() & _INDEXED_COLUMNS or (note.state == VOID) != (changed.state == VOID):
        row["indexed"] = 0
    if row:
        for each in (note, changed):
            require_lock(db, each.project, each.scope)
        columns = ", ".join(f"{column} = ?" for column in row)
        db.execute(
            f"UPDATE notes SET {columns}, changed = {_NEXT_CHANGE} WHERE id = ?", *row.values(), note.id
        )
    return changed


def save(db: Database, note: Note) -> Note:
    """Insert the note, or update the stored one with its id."""
    if stored := get(db, note.id):
        return update(db, stored, **note.fields())
    insert(db, note)
    return note


def get(db: Database, note_id: str) -> Note | None:
    return next(iter(select(db, "id = ? AND state <> 'erased'", note_id)), None)


def list_by_ids(db: Database, ids: Sequence[str]) -> list[Note]:
    """Return those of the notes that are stored, erased ones too, in no particular order."""
    return select(db, f"id IN ({placeholders(ids)})", *ids) if ids else []


def list_live(db: Database, scopes: Sequence[str]) -> list[Note]:
    """Return the live notes of the scopes, oldest first."""
    source = db.indexed_by("notes", "notes_live")  # SQLite may prefer the index that also holds the archive
    where = f"state = 'live' AND scope IN ({placeholders(scopes)})"
    rows = db.rows(f"SELECT {_COLUMNS} FROM {source} WHERE {where}", *scopes)
    return _oldest_first(map(from_values, rows))


def list_in_scopes(db: Database, scopes: Sequence[str]) -> list[Note]:
    """Return the notes of the scopes in every state, oldest first."""
    return _oldest_first(select(db, f"scope IN ({placeholders(scopes)}) AND state <> 'erased'", *scopes))


def list_by_key(db: Database, scopes: Sequence[str], key: str) -> list[Note]:
    """Return every version of a key, in the order written."""
    found = select(db, f"scope IN ({placeholders(scopes)}) AND key = ? AND state <> 'erased'", *scopes, key)
    return sorted(found, key=lambda note: note.seq)


def list_valid_by_key(db: Database, scope: str, key: str) -> list[Note]:
    """Return the live and archived versions of a key, without reading its void ones, which may be many."""
    return _oldest_first(select(db, f"scope = ? AND key = ? AND {_VALID}", scope, key))


def latest_version(db: Database, scope: str, key: str) -> int:
    sql = f"SELECT MAX(version) FROM notes WHERE scope = ? AND key = ? AND {VISIBLE}"
    return int(db.value(sql, scope, key) or 0)


def has_key(db: Database, scopes: Sequence[str], key: str) -> bool:
    """Whether any of the scopes has a note with this key, in any state."""
    sql = f"SELECT 1 FROM notes WHERE scope IN ({placeholders(scopes)}) AND key = ? AND {VISIBLE} LIMIT 1"
    return bool(db.row(sql, *scopes, key))


def list_by_text(db: Database, text: str) -> list[Note]:
    """Return the notes of the whole store that have this text, oldest first."""
    return _oldest_first(select(db, "digest = ? AND state <> 'erased'", text_digest(text)))


def list_valid_by_text(db: Database, text: str) -> list[Note]:
    """Like `list_by_text`, for live and archived notes only."""
    return _oldest_first(select(db, f"digest = ? AND {_VALID}", text_digest(text)))


def list_expired(db: Database, now: str) -> list[Note]:
    """Return the valid notes whose time to live has run out."""
    return select_in_reach(db, "expires_at <= ? AND state IN ('live', 'archived')", now)


def list_lapsed(db: Database, now: str) -> list[Note]:
    """Return the live notes whose lease has ended and whose warnings are used up."""
    return select_in_reach(db, "state = 'live' AND warnings_left = 0 AND lease_ends_at <= ?", now)


def record_warning(db: Database, ids: Sequence[str]) -> None:
    """Use up one lease warning of each note."""
    where = f"warnings_left > 0 AND id IN ({placeholders(ids)})"
    for project, scope in db.rows(f"SELECT project, scope FROM notes WHERE {where}", *ids):
        require_lock(db, project, scope)
    db.execute(f"UPDATE notes SET warnings_left = warnings_left - 1 WHERE {where}", *ids)


def latest_seq(db: Database) -> int:
    return int(db.value("SELECT MAX(seq) FROM notes") or 0)


def latest_change(db: Database) -> int:
    """Return the number of the latest change to any note."""
    return int(db.value("SELECT MAX(changed) FROM notes") or 0)


def list_changed(db: Database, change: int) -> list[Note]:
    """Return the notes that changed after the given change number, erased ones too."""
    return select_in_reach(db, "changed > ?", change)


def list_changes(db: Database, scopes: Sequence[str], cursor: int, limit: int) -> list[tuple[int, Note]]:
    """Return the notes changed after `cursor`, erased ones too, in order and each with its change number.

    The writes to a project and its global shelf are serialized, so none of theirs commits behind a later one.
    """
    # Appending '' to the scope keeps the planner on the index of changes, and off whole archives.
    in_scopes = f"scope || '' IN ({placeholders(scopes)})"
    sql = f"SELECT changed, {_COLUMNS} FROM notes WHERE changed > ? AND {in_scopes} ORDER BY changed LIMIT ?"
    rows = db.rows(sql, cursor, *scopes, limit)
    sql = f"SELECT seq + ?, {_COLUMNS} FROM notes WHERE seq BETWEEN ? AND ? AND changed = 0 AND {in_scopes}"
    imports = "SELECT first_seq, last_seq, change_offset FROM imports WHERE last_seq + change_offset > ?"
    for first, last, offset in db.rows(imports, cursor):
        rows += db.rows(
            f"{sql} ORDER BY seq LIMIT ?", offset, max(first, cursor + 1 - offset), last, *scopes, limit
        )
    return [(row[0], from_values(row[1:])) for row in sorted(rows, key=itemgetter(0))[:limit]]


def advance_cursor(db: Database, cursor: int, latest: int) -> int:
    """Return the next cursor for a reader that has been given all of its changes up to `latest`.

    On PostgreSQL, a write that is still open may have a lower number than another project's latest. Only the
    holder of the project's lock knows that there is none, so it is taken when there is much to skip.
    """
    if db.dialect == "postgres":
        if latest - cursor < _MAX_CHANGES_REREAD:
            return cursor
        db.require_write()
    return max(cursor, latest)


def branch_markers(db: Database, project: str) -> dict[str, str]:
    """Return the marker of each branch that has notes, from which its clone can tell what became of it."""
    return dict(db.rows("SELECT name, mark FROM branches WHERE project = ?", project))


def set_branch_marker(db: Database, project: str, name: str, marker: str) -> None:
    db.upsert("branches", {"project": project, "name": name}, {"mark": marker})


def delete_branch_marker(db: Database, project: str, name: str) -> None:
    db.execute("DELETE FROM branches WHERE project = ? AND name = ?", project, name)


def from_values(row: Row) -> Note:
    """The reverse of `to_values`."""
    values = dict(zip(_PLAIN_FIELDS, row, strict=False))
    author_type, author_name, citations, attributes = row[len(_PLAIN_FIELDS) :]
    values["key_given"] = bool(values["key_given"])
    if citations != "[]":
        values["citations"] = tuple(Citation(**citation) for citation in json.loads(citations))
    if attributes != "{}":
        values["attributes"] = json.loads(attributes)
    return Note(written_by=_author(author_type, author_name), **values)


def to_values(note: Note) -> Row:
    """Return the note as the plain values of its columns."""
    citations = dump_json([citation.fields() for citation in note.citations]) if note.citations else "[]"
    attributes = dump_json(note.attributes) if note.attributes else "{}"
    return *_get_plain_fields(note), citations, attributes


def _to_row(note: Note) -> dict[str, object]:
    row = dict(zip(_READ_COLUMNS, to_values(note), strict=True), digest=text_digest(note.text))
    del row["seq"]
    return row


def _oldest_first(notes: Iterable[Note]) -> list[Note]:
    return sorted(notes, key=lambda note: (note.created_at, note.seq))
