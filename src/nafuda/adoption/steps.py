"""The steps of an adoption, and what the modules that find them share."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import Any

from nafuda.adoption import operations
from nafuda.agents import config, layout
from nafuda.backend.base import Backend
from nafuda.base.record import Record
from nafuda.base.text import count, storable
from nafuda.transfer.importer.context import ALREADY_HERE
from nafuda.transfer.importer.operations import get_import_state
from nafuda.transfer.importer.workflows import import_entries
from nafuda.transfer.records import NoteEntry, Skipped, TransferItem, TurnEntry


class Step(Record):
    """What can be taken from one source."""

    kind: str
    path: str
    count: int
    summary: str  # what it becomes
    apply: Callable[[], object]
    marks: tuple[str, ...] = ()  # recorded once it is done, so that what a person then removes stays removed

    def as_json(self) -> dict[str, Any]:
        return {"kind": self.kind, "path": self.path, "count": self.count}


Findings = Iterator[Step | Skipped]


class Project:
    """The project as an adoption finds it."""

    def __init__(self, backend: Backend) -> None:
        self.backend, self.root = backend, backend.root
        self.marks = set(operations.list_marks(backend))
        state = get_import_state(backend)
        self.retired = state.retired
        self.files = state.files | layout.read_files(self.root)  # with any changes that wait for approval
        self.settings = config.parse(state.files[layout.CONFIG]) | config.parse(self.files[layout.CONFIG])

    def show(self, path: str) -> str:
        """Return a path as a report gives it: from the root, if it is within that."""
        return storable(path.removeprefix(f"{self.root}/"))

    def select_own(self, find: Callable[[str], list[str]]) -> list[str]:
        """Return the paths that a client finds in the project, without those that it has for every project."""
        users = find("/")
        return [path for path in find(self.root) if path.startswith(f"{self.root}/") and path not in users]

    def plan_import(
        self, kind: str, path: str, items: Iterable[TransferItem], summary: str, marks: Iterable[str] = ()
    ) -> Findings:
        """Yield the step that imports those notes or turns which are new. The summary has {} for how many."""
        agent = self.settings.get("default_agent")  # whatever folder the person is in
        entries = [
            each.replace(agent=agent) if isinstance(each, NoteEntry | TurnEntry) else each for each in items
        ]
        if not entries:
            return
        report = import_entries(self.backend, entries, dry_run=True)
        yield from (each for each in report.skipped if each.why != ALREADY_HERE)
        if number := report.turns + report.archived:
            summary = summary.format(count(number, "turn" if report.turns else "note"))
            apply = partial(import_entries, self.backend, entries)
            yield Step(kind, self.show(path), number, summary, apply, tuple(marks))
