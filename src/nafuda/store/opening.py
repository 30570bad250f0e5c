"""Opening the store that the environment names, and upgrading it to the current format."""

import os

from nafuda.base.errors import StoreError
from nafuda.base.variables import getenv
from nafuda.store.database import SCHEMA_VERSION, TIMEOUT, Database, sqlite_path
from nafuda.store.sqlite import SQLite

URL_VARIABLE = "NAFUDA_DATABASE_URL"


def database_url() -> str:
    """Return the URL of the PostgreSQL store, or an empty string if the store is the SQLite file."""
    return getenv(URL_VARIABLE).strip()


def store_exists() -> bool:
    return bool(database_url()) or os.path.exists(sqlite_path())


def open_store(*, timeout: float = TIMEOUT) -> Database:
    """Connect to the store, creating or upgrading it if needed."""
    return upgrade(connect(database_url(), timeout=timeout))


def connect(url: str, source: str = URL_VARIABLE, *, timeout: float = TIMEOUT) -> Database:
    """Connect to a database without upgrading it. `source` says in error messages where the URL came from."""
    if not url:
        return SQLite(sqlite_path(), timeout)
    if not _has_postgres_extra():
        raise StoreError(
            f"{source} names a PostgreSQL store, and its driver is not installed. "
            "Install nafuda with its `postgres` extra, as nafuda[postgres]."
        )
    # These need the extra.
    from nafuda.store.postgres import Postgres
    from nafuda.store.postgres_connection import Location

    return Postgres(Location(url, source), timeout)


def upgrade(db: Database) -> Database:
    """Migrate the database to the current format and return it. On failure it is closed."""
    version = 0
    try:
        if (version := db.schema_version()) != SCHEMA_VERSION:
            _migrate(db)
    except BaseException as error:
        db.close()
        if isinstance(error, StoreError) and 0 < version < SCHEMA_VERSION:
            raise StoreError(
                f"The store must be upgraded once from format {version}, and that failed. {error}"
            ) from error
        raise
    db.format = SCHEMA_VERSION
    return db


def _migrate(db: Database) -> None:
    """Back up and migrate in one transaction, so that a crash or a second process finds all or none of it."""
    from nafuda.store import backups, indexing, jobs, schema  # slow to import, and needed once per release

    db.refuse_newer(db.schema_version(), SCHEMA_VERSION)
    with db.transaction(write=True), db.without_timeout():
        version = db.schema_version()  # another process may have held the lock to upgrade it
        db.refuse_newer(version, SCHEMA_VERSION)
        if 0 < version < SCHEMA_VERSION:
            backups.write_before_upgrade(db)
        schema.apply_migrations(db, SCHEMA_VERSION)
        jobs.install(db)
        indexing.catch_up(db)  # or a process of the old release that is still running might, in its own way


def _has_postgres_extra() -> bool:
    from importlib.util import find_spec  # kept off the start-up of a hook on SQLite

    try:
        import psycopg  # noqa: F401
    except ImportError:  # also when it is installed and finds no libpq
        return False
    return find_spec("procrastinate") is not None  # too slow to import only to check
