"""Work on the whole store, which holds every project and so belongs to no agent."""

from contextlib import closing
from pathlib import Path

from nafuda.backend.briefing_cache import drop_cached_briefings
from nafuda.base.environment import CallerHints, server_url
from nafuda.base.errors import BadInput, Conflict, Error, NotAllowed
from nafuda.base.record import Record
from nafuda.memory.recall import index
from nafuda.store import backups, copying
from nafuda.store.database import Database, sqlite_path
from nafuda.store.opening import URL_VARIABLE, connect, database_url, open_store, store_exists, upgrade
from nafuda.store.sqlite import SIDE_FILES


class Moved(Record):
    rows: dict[str, int]  # of each table
    kept: str | None  # the backup of what the target held


def back_up(claim: CallerHints, file: Path) -> None:
    require_keeper(claim)
    if not store_exists():
        raise Error(
            f"There is no store at {sqlite_path()} to back up. Check NAFUDA_HOME, or run `nafuda init`."
        )
    if file.resolve() in (Path(sqlite_path() + side).resolve() for side in ("", ".lock", *SIDE_FILES)):
        raise BadInput(f"{file} is a file of the store itself. Choose another name.")
    is_empty = file.is_file() and not file.stat().st_size  # as mktemp leaves it
    if file.exists() and not (is_empty or backups.read_format(file)):
        raise BadInput(f"{file} exists and is not an earlier backup. Choose another name.")
    if not file.parent.is_dir():
        raise BadInput(f"The folder {file.parent} does not exist. Make it, or choose another.")
    with closing(open_store()) as db:
        backups.write(db, str(file))


def restore(claim: CallerHints, file: Path) -> str | None:
    """Gives the path at which the store that was there is kept."""
    require_keeper(claim)
    if database_url():
        with backups.open_upgraded(file) as backup, closing(open_store()) as db:
            kept = _take_over(backup, db, replace=True).kept
    else:
        kept = backups.restore_sqlite(file)
        with closing(open_store()) as db, db.transaction(write=True):  # opening brings it up to date
            copying.localize(db)
            index.catch_up(db)
    drop_cached_briefings()
    return kept


def move(claim: CallerHints, url: str, *, replace: bool) -> Moved:
    """Copy the store to the PostgreSQL database at `url`, or with no URL to the SQLite file."""
    require_keeper(claim)
    if not store_exists():
        raise Error(f"There is no store at {sqlite_path()} to move. Check NAFUDA_HOME and {URL_VARIABLE}.")
    with closing(open_store()) as source, closing(upgrade(connect(url, "The target"))) as target:
        if copying.is_same_database(source, target):
            raise BadInput(f"{target.name} is the one in use. Name another, or change {URL_VARIABLE}.")
        return _take_over(source, target, replace=replace)


def _take_over(source: Database, target: Database, *, replace: bool) -> Moved:
    """In one transaction of the target, which commits only what has been read back and found the same."""
    kept = None
    with source.transaction(write=False), target.transaction(write=True), target.without_timeout():
        if copying.has_data(target):
            if not replace:
                raise Conflict(
                    f"{target.name} holds data already, and nothing was copied. Choose an empty one, "
                    "or give --replace, which first backs up what is there."
                )
            copying.copy_to_file(target, kept := backups.path_for_replaced_store(target.dialect))
            copying.clear(target)
        rows = copying.copy(source, target)
        copying.localize(target, source.person)
        index.catch_up(target)
    return Moved(rows, kept)


def find_faults() -> list[str]:
    if not store_exists():
        raise Error(
            f"There is no store at {sqlite_path()}. Check NAFUDA_HOME, or make one with `nafuda init`."
        )
    with closing(open_store()) as db:
        return backups.find_faults(db)


def require_keeper(claim: CallerHints) -> None:
    if claim.is_agent:
        raise NotAllowed(
            "Only a person may work on the whole store. Ask them to run this in their own terminal."
        )
    if server_url():
        raise BadInput(
            "The store is on the server that NAFUDA_URL names. Run this there, or unset the variable."
        )
