"""Adding and removing watches, and keeping this machine's place in their logs in step with the store."""

import os
from contextlib import closing
from typing import Any

from nafuda.agents import approvals
from nafuda.agents import operations as agents
from nafuda.agents.editing import config_edit, edit_files
from nafuda.backend import names
from nafuda.backend.base import Backend
from nafuda.base import clock
from nafuda.base.errors import BadInput, NotFound
from nafuda.base.machine import machine_name
from nafuda.base.text import did_you_mean
from nafuda.store.watches import Incident, Progress
from nafuda.watch import operations as watch_operations
from nafuda.watch.incidents import Sighting
from nafuda.watch.logs.following import Follower
from nafuda.watch.operations import Advance, Orders, Watch

_LONGEST_PATH = 1000


def reader_name(backend: Backend) -> str:
    return f"{machine_name()} {backend.root}"


class Reader:
    """A follower, and what the store last knew of it."""

    def __init__(self, backend: Backend, pause: float = 0) -> None:
        self._backend, self._name = backend, reader_name(backend)
        self.stored = watch_operations.progress(backend, self._name)
        self.follower = Follower(backend.root, self.stored, pause)

    def orders(self) -> Orders:
        return watch_operations.orders(self._backend, self._name)

    def reload(self) -> None:
        """Go back to what is stored. Whatever was read since will be read again."""
        self.stored = watch_operations.progress(self._backend, self._name)
        self.follower.resume(self.stored)

    def store(self, sightings: list[Sighting], troubles: dict[str, str], since: str) -> list[Incident] | None:
        """Gives the incidents that were reported, or None if another process got there first."""
        now, before = self.follower.positions, {each.id: each for each in self.stored.positions}
        moved = [position for position in now.values() if before.get(position.id) != position]
        changed = Progress(self.stored.version, self.follower.begun, troubles, moved)
        dropped = sorted(before.keys() - now.keys())
        if not (moved or dropped or sightings) and changed == self.stored.replace(positions=[]):
            return []
        reported = watch_operations.advance(
            self._backend, self._name, Advance(changed, dropped, sightings, since)
        )
        if reported is None:
            self.reload()
        else:
            self.stored = changed.replace(version=changed.version + 1, positions=list(now.values()))
        return reported

    def close(self) -> None:
        self.follower.close()


def add(backend: Backend, path: str, owner: str | None) -> Watch:
    """A path that is watched already gets the new owner, and keeps its position."""
    approvals.confirm_person(backend)
    watch = Watch(_as_setting(backend, path), names.find(agents.team(backend), owner).name if owner else None)
    if os.path.isdir(os.path.join(backend.root, os.path.expanduser(watch.path))):
        raise BadInput(f"{path} is a folder. Give a file, or a glob such as '{path.rstrip('/')}/*.log'.")
    _note_ends(backend)  # in case this path was taken out of config.toml by hand
    _edit(backend, watch.path, watch)
    return watch


def remove(backend: Backend, path: str) -> Watch:
    approvals.confirm_person(backend)
    present = {watch.path: watch for watch in watch_operations.orders(backend, reader_name(backend)).watches}
    if not (watch := present.get(_as_setting(backend, path)) or present.get(path)):
        raise NotFound(
            f"{path[:200]} is not watched.{did_you_mean(path, list(present))} `nafuda watch list` shows what is."
        )
    _edit(backend, watch.path, None)
    return watch


def _as_setting(backend: Backend, path: str) -> str:
    """From the project's root where it can be, so that the setting holds in every clone."""
    if not path.strip() or len(path) > _LONGEST_PATH or not path.isprintable():
        raise BadInput(
            f"A log's path is one line of at most {_LONGEST_PATH} characters. Give a file or a glob."
        )
    folder, name = os.path.split(os.path.abspath(os.path.join(backend.cwd, os.path.expanduser(path))))
    for whole in (os.path.join(folder, name), os.path.join(os.path.realpath(folder), name)):
        if whole.startswith(f"{backend.root}/"):
            return os.path.relpath(whole, backend.root)
    return os.path.join(folder, name)


def _edit(backend: Backend, path: str, watch: Watch | None) -> None:
    def change(document: Any) -> None:
        entries = document.get("watches", [])
        for entry in [entry for entry in entries if entry["path"] == path]:
            entries.remove(entry)
        fields = {name: value for name, value in watch.fields().items() if value} if watch else None
        if fields and entries:
            entries.append(fields)
        elif fields:
            document["watches"] = [fields]
        elif not entries:
            document.pop("watches", None)

    with edit_files(backend, config_edit(change)) as changes:
        approvals.approve(backend, changes)
    _note_ends(backend)


def _note_ends(backend: Backend) -> None:
    """Store where the files of a new watch end, so that what is written from now on is not missed."""
    with closing(Reader(backend)) as reader:
        while True:
            reader.follower.look([watch.path for watch in reader.orders().watches])
            if reader.store([], reader.stored.troubles, clock.now()) is not None:
                return
