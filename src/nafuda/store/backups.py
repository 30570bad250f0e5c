"""Backing up, checking and restoring a store. A backup is a SQLite file, whatever the store is."""

import mmap
import os
import re
import sqlite3
import tempfile
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from itertools import count
from pathlib import Path

from nafuda.base import clock
from nafuda.base.errors import BadInput, StoreError
from nafuda.base.home import home, private_folder
from nafuda.store import copying, schema
from nafuda.store.database import SCHEMA_VERSION, TIMEOUT, Database, sqlite_path
from nafuda.store.sqlite import SIDE_FILES, Damaged, SQLite


class NotUpgradable(StoreError):
    """A backup's tables are not those of the format that it claims."""


def find_faults(db: Database) -> list[str]:
    """Check the store's pages and references, and describe what is wrong."""
    if not isinstance(db, SQLite):
        return _postgres_faults(db)
    if os.path.getsize(db.path) % db.value("PRAGMA page_size"):  # SQLite reads what is missing as zeros
        return ["its file has been cut short"]
    pages = [text for (text,) in db.rows("PRAGMA integrity_check(5)") if text != "ok"]
    return pages or [
        f"a row of {row[0]} refers to none in {row[2]}" for row in db.rows("PRAGMA foreign_key_check")[:5]
    ]


def read_format(file: Path) -> int | None:
    """Return the format of a backup, or None if the file is not one. The file is only read."""
    with suppress(sqlite3.Error), closing(_open_read_only(file)) as backup:
        backup.execute("SELECT id, owner, settings FROM projects LIMIT 1")
        return int(backup.execute("PRAGMA user_version").fetchone()[0]) or None
    return None


def validate(file: Path) -> None:
    """Raise unless the file is an intact backup that this version can restore."""
    if not file.is_file() or (version := read_format(file)) is None:
        raise BadInput(
            f"{file} is not a nafuda backup, or is damaged. Give a file that `nafuda backup` wrote."
        )
    if version > SCHEMA_VERSION:
        raise StoreError(f"{file} was written by a newer nafuda (format {version}). Upgrade nafuda first.")
    if not _is_intact(file):
        raise BadInput(f"{file} is damaged, and nothing was restored. Use an earlier backup.")


def restore_sqlite(file: Path) -> str | None:
    """Replace the SQLite store with a backup, and return the path at which the old store is kept."""
    validate(file)
    path = sqlite_path()
    kept = path_for_replaced_store("sqlite") if os.path.exists(path) else None
    if kept and not _copy_if_intact(path, kept):
        for suffix in ("", *SIDE_FILES):
            with suppress(FileNotFoundError):
                os.replace(path + suffix, kept + suffix)
    with closing(SQLite(path, TIMEOUT)) as db, closing(_open_read_only(file)) as backup:
        db.overwrite_with(backup)
    return kept


@contextmanager
def open_upgraded(file: Path) -> Iterator[Database]:
    """Open a scratch copy of a backup, migrated to the current format. The file itself is never changed."""
    validate(file)
    with (
        tempfile.TemporaryDirectory(prefix="restoring-", dir=private_folder()) as folder,
        closing(SQLite(f"{folder}/backup.db", TIMEOUT)) as db,
    ):
        with closing(_open_read_only(file)) as backup:
            db.overwrite_with(backup)
        try:
            with db.transaction(write=True):
                schema.apply_migrations(db, SCHEMA_VERSION)
        except StoreError as error:
            raise NotUpgradable(f"{file} could not be brought to the current format. {error}") from error
        yield db


def write(db: Database, file: str) -> None:
    """Write a consistent backup, atomically, while others go on writing."""
    if isinstance(db, SQLite):
        db.copy_to(file)
    else:
        with db.transaction(write=False):
            copying.copy_to_file(db, file)


def write_before_upgrade(db: Database) -> None:
    """Back up the store into NAFUDA_HOME, from within the write transaction that is about to migrate it."""
    suffix = f"format-{db.schema_version()}.backup"
    for unfinished in Path(home()).glob(f"*.{suffix}.*.tmp*"):  # of an attempt that was killed
        unfinished.unlink(missing_ok=True)
    if isinstance(db, SQLite):
        with closing(SQLite(db.path, TIMEOUT)) as reader:  # VACUUM cannot run in a transaction
            reader.copy_to(f"{db.path}.{suffix}")
    else:
        copying.copy_to_file(db, os.path.join(private_folder(), f"postgres.{suffix}"))


def path_for_replaced_store(dialect: str) -> str:
    """Return an unused path at which to keep a store that is about to be overwritten."""
    store = sqlite_path() if dialect == "sqlite" else os.path.join(private_folder(), dialect)
    name = f"{store}.replaced-{clock.now().replace(':', '')}"
    return next(path for n in count(1) if not os.path.exists(path := name if n == 1 else f"{name}-{n}"))


def automatic_copies() -> list[Path]:
    """Return the backups that nafuda made by itself, before upgrading or replacing a store."""
    patterns = (f"{store}.{kind}-*" for store in ("store.db", "postgres") for kind in ("format", "replaced"))
    files = sorted(file for pattern in patterns for file in Path(home()).glob(pattern))
    return [file for file in files if file.is_file()]


def unused_store_files(db: Database) -> list[Path]:
    """Return the files of the SQLite store if PostgreSQL is in use. `store move` leaves them behind."""
    return [] if db.dialect == "sqlite" else [Path(sqlite_path() + side) for side in ("", *SIDE_FILES)]


def is_rewritable(file: Path) -> bool:
    """Whether the backup is intact, and of a format that this version knows."""
    if file.suffix == ".tmp":  # it may look intact, until opening it rolls its journal back
        return False
    return 0 < (read_format(file) or 0) <= SCHEMA_VERSION and _is_intact(file)


@contextmanager
def open_for_rewrite(file: Path) -> Iterator[Database]:
    """Open a write transaction on a backup, and afterwards purge what it deleted from the file.

    One of an older format is given in the current format, and keeps its own, so that its release can restore it.
    """
    if (version := read_format(file)) != SCHEMA_VERSION:
        with open_upgraded(file) as db, db.transaction(write=True):
            yield db
            copying.copy_to_file(db, str(file), version)
        return
    with closing(SQLite(str(file), TIMEOUT)) as db:
        with db.transaction(write=True):
            yield db
        db.purge()
    Path(f"{file}.lock").unlink(missing_ok=True)


def contains_any(file: Path, texts: list[str]) -> bool:
    """Whether the file's raw bytes contain any of the texts. This works on a damaged file too."""
    if not (file.exists() and file.stat().st_size):  # a WAL file goes when its database is closed
        return False
    with file.open("rb") as stream, mmap.mmap(stream.fileno(), 0, access=mmap.ACCESS_READ) as content:
        return any(content.find(text.encode()) >= 0 for text in texts)


def _postgres_faults(db: Database) -> list[str]:
    """Look for dropped tables, columns and indexes, then read every page, which raises if one is bad."""
    visible = "pg_class c ON c.oid = {} AND pg_table_is_visible(c.oid)"
    indexes = db.rows(f"SELECT relname FROM pg_index JOIN {visible.format('indexrelid')} WHERE indisvalid")
    columns = db.rows(f"SELECT relname, attname FROM pg_attribute JOIN {visible.format('attrelid')}")
    ddl = "\n".join(sql for number in range(db.format) for sql in schema.statements(number + 1, db.dialect))
    tables = schema.tables(db.format)
    found = [f"the table {t.name} is missing" for t in tables if not any(t.name == row[0] for row in columns)]
    found += [
        f"the column {table.name}.{column} is missing"
        for table in tables
        for column in table.columns
        if not table.is_derived and (table.name, column) not in columns
    ]
    found += [
        f"the index {name} is missing or invalid"
        for name in re.findall(r"CREATE (?:UNIQUE )?INDEX (\w+)", ddl)
        if (name,) not in indexes
    ]
    if not found:
        with db.without_timeout():
            for table in tables:
                db.rows(f"SELECT SUM(LENGTH(CAST(t AS text))) FROM {table.name} t")
    return found


def _is_intact(file: Path) -> bool:
    with suppress(sqlite3.Error), closing(_open_read_only(file)) as backup:
        return bool(backup.execute("PRAGMA integrity_check(1)").fetchone() == ("ok",))
    return False


def _copy_if_intact(path: str, kept: str) -> bool:
    """Copy the SQLite store to `kept`. Return False if it is too damaged to copy."""
    try:
        with closing(SQLite(path, TIMEOUT)) as db:
            db.refuse_newer(db.schema_version(), SCHEMA_VERSION)
            if find_faults(db):
                return False
            db.copy_to(kept)
            return True
    except Damaged:
        return False


def _open_read_only(file: Path) -> sqlite3.Connection:
    # A plain copy of a store that was in use has its latest writes in a WAL file beside it.
    mode = "mode=ro" if os.path.exists(f"{file}-wal") else "immutable=1"
    return sqlite3.connect(f"{file.resolve().as_uri()}?{mode}", uri=True)
