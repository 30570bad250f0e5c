"""Exporting to a path, and reporting what the format has no place for."""

import os
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from nafuda.agents import layout
from nafuda.backend.base import Backend
from nafuda.base import clock
from nafuda.base.errors import BadInput
from nafuda.base.files import read_text
from nafuda.base.record import Record
from nafuda.base.text import storable
from nafuda.git import repository
from nafuda.store.notes import ERASED
from nafuda.transfer.exporter import operations
from nafuda.transfer.exporter.operations import ExportOverview, ExportPage
from nafuda.transfer.exporter.output import draft_for
from nafuda.transfer.formats import registry
from nafuda.transfer.formats.common.source import Source
from nafuda.transfer.formats.registry import WritableFormat
from nafuda.transfer.records import (
    NOTE_FIELDS,
    SKILL_SUFFIXES,
    AgentProfile,
    Export,
    MessageEntry,
    NoteEntry,
    ProjectFile,
    Skipped,
    Tombstone,
    TransferItem,
    TurnEntry,
)
from nafuda.transfer.spool import Spool


class ExportReport(Record):
    format: str
    path: str
    notes: int
    left_out: int  # notes that are not live, where the format would pass them off as live
    lost: list[str]  # fields of notes, and parts of the project, that the format cannot hold
    skipped: list[Skipped]
    turns: int = 0


class _SpooledNotes:
    """The notes to export, kept on disk, and which of their fields are in use."""

    def __init__(self, items: Iterable[TransferItem], spool: Spool, *, only_live: bool) -> None:
        self.count = 0
        self.left_out = 0
        self.used_fields: set[str] = set()
        self._spool = spool
        self._only_live = only_live
        self._predecessors: dict[str, list[str]] = defaultdict(list)
        for item in items:
            if isinstance(item, NoteEntry):
                self._add(item)
            else:
                spool.add(item)

    def _add(self, entry: NoteEntry) -> None:
        history = dict(entry.history)
        if successor := history.pop("superseded_by"):
            self._predecessors[successor].append(str(entry.id))
            self.used_fields.add("supersedes")
        if not history.pop("holds") and self._only_live:
            self.left_out += 1
            self.used_fields.add("state")
            return
        self.count += 1
        self.used_fields.update(_used_fields(entry))
        self._spool.add(entry.replace(history=history))

    def entries(self) -> Iterator[NoteEntry]:
        """Yield the entries. A stored note points to its successor, but an entry to its predecessors."""
        for entry in self._spool.of_type(NoteEntry):
            if predecessors := self._predecessors.get(entry.history["id"]):
                entry = entry.replace(supersedes=tuple(dict.fromkeys([*entry.supersedes, *predecessors])))
            yield entry


def export_path(backend: Backend, path: str, format: str) -> ExportReport:
    """Export all that the caller may see to a file or a folder."""
    format, target = format.strip().lower(), Path(path).expanduser()
    writer, overview = registry.writer(format), operations.export_overview(backend)
    root, is_native = backend.root, format == "nafuda"
    merges = getattr(writer, "MERGES_INTO_TARGET", False)

    with Spool() as note_spool, Spool() as mail, Spool() as turns:
        only_live = "state" not in writer.KEPT_FIELDS
        notes = _SpooledNotes(_all_pages(backend, operations.export_notes), note_spool, only_live=only_live)
        for message in _all_pages(backend, operations.export_mail):
            mail.add(message)
        for turn in _all_pages(backend, operations.export_turns) if is_native else ():
            turns.add(turn)
        turn_count = sum(turn.state != ERASED for turn in turns.of_type(TurnEntry))

        files, skipped = _read_pages(root, _skill_folders(root, [agent.name for agent in overview.profiles]))
        has_skills = bool(files)
        if is_native and overview.config:
            retired, retired_skipped = _read_pages(root, [Path(root, layout.FOLDER, "retired")])
            files = [ProjectFile(layout.CONFIG, overview.config), *files, *retired]
            skipped += retired_skipped
        files += overview.rule_files if is_native else ()
        profiles = [profile for profile in overview.profiles if is_native or not profile.retired]

        export = Export(
            entries=notes.entries,
            project=overview.project,
            repository=repository.origin_address(root),
            now=clock.now(),
            profiles=tuple(_with_absolute_skill_folders(root, profile) for profile in profiles),
            rules=overview.rules,
            messages=lambda: mail.of_type(MessageEntry),
            plans=tuple(overview.plans),
            turns=lambda: turns.of_type(TurnEntry),
            erased_sessions=overview.erased_sessions,
            tombstones=lambda: note_spool.of_type(Tombstone),
            files=tuple(files),
            existing=target if merges and target.exists() else None,
        )
        with draft_for(target, merged=merges) as draft:
            writer.write(export, draft)

    return ExportReport(
        format=format,
        path=os.path.abspath(target),
        notes=notes.count,
        left_out=notes.left_out,
        lost=_losses(writer, notes.used_fields, overview, has_mail=bool(mail.count), has_skills=has_skills),
        skipped=skipped if is_native else [],
        turns=turn_count,
    )


def _all_pages(backend: Backend, get_page: Callable[[Backend, int], ExportPage]) -> Iterator[TransferItem]:
    after: int | None = 0
    while after is not None:
        page = get_page(backend, after)
        yield from page.items
        after = page.after


def _used_fields(entry: NoteEntry) -> Iterator[str]:
    """Yield those of NOTE_FIELDS in which the entry has something to lose."""
    differs_from_default = {
        "key": not entry.key_is_made,
        "kind": entry.kind != "fact",
        "at": entry.at != "agent",
        "author": entry.author or entry.author_type != "unknown",
        "state": False,  # a format that cannot hold it is given only live notes
    }
    return (name for name in NOTE_FIELDS if differs_from_default.get(name, getattr(entry, name)))


def _losses(
    writer: WritableFormat,
    used_fields: set[str],
    overview: ExportOverview,
    *,
    has_mail: bool,
    has_skills: bool,
) -> list[str]:
    """Return the fields and the parts of the project that are in use and that the format cannot hold."""
    lost_fields = used_fields - writer.KEPT_FIELDS
    if len(overview.profiles) < 2:
        lost_fields.discard("agent")
    parts = {
        "passports": overview.profiles,
        "rules": overview.rules or any(profile.rules for profile in overview.profiles),
        "rules on a trigger": overview.rule_files,
        "skills": has_skills,
        "mail": has_mail,
        "plans": overview.plans,
        "turns": overview.has_turns,
    }
    kept_parts = getattr(writer, "KEPT_PARTS", ())
    return [*sorted(lost_fields), *(name for name, used in parts.items() if used and name not in kept_parts)]


def _skill_folders(root: str, agents: list[str]) -> list[Path]:
    base = Path(root, layout.FOLDER)
    folders = (base / "skills", *(base / "agents" / name / "skills" for name in agents))
    return [folder for folder in folders if folder.is_dir()]


def _with_absolute_skill_folders(root: str, profile: AgentProfile) -> AgentProfile:
    """Return the profile with every folder of its skills, as absolute paths for another program."""
    configured = (Path(root, os.path.expanduser(folder)) for folder in profile.skill_folders)
    return profile.replace(
        skill_folders=tuple(map(str, (*_skill_folders(root, [profile.name]), *configured)))
    )


def _read_pages(root: str, folders: list[Path]) -> tuple[list[ProjectFile], list[Skipped]]:
    """Read the documents in these folders of .nafuda/, and list the files that cannot be exported."""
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
