"""Notes. An erased note leaves an empty row, so that importing it again cannot bring it back."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any

from nafuda.base import jsonlite
from nafuda.base.authors import Author
from nafuda.base.record import Record, to_json
from nafuda.base.text import digest, one_line
from nafuda.git.citations import Citation
from nafuda.store.database import Database, Row, placeholders

LIVE, ARCHIVED, WITHHELD, VOID, ERASED = "live", "archived", "withheld", "void", "erased"
FACT, OBSERVATION, JOURNAL = "fact", "observation", "journal"
KINDS = (FACT, OBSERVATION, JOURNAL)

_SHOWN = (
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
    key_given: bool = True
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
    origin: str | None = None
    attributes: dict[str, Any] | None = None
    seq: int = 0

    @property
    def at(self) -> str:
        return self.scope.partition(":")[0]

    def __repr__(self) -> str:
        return f"Note({', '.join(f'{name}={getattr(self, name)!r}' for name in _SHOWN[:6])})"

    def as_json(self) -> dict[str, Any]:
        shown = {name: to_json(getattr(self, name)) for name in _SHOWN}
        return {**shown, "citations": [str(citation) for citation in self.citations]}


_PLAIN = tuple(name for name in Note._fields if name not in ("written_by", "citations", "attributes"))
COLUMNS = ", ".join((*_PLAIN, "author_type", "author_name", "citations", "attributes"))
_INDEXED = {"scope", "kind", "key", "key_given", "text", "about", "author_name", "session", "created_at"}
_STANDING = "state NOT IN ('void', 'erased')"
_NEXT_CHANGE = "(SELECT COALESCE(MAX(changed), 0) + 1 FROM notes)"


def from_row(row: Row) -> Note:
    """The note in a row of COLUMNS."""
    values = dict(zip(_PLAIN, row, strict=False))
    author_type, author_name, citations, attributes = row[len(_PLAIN) :]
    values["key_given"] = bool(values["key_given"])
    if citations != "[]":
        from nafuda.git.citations import Citation

        values["citations"] = tuple(Citation(**citation) for citation in jsonlite.loads(citations))
    if attributes != "{}":
        values["attributes"] = jsonlite.loads(attributes)
    return Note(written_by=Author(author_type, author_name), **values)


def select(db: Database, where: str, *parameters: object) -> list[Note]:
    """For this package's other modules: the notes that meet a condition."""
    return [from_row(row) for row in db.rows(f"SELECT {COLUMNS} FROM notes WHERE {where}", *parameters)]


def text_digest(text: str) -> str:
    """The same for texts that differ only in spacing or a final full stop."""
    return digest(one_line(text).rstrip(".。"))


def _to_row(note: Note) -> dict[str, object]:
    row = note.fields()
    del row["seq"], row["written_by"]
    return row | {
        "key_given": int(note.key_given),
        "author_type": note.written_by.type,
        "author_name": note.written_by.name,
        "citations": jsonlite.dumps([citation.fields() for citation in note.citations]),
        "attributes": jsonlite.dumps(note.attributes or {}),
        "digest": text_digest(note.text),
    }


def insert(db: Database, note: Note) -> None:
    row = {**_to_row(note), "indexed": 0}
    db.execute(
        f"INSERT INTO notes ({', '.join(row)}, changed) VALUES ({placeholders(row)}, {_NEXT_CHANGE})",
        *row.values(),
    )


def update(db: Database, note: Note, **changes: Any) -> Note:
    """Store the fields that `changes` alters, and give the note as it now is."""
    changed = note.replace(**changes)
    before = _to_row(note)
    row = {column: value for column, value in _to_row(changed).items() if value != before[column]}
    if row.keys() & _INDEXED or (note.state == VOID) != (changed.state == VOID):
        row["indexed"] = 0
    if row:
        columns = ", ".join(f"{column} = ?" for column in row)
        db.execute(
            f"UPDATE notes SET {columns}, changed = {_NEXT_CHANGE} WHERE id = ?", *row.values(), note.id
        )
    return changed


def save(db: Database, note: Note) -> Note:
    if stored := get(db, note.id):
        return update(db, stored, **note.fields())
    insert(db, note)
    return note


def get(db: Database, note_id: str) -> Note | None:
    found = select(db, "id = ? AND state <> 'erased'", note_id)
    return found[0] if found else None


def list_live(db: Database, scopes: Sequence[str]) -> list[Note]:
    """Oldest first."""
    # Left to choose, SQLite may take the index that also holds the archive.
    source = "notes INDEXED BY notes_live" if db.dialect == "sqlite" else "notes"
    rows = db.rows(
        f"SELECT {COLUMNS} FROM {source} WHERE state = 'live' AND scope IN ({placeholders(scopes)})", *scopes
    )
    return _oldest_first(map(from_row, rows))


def _oldest_first(notes: Iterable[Note]) -> list[Note]:
    return sorted(notes, key=lambda note: (note.created_at, note.seq))


def list_in_scopes(db: Database, scopes: Sequence[str]) -> list[Note]:
    return _oldest_first(select(db, f"scope IN ({placeholders(scopes)}) AND state <> 'erased'", *scopes))


def list_by_key(db: Database, scopes: Sequence[str], key: str) -> list[Note]:
    """Every version, in the order written."""
    found = select(db, f"scope IN ({placeholders(scopes)}) AND key = ? AND state <> 'erased'", *scopes, key)
    return sorted(found, key=lambda note: note.seq)


def list_valid_by_key(db: Database, scope: str, key: str) -> list[Note]:
    """The live and archived versions. A key that a job rewrites has any number of void ones."""
    return _oldest_first(select(db, f"scope = ? AND key = ? AND {_STANDING}", scope, key))


def latest_version(db: Database, scope: str, key: str) -> int:
    return int(db.value("SELECT MAX(version) FROM notes WHERE scope = ? AND key = ?", scope, key) or 0)


def has_key(db: Database, scopes: Sequence[str], key: str) -> bool:
    return bool(
        db.row(
            f"SELECT 1 FROM notes WHERE scope IN ({placeholders(scopes)}) AND key = ? LIMIT 1", *scopes, key
        )
    )


def list_by_text(db: Database, text: str) -> list[Note]:
    """Every note in the store that says the same."""
    return _oldest_first(select(db, "digest = ? AND state <> 'erased'", text_digest(text)))


def list_valid_by_text(db: Database, text: str) -> list[Note]:
    """The live and archived notes that say the same."""
    return _oldest_first(select(db, f"digest = ? AND {_STANDING}", text_digest(text)))


def list_expired(db: Database, now: str) -> list[Note]:
    return select(db, "expires_at <= ? AND state IN ('live', 'archived')", now)


def list_lapsed(db: Database, now: str) -> list[Note]:
    return select(db, "state = 'live' AND warnings_left = 0 AND lease_ends_at <= ?", now)


def record_warning(db: Database, ids: Sequence[str]) -> None:
    sql = f"UPDATE notes SET warnings_left = warnings_left - 1 WHERE warnings_left > 0 AND id IN ({placeholders(ids)})"
    db.execute(sql, *ids)


def branch_markers(db: Database, project: str) -> dict[str, str]:
    return dict(db.rows("SELECT name, mark FROM branches WHERE project = ?", project))


def set_branch_marker(db: Database, project: str, name: str, mark: str) -> None:
    db.upsert("branches", {"project": project, "name": name}, {"mark": mark})


def delete_branch_marker(db: Database, project: str, name: str) -> None:
    db.execute("DELETE FROM branches WHERE project = ? AND name = ?", project, name)


def latest_change(db: Database) -> int:
    return int(db.value("SELECT MAX(changed) FROM notes") or 0)


def list_changes(db: Database, scopes: Sequence[str], cursor: int, limit: int) -> list[tuple[int, Note]]:
    # Joining '' to the scope keeps the planner on the index of changes, and off whole archives.
    where = f"changed > ? AND scope || '' IN ({placeholders(scopes)})"
    rows = db.rows(
        f"SELECT changed, {COLUMNS} FROM notes WHERE {where} ORDER BY changed LIMIT ?", cursor, *scopes, limit
    )
    return [(row[0], from_row(row[1:])) for row in rows]


def latest_seq(db: Database) -> int:
    return int(db.value("SELECT MAX(seq) FROM notes") or 0)
