"""opencode's transcripts, as `opencode export ID` writes them: an object with the session and its messages."""

from collections.abc import Iterator

from nafuda.clients.common import dig, patched_files, text_at
from nafuda.clients.opencode import EDIT_TOOLS, unquote
from nafuda.clients.protocol import Json
from nafuda.transfer.formats.common.source import Source
from nafuda.transfer.formats.transcript import steps
from nafuda.transfer.formats.transcript.json_records import read_documents
from nafuda.transfer.formats.transcript.steps import Answer, Damage, Edit, End, Origin, Prompt, Step, Summary
from nafuda.transfer.records import Skipped

_NEWEST_MAJOR_VERSION = 1
_PARTS = (
    "text", "tool", "reasoning", "file", "agent", "subtask", "compaction", "step-start", "step-finish",
    "snapshot", "patch", "retry",
)  # fmt: skip


def detect(names: frozenset[str]) -> bool:
    return "info.id" in names and bool(names & {"info.projectid", "info.directory", "messages.parts"})


def read(file: Source) -> Iterator[Step]:
    origin, started_at = None, ""
    for item in read_documents(file):
        if isinstance(item, Damage):
            yield item
            continue
        where, record = item
        at = steps.time_at(record, "info", "time", "created")
        if where == file.where:
            origin, started_at = None, at
            if not dig(record, "info", "parentID"):  # which a subagent's has
                origin = Origin(text_at(record, "info", "id"), text_at(record, "info", "directory"))
                yield origin
                version = text_at(record, "info", "version")
                yield from steps.check_version(where, version, _NEWEST_MAJOR_VERSION)
        elif origin:
            for part in steps.list_at(record, "parts"):
                if (kind := text_at(part, "type")) not in _PARTS:
                    yield Skipped(file.where, f"parts of the unknown type {kind[:40]!r}")
            if (role := text_at(record, "info", "role")) == "user":
                yield origin.replace(is_copy=at < started_at)
                yield Prompt(where, at, unquote(_text_of(record)))
            elif role == "assistant":
                yield from _read_reply(where, steps.time_at(record, "info", "time", "completed"), record)
            else:
                yield steps.unknown_record(file.where, role, record)


def _read_reply(where: str, completed_at: str, message: Json) -> Iterator[Step]:
    info, text = message["info"], _text_of(message)
    if info.get("summary") is True:
        yield from [Summary(where, completed_at, text)] if completed_at and not info.get("error") else ()
        return
    calls = [part for part in steps.list_at(message, "parts") if dig(part, "type") == "tool"]
    for call in calls:
        if dig(call, "state", "status") == "completed":
            path = text_at(call, "state", "input", "filePath") if call.get("tool") in EDIT_TOOLS else ""
            yield Edit((path, *patched_files(text_at(call, "state", "input", "patchText"))))
    if info.get("error"):
        yield End(completed_at)
    elif info.get("finish") == "tool-calls" or (calls and not info.get("finish")):
        yield Answer(completed_at)
    elif completed_at or info.get("finish"):
        yield Answer(completed_at, text, is_final=True)


def _text_of(message: Json) -> str:
    parts = (part for part in steps.list_at(message, "parts") if dig(part, "type") == "text")
    said = (text_at(part, "text") for part in parts if not (part.get("synthetic") or part.get("ignored")))
    return "\n".join(said).strip()
