"""Codex's transcripts: ~/.codex/sessions/YYYY/MM/DD/rollout-TIME-ID.jsonl.

They have the talk twice: as items that the model was sent, and as events that the person was shown. Only the events
tell a prompt from what Codex added, so a prompt is taken from an item only in a file that has no such events.
"""

from collections.abc import Iterator

from nafuda.base import clock
from nafuda.clients.common import dig, patched_files, table_at, text_at
from nafuda.clients.protocol import Json
from nafuda.transfer.formats.common.source import Source
from nafuda.transfer.formats.transcript import steps
from nafuda.transfer.formats.transcript.json_records import read_lines
from nafuda.transfer.formats.transcript.steps import Answer, Damage, Edit, End, Origin, Prompt, Step, Summary
from nafuda.transfer.records import Skipped

_NEWEST_MAJOR_VERSION = 0
_BOOKKEEPING = ("turn_context", "world_state", "token_usage_record")
_ROLES = ("", "user", "assistant", "developer", "system", "tool")
_COPYING_SECONDS = 1  # within which an older version writes a fork's copy of its parent, with new times


def detect(names: frozenset[str]) -> bool:
    is_earliest_version = {"id", "timestamp", "instructions", "record_type"} <= names
    return is_earliest_version or (
        {"type", "timestamp"} <= names and bool(names & {"payload.cwd", "payload.role"})
    )


def read(file: Source) -> Iterator[Step]:
    conversation = _Conversation()
    started_at = copied_until = parent = ""
    for item in read_lines(file):
        if isinstance(item, Damage):
            yield item
            continue
        where, record = item
        # The earliest versions have bare items, with no times, after a bare header.
        bare_kind = "response_item" if started_at else "session_meta"
        kind = text_at(record, "type") if "payload" in record else bare_kind
        payload, at = table_at(record, "payload") or record, steps.time_at(record, "timestamp") or started_at
        if kind == "session_meta" and not started_at:
            if dig(payload, "source", "subagent") or payload.get("thread_source") == "subagent":
                return
            started_at, parent = at, text_at(payload, "forked_from_id")
            session = text_at(payload, "id") or file.path.stem[-36:]
            yield Origin(session, text_at(payload, "cwd"), text_at(payload, "git", "branch"))
            yield from steps.check_version(file.where, text_at(payload, "cli_version"), _NEWEST_MAJOR_VERSION)
        elif kind == "session_meta":
            if parent and text_at(payload, "id") == parent:
                copied_until = clock.shift(started_at, _COPYING_SECONDS)
                yield Skipped(
                    file.where, f"what it copied from the session {parent[:40]}, whose file has that"
                )
        elif at < copied_until:
            continue
        elif kind == "event_msg":
            yield from conversation.read_event(where, at, payload)
        elif kind == "response_item" and (role := text_at(payload, "role")) not in _ROLES:
            yield steps.unknown_record(file.where, role, payload)
        elif kind == "response_item":
            yield from conversation.read_item(where, at, payload)
        elif kind == "compacted":
            yield Summary(where, at, text_at(payload, "message"))
        elif kind not in _BOOKKEEPING:
            yield steps.unknown_record(file.where, kind, payload)
    yield from conversation.take_prompts()


class _Conversation:
    """Reads events and items in order."""

    def __init__(self) -> None:
        self._marks_ends = False
        self._has_prompt_events = False
        self._prompts: list[Prompt] = []  # from items, until it is plain that no event repeats them

    def read_event(self, where: str, at: str, event: Json) -> Iterator[Step]:
        item = table_at(event, "item") if event.get("type") == "item_completed" else event
        text = text_at(item, "message") or steps.joined_text(item, "content")
        match item.get("type"):
            case "user_message" | "UserMessage":
                self._has_prompt_events, self._prompts = True, []
                yield Prompt(where, at, text)
            case "agent_message" | "AgentMessage":
                yield from self._read_answer(at, text, item)
            case "FileChange" | "patch_apply_end" if item.get("status") == "completed" or item.get("success"):
                yield Edit(tuple(table_at(item, "changes")))
            case "task_started" | "turn_started":
                self._marks_ends = True
            case "task_complete" | "turn_complete" | "turn_aborted":
                yield from self.take_prompts()
                if answer := text_at(item, "last_agent_message"):
                    yield Answer(at, answer, is_final=True)
                yield End(at)

    def read_item(self, where: str, at: str, item: Json) -> Iterator[Step]:
        text = steps.joined_text(item, "content")
        if item.get("role") == "user" and not self._has_prompt_events:
            self._prompts.append(Prompt(where, at, text))
        elif item.get("role") == "assistant":
            yield from self._read_answer(at, text, item)
        elif text_at(item, "type").endswith("_call"):
            yield from self.take_prompts()
            yield Answer(at)
            # Arguments are JSON within a string.
            patch = text_at(item, "input") or text_at(item, "arguments").replace("\\n", "\n")
            yield Edit(tuple(patched_files(patch)))

    def take_prompts(self) -> list[Prompt]:
        prompts, self._prompts = self._prompts, []
        return prompts

    def _read_answer(self, at: str, text: str, item: Json) -> Iterator[Step]:
        yield from self.take_prompts()
        if item.get("phase") != "commentary":
            yield Answer(at, text, is_final=item.get("phase") == "final_answer" or not self._marks_ends)
