"""nafuda's own format: a whole project as JSON Lines. A closing line shows that the file is complete."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from nafuda.base.errors import BadInput
from nafuda.store.notes import ARCHIVED, ERASED, VOID
from nafuda.transfer.formats.common import envelope
from nafuda.transfer.formats.common.fields import Fields
from nafuda.transfer.formats.common.json_files import dump_json, peek_first_object, read_json_lines
from nafuda.transfer.formats.common.source import Source
from nafuda.transfer.records import (
    AUTHOR_TYPES,
    NOTE_FIELDS,
    PROJECT_PARTS,
    AgentProfile,
    Export,
    MessageEntry,
    NoteEntry,
    PlanEntry,
    ProjectFile,
    ProjectRules,
    SessionTombstone,
    Skipped,
    StepEntry,
    Tombstone,
    TransferItem,
    TurnEntry,
)

KEPT_FIELDS = NOTE_FIELDS
KEPT_PARTS = PROJECT_PARTS
VERSION = 1

# The last three follow from the passport file or config.toml, and only other formats need them spelled out.
_UNWRITTEN_FIELDS = ("where", "principles", "owns", "skill_folders")
_TRANSCRIPT_FIELDS = ("answered_at", "earlier_answers", "is_copy")
_OPTIONAL_TURN_TEXTS = ("id", "agent", "speaker", "branch", "reason", "ended_by", "run", "origin", "digest")


def detect(source: Source) -> bool:
    return peek_first_object(source).get("format") == "nafuda"


def read(source: Source) -> Iterator[TransferItem]:
    lines = (Fields(value, where) for where, value in read_json_lines(source))
    header = next(lines, None)
    if not header or header.text("format") != "nafuda":
        raise source.wrong_format("a nafuda export", 'first line with "format": "nafuda"')
    if (header.number("version") or 0) > VERSION:
        raise BadInput(f"{source.where} was written by a newer nafuda. Upgrade nafuda to import it.")
    line_type = ""
    for line in lines:
        line_type = line.required("type")
        if line_type in _READERS:
            yield _READERS[line_type](line)
        elif line_type != "end":
            yield Skipped(line.where, f"this version of nafuda does not know the type {line_type[:40]!r}")
    if line_type != "end":
        raise BadInput(f"{source.where} is cut short: its closing line is missing. Export or copy it again.")


def _read_note(line: Fields) -> NoteEntry:
    row = line.child("history")
    history = {
        **{name: row.text(name) for name in ("id", "origin", "ended_by", "branch")},
        "version": row.number("version"),
        "ended_at": row.time("ended_at"),
    }
    return envelope.restore(NoteEntry(line.required("text"), line.where, history=history), line.raw)


def _read_agent(line: Fields) -> AgentProfile:
    return AgentProfile(
        name=line.required("name"),
        where=line.where,
        role=line.text("role") or "",
        purpose=line.text("purpose") or "",
        rules=line.text("rules") or "",
        passport_file=line.text("passport_file") or "",
        retired=line.take("retired") is True,
        is_default=line.take("is_default") is True,
        attributes=line.child("attributes").raw,
    )


def _read_message(line: Fields) -> MessageEntry:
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


def _read_plan(line: Fields) -> PlanEntry:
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


def _read_turn(line: Fields) -> TurnEntry:
    entry = TurnEntry(
        session=line.required("session"),
        created_at=_required_time(line, "created_at"),
        where=line.where,
        speaker_type=line.choice("speaker_type", AUTHOR_TYPES, "unknown"),
        is_summary=line.take("is_summary") is True,
        is_woken=line.take("is_woken") is True,
        state=line.choice("state", (ARCHIVED, VOID, ERASED), ARCHIVED),
        ended_at=line.time("ended_at"),
    )
    return entry.replace(
        **{name: line.text(name) for name in _OPTIONAL_TURN_TEXTS},
        **{name: line.text(name) or "" for name in ("prompt", "answer", "client", "branch_marker")},
        **{name: line.texts(name) for name in ("files", "sources", "dependents")},
    )


def _read_erased_session(line: Fields) -> SessionTombstone:
    return SessionTombstone(line.required("session"), _required_time(line, "erased_at"), line.where)


def _required_time(line: Fields, name: str) -> str:
    if not "1970" <= (time := line.time(name) or "") < "9999":
        raise BadInput(
            f"{line.where}: `{name}` is missing or out of range. Write it like 2026-09-01T09:00:00Z."
        )
    return time


_READERS: dict[str, Callable[[Fields], TransferItem]] = {
    "file": lambda line: ProjectFile(line.required("path"), line.required("text"), line.where),
    "rules": lambda line: ProjectRules(line.required("text"), line.where),
    "agent": _read_agent,
    "note": _read_note,
    "erased": lambda line: Tombstone(line.required("id"), line.where),
    "message": _read_message,
    "plan": _read_plan,
    "turn": _read_turn,
    "erased-session": _read_erased_session,
}


def write(export: Export, path: Path) -> None:
    with path.open("w", encoding="utf-8") as file:
        file.writelines(map(dump_json, _lines(export)))


def _lines(export: Export) -> Iterator[dict[str, Any]]:
    yield {"format": "nafuda", "version": VERSION, "project": export.project}
    yield from (_to_line("file", file) for file in export.files)
    if export.rules:
        yield _to_line("rules", ProjectRules(export.rules))
    yield from (_to_line("agent", profile) for profile in export.profiles)
    for entry in export.entries():
        yield {"type": "note", "text": entry.text, **envelope.build(entry), "history": entry.history}
    yield from (_to_line("erased", tombstone) for tombstone in export.tombstones())
    yield from (_to_line("message", message) for message in export.messages())
    yield from (_to_line("plan", plan) for plan in export.plans)
    yield from (_to_line("turn", turn) for turn in export.turns())
    yield from (_to_line("erased-session", tombstone) for tombstone in export.erased_sessions)
    yield {"type": "end"}


def _to_line(line_type: str, item: TransferItem) -> dict[str, Any]:
    unwritten = (*_UNWRITTEN_FIELDS, *_TRANSCRIPT_FIELDS)
    fields = {name: value for name, value in item.as_json().items() if name not in unwritten}
    return {"type": line_type, **fields}
