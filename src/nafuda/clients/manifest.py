"""The install manifest: the settings files that nafuda has changed on this machine, and their old text."""

import fcntl
import json
import os
from collections.abc import Iterator
from contextlib import contextmanager

from nafuda.base.files import write_atomically
from nafuda.base.home import home, private_folder
from nafuda.base.record import Record, to_json


class InstalledFile(Record):
    """One changed settings file. The fields' names are stored."""

    client: str
    root: str | None  # the folder that it serves, or None for the user's own settings
    before: str | None  # None if nafuda made the file
    after: str  # the digest of what nafuda wrote, while nobody else has written since
    made_folders: list[str]
    briefing_bytes: int


def _path() -> str:
    return os.path.join(home(), "wiring.json")


def read() -> dict[str, InstalledFile]:
    """Return the entries by file path. Losing them is no error: nafuda recognises its own settings."""
    try:
        with open(_path(), encoding="utf-8") as file:
            return {path: InstalledFile(**fields) for path, fields in json.load(file).items()}
    except (OSError, ValueError, TypeError, AttributeError):
        return {}


@contextmanager
def edit() -> Iterator[dict[str, InstalledFile]]:
    """Yield the entries, to be changed in place, under a lock. They are saved even if the block fails."""
    with open(os.open(os.path.join(private_folder(), "wiring.lock"), os.O_CREAT | os.O_RDWR, 0o600)) as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        entries = read()
        try:
            yield entries
        finally:
            os.close(os.open(_path(), os.O_CREAT, 0o600))  # settings may hold keys
            write_atomically(_path(), json.dumps(to_json(entries), indent=1))
