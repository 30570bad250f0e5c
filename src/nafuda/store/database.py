"""The seam between the queries and the database that runs them.

Queries are written once, in the SQL that SQLite and PostgreSQL share, with `?` for parameters. Write
transactions take turns across the whole store, so a ceiling that was checked in one still holds at its commit.
"""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager
from typing import Any

from nafuda.base.errors import StoreError
from nafuda.base.home import home

Row = tuple[Any, ...]

SCHEMA_VERSION = 7
TIMEOUT = 30.0  # seconds to wait for another writer


class NeedsWrite(Exception):
    """A read transaction found something to change. Whoever began it starts again as a writer."""


class OutcomeUnknown(StoreError):
    """A commit got no answer."""


class Database:
    """A connection. Driver errors leave it as StoreError."""

    dialect: str
    name: str  # for messages; never holds a password
    writing = False
    format = 0  # that it was opened at
    # Whose paths and whose global shelf this connection means. A SQLite store is one person's, and needs neither.
    place_prefix = person = ""

    def rows(self, sql: str, *parameters: object) -> list[Row]:
        raise NotImplementedError

    def stream(self, sql: str, *parameters: object) -> Iterator[Row]:
        """Like `rows`, for a result that need not fit in memory."""
        raise NotImplementedError

    def execute(self, sql: str, *parameters: object) -> int:
        """Change something, and give the number of rows changed."""
        raise NotImplementedError

    def execute_many(self, sql: str, rows: Iterable[Sequence[object]]) -> None:
        raise NotImplementedError

    def load(self, table: str, columns: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
        """Insert any number of rows, in the database's quickest way."""
        self.execute_many(
            f"INSERT INTO {table} ({', '.join(columns)}) VALUES ({placeholders(columns)})", rows
        )

    def begin(self, *, write: bool) -> None:
        raise NotImplementedError

    def finish(self, *, commit: bool) -> None:
        raise NotImplementedError

    def schema_version(self) -> int:
        raise NotImplementedError

    def set_schema_version(self, version: int) -> None:
        raise NotImplementedError

    def before_upgrade(self, version: int) -> None:
        """Keep a copy of the store as it is at `version`, where the database allows."""

    def purge(self) -> None:
        """Outside a transaction: rewrite the files so that nothing deleted is left in them."""
        raise NotImplementedError

    def without_timeout(self) -> AbstractContextManager[None]:
        """Around statements that take as long as the store is large, and may outlast the connection's patience."""
        from contextlib import nullcontext

        return nullcontext()

    def close(self, *, exiting: bool = False) -> None:
        """`exiting` promises that the process ends at once, without Python's clean-up."""
        raise NotImplementedError

    def transaction(self, *, write: bool) -> Transaction:
        return Transaction(self, write)

    def require_write(self) -> None:
        if not self.writing:
            raise NeedsWrite

    def refuse_newer(self, found: int, known: int) -> None:
        if found > known:
            raise StoreError(
                f"{self.name} was written by a newer nafuda (format {found}; this one reads up to "
                f"{known}) and has been left untouched. Upgrade nafuda."
            )

    def row(self, sql: str, *parameters: object) -> Row | None:
        rows = self.rows(sql, *parameters)
        return rows[0] if rows else None

    def value(self, sql: str, *parameters: object) -> Any:
        row = self.row(sql, *parameters)
        return row[0] if row else None

    def insert(self, table: str, values: dict[str, object]) -> None:
        self.execute(
            f"INSERT INTO {table} ({', '.join(values)}) VALUES ({placeholders(values)})", *values.values()
        )

    def upsert(self, table: str, key: dict[str, object], values: dict[str, object]) -> None:
        if not self.update(table, key, values):
            self.insert(table, {**key, **values})

    def update(self, table: str, key: dict[str, object], values: dict[str, object]) -> int:
        changes, where = (", ".join(f"{c} = ?" for c in values), " AND ".join(f"{c} = ?" for c in key))
        return self.execute(f"UPDATE {table} SET {changes} WHERE {where}", *values.values(), *key.values())


class Transaction:
    def __init__(self, db: Database, write: bool) -> None:
        self._db, self._write = db, write

    def __enter__(self) -> None:
        self._db.begin(write=self._write)

    def __exit__(self, error_type: object, *_: object) -> None:
        self._db.finish(commit=error_type is None)


def placeholders(values: Iterable[object]) -> str:
    """One placeholder for each value."""
    return ", ".join("?" for _ in values) or "NULL"


def sqlite_path() -> str:
    return os.path.join(home(), "store.db")
