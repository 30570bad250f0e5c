"""nafuda itself, on a throwaway project and store."""

import os

from nafuda import __version__
from nafuda.agents import projects
from nafuda.backend.connection import connect
from nafuda.base.environment import CallerHints
from nafuda.base.errors import NotFound
from nafuda.base.settings import Settings
from nafuda.conformance.driver import ATTRIBUTES, CEILING, EXPIRY, SUPERSESSION, Json
from nafuda.memory import operations as memory
from nafuda.memory.shelves import ShelfFull
from nafuda.memory.writing import NewNote
from nafuda.store.notes import LIVE, Note


class Store:
    def __init__(self, folder: str) -> None:
        # A driver has a process to itself, and must not reach the user's own store.
        for name in [name for name in os.environ if name.startswith("NAFUDA_")]:
            del os.environ[name]
        os.environ["NAFUDA_HOME"] = os.path.join(folder, "home")
        self._backend = connect(folder, hints=CallerHints(named="main"))
        projects.init_project(self._backend, "main")

    def describe(self) -> Json:
        offers = [ATTRIBUTES, EXPIRY, SUPERSESSION, CEILING]
        return {
            "name": f"nafuda {__version__}",
            "offers": offers,
            "ceiling": Settings({}).number("ceilings.facts"),
        }

    def write(self, record: Json) -> bool:
        note = NewNote(
            record["body"],
            record["key"],
            ttl=f"{record['ttl']}s" if "ttl" in record else None,
            replaces=(record["replaces"],) if "replaces" in record else (),
            attributes=record.get("attributes"),
        )
        try:
            memory.remember(self._backend, note)
        except ShelfFull:
            return False
        return True

    def read(self, key: str) -> Json | None:
        try:
            note = memory.history(self._backend, key)[-1]
        except NotFound:
            return None
        if note.superseded_by:
            return {**_record(note), "replaced_by": memory.history(self._backend, note.superseded_by)[-1].key}
        return _record(note) if note.state == LIVE else None

    def live(self) -> list[Json]:
        return [_record(note) for note in memory.list_notes(self._backend)]


def _record(note: Note) -> Json:
    return {"key": note.key, "body": note.text, "attributes": note.attributes or {}}
