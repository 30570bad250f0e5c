"""Importing a path. The source is read to its end before the store is locked or any file is touched."""

import os
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, nullcontext, suppress
from itertools import chain
from pathlib import Path
from typing import TypeVar

from nafuda.agents import layout
from nafuda.agents.editing import write_with_rollback
from nafuda.backend.base import Backend
from nafuda.backend.local import LocalBackend
from nafuda.base.errors import BadInput, Conflict, NoProject
from nafuda.base.text import new_id
from nafuda.git import project_keys, repository
from nafuda.transfer.formats import agents_md, claude_memory, registry, transcript
from nafuda.transfer.formats.common.archives import open_source
from nafuda.transfer.formats.common.source import Source
from nafuda.transfer.importer import operations
from nafuda.transfer.importer.agent_mapping import AgentMapping
from nafuda.transfer.importer.context import NOT_KEPT, ImportReport
from nafuda.transfer.importer.import_state import ImportState
from nafuda.transfer.importer.operations import ImportOptions
from nafuda.transfer.importer.project_files import ProjectFileChanges
from nafuda.transfer.records import (
    AgentProfile,
    NoteEntry,
    ProjectFile,
    ProjectRules,
    Skipped,
    TransferItem,
    TurnEntry,
)
from nafuda.transfer.spool import Spool

T = TypeVar("T")
# Called with the stage's name, how much of it is done, and its total if that is known.
ProgressCallback = Callable[[str, int, int | None], None]

_FORMATS_WITH_AGENTS = ("aipass", "hermes", "openclaw", "nafuda")
_ITEMS_PER_PROGRESS_CALL = 100
_RETRY_SECONDS = 300


def import_path(
    backend: Backend,
    path: str,
    format: str | None = None,
    *,
    as_person: bool = False,
    dry_run: bool = False,
    progress: ProgressCallback = lambda *_: None,
) -> ImportReport:
    """Import a file, a folder or an archive, in the given format or in the one that is detected.

    Outside any project, a source that brings agents makes one.
    """
    # The chosen agent may be one that this import is about to create, so the backend must not look it up.
    chosen, backend = backend.hints.chosen, backend.with_hints(backend.hints.replace(chosen=None))
    format = format and format.strip().lower()
    reader = registry.reader(format) if format else None
    try:
        state, no_project = operations.get_import_state(backend), None
    except NoProject as error:
        state, no_project = ImportState({}, [], {}, []), error
    new_project = None

    transcript.refuse_database(Path(path).expanduser())
    with open_source(Path(path).expanduser()) as source, Spool() as spool:
        format = format or registry.detect(source)
        if no_project:
            root, new_project = _new_project_root(backend, source, format, no_project), new_id("p")
            backend = backend.with_project(root, new_project)
            operations.get_import_state(backend)  # refuses anyone but a person, before the source is read
        source.destination_root = backend.root
        source.destination_repository = repository.origin_address(backend.root)
        items = (reader or registry.reader(format)).read(source)
        if format == "transcript" and not reader:
            items = chain(_notes_beside_transcripts(source), items)
        if source.path != Path(os.path.abspath(os.path.expanduser(path))):  # an archive's temporary copy
            items = _without_skills(items)
        setup = _spool_items(items, source, spool, progress)

        profiles = [item for item in setup if isinstance(item, AgentProfile)]
        if no_project and not profiles:
            raise no_project
        mapping = AgentMapping(profiles, state, chosen)
        options = ImportOptions({}, chosen, as_person, dry_run)
        setup = list(mapping.apply(setup))
        changes = _plan_file_changes(backend, state, mapping, setup, options, new_project)

        def import_spooled() -> ImportReport:
            items: Iterable[TransferItem] = chain(changes.skipped, mapping.apply(_replay(spool, progress)))
            if not state.keeps_turns and layout.CONFIG not in changes.to_approve:
                items = _without_turns(items)  # so that they do not even reach a server
            return operations.import_items(backend, items, options.replace(files=changes.to_approve))

        with nullcontext() if dry_run else _writing_files(backend, changes):
            report = _retry_on_conflict(import_spooled)

    notices = [*report.notices, *sorted(changes.notices), *source.notices]
    if new_project:
        notices.append(
            f"{backend.root} becomes a nafuda project. Run `nafuda init` there to wire your clients."
        )
    if any(skipped.why == NOT_KEPT for skipped in report.skipped):
        notices.append(
            'No turn was stored. Set turns.keep, such as to "90d", in '
            f"{layout.display_path(layout.CONFIG)}, run `nafuda approve`, and import again."
        )
    if not spool.count:
        notices.append(f"{source.where} holds nothing to import.")
    return report.replace(
        format=format,
        agents=tuple(changes.new_agents),
        ceilings=tuple(changes.raised_ceilings),
        notices=tuple(notices),
    )


def import_entries(backend: Backend, items: Sequence[TransferItem], *, dry_run: bool = False) -> ImportReport:
    """Import notes and turns that have been read already, and that change no file."""
    chosen, backend = backend.hints.chosen, backend.with_hints(backend.hints.replace(chosen=None))
    options = ImportOptions({}, chosen, dry_run=dry_run)
    wanted = items if operations.get_import_state(backend).keeps_turns else list(_without_turns(items))
    return _retry_on_conflict(lambda: operations.import_items(backend, iter(wanted), options))


@contextmanager
def _writing_files(backend: Backend, changes: ProjectFileChanges) -> Iterator[None]:
    """Write the files for the import that the block runs, as late as can be, so that a killed one leaves none."""
    root = backend.root
    with ExitStack() as stack:

        def write() -> None:
            changes.require_unchanged()
            stack.enter_context(write_with_rollback(root, changes.to_write))

        if isinstance(backend, LocalBackend):
            backend.before_commit = write
        else:
            write()
        yield


def _retry_on_conflict(attempt: Callable[[], T]) -> T:
    """Wait out another import into the project, and start again after an erasure."""
    deadline, pause = time.monotonic() + _RETRY_SECONDS, 0.1
    while time.monotonic() < deadline:
        with suppress(Conflict):
            return attempt()
        time.sleep(pause := min(pause * 2, 5))
    return attempt()


def _new_project_root(backend: Backend, source: Source, format: str, no_project: NoProject) -> str:
    """Return the folder that becomes a project, if the source brings agents and it is a sensible place."""
    if format not in _FORMATS_WITH_AGENTS or project_keys.find_configured_root(backend.start):
        raise no_project
    is_inside_source = source.is_dir and Path(backend.start).is_relative_to(source.root)
    if is_inside_source and format == "aipass":
        return str(source.root)
    root = project_keys.default_root(backend.start) if backend.start == backend.cwd else backend.start
    if is_inside_source or Path.home().resolve().is_relative_to(root):
        raise NoProject(
            f"{root} is no place for a project. Import from the folder that the agents will work in."
        )
    return root


def _notes_beside_transcripts(source: Source) -> Iterator[TransferItem]:
    """Read the memory or the instruction files that a client keeps in the same folder as its transcripts."""
    found = (module.read(source) for module in (claude_memory, agents_md) if module.detect(source))
    return next(found, iter(()))


def _without_skills(items: Iterable[TransferItem]) -> Iterator[TransferItem]:
    for item in items:
        if isinstance(item, AgentProfile) and item.skill_folders:
            yield Skipped(item.where, "skills are read in place, so they need the archive to be unpacked")
            item = item.replace(skill_folders=())
        yield item


def _without_turns(items: Iterable[TransferItem]) -> Iterator[TransferItem]:
    return (Skipped(item.where, NOT_KEPT) if isinstance(item, TurnEntry) else item for item in items)


def _spool_items(
    items: Iterable[TransferItem], source: Source, spool: Spool, progress: ProgressCallback
) -> list[TransferItem]:
    """Spool every item, and return those that can change a file of .nafuda/."""
    setup: list[TransferItem] = []
    for item in items:
        if spool.count % _ITEMS_PER_PROGRESS_CALL == 0:
            progress(
                "Reading",
                source.meter.done,
                source.meter.expected or (source.meter.total if source.is_file else None),
            )
        spool.add(item)
        may_raise_ceiling = isinstance(item, NoteEntry) and item.injected
        if may_raise_ceiling or isinstance(item, AgentProfile | ProjectRules | ProjectFile):
            setup.append(item)
    return setup


def _replay(spool: Spool, progress: ProgressCallback) -> Iterator[TransferItem]:
    for done, item in enumerate(spool):
        if done % _ITEMS_PER_PROGRESS_CALL == 0:
            progress("Comparing", done, spool.count)
        yield item
    progress("Storing", 0, None)


def _plan_file_changes(
    backend: Backend,
    state: ImportState,
    mapping: AgentMapping,
    setup: list[TransferItem],
    options: ImportOptions,
    new_project: str | None,
) -> ProjectFileChanges:
    on_disk = layout.read_files(backend.root) if setup else {}
    changes = ProjectFileChanges(backend.root, on_disk, state, mapping)
    if new_project:
        changes.create_config(new_project, [item for item in setup if isinstance(item, AgentProfile)])
    elif setup and layout.CONFIG not in on_disk:
        raise BadInput(
            f"{backend.root} has no {layout.display_path(layout.CONFIG)}. Import in the checkout that has it."
        )
    changes.add(setup)
    if any(isinstance(item, NoteEntry) for item in setup):
        options = options.replace(files=changes.to_approve)
        # As a stream, so that a server lets its other writers in between the transactions.
        for needed in _retry_on_conflict(lambda: operations.ceilings_needed(backend, iter(setup), options)):
            changes.raise_ceiling(needed)
    return changes
