"""When each machine's waker was last heard from.

A heartbeat must get through while another process holds the write lock, or a live waker would be taken for dead. So
it is written outside any transaction: on PostgreSQL as a single statement, and beside a SQLite store as a file.
"""

import os
from contextlib import suppress

from nafuda.base.files import write_atomically
from nafuda.base.home import home, private_folder
from nafuda.base.text import digest
from nafuda.store import key_values
from nafuda.store.database import Database

_FOLDER = "heartbeats"
_PREFIX = "wake.heartbeat."


def record(db: Database, project: str, machine: str, now: str) -> None:
    """Record a heartbeat, without the write lock. Call it outside any transaction."""
    if db.dialect == "sqlite":
        write_atomically(f"{private_folder(_FOLDER, digest(project))}/{digest(machine)}", now)
    else:
        db.rows(key_values.UPSERT, project, _PREFIX + digest(machine), now)


def latest(db: Database, project: str, machine: str) -> str:
    """Return the time of a machine's latest heartbeat, or ""."""
    return _by_machine(db, project).get(digest(machine), "")


def latest_elsewhere(db: Database, project: str, machine: str) -> str:
    """Return the time of the latest heartbeat of any other machine, or ""."""
    return max((at for name, at in _by_machine(db, project).items() if name != digest(machine)), default="")


def _by_machine(db: Database, project: str) -> dict[str, str]:
    if db.dialect != "sqlite":
        return key_values.get_by_prefix(db, project, _PREFIX)
    times = {}
    with suppress(FileNotFoundError), os.scandir(os.path.join(home(), _FOLDER, digest(project))) as entries:
        for entry in entries:
            if not entry.name.endswith(".tmp"):
                with open(entry, encoding="ascii") as file:
                    times[entry.name] = file.read()
    return times
