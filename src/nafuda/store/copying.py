"""Copying a whole store between databases of either kind, a few rows at a time.

The caller holds a transaction on each side. Rows are checksummed as they leave the source, and again as they are
read back from the target. The search index is not copied: every note arrives marked as not yet indexed.
"""

import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, suppress
from hashlib import blake2b

from nafuda.base.errors import StoreError
from nafuda.base.machine import project_key_prefix
from nafuda.base.variables import getenv
from nafuda.store import key_values, schema
from nafuda.store.database import TIMEOUT, Database, placeholders
from nafuda.store.notes import VISIBLE
from nafuda.store.schema import Table
from nafuda.store.sqlite import SQLite
from nafuda.store.turns import RECALL_OCCASIONS

_FORMAT_WITH_IMPORTS = 11
_MAKER = "backup.person"  # in a backup of a shared store, who made it
_NOT_RECALLED = f"(occasion NOT IN {RECALL_OCCASIONS} OR project NOT IN ({{}}))"
# For each table that holds the words of turns, the rows to copy when some projects' turns are left out.
_WITHOUT_TURNS = {
    "notes": "kind <> 'turn' OR state = 'erased' OR project NOT IN ({})",
    "turns": "project NOT IN ({})",
    "tellings": _NOT_RECALLED,
    "told_texts": f"digest IN (SELECT digest FROM tellings WHERE {_NOT_RECALLED})",
}
# What an unfinished import has stored is left behind.
_FINISHED = {
    "notes": VISIBLE,
    "turns": f"id IN (SELECT id FROM notes WHERE {VISIBLE})",
    "unfinished_imports": "FALSE",
}


class _Checksum:
    """A count of rows, and a checksum of them that does not depend on their order."""

    def __init__(self) -> None:
        self.rows = self.checksum = 0

    def track(self, rows: Iterable[tuple[object, ...]]) -> Iterator[tuple[object, ...]]:
        for row in rows:
            self.rows += 1
            self.checksum += int.from_bytes(blake2b(repr(row).encode(), digest_size=16).digest())
            yield row


def copy(source: Database, target: Database, *, without_turns_of: Sequence[str] = ()) -> dict[str, int]:
    """Fill an empty target of the same format or an older one, and return the number of rows in each table.

    The turns of the projects in `without_turns_of` are left out.
    """
    with source.without_timeout():
        tables = _tables(target, derived=False)
        return {table.name: _copy_table(source, target, table, without_turns_of) for table in tables}


def copy_to_file(source: Database, path: str, version: int | None = None) -> None:
    """Atomically write the source, as its transaction sees it, to a SQLite file of its format or an older one."""
    temporary = f"{os.path.abspath(path)}.{os.urandom(4).hex()}.tmp"
    try:
        with closing(SQLite(temporary, TIMEOUT)) as file:
            with file.transaction(write=True):
                schema.apply_migrations(file, version or source.schema_version())
                copy(source, file)
                _record_person(file, source)
            file.rows("PRAGMA journal_mode = DELETE")  # everything into the one file
        os.replace(temporary, path)
    finally:
        for suffix in ("", ".lock", "-wal", "-shm"):
            with suppress(OSError):
                os.unlink(temporary + suffix)


def has_data(db: Database) -> bool:
    return any(db.row(f"SELECT 1 FROM {table.name} LIMIT 1") for table in _tables(db, derived=False))


def is_same_database(one: Database, other: Database) -> bool:
    """Whether two connections lead to one database, as different URLs can."""
    if "sqlite" in (one.dialect, other.dialect):
        return one.dialect == other.dialect
    sql = "SELECT CAST(pg_postmaster_start_time() AS text), current_database(), current_schema()"
    return one.row(sql) == other.row(sql)


def clear(db: Database) -> None:
    """Delete every row, the search index too."""
    for table in reversed(_tables(db, derived=True)):
        if (db.dialect, table.name) == ("sqlite", "search_postings"):  # FTS5 cannot list what it holds
            db.execute("INSERT INTO search_postings (search_postings) VALUES ('delete-all')")
        else:
            db.execute(f"DELETE FROM {table.name}")


def localize(db: Database, person: str = "") -> None:
    """After a copy, rewrite this machine's places and `person`'s global shelf in the form that `db` uses.

    A SQLite store names neither machine nor person, since it has only one. Other people's are left as they are.
    """
    here = (
        project_key_prefix() if db.place_prefix or db.row("SELECT 1 FROM places WHERE key LIKE '@%'") else ""
    )
    for key, project in db.rows("SELECT key, project FROM places"):
        place = key.removeprefix(here)
        if not place.startswith("@") and db.place_prefix + place != key:
            db.execute("DELETE FROM places WHERE key = ?", key)
            db.upsert("places", {"key": db.place_prefix + place}, {"project": project})
    # Two global shelves are never merged, which might exceed the ceiling.
    if not db.row("SELECT 1 FROM projects WHERE owner = ?", db.person):
        db.update("projects", {"owner": person}, {"owner": db.person})
        db.update("notes", {"scope": f"global:{person}"}, {"scope": f"global:{db.person}", "indexed": 0})


def transfer_turns(db: Database, person: str) -> None:
    """After a copy, make the turns of `person`, or of whoever made the backup, those of the person who uses `db`."""
    person = db.value("SELECT value FROM marks WHERE name = ?", _MAKER) or person
    db.execute("DELETE FROM marks WHERE name = ?", _MAKER)
    if person != (new := person_of(db)):
        for (agent,) in db.rows("SELECT id FROM agents"):
            scope = f"agent:{agent}:turns:"
            db.update("notes", {"scope": scope + person}, {"scope": scope + new, "indexed": 0})


def person_of(db: Database) -> str:
    """Return the name under which this connection's turns are stored, which on SQLite is empty."""
    return db.person and (getenv("NAFUDA_OWNER").strip() or db.person)


def count_turns(db: Database) -> dict[str, int]:
    """Return the number of turns of each project that has any."""
    return dict(db.rows("SELECT project, COUNT(*) FROM turns GROUP BY project"))


def _record_person(backup: Database, source: Database) -> None:
    """Record in a backup of a shared store whose turns a restore should treat as its user's."""
    theirs = "SELECT project FROM notes WHERE scope IN (SELECT 'agent:' || id || ':turns:' || ? FROM agents) LIMIT 1"
    if (person := person_of(source)) and (project := backup.value(theirs, person)):
        key_values.put(backup, project, _MAKER, person)


def _tables(db: Database, *, derived: bool) -> list[Table]:
    return [table for table in schema.tables(db.schema_version()) if derived or not table.is_derived]


def _copy_table(source: Database, target: Database, table: Table, without_turns_of: Sequence[str]) -> int:
    sent, received = _Checksum(), _Checksum()
    target.load(table.name, table.columns, sent.track(_stream_rows(source, table, without_turns_of)))
    for _ in received.track(_stream_rows(target, table)):
        pass
    if (sent.rows, sent.checksum) != (received.rows, received.checksum):
        raise StoreError(
            f"The copy of the table {table.name} differs from the original ({received.rows:,} rows for "
            f"{sent.rows:,}), so the target was left as it was. Run `nafuda doctor`, then try again."
        )
    if table.serial and (count := _last_serial(source, table)):
        _advance_serial(target, table, count)
    return sent.rows


def _stream_rows(
    db: Database, table: Table, without_turns_of: Sequence[str] = ()
) -> Iterator[tuple[object, ...]]:
    columns = ("0" if (table.name, column) == ("notes", "indexed") else column for column in table.columns)
    projects = without_turns_of if table.name in _WITHOUT_TURNS else ()
    has_imports = db.schema_version() >= _FORMAT_WITH_IMPORTS
    where = f" WHERE {_FINISHED.get(table.name, 'TRUE') if has_imports else 'TRUE'}"
    if projects:
        where += f" AND ({_WITHOUT_TURNS[table.name].format(placeholders(projects))})"
    return db.stream(
        f"SELECT {', '.join(columns)} FROM {table.name}{where} ORDER BY {', '.join(table.key)}", *projects
    )


def _last_serial(db: Database, table: Table) -> int:
    """Return the last serial number issued. Its row may be gone, while readers still hold it as a cursor."""
    if db.dialect == "sqlite":
        return int(db.value("SELECT seq FROM sqlite_sequence WHERE name = ?", table.name) or 0)
    sql = "SELECT pg_sequence_last_value(pg_get_serial_sequence(?, ?))"
    return int(db.value(sql, table.name, table.serial) or 0)


def _advance_serial(db: Database, table: Table, count: int) -> None:
    count = max(count, _last_serial(db, table))  # never lowered: PostgreSQL would not roll that back
    if db.dialect == "sqlite":
        db.upsert("sqlite_sequence", {"name": table.name}, {"seq": count})
    else:
        db.execute("SELECT setval(pg_get_serial_sequence(?, ?), ?)", table.name, table.serial, count)
