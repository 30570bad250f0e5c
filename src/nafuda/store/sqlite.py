"""The store as one SQLite file.

SQLite before 3.51.3 can corrupt a WAL database when a checkpoint races another process's write. Checkpoints
happen inside a commit, so holding a file lock for the whole of every write transaction rules that race out.
"""

from __future__ import annotations

import _sqlite3 as sqlite3  # the module itself; its package adds only imports and date adapters
import fcntl
import os
import time
from collections.abc import Iterable, Iterator, Sequence
from sqlite3 import Connection
from typing import Any

from nafuda.base.errors import StoreError
from nafuda.store.database import Database, Row

SIDE_FILES = ("-wal", "-shm")
_PRAGMAS = ("synchronous = FULL", "foreign_keys = ON", "secure_delete = ON", "mmap_size = 0")
_SMALL_WAL = 512 * 1024  # bytes that the next process can replay faster than this one could checkpoint

_NO_ROOM_FOR_LOG = (sqlite3.SQLITE_READONLY, sqlite3.SQLITE_CANTOPEN, sqlite3.SQLITE_IOERR)

_LOCKED = "is locked by another process. Wait for that one to finish, then try again."
_DAMAGED = "is damaged. Run `nafuda doctor`, or put a backup in its place with `nafuda store restore FILE`."
_UNWRITABLE = "cannot be written. Check the permissions of the file and its folder; in a sandbox, use MCP."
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


class SQLite(Database):
    dialect = "sqlite"

    def __init__(self, path: str, timeout: float) -> None:
        self.path, self.name, self._timeout = path, f"The store {path}", timeout
        self._lock: int | None = None
        self._connect()

    def rows(self, sql: str, *parameters: object) -> list[Row]:
        try:
            return self._run(sql, parameters).fetchall()  # type: ignore[no-any-return]
        except sqlite3.Error as error:
            raise self._explained(error) from error

    def stream(self, sql: str, *parameters: object) -> Iterator[Row]:
        try:
            yield from self._run(sql, parameters)
        except sqlite3.Error as error:
            raise self._explained(error) from error

    def execute(self, sql: str, *parameters: object) -> int:
        self.require_write()
        try:
            return self._run(sql, parameters).rowcount  # type: ignore[no-any-return]
        except sqlite3.Error as error:
            raise self._explained(error) from error

    def execute_many(self, sql: str, rows: Iterable[Sequence[object]]) -> None:
        self.require_write()
        try:
            self._connection.executemany(sql, rows)
        except sqlite3.Error as error:
            raise self._explained(error) from error

    def begin(self, *, write: bool) -> None:
        if not (write or self._is_frozen):
            self.rows("BEGIN")
            return
        self._take_lock()
        try:
            if self._is_frozen:
                self._reconnect(may_freeze=not write)
            if not write:
                self.rows("BEGIN")
                return
            self.rows("PRAGMA journal_mode = WAL")
            self.rows("BEGIN IMMEDIATE")
        except BaseException:
            self._drop_lock()
            raise
        self.writing = True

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
                self._drop_lock()

    def schema_version(self) -> int:
        return int(self.value("PRAGMA user_version"))

    def set_schema_version(self, version: int) -> None:
        self.execute(f"PRAGMA user_version = {version:d}")

    def before_upgrade(self, version: int) -> None:
        # This connection is in a transaction, so a second one reads the copy.
        reader = SQLite(self.path, self._timeout)
        try:
            reader.copy_to(f"{self.path}.format-{version}.backup")
        finally:
            reader.close()

    def copy_to(self, path: str) -> None:
        """Write a consistent copy, while others go on writing. It appears whole or not at all."""
        draft = f"{path}.{os.urandom(4).hex()}.tmp"
        try:
            if self._is_frozen:
                self._take_lock()
                self._reconnect()
            with open(os.open(draft, os.O_CREAT | os.O_EXCL | os.O_WRONLY, 0o600), "wb") as file:
                self._run("VACUUM INTO ?", (draft,))
                os.fsync(file.fileno())
            os.replace(draft, path)
        except (OSError, sqlite3.Error) as error:
            if isinstance(error, OSError) or _code(error) == sqlite3.SQLITE_FULL:
                cause = error.strerror if isinstance(error, OSError) else "its disk is full"
                raise StoreError(f"{path} cannot be written ({cause}). Mend that, then try again.") from error
            raise self._explained(error) from error
        finally:
            self._drop_lock()
            if os.path.exists(draft):
                os.unlink(draft)

    def overwrite_with(self, source: Connection) -> None:
        """Take another database's content in one transaction, so that open connections see it too."""
        self._take_lock()
        try:
            source.backup(self._connection)
        except sqlite3.Error as error:
            raise self._explained(error) from error
        finally:
            self._drop_lock()

    def purge(self) -> None:
        self._take_lock()
        try:
            try:
                self.rows("VACUUM")
            except StoreError as error:  # it needs room for a second copy
                self.rows("PRAGMA wal_checkpoint(TRUNCATE)")
                raise StoreError(
                    f"The note is erased, but traces may linger in the file until another is erased. {error}"
                ) from error
            if self.value("PRAGMA wal_checkpoint(TRUNCATE)"):
                raise StoreError(
                    f"{self.name} is being read by another process, so erased text may linger in its "
                    "write-ahead log. It goes when every nafuda process has ended."
                )
        finally:
            self._drop_lock()

    def close(self, *, exiting: bool = False) -> None:
        try:
            if exiting and os.stat(f"{self.path}-wal").st_size < _SMALL_WAL:
                _left_open.append(self._connection)
                return
        except OSError:
            pass
        self._connection.close()

    def _connect(self, *, may_freeze: bool = True) -> None:
        try:
            if not os.path.exists(self.path):
                os.makedirs(os.path.dirname(self.path), 0o700, exist_ok=True)
                os.close(os.open(self.path, os.O_CREAT, 0o600))  # SQLite gives its other files the same mode
            _mend_modes(self.path)
            try:
                self._open(self.path, is_frozen=False)
            except sqlite3.Error as error:
                log = f"{self.path}-wal"
                has_log = os.path.exists(log) and os.path.getsize(log)
                if has_log or not (may_freeze and _code(error) in _NO_ROOM_FOR_LOG):
                    raise
                name = "".join(f"%{byte:02x}" for byte in os.fsencode(os.path.abspath(self.path)))
                self._open(f"file:{name}?immutable=1", is_frozen=True)
        except (OSError, sqlite3.Error) as error:
            raise self._explained(error) from error

    def _open(self, name: str, *, is_frozen: bool) -> None:
        """Even a reader makes the log's files. Where it cannot, it reads the store as a file that never changes."""
        connection = sqlite3.connect(
            name, timeout=self._timeout, isolation_level=None, check_same_thread=False, uri=is_frozen
        )
        try:
            for pragma in _PRAGMAS:
                connection.execute(f"PRAGMA {pragma}")
        except sqlite3.Error:
            connection.close()
            raise
        self._connection, self._is_frozen = connection, is_frozen

    def _reconnect(self, *, may_freeze: bool = True) -> None:
        """Under the lock, which keeps a frozen file as it is from here on."""
        previous = self._connection
        self._connect(may_freeze=may_freeze)
        previous.close()

    def _run(self, sql: str, parameters: tuple[object, ...]) -> Any:
        try:
            return self._connection.execute(sql, parameters)
        except UnicodeEncodeError:  # half a surrogate pair, from a broken argument or file name
            mended = [p.encode("utf-8", "replace").decode() if isinstance(p, str) else p for p in parameters]
            return self._connection.execute(sql, mended)

    def _take_lock(self) -> None:
        try:
            self._lock = os.open(f"{self.path}.lock", os.O_CREAT | os.O_RDONLY, 0o600)
        except OSError as error:
            raise self._explained(error) from error
        deadline = time.monotonic() + self._timeout
        while True:
            try:
                fcntl.flock(self._lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                return
            except BlockingIOError:
                if time.monotonic() > deadline:
                    self._drop_lock()
                    raise StoreError(f"{self.name} {_LOCKED}") from None
                time.sleep(0.002)

    def _drop_lock(self) -> None:
        if self._lock is not None:
            os.close(self._lock)
            self._lock = None

    def _explained(self, error: Exception) -> StoreError:
        if isinstance(error, OSError):
            return StoreError(f"{self.name} {_UNWRITABLE} ({error.strerror})")
        advice = _ADVICE.get(_code(error)) or f"failed: {error}. Run `nafuda doctor`."
        return StoreError(f"{self.name} {advice}")


def _code(error: Exception) -> int:
    return getattr(error, "sqlite_errorcode", 0) & 0xFF


def _mend_modes(path: str) -> None:
    """The log's files that were made while the store was read-only stay so, and would refuse every write."""
    for side in SIDE_FILES:
        try:
            if not os.stat(path + side).st_mode & 0o200 and (mode := os.stat(path).st_mode) & 0o200:
                os.chmod(path + side, mode)
        except OSError:
            pass  # they come and go with other processes


# Held so that collecting a connection does not close it, which would checkpoint.
_left_open: list[object] = []
