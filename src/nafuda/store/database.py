"""The interface between the queries and the database that runs them.

Queries are written once, in the SQL that SQLite and PostgreSQL share, with `?` for parameters. A write transaction
overlaps no other that could change what it reads, so a ceiling that was checked in one still holds at its commit.
SQLite locks the whole store for that, and PostgreSQL one project.
"""

import json
import os
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import Any

from nafuda.base.errors import StoreError
from nafuda.base.home import home

Row = tuple[Any, ...]

SCHEMA_VERSION = 12
TIMEOUT = 30.0  # seconds to wait for another writer

_encode_json = json.JSONEncoder(separators=(",", ":")).encode


class NeedsWrite(Exception):
    """A read transaction found something to change, and must be retried as a write transaction."""


class Restart(Exception):
    """A write transaction must be rolled back and run again. The next one begins with the lock that it lacked."""


class OutcomeUnknown(StoreError):
    """The connection was lost during a commit, which may or may not have succeeded."""


class Database(ABC):
    """A connection to the store. Every driver error is raised as a StoreError."""

    dialect: str
    name: str  # for messages; never holds a password
    writing = False
    can_restart = False  # whether this transaction's caller catches Restart
    release_slot: Callable[[], AbstractContextManager[None]] | None = None  # set by the pool that lends it
    _is_shared = False  # see `attempt`
    format = 0  # the schema version that this connection's queries assume; 0 until `opening.upgrade`
    # Whose paths and whose global shelf this connection means. A SQLite store is one person's, and needs neither.
    place_prefix = person = ""

    @abstractmethod
    def rows(self, sql: str, *parameters: object) -> list[Row]:
        """Run a query and return all its rows."""

    @abstractmethod
    def stream(self, sql: str, *parameters: object) -> Iterator[Row]:
        """Like `rows`, for a result that need not fit in memory."""

    @abstractmethod
    def execute(self, sql: str, *parameters: object) -> int:
        """Run a statement that writes, and return the number of rows changed."""

    @abstractmethod
    def execute_many(self, sql: str, rows: Iterable[Sequence[object]]) -> None:
        """Run a statement that writes, once for each row of parameters."""

    @abstractmethod
    def begin(self, *, write: bool) -> None:
        """Start a transaction. A writer first waits for its locks."""

    @abstractmethod
    def finish(self, *, commit: bool) -> None:
        """Commit or roll back the transaction."""

    @abstractmethod
    def schema_version(self) -> int:
        """Return the store's format, which is 0 for an empty database."""

    @abstractmethod
    def set_schema_version(self, version: int) -> None: ...

    @abstractmethod
    def purge(self) -> None:
        """Rewrite the files so that nothing deleted is left in them. Call it outside any transaction."""

    @abstractmethod
    def close(self, *, exiting: bool = False) -> None:
        """Close the connection. `exiting` promises that the process ends at once, without Python's clean-up."""

    @contextmanager
    def transaction(self, *, write: bool) -> Iterator[None]:
        """Run the block in a transaction, which commits unless the block raises."""
        self.begin(write=write)
        try:
            yield
        except BaseException:
            self.finish(commit=False)
            raise
        self.finish(commit=True)

    @contextmanager
    def attempt(self) -> Iterator[None]:
        """Run the block within a transaction that it shares. If it raises, undo it and go on."""
        self.rows("SAVEPOINT attempt")
        self._is_shared = True
        try:
            yield
        except Exception:
            self.rows("ROLLBACK TO attempt")
        finally:
            self._is_shared = False
        self.rows("RELEASE attempt")

    def require_own_transaction(self) -> None:
        """Raise Restart within an `attempt`. Call it before ending the transaction in the middle of an operation."""
        if self._is_shared:
            raise Restart

    def confine(self, project: str = "", owner: str = "") -> bool:
        """Confine this transaction and later ones to a project, or with none, to one that is yet to be found.

        Return whether that took a lock, so that whatever was read before must be read again.
        """
        return False

    def require_owner_lock(self, project: str | None = None) -> None:  # noqa: B027
        """Lock all of the owner's projects, to write to their global shelf, or to `project` if it is another."""

    def notes_in_reach(self) -> tuple[str, tuple[str, ...]]:
        """Return a SQL condition, with its parameters, for the notes that this transaction may change."""
        return "1 = 1", ()

    @contextmanager
    def outside_transaction(self) -> Iterator[None]:
        """Commit, so that the block holds no lock, and afterwards begin another transaction of the same kind."""
        self.require_own_transaction()
        was_writing = self.writing
        self.finish(commit=True)
        try:
            yield
        finally:
            self.begin(write=was_writing)

    def yield_to_others(self) -> AbstractContextManager[None]:
        """Let a server's other requests go ahead during long work. Call it outside any transaction."""
        return self.release_slot() if self.release_slot else nullcontext()

    def without_timeout(self) -> AbstractContextManager[None]:
        """Lift the connection's timeout, for statements whose duration grows with the store."""
        return nullcontext()

    def require_write(self) -> None:
        if not self.writing:
            raise NeedsWrite

    def refuse_newer(self, found: int, known: int) -> None:
        """Raise StoreError if the format `found` is newer than the latest `known` one."""
        if found > known:
            raise StoreError(
                f"{self.name} was written by a newer nafuda (format {found}; this one reads up to "
                f"{known}) and has been left untouched. Upgrade nafuda."
            )

    def row(self, sql: str, *parameters: object) -> Row | None:
        """Return the first row of a query, or None."""
        rows = self.rows(sql, *parameters)
        return rows[0] if rows else None

    def value(self, sql: str, *parameters: object) -> Any:
        """Return the first column of the first row of a query, or None."""
        row = self.row(sql, *parameters)
        return row[0] if row else None

    def insert(self, table: str, values: Mapping[str, object]) -> None:
        sql = f"INSERT INTO {table} ({', '.join(values)}) VALUES ({placeholders(values)})"
        self.execute(sql, *values.values())

    def load(self, table: str, columns: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
        """Insert any number of rows, in the database's quickest way."""
        sql = f"INSERT INTO {table} ({', '.join(columns)}) VALUES ({placeholders(columns)})"
        self.execute_many(sql, rows)

    def update(self, table: str, key: Mapping[str, object], values: Mapping[str, object]) -> int:
        """Set `values` in the rows that match `key`, and return their number."""
        changes = ", ".join(f"{column} = ?" for column in values)
        where = " AND ".join(f"{column} = ?" for column in key)
        return self.execute(f"UPDATE {table} SET {changes} WHERE {where}", *values.values(), *key.values())

    def upsert(self, table: str, key: Mapping[str, object], values: Mapping[str, object]) -> None:
        if not self.update(table, key, values):
            self.insert(table, {**key, **values})

    def indexed_by(self, table: str, index: str) -> str:
        """Return the table's name for a FROM clause, with a hint that makes SQLite use the index."""
        return f"{table} INDEXED BY {index}" if self.dialect == "sqlite" else table


def placeholders(values: Iterable[object]) -> str:
    """Return a `?` for each value, or NULL for none, so that `IN (...)` stays valid."""
    return ", ".join("?" for _ in values) or "NULL"


def dump_json(value: Any) -> str:
    """Return the value as it is stored: compact ASCII JSON, with null for NaN and infinity."""
    text = _encode_json(value)
    if "NaN" in text or "Infinity" in text:
        return _encode_json(json.loads(text, parse_constant=lambda _: None))
    return text


def sqlite_path() -> str:
    return os.path.join(home(), "store.db")
