"""Importing a path. The source is read to its end before the store is locked or any file is touched."""

import os
from collections.abc import Callable, Iterable, Iterator
from itertools import chain
from pathlib import Path

from nafuda.base.errors import BadInput, NoProject
from nafuda.base.text import new_id
from nafuda.checkout import git, places
from nafuda.exchange.report import Report
from nafuda.exchange.roster import Roster
from nafuda.formats import registry
from nafuda.formats.archives import open_source
from nafuda.formats.records import Entry, Item, Profile, ProjectFile, Rules, Skipped
from nafuda.formats.source import Destination, Source
from nafuda.identity import layout
from nafuda.link.connection import Link
from nafuda.link.editing import writing
from nafuda.ops import transfer
from nafuda.ops.transfer import Terms
from nafuda.transfer.naming import Naming
from nafuda.transfer.preparing import Preparation
from nafuda.transfer.spool import Spool

# Told what is being done, how much of it is, and how much there is if that is known.
Progress = Callable[[str, int, int | None], None]
_WHOLE_PROJECTS = ("aipass", "hermes", "nafuda")
_REPORT_EVERY = 500


def import_path(
    link: Link,
    path: str,
    format: str | None = None,
    *,
    as_person: bool = False,
    dry_run: bool = False,
    progress: Progress = lambda *_: None,
) -> Report:
    # The chosen agent may be one that this import is about to make.
    chosen, link = link.claim.chosen, link.claiming(link.claim.replace(chosen=None))
    format = format and format.strip().lower()
    reader = registry.reader(format) if format else None
    found, no_project = _survey(link)
    with open_source(Path(path).expanduser()) as source, Spool() as spool:
        format = format or registry.detect(source)
        project = None
        if no_project:
            project = new_id("p")
            link = link.joining(_new_root(link, source, format, no_project), project)
            transfer.survey(link)
        source.destination = Destination(link.root, git.remote(link.root))
        items = (reader or registry.reader(format)).read(source)
        is_unpacked = source.path != Path(os.path.abspath(os.path.expanduser(path)))
        setup = _read(_without_skills(items) if is_unpacked else items, source, spool, progress)
        profiles = [item for item in setup if isinstance(item, Profile)]
        if no_project and not profiles:
            raise no_project
        naming = Naming(profiles, found, chosen)
        terms = Terms({}, chosen, as_person, dry_run)
        prepared = _prepare(link, found, naming, list(naming.applied_to(setup)), terms, project)
        items = chain(prepared.skipped, naming.applied_to(_counted(spool, progress)))
        with writing(link.root, {} if dry_run else prepared.to_write):
            report = transfer.take_in(link, items, terms.replace(files=prepared.to_approve))
    notices = [*report.notices, *sorted(prepared.notices)]
    if project:
        notices.append(f"{link.root} becomes a nafuda project. Run `nafuda init` there to wire your clients.")
    if not spool.count:
        notices.append(f"{source.where} holds nothing to import.")
    return report.replace(
        format=format,
        agents=tuple(prepared.new_agents),
        ceilings=tuple(prepared.raised),
        notices=tuple(notices),
    )


def _survey(link: Link) -> tuple[Roster, NoProject | None]:
    try:
        return transfer.survey(link), None
    except NoProject as error:
        return Roster({}, [], {}, []), error


def _new_root(link: Link, source: Source, format: str, no_project: NoProject) -> str:
    """The folder that becomes a project, if the source brings agents and that is a sensible place for them."""
    if format not in _WHOLE_PROJECTS or places.marked_root(link.start):
        raise no_project
    is_inside = source.is_dir and Path(link.start).is_relative_to(source.root)
    if is_inside and format == "aipass":
        return str(source.root)
    root = places.default_root(link.start) if link.start == link.cwd else link.start
    if is_inside or Path.home().resolve().is_relative_to(root):
        raise NoProject(
            f"{root} is no place for a project. Import from the folder that the agents will work in."
        )
    return root


def _without_skills(items: Iterable[Item]) -> Iterator[Item]:
    for item in items:
        if isinstance(item, Profile) and item.skill_folders:
            yield Skipped(item.where, "skills are read in place, so they need the archive to be unpacked")
            item = item.replace(skill_folders=())
        yield item


def _read(items: Iterable[Item], source: Source, spool: Spool, progress: Progress) -> list[Item]:
    """Spool everything, and give what bears on the files of .nafuda/."""
    setup = []
    for item in items:
        if spool.count % _REPORT_EVERY == 0:
            progress("Reading", source.meter.done, source.meter.total if source.is_file else None)
        spool.add(item)
        if item.injected if isinstance(item, Entry) else isinstance(item, Profile | Rules | ProjectFile):
            setup.append(item)
    return setup


def _counted(spool: Spool, progress: Progress) -> Iterator[Item]:
    for done, item in enumerate(spool):
        if done % _REPORT_EVERY == 0:
            progress("Comparing", done, spool.count)
        yield item
    progress("Storing", 0, None)


def _prepare(
    link: Link, found: Roster, naming: Naming, setup: list[Item], terms: Terms, new_project: str | None
) -> Preparation:
    checkout = layout.read(link.root) if setup else {}
    prepared = Preparation(link.root, checkout, found, naming)
    if new_project:
        prepared.begin_project(new_project, [item for item in setup if isinstance(item, Profile)])
    elif setup and layout.CONFIG not in checkout:
        raise BadInput(
            f"{link.root} has no {layout.shown(layout.CONFIG)}. Import in the checkout that has it."
        )
    prepared.add(setup)
    if any(isinstance(item, Entry) for item in setup):
        for need in transfer.ceilings_needed(link, setup, terms.replace(files=prepared.to_approve)):
            prepared.raise_ceiling(need)
    return prepared
