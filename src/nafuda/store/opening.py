"""Choosing the store that the environment names, and bringing it up to date."""

from __future__ import annotations

import os

from nafuda.base.errors import StoreError
from nafuda.base.variables import getenv
from nafuda.store.database import SCHEMA_VERSION, TIMEOUT, Database, sqlite_path

URL_VARIABLE = "NAFUDA_DATABASE_URL"


def database_url() -> str:
    """Empty when the store is the SQLite file."""
    return getenv(URL_VARIABLE).strip()


def store_exists() -> bool:
    return bool(database_url()) or os.path.exists(sqlite_path())


def open_store(*, timeout: float = TIMEOUT) -> Database:
    return upgrade(connect(database_url(), timeout=timeout))


def connect(url: str, source: str = URL_VARIABLE, *, timeout: float = TIMEOUT) -> Database:
    """The database as it is. `source` says in a message where the URL came from."""
    if not url:
        from nafuda.store.sqlite import SQLite

        return SQLite(sqlite_path(), timeout)
    from importlib.util import find_spec

    try:
        import psycopg  # noqa: F401

        if not find_spec("procrastinate"):  # too slow to import for nothing
            raise ImportError
    except ImportError as error:
        raise StoreError(
            f"{source} names a PostgreSQL store, and its driver is not installed. "
            "Install nafuda with its `postgres` extra, as nafuda[postgres]."
        ) from error
    from nafuda.store.postgres import Postgres
    from nafuda.store.postgres_connection import Location

    return Postgres(Location(url, source), timeout)


def upgrade(db: Database) -> Database:
    try:
        if db.schema_version() != SCHEMA_VERSION:
            from nafuda.store.schema import migrate

            migrate(db)
    except BaseException:
        db.close()
        raise
    db.format = SCHEMA_VERSION
    return db
