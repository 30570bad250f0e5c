"""Copying a whole store between databases of either kind, a few rows at a time.

The caller holds a transaction on each side. Rows are checksummed as they leave the source, and again as they are
read back from the target. The search index is not copied: every note arrives marked as not yet indexed.
"""

import os
from collections.abc import Iterable, Iterator
from contextlib import closing, suppress
from hashlib import blake2b

from nafuda.base.errors import StoreError
from nafuda.base.machine import project_key_prefix
from nafuda.store import schema
from nafuda.store.database import TIMEOUT, Database
from nafuda.store.schema import Table
from nafuda.store.sqlite import SQLite


class _Checksum:
    """A count of rows, and a checksum of them that does not depend on their order."""

    def __init__(self) -> None:
        self.rows = self.checksum = 0

    def track(self, rows: Iterable[tuple[object, ...]]) -> Iterator[tuple[object, ...]]:
        for row in rows:
            self.rows += 1
            self.checksum += int.from_bytes(blake2b(repr(row).encode(), digest_size=16).digest())
            yield row


def copy(source: Database, target: Database) -> dict[str, int]:
    """Fill an empty target that has the same tables, and return the number of rows in each."""
    with source.without_timeout():
        return {table.name: _copy_table(source, target, table) for table in _tables(source, derived=False)}


def copy_to_file(source: Database, path: str) -> None:
    """Atomically write the source, as its transaction sees it, to a SQLite file."""
    temporary = f"{os.path.abspath(path)}.{os.urandom(4).hex()}.tmp"
    try:
        with closing(SQLite(temporary, TIMEOUT)) as file:
            with file.transaction(write=True):
                schema.apply_migrations(file, source.schema_version())
                copy(source, file)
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


def _tables(db: Database, *, derived: bool) -> list[Table]:
    return [table for table in schema.tables(db.schema_version()) if derived or not table.is_derived]


def _copy_table(source: Database, target: Database, table: Table) -> int:
    sent, received = _Checksum(), _Checksum()
    target.load(table.name, table.columns, sent.track(_stream_rows(source, table)))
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


def _stream_rows(db: Database, table: Table) -> Iterator[tuple[object, ...]]:
    columns = ("0" if (table.name, column) == ("notes", "indexed") else column for column in table.columns)
    return db.stream(f"SELECT {', '.join(columns)} FROM {table.name} ORDER BY {', '.join(table.key)}")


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
