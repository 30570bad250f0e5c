"""nafuda's own format: a whole project as JSON Lines. A closing line shows that the file is complete."""

from collections.abc import Callable, Iterator
from itertools import chain
from pathlib import Path
from typing import Any

from nafuda.base.errors import BadInput
from nafuda.transfer.formats.common import envelope
from nafuda.transfer.formats.common.fields import Fields
from nafuda.transfer.formats.common.json_files import dump_json
from nafuda.transfer.formats.common.source import Source
from nafuda.transfer.formats.protocol import FIELDS, PARTS, Export
from nafuda.transfer.records import (
    AUTHOR_TYPES,
    AgentProfile,
    MessageEntry,
    NoteEntry,
    PlanEntry,
    ProjectFile,
    ProjectRules,
    Skipped,
    StepEntry,
    Tombstone,
    TransferItem,
)

HOLDS, CARRIES = FIELDS, PARTS
VERSION = 1


def detect(source: Source) -> bool:
    return source.first_json().get("format") == "nafuda"


def read(source: Source) -> Iterator[TransferItem]:
    lines = (Fields(value, where) for where, value in source.json_lines())
    first = next(lines, None)
    if not first or first.text("format") != "nafuda":
        raise source.is_not("a nafuda export", 'first line with "format": "nafuda"')
    if (first.number("version") or 0) > VERSION:
        raise BadInput(f"{source.where} was written by a newer nafuda. Upgrade nafuda to import it.")
    last = ""
    for line in lines:
        last = line.required("type")
        if last in _READERS:
            yield _READERS[last](line)
        elif last != "end":
            yield Skipped(line.where, f"this version of nafuda does not know the type {last[:40]!r}")
    if last != "end":
        raise BadInput(f"{source.where} is cut short: its closing line is missing. Export or copy it again.")


def _note(line: Fields) -> NoteEntry:
    history = line.child("history")
    kept: dict[str, Any] = {name: history.text(name) for name in ("id", "origin", "ended_by", "branch")}
    kept |= {"version": history.number("version"), "ended_at": history.time("ended_at")}
    return envelope.unseal(NoteEntry(line.required("text"), line.where, history=kept), line.raw)


def _agent(line: Fields) -> AgentProfile:
    return AgentProfile(
        name=line.required("name"),
        where=line.where,
        **{name: line.text(name) or "" for name in ("role", "purpose", "rules", "passport_file")},  # type: ignore[arg-type]
        retired=line.take("retired") is True,
        is_default=line.take("is_default") is True,
        attributes=line.child("attributes").raw,
    )


def _message(line: Fields) -> MessageEntry:
    return MessageEntry(
        id=line.required("id"),
        sender=line.required("sender"),
        to=line.required("to"),
        subject=line.required("subject"),
        text=line.required("text"),
        where=line.where,
        kind=line.required("kind"),
        thread=line.text("thread"),
        sent_at=line.time("sent_at"),
        read_at=line.time("read_at"),
        sender_type=line.choice("sender_type", AUTHOR_TYPES, "unknown"),
        wake=line.take("wake") is True,
        once=line.text("once"),
        cause=line.text("cause"),
        hops=line.number("hops") or 0,
    )


def _plan(line: Fields) -> PlanEntry:
    return PlanEntry(
        id=line.required("id"),
        agent=line.required("agent"),
        goal=line.required("goal"),
        where=line.where,
        steps=tuple(
            StepEntry(step.required("text"), step.take("done") is True) for step in line.each("steps")
        ),
        closed=line.take("closed") is True,
        created_at=line.time("created_at"),
        closed_at=line.time("closed_at"),
    )


_READERS: dict[str, Callable[[Fields], TransferItem]] = {
    "file": lambda line: ProjectFile(line.required("path"), line.required("text"), line.where),
    "rules": lambda line: ProjectRules(line.required("text"), line.where),
    "agent": _agent,
    "note": _note,
    "erased": lambda line: Tombstone(line.required("id"), line.where),
    "message": _message,
    "plan": _plan,
}


def write(export: Export, path: Path) -> None:
    lines: Iterator[dict[str, Any]] = chain(
        [{"format": "nafuda", "version": VERSION, "project": export.project}],
        (_line("file", file) for file in export.files),
        [_line("rules", ProjectRules(export.rules))] if export.rules else [],
        (_line("agent", profile) for profile in export.profiles),
        (
            {"type": "note", "text": entry.text, **envelope.seal(entry), "history": entry.history}
            for entry in export.entries()
        ),
        (_line("erased", tombstone) for tombstone in export.tombstones()),
        (_line("message", letter) for letter in export.letters()),
        (_line("plan", plan) for plan in export.plans()),
        [{"type": "end"}],
    )
    with path.open("w", encoding="utf-8") as file:
        file.writelines(map(dump_json, lines))


def _line(kind: str, item: TransferItem) -> dict[str, Any]:
    # These are read from the passport file or config.toml, and only other formats need them spelled out.
    derived = ("where", "principles", "owns", "skill_folders")
    return {"type": kind} | {name: value for name, value in item.as_json().items() if name not in derived}
