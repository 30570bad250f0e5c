"""Backing up, restoring, moving and checking the whole store.

The store holds every project, so these are not operations: they open it directly, and only for a person.
"""

from contextlib import closing
from pathlib import Path

from nafuda.backend.briefing_cache import drop_cached_briefings
from nafuda.base.environment import CallerHints, server_url
from nafuda.base.errors import BadInput, Conflict, Error, NotAllowed
from nafuda.base.record import Record
from nafuda.base.text import count
from nafuda.store import backups, copying, indexing, postings, projects
from nafuda.store.database import SCHEMA_VERSION, Database, sqlite_path
from nafuda.store.opening import URL_VARIABLE, connect, database_url, open_store, store_exists, upgrade
from nafuda.store.sqlite import SIDE_FILES


class MoveReport(Record):
    rows: dict[str, int]  # copied, by table
    kept: str | None  # the path of the backup of what the target held
    turns_left: int = 0  # that were not copied, because their projects have not agreed to share them

    @property
    def notice(self) -> str:
        """Say, after a space, which turns were left behind and how to bring them."""
        advice = (
            "a shared store takes them only from a project that sets turns.keep. To bring them, set that in "
            ".nafuda/config.toml, run `nafuda approve` on the old store, and copy that store again."
        )
        return f" Left behind {count(self.turns_left, 'turn')}: {advice}" if self.turns_left else ""


def back_up(hints: CallerHints, file: Path) -> None:
    """Write the store to `file`, which must be new, empty or an earlier backup."""
    _require_local_person(hints)
    if not store_exists():
        raise Error(
            f"There is no store at {sqlite_path()} to back up. Check NAFUDA_HOME, or run `nafuda init`."
        )
    if file.resolve() in (Path(sqlite_path() + suffix).resolve() for suffix in ("", ".lock", *SIDE_FILES)):
        raise BadInput(f"{file} is a file of the store itself. Choose another name.")
    is_empty = file.is_file() and not file.stat().st_size  # as mktemp leaves it
    if file.exists() and not (is_empty or backups.read_format(file)):
        raise BadInput(f"{file} exists and is not an earlier backup. Choose another name.")
    if not file.parent.is_dir():
        raise BadInput(f"The folder {file.parent} does not exist. Make it, or choose another.")
    db = connect(database_url())
    # An older format is backed up as it is, because on a full or read-only disk it cannot be upgraded.
    with closing(db if 0 < db.schema_version() < SCHEMA_VERSION else upgrade(db)):
        backups.write(db, str(file))


def restore(hints: CallerHints, file: Path) -> MoveReport:
    """Replace the store with a backup, and keep the store that was there."""
    _require_local_person(hints)
    if database_url():
        with backups.open_upgraded(file) as backup, closing(open_store()) as db:
            report = _copy_store(backup, db, replace=True)
    else:
        report = MoveReport({}, backups.restore_sqlite(file))
        with closing(open_store()) as db, db.transaction(write=True):  # opening migrates it
            copying.localize(db)
            copying.transfer_turns(db, "")
            indexing.catch_up(db)
    drop_cached_briefings()
    return report


def move(hints: CallerHints, url: str, *, replace: bool) -> MoveReport:
    """Copy the store to the PostgreSQL database at `url`, or with no URL to the SQLite file."""
    _require_local_person(hints)
    if not store_exists():
        raise Error(f"There is no store at {sqlite_path()} to move. Check NAFUDA_HOME and {URL_VARIABLE}.")
    with closing(open_store()) as source, closing(upgrade(connect(url, "The target"))) as target:
        if copying.is_same_database(source, target):
            raise BadInput(f"{target.name} is the one in use. Name another, or change {URL_VARIABLE}.")
        return _copy_store(source, target, replace=replace)


def find_faults() -> list[str]:
    """Describe each fault in the store's integrity. Raise if it cannot be locked, written or searched."""
    if not store_exists():
        raise Error(
            f"There is no store at {sqlite_path()}. Check NAFUDA_HOME, or make one with `nafuda init`."
        )
    with closing(open_store()) as db:
        if not (faults := backups.find_faults(db)):
            db.confine()
            with db.transaction(write=True):
                postings.count(db, ["any"], ("word",))
        return faults


def _copy_store(source: Database, target: Database, *, replace: bool) -> MoveReport:
    """Copy in one transaction of the target, which commits only if the rows read back the same."""
    kept = None
    with source.transaction(write=False), target.transaction(write=True), target.without_timeout():
        if copying.has_data(target):
            if not replace:
                raise Conflict(
                    f"{target.name} holds data already, and nothing was copied. Choose an empty one, "
                    "or give --replace, which first backs up what is there."
                )
            kept = backups.path_for_replaced_store(target.dialect)
            copying.copy_to_file(target, kept)
            copying.clear(target)
        private = _count_private_turns(source) if target.dialect != "sqlite" else {}
        rows = copying.copy(source, target, without_turns_of=list(private))
        copying.localize(target, source.person)
        copying.transfer_turns(target, copying.person_of(source))
        indexing.catch_up(target)
    return MoveReport(rows, kept, sum(private.values()))


def _count_private_turns(db: Database) -> dict[str, int]:
    """Return the number of turns of each project that has not set `turns.keep` itself."""
    return {
        project_id: number
        for project_id, number in copying.count_turns(db).items()
        if (project := projects.get(db, project_id)) and "turns.keep" not in project.settings
    }


def _require_local_person(hints: CallerHints) -> None:
    if hints.is_agent:
        raise NotAllowed(
            "Only a person may work on the whole store. Ask them to run this in their own terminal."
        )
    if server_url():
        raise BadInput(
            "The store is on the server that NAFUDA_URL names. Run this there, or unset the variable."
        )
