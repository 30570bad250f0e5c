"""A staging area for the notes of one import, so that they can be sorted and compared without filling memory.

It is an anonymous temporary SQLite file whatever the store is, and it is gone when the import ends.
"""

import pickle
import sqlite3
from collections.abc import Iterator
from typing import Any, NamedTuple, Self

from nafuda.base.errors import StoreError
from nafuda.store import notes
from nafuda.store.notes import Note

_SCHEMA = """
PRAGMA journal_mode = OFF;
PRAGMA temp_store = FILE;
PRAGMA cache_size = -8000;
CREATE TABLE notes (
    position INTEGER PRIMARY KEY, id TEXT, scope TEXT, origin TEXT, digest TEXT,
    lineage TEXT,          -- the notes of one lineage supersede each other
    created_at TEXT,
    rank TEXT,             -- the highest in a lineage wins
    live INTEGER,
    payload BLOB,
    UNIQUE (origin, digest, scope)
);
CREATE TABLE ends (origin TEXT PRIMARY KEY, reason TEXT, successor TEXT, affects_stored INTEGER) WITHOUT ROWID;
CREATE TABLE claims (space TEXT, name TEXT, owner TEXT, PRIMARY KEY (space, name)) WITHOUT ROWID;
"""
_OLDEST_FIRST = """
SELECT payload, version, reason, COALESCE(successor, next_live) FROM (
    SELECT position, created_at, reason, successor,
        ROW_NUMBER() OVER (PARTITION BY scope, lineage ORDER BY rank, position) AS version,
        CASE WHEN live AND reason IS NULL THEN LEAD(id) OVER (
            PARTITION BY scope, lineage, live AND reason IS NULL ORDER BY rank, position
        ) END AS next_live
    FROM notes LEFT JOIN ends USING (origin)
    ORDER BY created_at, position LIMIT -1
) CROSS JOIN notes USING (position)
"""


class StagedNote(NamedTuple):
    """The fields of an imported note by which it is deduplicated and ordered."""

    id: str
    scope: str
    origin: str
    digest: str
    lineage: str
    created_at: str
    rank: str
    live: bool


class Staging:
    """The temporary database of one import. Use it as a context manager."""

    def __init__(self) -> None:
        self._db = sqlite3.connect("")
        self._db.executescript(_SCHEMA)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, _type: object, error: BaseException | None, _traceback: object) -> None:
        self._db.close()
        if isinstance(error, sqlite3.OperationalError):
            raise StoreError(
                f"The import needs temporary space ({error}). Free some, or set TMPDIR."
            ) from error

    def add(self, row: StagedNote, note: Note, extras: object) -> bool:
        """Stage a note, and return whether it is new to this import. Of two duplicates, the higher rank stays."""
        insert = "INSERT OR IGNORE INTO notes VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?)"
        values = (*row, pickle.dumps((notes.to_values(note), extras)))  # far faster than pickling a Note
        if self._db.execute(insert, values).rowcount:
            return True
        same = "scope = ? AND origin = ? AND digest = ? AND (live, rank) <= (?, ?)"
        self._db.execute(f"DELETE FROM notes WHERE {same}", (*row[1:4], row.live, row.rank))
        self._db.execute(insert, values)
        return False

    def end(self, origin: str, reason: str, successor: str | None, *, affects_stored: bool) -> None:
        """Record that the source has ended a note. Only with `affects_stored` may that end a stored one."""
        self._db.execute("REPLACE INTO ends VALUES (?, ?, ?, ?)", (origin, reason, successor, affects_stored))

    def claim(self, space: str, name: str, owner: str) -> bool:
        """Reserve a name for `owner`, and return False if another owner has it."""
        if self._db.execute("INSERT OR IGNORE INTO claims VALUES (?, ?, ?)", (space, name, owner)).rowcount:
            return True
        sql = "SELECT 1 FROM claims WHERE space = ? AND name = ? AND owner = ?"
        return bool(self._db.execute(sql, (space, name, owner)).fetchone())

    def is_claimed(self, space: str, name: str) -> bool:
        sql = "SELECT 1 FROM claims WHERE space = ? AND name = ?"
        return bool(self._db.execute(sql, (space, name)).fetchone())

    def count(self) -> int:
        """Return the number of notes and endings."""
        return int(self._db.execute("SELECT (SELECT COUNT(*) FROM notes) + COUNT(*) FROM ends").fetchone()[0])

    def oldest_first(self) -> Iterator[tuple[Note, Any, int, str | None, str | None]]:
        """Yield each note with its extras, its version, why the source ended it, and the id of its successor."""
        for payload, version, reason, successor in self._db.execute(_OLDEST_FIRST):
            values, extras = pickle.loads(payload)
            yield notes.from_values(values), extras, version, reason, successor

    def list_new_endings(self) -> Iterator[tuple[str, str, str | None]]:
        """Yield (origin, reason, successor) for each ending that applies to stored notes."""
        return iter(self._db.execute("SELECT origin, reason, successor FROM ends WHERE affects_stored"))
