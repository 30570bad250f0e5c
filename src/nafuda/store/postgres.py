"""The store in PostgreSQL.

It gives the same guarantees as SQLite, so that no rule needs to know which it runs on. A read transaction sees
one snapshot and waits for nobody. A lost connection is reopened at the next transaction, never within one.

A write transaction takes advisory locks, always in this order:

1. The store's. It is exclusive for a connection that is confined to no project, as in a migration or a restore.
2. Its project's, which is exclusive.
3. The project's owner's. It is exclusive for a write to the global shelf, which all of the owner's projects read.

Two writers that both waited to make the third exclusive would deadlock, so one that needs it starts again.
"""

import itertools
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress

import psycopg
from psycopg import errors
from psycopg.pq import TransactionStatus

from nafuda.base.errors import StoreBusy, StoreError
from nafuda.base.machine import project_key_prefix
from nafuda.base.text import digest
from nafuda.store import postgres_connection, postgres_dialect, purging
from nafuda.store.database import Database, OutcomeUnknown, Restart, Row
from nafuda.store.postgres_connection import GRACE_SECONDS, Location

FORMAT_TABLE = "nafuda_format"
WRITE_LOCK = int.from_bytes(b"nafuda")
_RESTART_SECONDS = 5.0  # how long to wait for a lost server to come back
_STREAM_BATCH_SIZE = 200  # rows in memory at once

# Every query has an index meant for it, and a table can grow far past its statistics within one import. The
# keepalives free the lock of a machine that has vanished. LOCAL, so that a pooler can share the connection.
_SETTINGS = (
    "enable_seqscan = off",
    "jit = off",
    "tcp_keepalives_idle = 10",
    "tcp_keepalives_interval = 5",
    "tcp_keepalives_count = 3",
)


class Postgres(Database):
    """A connection to a PostgreSQL store."""

    dialect = "postgres"

    def __init__(self, location: Location, timeout: float) -> None:
        self.location = location
        self.name = location.name
        self._timeout = timeout
        self._in_transaction = False
        self._project: str | None = None  # None for the whole store
        self._owner = ""
        self._locks_owner = False  # exclusively
        self._is_restarting = False
        self._streams = itertools.count()
        self._connect(wait=0)
        self.place_prefix, self.person = project_key_prefix(), self.connection.info.user

    def rows(self, sql: str, *parameters: object) -> list[Row]:
        cursor = self._run(postgres_dialect.translate(sql), parameters)
        return [] if cursor.rownumber is None else cursor.fetchall()  # `description` is slow to make

    def stream(self, sql: str, *parameters: object) -> Iterator[Row]:
        name, held = f"stream_{next(self._streams)}", not self._in_transaction
        with (
            self._translate_errors(),
            psycopg.RawServerCursor(self.connection, name, withhold=held) as cursor,
        ):
            cursor.execute(postgres_dialect.translate(sql), parameters)
            while rows := cursor.fetchmany(_STREAM_BATCH_SIZE):
                yield from rows

    def execute(self, sql: str, *parameters: object) -> int:
        self.require_write()
        return self._run(postgres_dialect.translate(sql), parameters).rowcount

    def execute_many(self, sql: str, rows: Iterable[Sequence[object]]) -> None:
        self.require_write()
        if isinstance(rows, Sequence) and len(rows) == 1:  # a pipeline costs a round trip of its own
            self.execute(sql, *rows[0])
            return
        with self._translate_errors():
            self.connection.cursor().executemany(postgres_dialect.translate(sql), rows)

    def load(self, table: str, columns: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
        if isinstance(rows, Sequence) and len(rows) <= 1:  # COPY costs a round trip more
            if rows:
                super().load(table, columns, rows)
            return
        self.require_write()
        sql = f"COPY {table} ({', '.join(columns)}) FROM STDIN"
        with self._translate_errors(), self.connection.cursor().copy(sql.encode()) as copy:
            for row in rows:
                copy.write_row(row)

    def begin(self, *, write: bool) -> None:
        # A writer's snapshot must not be older than its lock, so it takes a new one for each statement.
        level = "READ COMMITTED" if write else "REPEATABLE READ READ ONLY"
        settings = (*_SETTINGS, f"lock_timeout = {self._lock_timeout_ms}")
        steps = [f"BEGIN ISOLATION LEVEL {level}", *(f"SET LOCAL {setting}" for setting in settings)]
        if write:
            steps += [_lock(WRITE_LOCK, shared=self._project is not None), *self._project_locks()]
        if write and self.format:  # another machine may have upgraded the store since it was opened
            steps.append(f"SELECT version FROM {FORMAT_TABLE}")
        try:
            cursor = self._run("; ".join(steps).encode())
            self._in_transaction, self.writing = True, write
            if write and self.format:
                while cursor.nextset():
                    pass
                self.refuse_newer(cursor.fetchall()[0][0], self.format)
        except BaseException:
            self.finish(commit=False)
            raise

    def finish(self, *, commit: bool) -> None:
        try:
            if commit:
                self._commit()
        finally:
            self._locks_owner, self._is_restarting = self._is_restarting, False
            self._in_transaction = self.writing = self.can_restart = False
            if not self.connection.closed and self._status != TransactionStatus.IDLE:
                with suppress(psycopg.Error):  # a transaction ends with its connection
                    self.connection.execute("ROLLBACK", prepare=False)

    def confine(self, project: str = "", owner: str = "") -> bool:
        must_lock = self.writing and (project, owner) != (self._project, self._owner)
        self._project, self._owner = project, owner
        if must_lock:
            self._run("; ".join(self._project_locks()).encode())
        return must_lock

    def require_owner_lock(self, project: str | None = None) -> None:
        self.require_write()
        if not self._project or self._locks_owner or project == self._project:
            return
        if self.can_restart:
            self._is_restarting = True
            raise Restart
        self._locks_owner = True
        self._run("; ".join(self._project_locks()).encode())

    def notes_in_reach(self) -> tuple[str, tuple[str, ...]]:
        if not self._project:
            return super().notes_in_reach()
        if self._locks_owner:
            return "project IN (SELECT id FROM projects WHERE owner = ?)", (self._owner,)
        # Appending '' keeps the planner on the index that the rest of the query is meant for.
        return "(project || '' = ? OR scope || '' = ?)", (self._project, f"global:{self._owner}")

    def schema_version(self) -> int:
        # Not to_regclass, whose cache may not yet know of a table made while this waited for the lock.
        sql = "SELECT 1 FROM pg_class WHERE relname = ? AND pg_table_is_visible(oid)"
        return self.value(f"SELECT version FROM {FORMAT_TABLE}") if self.row(sql, FORMAT_TABLE) else 0

    def set_schema_version(self, version: int) -> None:
        if not self.schema_version():
            self.execute(f"CREATE TABLE {FORMAT_TABLE} (version INTEGER NOT NULL)")
        if not self.execute(f"UPDATE {FORMAT_TABLE} SET version = ?", version):
            self.insert(FORMAT_TABLE, {"version": version})

    def purge(self) -> None:
        purging.purge_postgres(self, self._timeout)

    @contextmanager
    def without_timeout(self) -> Iterator[None]:
        self.connection.read_timeout = None
        try:
            yield
        finally:
            self.connection.read_timeout = self._timeout + GRACE_SECONDS

    def close(self, *, exiting: bool = False) -> None:
        self.connection.close()

    @property
    def _lock_timeout_ms(self) -> int:
        return max(1, round(self._timeout * 1000))

    @property
    def _status(self) -> TransactionStatus:
        return self.connection.info.transaction_status

    def _project_locks(self) -> list[str]:
        if not self._project:
            return []
        project, owner = _lock_key(f"project {self._project}"), _lock_key(f"owner {self._owner}")
        return [_lock(project), _lock(owner, shared=not self._locks_owner)]

    def _connect(self, *, wait: float) -> None:
        self.connection = postgres_connection.connect(self.location, self._timeout, wait)
        self._cursor = self.connection.cursor()  # one for all statements, since it is slow to make

    def _run(self, sql: bytes, parameters: Sequence[object] | None = None) -> psycopg.Cursor[Row]:
        """Execute a statement. Outside a transaction, reconnect once if the connection was lost."""
        with self._translate_errors():
            try:
                return self._cursor.execute(sql, parameters or None, prepare=None if parameters else False)
            except psycopg.OperationalError as error:
                lost = self.connection.closed and not isinstance(error, postgres_connection.ServerTimeout)
                if self._in_transaction or not lost:
                    raise
            self._connect(wait=min(self._timeout, _RESTART_SECONDS))
            return self._cursor.execute(sql, parameters or None, prepare=False)

    def _commit(self) -> None:
        if self.connection.closed or self._status == TransactionStatus.INERROR:
            raise StoreError(f"{self.name} gave up the transaction, and nothing was changed. Try again.")
        try:
            self._cursor.execute("COMMIT", prepare=False)
        except psycopg.Error as error:
            if not self.connection.closed:
                raise self._to_store_error(error) from error
            if self.writing:
                raise OutcomeUnknown(
                    f"{self.name} was lost while it committed, so the change may or may not have been "
                    "stored. Look before you make it again."
                ) from error

    @contextmanager
    def _translate_errors(self) -> Iterator[None]:
        try:
            yield
        except psycopg.Error as error:
            raise self._to_store_error(error) from error

    def _to_store_error(self, error: psycopg.Error) -> StoreError:
        cause = self.location.cause(error)
        match error:
            case postgres_connection.ServerTimeout():
                advice = f"did not answer within {self._timeout:g} seconds. Check the server, then try again."
            case errors.LockNotAvailable() | errors.DeadlockDetected():
                advice = "is locked by another process. Wait for that one to finish, then try again."
            case _ if self.connection.closed:
                advice = "closed the connection, and nothing was changed. Check the server, then try again."
            case errors.DiskFull():
                advice = "cannot grow, because the disk is full. Free some space, then try again."
            case errors.ReadOnlySqlTransaction():
                advice = "is read-only. Name the primary server in NAFUDA_DATABASE_URL."
            case errors.InsufficientPrivilege() | errors.InvalidSchemaName():
                advice = (
                    f"refused this role ({cause}). Use the role that owns the database, or a member of it."
                )
            case errors.DuplicateTable():
                advice = f"holds another program's tables ({cause}). Give nafuda a database of its own."
            case errors.DataCorrupted() | errors.IndexCorrupted():
                advice = f"is damaged ({cause}). Name a new one, and run `nafuda store restore FILE`."
            case _:
                advice = f"failed: {cause}. Run `nafuda doctor`."
        kind = StoreBusy if isinstance(error, errors.LockNotAvailable) else StoreError
        return kind(f"{self.name} {advice}")


def _lock_key(name: str) -> int:
    return int(digest(name)[:15], 16)


def _lock(key: int, *, shared: bool = False) -> str:
    return f"SELECT pg_advisory_xact_lock{'_shared' if shared else ''}({key})"
