"""Keeping a SQLite connection open between one process's requests.

Opening the file, preparing the statements and checkpointing at the close take about a quarter of a hook's work. A
connection to PostgreSQL is not kept, because a fleet's idle ones would use up the server's.
"""

from contextlib import suppress

from nafuda.store.database import Database
from nafuda.store.opening import open_store, upgrade
from nafuda.store.sqlite import SQLite


class ConnectionCache:
    """Holds an idle connection for the next request. Threads may share it."""

    def __init__(self) -> None:
        self._idle: list[SQLite] = []

    def acquire(self, *, timeout: float) -> Database:
        """Return the idle connection if it is as good as a new one, or else a new one."""
        with suppress(IndexError):
            if not (db := self._idle.pop()).has_file_changed():
                return upgrade(db)  # which refuses a store that a newer release has upgraded meanwhile
            db.close()
        return open_store(timeout=timeout)

    def release(self, db: Database) -> None:
        """Keep the connection, or close it if it is not wanted."""
        if isinstance(db, SQLite) and not self._idle:
            self._idle.append(db)
        else:
            db.close()

    def close(self) -> None:
        with suppress(IndexError):
            while True:
                self._idle.pop().close()
