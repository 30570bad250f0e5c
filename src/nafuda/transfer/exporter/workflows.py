"""Exporting to a path, and saying what the format had no place for."""

import os
from collections import defaultdict
from collections.abc import Callable, Iterator
from operator import attrgetter
from pathlib import Path

from nafuda.agents import layout
from nafuda.backend.base import Backend
from nafuda.base import clock
from nafuda.base.errors import BadInput
from nafuda.base.files import read_text
from nafuda.base.record import Record
from nafuda.base.text import storable
from nafuda.git import repository
from nafuda.transfer import operations
from nafuda.transfer.exporter.output import drafting
from nafuda.transfer.formats import registry
from nafuda.transfer.formats.common.source import Source
from nafuda.transfer.formats.protocol import Export, Writable
from nafuda.transfer.operations import Overview, Page
from nafuda.transfer.records import (
    SKILL_SUFFIXES,
    AgentProfile,
    MessageEntry,
    NoteEntry,
    ProjectFile,
    Skipped,
    Tombstone,
    TransferItem,
)
from nafuda.transfer.spool import Spool

# Whether an entry has anything in each field that could be lost.
_USES: dict[str, Callable[[NoteEntry], object]] = {
    "id": lambda entry: True,
    "key": lambda entry: not entry.key_is_made,
    "kind": lambda entry: entry.kind != "fact",
    "at": lambda entry: entry.at != "agent",
    "author": lambda entry: entry.author or entry.author_type != "unknown",
    **{
        name: attrgetter(name)
        for name in (
            "agent",
            "about",
            "session",
            "created_at",
            "expires_at",
            "supersedes",
            "citations",
            "attributes",
        )
    },
}


class Exported(Record):
    format: str
    path: str
    notes: int
    left_out: int  # notes that are not live, where the format would pass them off as live
    lost: list[str]  # fields of notes, and parts of the project, that the format cannot hold
    skipped: list[Skipped]


class Gathered:
    """The caller's notes, on disk, as a format is to see them."""

    def __init__(self, backend: Backend, spool: Spool, *, only_live: bool) -> None:
        self._spool = spool
        self._predecessors: dict[str, list[str]] = defaultdict(list)
        self.count = self.left_out = 0
        self.fields: set[str] = set()
        for item in _paged(backend, operations.notes_page):
            if isinstance(item, NoteEntry):
                history = dict(item.history)
                if successor := history.pop("superseded_by"):
                    self._predecessors[successor].append(str(item.id))
                if not history.pop("holds") and only_live:
                    self.left_out += 1
                    continue
                item = item.replace(history=history)
                self.count += 1
                self.fields.update(name for name, uses in _USES.items() if uses(item))
            spool.add(item)
        self.fields.update(["state"] * bool(self.left_out), ["supersedes"] * bool(self._predecessors))

    def entries(self) -> Iterator[NoteEntry]:
        for entry in self._spool.only(NoteEntry):
            earlier = self._predecessors.get(entry.history["id"])
            yield (
                entry.replace(supersedes=tuple(dict.fromkeys([*entry.supersedes, *earlier])))
                if earlier
                else entry
            )


def export_path(backend: Backend, path: str, format: str) -> Exported:
    format, target = format.strip().lower(), Path(path).expanduser()
    writer, overview = registry.writer(format), operations.overview(backend)
    merges = getattr(writer, "MERGES", False)
    with Spool() as notes, Spool() as mail:
        gathered = Gathered(backend, notes, only_live="state" not in writer.HOLDS)
        for letter in _paged(backend, operations.mail_page):
            mail.add(letter)
        is_native = format == "nafuda"
        pages, skipped = _pages(
            backend.root, _skill_folders(backend.root, [each.name for each in overview.profiles])
        )
        has_skills = bool(pages)
        if is_native and overview.config:
            resting, left = _pages(backend.root, [Path(backend.root, layout.FOLDER, "retired")])
            pages, skipped = pages + resting, skipped + left
        export = Export(
            entries=gathered.entries,
            project=overview.project,
            repository=repository.origin_address(backend.root),
            now=clock.now(),
            profiles=tuple(
                _located(backend.root, each) for each in overview.profiles if is_native or not each.retired
            ),
            rules=overview.rules,
            letters=lambda: mail.only(MessageEntry),
            plans=lambda: iter(overview.plans),
            tombstones=lambda: notes.only(Tombstone),
            files=(*([ProjectFile(layout.CONFIG, overview.config)] if overview.config else []), *pages),
            existing=Source(target) if merges and target.exists() else None,
        )
        with drafting(target, merged=merges) as draft:
            writer.write(export, draft)
        lost = _lost(writer, gathered, overview, has_mail=bool(mail.count), has_skills=has_skills)
    return Exported(
        format, os.path.abspath(target), gathered.count, gathered.left_out, lost, skipped * is_native
    )


def _paged(backend: Backend, page_of: Callable[[Backend, int], Page]) -> Iterator[TransferItem]:
    after: int | None = 0
    while after is not None:
        page = page_of(backend, after)
        yield from page.items
        after = page.after


def _lost(
    writer: Writable, notes: Gathered, overview: Overview, *, has_mail: bool, has_skills: bool
) -> list[str]:
    fields = notes.fields - writer.HOLDS - ({"agent"} if len(overview.profiles) < 2 else set())
    parts = {
        "passports": overview.profiles,
        "rules": overview.rules or any(profile.rules for profile in overview.profiles),
        "skills": has_skills,
        "mail": has_mail,
        "plans": overview.plans,
    }
    carried = getattr(writer, "CARRIES", ())
    return [*sorted(fields), *(name for name, present in parts.items() if present and name not in carried)]


def _skill_folders(root: str, agents: list[str]) -> list[Path]:
    base = Path(root, layout.FOLDER)
    folders = (base / "skills", *(base / "agents" / name / "skills" for name in agents))
    return [folder for folder in folders if folder.is_dir()]


def _located(root: str, profile: AgentProfile) -> AgentProfile:
    """The profile with every folder of its skills, as a program outside the project would find them."""
    named = (Path(root, os.path.expanduser(folder)) for folder in profile.skill_folders)
    return profile.replace(skill_folders=tuple(map(str, (*_skill_folders(root, [profile.name]), *named))))


def _pages(root: str, folders: list[Path]) -> tuple[list[ProjectFile], list[Skipped]]:
    pages, skipped = [], []
    for folder in filter(Path.is_dir, folders):
        for file in Source(folder).files():
            path = storable(file.path.relative_to(Path(root, layout.FOLDER)).as_posix())
            try:
                if file.suffix not in SKILL_SUFFIXES:
                    raise BadInput(f"of a skill, only {', '.join(SKILL_SUFFIXES)} files are exported")
                pages.append(ProjectFile(path, read_text(file.path, layout.MAX_FILE_BYTES, file.name)))
            except BadInput as error:
                skipped.append(Skipped(layout.display_path(path), str(error)))
    return pages, skipped
