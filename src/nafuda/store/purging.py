"""Removing deleted rows from PostgreSQL's files."""

import time

from nafuda.base.errors import StoreError
from nafuda.store import schema
from nafuda.store.database import Database

_OWNED = "SELECT 1 FROM pg_class WHERE oid = CAST('notes' AS regclass) AND pg_has_role(relowner, 'USAGE')"
_OLDER_SNAPSHOTS = (
    "SELECT 1 FROM pg_stat_activity WHERE datname = current_database() AND pid <> pg_backend_pid()"
    " AND usesysid IS NOT NULL AND age(backend_xmin) > age(CAST(? AS xid))"
)


def purge_postgres(db: Database, timeout: float) -> None:
    tables = ", ".join(table.name for table in schema.tables(db.format))
    try:
        if not db.row(_OWNED):
            raise StoreError(f"{db.name} belongs to another role.")
        db.rows(f"SET lock_timeout = {max(1, round(timeout * 1000))}")
        with db.without_timeout():
            db.rows(f"ANALYZE {tables}")  # the planner's statistics hold samples of the text
            _wait_for_readers(db, timeout)
            db.rows(f"VACUUM FULL {tables}, pg_statistic")
    except StoreError as error:
        raise StoreError(
            "The text is erased, but may linger in the database's files until its owner runs VACUUM FULL. "
            f"{error}"
        ) from error


def _wait_for_readers(db: Database, timeout: float) -> None:
    """Wait until older transactions end: a rewritten table keeps every row that one could still see."""
    now = db.value("SELECT CAST(xid(pg_current_xact_id()) AS text)")
    deadline = time.monotonic() + timeout
    while db.row(_OLDER_SNAPSHOTS, now):
        if time.monotonic() > deadline:
            raise StoreError(f"{db.name} is being read by another process.")
        time.sleep(0.05)
