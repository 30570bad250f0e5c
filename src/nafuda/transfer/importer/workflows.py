"""Importing a path. The source is read to its end before the store is locked or any file is touched."""

import os
from collections.abc import Callable, Iterable, Iterator
from itertools import chain
from pathlib import Path

from nafuda.agents import layout
from nafuda.agents.editing import write_with_rollback
from nafuda.backend.base import Backend
from nafuda.base.errors import BadInput, NoProject
from nafuda.base.text import new_id
from nafuda.git import project_keys, repository
from nafuda.transfer import operations
from nafuda.transfer.formats import registry
from nafuda.transfer.formats.common.archives import open_source
from nafuda.transfer.formats.common.source import Destination, Source
from nafuda.transfer.importer.agent_mapping import AgentMapping
from nafuda.transfer.importer.context import ImportReport
from nafuda.transfer.importer.import_state import Roster
from nafuda.transfer.importer.project_files import Preparation
from nafuda.transfer.operations import ImportOptions
from nafuda.transfer.records import AgentProfile, NoteEntry, ProjectFile, ProjectRules, Skipped, TransferItem
from nafuda.transfer.spool import Spool

# Told what is being done, how much of it is, and how much there is if that is known.
ProgressCallback = Callable[[str, int, int | None], None]
_WHOLE_PROJECTS = ("aipass", "hermes", "nafuda")
_REPORT_EVERY = 500


def import_path(
    backend: Backend,
    path: str,
    format: str | None = None,
    *,
    as_person: bool = False,
    dry_run: bool = False,
    progress: ProgressCallback = lambda *_: None,
) -> ImportReport:
    # The chosen agent may be one that this import is about to make.
    chosen, backend = backend.hints.chosen, backend.with_hints(backend.hints.replace(chosen=None))
    format = format and format.strip().lower()
    reader = registry.reader(format) if format else None
    found, no_project = _survey(backend)
    with open_source(Path(path).expanduser()) as source, Spool() as spool:
        format = format or registry.detect(source)
        project = None
        if no_project:
            project = new_id("p")
            backend = backend.with_project(_new_root(backend, source, format, no_project), project)
            operations.get_import_state(backend)
        source.destination = Destination(backend.root, repository.origin_address(backend.root))
        items = (reader or registry.reader(format)).read(source)
        is_unpacked = source.path != Path(os.path.abspath(os.path.expanduser(path)))
        setup = _read(_without_skills(items) if is_unpacked else items, source, spool, progress)
        profiles = [item for item in setup if isinstance(item, AgentProfile)]
        if no_project and not profiles:
            raise no_project
        naming = AgentMapping(profiles, found, chosen)
        terms = ImportOptions({}, chosen, as_person, dry_run)
        prepared = _prepare(backend, found, naming, list(naming.applied_to(setup)), terms, project)
        items = chain(prepared.skipped, naming.applied_to(_counted(spool, progress)))
        with write_with_rollback(backend.root, {} if dry_run else prepared.to_write):
            report = operations.import_items(backend, items, terms.replace(files=prepared.to_approve))
    notices = [*report.notices, *sorted(prepared.notices)]
    if project:
        notices.append(
            f"{backend.root} becomes a nafuda project. Run `nafuda init` there to wire your clients."
        )
    if not spool.count:
        notices.append(f"{source.where} holds nothing to import.")
    return report.replace(
        format=format,
        agents=tuple(prepared.new_agents),
        ceilings=tuple(prepared.raised),
        notices=tuple(notices),
    )


def _survey(backend: Backend) -> tuple[Roster, NoProject | None]:
    try:
        return operations.get_import_state(backend), None
    except NoProject as error:
        return Roster({}, [], {}, []), error


def _new_root(backend: Backend, source: Source, format: str, no_project: NoProject) -> str:
    """The folder that becomes a project, if the source brings agents and that is a sensible place for them."""
    if format not in _WHOLE_PROJECTS or project_keys.find_configured_root(backend.start):
        raise no_project
    is_inside = source.is_dir and Path(backend.start).is_relative_to(source.root)
    if is_inside and format == "aipass":
        return str(source.root)
    root = project_keys.default_root(backend.start) if backend.start == backend.cwd else backend.start
    if is_inside or Path.home().resolve().is_relative_to(root):
        raise NoProject(
            f"{root} is no place for a project. Import from the folder that the agents will work in."
        )
    return root


def _without_skills(items: Iterable[TransferItem]) -> Iterator[TransferItem]:
    for item in items:
        if isinstance(item, AgentProfile) and item.skill_folders:
            yield Skipped(item.where, "skills are read in place, so they need the archive to be unpacked")
            item = item.replace(skill_folders=())
        yield item


def _read(
    items: Iterable[TransferItem], source: Source, spool: Spool, progress: ProgressCallback
) -> list[TransferItem]:
    """Spool everything, and give what bears on the files of .nafuda/."""
    setup = []
    for item in items:
        if spool.count % _REPORT_EVERY == 0:
            progress("Reading", source.meter.done, source.meter.total if source.is_file else None)
        spool.add(item)
        if (
            item.injected
            if isinstance(item, NoteEntry)
            else isinstance(item, AgentProfile | ProjectRules | ProjectFile)
        ):
            setup.append(item)
    return setup


def _counted(spool: Spool, progress: ProgressCallback) -> Iterator[TransferItem]:
    for done, item in enumerate(spool):
        if done % _REPORT_EVERY == 0:
            progress("Comparing", done, spool.count)
        yield item
    progress("Storing", 0, None)


def _prepare(
    backend: Backend,
    found: Roster,
    naming: AgentMapping,
    setup: list[TransferItem],
    terms: ImportOptions,
    new_project: str | None,
) -> Preparation:
    checkout = layout.read_files(backend.root) if setup else {}
    prepared = Preparation(backend.root, checkout, found, naming)
    if new_project:
        prepared.begin_project(new_project, [item for item in setup if isinstance(item, AgentProfile)])
    elif setup and layout.CONFIG not in checkout:
        raise BadInput(
            f"{backend.root} has no {layout.display_path(layout.CONFIG)}. Import in the checkout that has it."
        )
    prepared.add(setup)
    if any(isinstance(item, NoteEntry) for item in setup):
        for need in operations.ceilings_needed(backend, setup, terms.replace(files=prepared.to_approve)):
            prepared.raise_ceiling(need)
    return prepared
