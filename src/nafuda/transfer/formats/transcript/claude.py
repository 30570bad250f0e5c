"""Claude Code's transcripts: ~/.claude/projects/SLUG/ID.jsonl. Tool results and notices are `user` records too."""

import re
from collections.abc import Iterator

from nafuda.clients.claude import EDIT_TOOLS
from nafuda.clients.common import dig, text_at
from nafuda.clients.protocol import Json
from nafuda.store.disk_index import DiskIndex
from nafuda.transfer.formats.common.source import Source
from nafuda.transfer.formats.transcript import steps
from nafuda.transfer.formats.transcript.json_records import read_lines
from nafuda.transfer.formats.transcript.steps import Answer, Damage, Edit, End, Origin, Prompt, Step, Summary

_NEWEST_MAJOR_VERSION = 2
_CONVERSATION = ("user", "assistant", "system", "attachment")
_BOOKKEEPING = re.compile(
    r"(api-request|file-history|attribution|agent|queue|permission|worktree|content|bridge|call|pr)(-[\w-]+)?"
    r"|[\w-]+-(title|state|latch|snapshot)|summary|progress|last-prompt|mode|tag|tools-used"
)
_AFTER_TURN = ("stop_hook_summary", "turn_duration")
_COMMAND_WITHOUT_ARGUMENTS = re.compile(
    r"<command-name>([^<]*)</command-name>(?!.*<command-args>\s*[^<\s])", re.DOTALL
)


def detect(names: frozenset[str]) -> bool:
    marks = names & {"uuid", "operation", "message.role"}
    return "type" in names and bool(marks) and ("sessionid" in names or {"uuid", "message.role"} <= marks)


def read(file: Source) -> Iterator[Step]:
    conversation = _Conversation(file)
    with DiskIndex() as seen:
        for item in read_lines(file):
            if isinstance(item, Damage):
                yield item
                continue
            where, record = item
            kind, uuid = text_at(record, "type"), text_at(record, "uuid")
            if kind not in _CONVERSATION:
                if not _BOOKKEEPING.fullmatch(kind):
                    yield steps.unknown_record(file.where, kind, record)
            elif not record.get("isSidechain") and not (uuid and seen.get(uuid)):
                seen.add(uuid)
                yield from steps.check_version(file.where, text_at(record, "version"), _NEWEST_MAJOR_VERSION)
                yield from conversation.read(where, record)


class _Conversation:
    """Reads the main conversation's records in order."""

    def __init__(self, file: Source) -> None:
        self._file = file
        self._edits: dict[str, str] = {}  # the path of each call that has no result yet
        self._reply = ("", "")  # the id and the text so far: each block of a reply has a record of its own
        self._has_stop_reasons = False  # older versions leave them out

    def read(self, where: str, record: Json) -> Iterator[Step]:
        # A fork puts its own id on what it copies, and names the session that a reply came from beside it.
        session = text_at(record, "requestSessionId") or text_at(record, "sessionId") or self._file.path.stem
        branch = text_at(record, "gitBranch")
        if record["type"] in ("user", "assistant"):
            is_copy = bool(record.get("isCompactSummary")) and not any(self._reply)  # a fork opens with one
            yield Origin(session, text_at(record, "cwd"), "" if branch == "HEAD" else branch, is_copy)
        at = steps.time_at(record, "timestamp")
        if record["type"] == "user":
            yield from self._read_user(where, at, record)
        elif record["type"] == "assistant":
            yield from self._read_assistant(at, record)
        elif record.get("subtype") in _AFTER_TURN:
            yield End(at)
        elif dig(record, "attachment", "type") == "queued_command":  # typed while the model was at work
            queued = record["attachment"]
            is_typed = _is_typed(queued) and queued.get("commandMode") in (None, "prompt")
            yield Prompt(where, at, steps.joined_text(record, "attachment", "prompt") if is_typed else "")

    def _read_user(self, where: str, at: str, record: Json) -> Iterator[Step]:
        text = steps.joined_text(record, "message", "content")
        blocks = steps.list_at(record, "message", "content")
        results = [block for block in blocks if dig(block, "type") == "tool_result"]
        for result in results:
            if (path := self._edits.pop(text_at(result, "tool_use_id"), "")) and not result.get("is_error"):
                yield Edit((path,))
        if text.startswith("[Request interrupted"):
            yield End(at)
        elif record.get("isCompactSummary"):
            yield Summary(where, at, text)
        elif not results:
            command = text.startswith("<command-") and _COMMAND_WITHOUT_ARGUMENTS.search(text[:1000])
            yield Prompt(where, at, "" if not _is_typed(record) else command[1] if command else text)

    def _read_assistant(self, at: str, record: Json) -> Iterator[Step]:
        if record.get("isApiErrorMessage") or dig(record, "message", "model") == "<synthetic>":
            yield End(at)
            return
        blocks = steps.list_at(record, "message", "content")
        calls = [block for block in blocks if dig(block, "type") == "tool_use"]
        for call in calls:
            if call.get("name") in EDIT_TOOLS:
                path = text_at(call, "input", "file_path") or text_at(call, "input", "notebook_path")
                self._edits[text_at(call, "id")] = path
        reply, text = text_at(record, "message", "id"), steps.joined_text(record, "message", "content")
        if reply and reply == self._reply[0]:
            text = f"{self._reply[1]}\n{text}".strip()
        self._reply = (reply, text)
        reason = text_at(record, "message", "stop_reason")
        self._has_stop_reasons |= reason == "end_turn"
        if calls or reason == "tool_use":
            yield Answer(at)
        elif text:
            yield Answer(at, text, is_final=bool(reason) or not self._has_stop_reasons)


def _is_typed(record: Json) -> bool:
    return not record.get("isMeta") and dig(record, "origin", "kind") in (None, "human")
