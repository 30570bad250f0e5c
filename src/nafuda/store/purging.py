"""Removing deleted rows from PostgreSQL's files.

Only VACUUM FULL does that, and it shuts everyone out of a table while it rewrites it. So each table is done by itself,
and only when nobody is using it: a request for the lock would hold up all who came after it.
"""

import time
from contextlib import suppress

from nafuda.base.errors import StoreBusy, StoreError
from nafuda.store import schema
from nafuda.store.database import Database

_LOCK_WAIT_MS = 200
_OWNED = "SELECT 1 FROM pg_class WHERE oid = CAST('notes' AS regclass) AND pg_has_role(relowner, 'USAGE')"
_OLDER_SNAPSHOTS = (
    "SELECT 1 FROM pg_stat_activity WHERE datname = current_database() AND pid <> pg_backend_pid()"
    " AND usesysid IS NOT NULL AND age(backend_xmin) > age(CAST(? AS xid))"
)


def purge_postgres(db: Database, timeout: float) -> None:
    tables = [table.name for table in schema.tables(db.format)]
    try:
        if not db.row(_OWNED):
            raise StoreError(f"{db.name} belongs to another role.")
        with db.without_timeout():
            db.rows(f"SET lock_timeout = {max(1, round(timeout * 1000))}")
            db.rows(f"ANALYZE {', '.join(tables)}")  # the planner's statistics hold samples of the text
            _wait_for_readers(db, timeout)
            db.rows(f"SET lock_timeout = {_LOCK_WAIT_MS}; SET maintenance_work_mem = '256MB'")
            for table in (*tables, "pg_statistic"):
                _rewrite(db, table, timeout)
    except StoreError as error:
        raise StoreError(
            "The text is erased, but may linger in the database's files until its owner runs VACUUM FULL. "
            f"{error}"
        ) from error
    finally:
        with suppress(StoreError):
            db.rows("RESET lock_timeout; RESET maintenance_work_mem")


def _rewrite(db: Database, table: str, timeout: float) -> None:
    deadline = time.monotonic() + timeout
    while True:
        try:
            db.rows(f"VACUUM FULL {table}")
            return
        except StoreBusy:
            if time.monotonic() > deadline:
                raise
        time.sleep(_LOCK_WAIT_MS / 1000)


def _wait_for_readers(db: Database, timeout: float) -> None:
    """Wait until older transactions end: a rewritten table keeps every row that one could still see."""
    now = db.value("SELECT CAST(xid(pg_current_xact_id()) AS text)")
    deadline = time.monotonic() + timeout
    while db.row(_OLDER_SNAPSHOTS, now):
        if time.monotonic() > deadline:
            raise StoreError(f"{db.name} is being read by another process.")
        time.sleep(0.05)
