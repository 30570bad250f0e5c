"""The store as one SQLite file.

SQLite before 3.51.3 can corrupt a WAL database when a checkpoint races another process's write. Checkpoints
happen inside a commit, so holding a file lock for the whole of every write transaction rules that race out.

Even a reader has to create the WAL files. Where it cannot, as on a read-only disk, the store is opened as an
immutable file, and is reopened under the lock for each transaction so that it is true for that long.
"""

import os
import sqlite3
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress

from nafuda.base import locks
from nafuda.base.errors import StoreBusy, StoreError
from nafuda.store.database import Database, Row
from nafuda.store.write_lock import WriteLock

SIDE_FILES = ("-wal", "-shm")
_PRAGMAS = (
    "synchronous = FULL",
    "fullfsync = ON",  # on macOS, a plain fsync leaves the data in the drive's cache
    "checkpoint_fullfsync = ON",
    "foreign_keys = ON",
    "secure_delete = ON",
    "mmap_size = 0",
    "cache_size = -8000",
)
_MIN_PAGE_BYTES = 512
# The next process can replay this much faster than this one could checkpoint it.
_SMALL_WAL_BYTES = 512 * 1024
_READER_WAIT_MS = 200  # for which writers are held at a time, while a checkpoint waits for readers

_CANNOT_CREATE_WAL = (sqlite3.SQLITE_READONLY, sqlite3.SQLITE_CANTOPEN, sqlite3.SQLITE_IOERR)

_LOCKED = "is locked by another process. Wait for that one to finish, then try again."
_DAMAGED = "is damaged. Run `nafuda doctor`, or put a backup in its place with `nafuda store restore FILE`."
_UNWRITABLE = "cannot be written. Check the permissions of the file and its folder; in a sandbox, use MCP."
NO_FTS5 = (
    "This Python's SQLite was built without FTS5, which nafuda needs for its search index. Install nafuda with a "
    "Python that has it, such as one from python.org or from `uv python install`."
)
_ADVICE = {
    sqlite3.SQLITE_BUSY: _LOCKED,
    sqlite3.SQLITE_LOCKED: _LOCKED,
    sqlite3.SQLITE_CORRUPT: _DAMAGED,
    sqlite3.SQLITE_NOTADB: _DAMAGED,
    sqlite3.SQLITE_READONLY: _UNWRITABLE,
    sqlite3.SQLITE_CANTOPEN: _UNWRITABLE,
    sqlite3.SQLITE_FULL: "cannot grow, because the disk is full. Free some space, then try again.",
    sqlite3.SQLITE_IOERR: "could not be read or written. Check that its disk has room and is in order.",
}

# Connections of an exiting process. Garbage collection would close them, which checkpoints.
_left_open: list[sqlite3.Connection] = []


class Damaged(StoreError):
    """The store's file is not a whole database."""


class SQLite(Database):
    """A connection to a SQLite file, which is created if it does not exist."""

    dialect = "sqlite"

    def __init__(self, path: str, timeout: float) -> None:
        self.path = path
        self.name = f"The store {path}"
        self._timeout = timeout
        self._write_lock = WriteLock(path)
        self._create_if_missing()
        self._connect()

    def rows(self, sql: str, *parameters: object) -> list[Row]:
        try:  # `_translate_errors` would take as long as most queries
            return self._connection.execute(sql, _bind(parameters)).fetchall()
        except sqlite3.Error as error:
            raise self._to_store_error(error) from error

    def stream(self, sql: str, *parameters: object) -> Iterator[Row]:
        with self._translate_errors():
            yield from self._connection.execute(sql, _bind(parameters))

    def execute(self, sql: str, *parameters: object) -> int:
        self.require_write()
        with self._translate_errors():
            return self._connection.execute(sql, _bind(parameters)).rowcount

    def execute_many(self, sql: str, rows: Iterable[Sequence[object]]) -> None:
        self.require_write()
        with self._translate_errors():
            self._connection.executemany(sql, map(_bind, rows))

    def begin(self, *, write: bool) -> None:
        if write or self._is_immutable:
            self._lock()
        try:
            if self._is_immutable:
                self._reconnect(allow_immutable=not write)
            if write and self.format:  # another process may have upgraded the store since it was opened
                self.refuse_newer(self.schema_version(), self.format)
            if write:
                self._refuse_if_emptied()
                self.rows("PRAGMA journal_mode = WAL")
            self.rows("BEGIN IMMEDIATE" if write else "BEGIN")
        except BaseException:
            self._write_lock.release()
            raise
        self.writing = write

    def finish(self, *, commit: bool) -> None:
        try:
            if commit:
                self.rows("COMMIT")
        finally:
            self.writing = False
            try:
                if self._connection.in_transaction:
                    self.rows("ROLLBACK")
            finally:
                self._write_lock.release()

    def schema_version(self) -> int:
        return int(self.value("PRAGMA user_version"))

    def set_schema_version(self, version: int) -> None:
        self.execute(f"PRAGMA user_version = {version:d}")

    def copy_to(self, path: str) -> None:
        """Write a consistent copy of the store, atomically, while others go on writing."""
        temporary = f"{path}.{os.urandom(4).hex()}.tmp"
        try:
            if self._is_immutable:
                self._lock()
                self._reconnect()
            with open(os.open(temporary, os.O_CREAT | os.O_EXCL | os.O_WRONLY, 0o600), "wb") as file:
                self._connection.execute("VACUUM INTO CAST(? AS TEXT)", [os.fsencode(temporary)])
                os.fsync(file.fileno())
            os.replace(temporary, path)
        except (OSError, sqlite3.Error) as error:
            if isinstance(error, OSError) or error_code(error) == sqlite3.SQLITE_FULL:
                cause = error.strerror if isinstance(error, OSError) else "its disk is full"
                raise StoreError(f"{path} cannot be written ({cause}). Fix that and try again.") from error
            raise self._to_store_error(error) from error
        finally:
            self._write_lock.release()
            if os.path.exists(temporary):
                os.unlink(temporary)

    def overwrite_with(self, source: sqlite3.Connection) -> None:
        """Replace the content with another database's, in one transaction, so that open connections see it."""
        with self._locked(), self._translate_errors():
            source.backup(self._connection)

    def purge(self) -> None:
        try:
            self._vacuum()
        except StoreError as error:  # it needs room for a second copy
            self._empty_wal()
            raise StoreError(
                f"The note is erased, but traces may linger in the file until another is erased. {error}"
            ) from error
        if not self._empty_wal():
            raise StoreError(
                f"{self.name} is being read by another process, so erased text may linger in its "
                "write-ahead log. It goes when every nafuda process has ended."
            )

    def has_file_changed(self) -> bool:
        """Whether the file was replaced, removed or written to since it was opened. A commit writes only the WAL."""
        try:
            return _read_stamp(self.path) != self._stamp
        except OSError:
            return True

    def close(self, *, exiting: bool = False) -> None:
        with suppress(OSError):
            if exiting and os.path.getsize(f"{self.path}-wal") < _SMALL_WAL_BYTES:
                _left_open.append(self._connection)
                return
        self._connection.close()

    def _vacuum(self) -> None:
        # It changes no content, so syncing and checkpointing are left for another turn of the lock.
        with self._locked(), self._pragmas(synchronous="NORMAL", wal_autocheckpoint=0):
            self.rows("VACUUM")

    def _empty_wal(self) -> bool:
        """Checkpoint and truncate the WAL. Return False if a reader needed it for longer than the timeout."""
        deadline = time.monotonic() + self._timeout
        while True:
            with self._locked(), self._pragmas(busy_timeout=_READER_WAIT_MS):
                if not self.value("PRAGMA wal_checkpoint(TRUNCATE)"):
                    return True
            if time.monotonic() > deadline:
                return False
            time.sleep(_READER_WAIT_MS / 1000)

    @contextmanager
    def _pragmas(self, **values: object) -> Iterator[None]:
        before = {name: self.value(f"PRAGMA {name}") for name in values}
        try:
            for name, value in values.items():
                self.rows(f"PRAGMA {name} = {value}")
            yield
        finally:
            for name, value in before.items():
                self.rows(f"PRAGMA {name} = {value}")

    def _create_if_missing(self) -> None:
        """Create the file with its first page, in one step, so that an empty file always means damage."""
        if os.path.exists(self.path):
            return
        temporary = f"{os.path.realpath(self.path)}.new"
        try:
            os.makedirs(os.path.dirname(self.path), 0o700, exist_ok=True)
            with self._locked():
                if os.path.exists(self.path):
                    return
                for stale in (temporary, *(self.path + suffix for suffix in SIDE_FILES)):
                    with suppress(FileNotFoundError):
                        os.unlink(stale)
                os.close(os.open(temporary, os.O_CREAT, 0o600))  # SQLite gives its other files the same mode
                with closing(sqlite3.connect(temporary)) as empty:
                    empty.executescript("PRAGMA journal_mode = OFF; PRAGMA user_version = 0")
                os.replace(temporary, temporary.removesuffix(".new"))
        except (OSError, sqlite3.Error) as error:
            raise self._to_store_error(error) from error

    def _refuse_if_emptied(self) -> None:
        """SQLite would take such a file for a new database, and delete its WAL."""
        with suppress(OSError):
            if os.path.getsize(self.path) < _MIN_PAGE_BYTES:
                raise Damaged(
                    f"{self.name} is damaged: the file has been emptied. Put a backup in its place with "
                    "`nafuda store restore FILE`, or delete it to start afresh."
                )

    def _connect(self, *, allow_immutable: bool = True) -> None:
        try:
            self._refuse_if_emptied()
            _fix_side_file_modes(self.path)
            self._stamp = _read_stamp(self.path)
            try:
                self._open(self.path, immutable=False)
            except sqlite3.Error as error:
                wal = f"{self.path}-wal"
                has_wal = os.path.exists(wal) and os.path.getsize(wal)
                if has_wal or not (allow_immutable and error_code(error) in _CANNOT_CREATE_WAL):
                    raise
                quoted = "".join(f"%{byte:02x}" for byte in os.fsencode(os.path.abspath(self.path)))
                self._open(f"file:{quoted}?immutable=1", immutable=True)
        except (OSError, sqlite3.Error) as error:
            if isinstance(error, sqlite3.OperationalError):  # SQLite calls a missing lock a busy one
                with suppress(OSError), locks.hold(f"{self.path}.lock", wait=False):
                    pass
            raise self._to_store_error(error) from error

    def _open(self, name: str, *, immutable: bool) -> None:
        connection = sqlite3.connect(
            name, timeout=self._timeout, isolation_level=None, check_same_thread=False, uri=immutable
        )
        try:
            for pragma in _PRAGMAS:
                connection.execute(f"PRAGMA {pragma}")
        except sqlite3.Error:
            connection.close()
            raise
        self._connection = connection
        self._is_immutable = immutable

    def _reconnect(self, *, allow_immutable: bool = True) -> None:
        """Open the file afresh. The caller holds the lock, which keeps an immutable file from changing."""
        previous = self._connection
        self._connect(allow_immutable=allow_immutable)
        previous.close()

    def _lock(self) -> None:
        try:
            self._write_lock.acquire(self._timeout)
        except TimeoutError:
            raise StoreBusy(f"{self.name} {_LOCKED}") from None
        except OSError as error:
            raise self._to_store_error(error) from error

    @contextmanager
    def _locked(self) -> Iterator[None]:
        self._lock()
        try:
            yield
        finally:
            self._write_lock.release()

    @contextmanager
    def _translate_errors(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.Error as error:
            raise self._to_store_error(error) from error

    def _to_store_error(self, error: OSError | sqlite3.Error) -> StoreError:
        if isinstance(error, OSError):
            return StoreError(f"{self.name} {_UNWRITABLE} ({error.strerror})")
        if is_fts5_missing(error):
            return StoreError(NO_FTS5)
        advice = _ADVICE.get(error_code(error)) or f"failed: {error}. Run `nafuda doctor`."
        return {_LOCKED: StoreBusy, _DAMAGED: Damaged}.get(advice, StoreError)(f"{self.name} {advice}")


def is_fts5_missing(error: sqlite3.Error) -> bool:
    return "no such module" in str(error)  # the schema uses no other


def error_code(error: BaseException | None) -> int:
    """Return SQLite's primary result code for the error, or 0 if it has none."""
    return getattr(error, "sqlite_errorcode", 0) & 0xFF


def _bind(parameters: Sequence[object]) -> list[object]:
    """Replace lone surrogates, from a broken argument or file name, with `?`, as the PostgreSQL store does."""
    return [
        value.encode("utf-8", "replace").decode() if isinstance(value, str) and not value.isascii() else value
        for value in parameters
    ]


def _read_stamp(path: str) -> tuple[int, int]:
    status = os.stat(path)
    return status.st_ino, status.st_ctime_ns


def _fix_side_file_modes(path: str) -> None:
    """Make the WAL files writable again. Those made while the store was read-only would refuse every write."""
    for suffix in SIDE_FILES:
        with suppress(OSError):  # they come and go with other processes
            if not os.stat(path + suffix).st_mode & 0o200 and (mode := os.stat(path).st_mode) & 0o200:
                os.chmod(path + suffix, mode)
