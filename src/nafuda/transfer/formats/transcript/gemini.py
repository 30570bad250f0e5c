"""Gemini CLI's transcripts: ~/.gemini/tmp/PROJECT/chats/session-TIME-ID.jsonl, or in older versions one JSON object.

A message is written again whenever it changes. A compaction takes messages out of the model's history, by `$patch` or
`$set`, and writes the ones that it keeps again under new ids. All of them were said once, so each counts once.
"""

import hashlib
import re
from collections.abc import Iterator
from itertools import pairwise

from nafuda.base import clock
from nafuda.clients.common import dig, text_at
from nafuda.clients.gemini import AFTER_SUMMARY, EDIT_TOOLS
from nafuda.clients.prompts import typed_text
from nafuda.clients.protocol import Json
from nafuda.store.disk_index import DiskIndex
from nafuda.transfer.formats.common.source import Source
from nafuda.transfer.formats.transcript import steps
from nafuda.transfer.formats.transcript.json_records import read_documents, read_lines
from nafuda.transfer.formats.transcript.steps import Answer, Damage, Edit, Origin, Prompt, Step, Summary

_NOTICES = ("info", "warning", "error")
_COPYING_SECONDS = 1  # at most
_HISTORY_CHANGES = {"$patch", "$set", "$rewindTo"}


def detect(names: frozenset[str]) -> bool:
    is_unhashed = {"sessionid", "starttime"} <= names and bool(names & {"type", "messages.type"})
    return {"sessionid", "projecthash"} <= names or (is_unhashed and "message.role" not in names)


def read(file: Source) -> Iterator[Step]:
    with DiskIndex() as seen:
        conversation = _Conversation(seen)
        is_document = file.suffix == ".json" and "\n{" not in file.head()
        for item in read_documents(file) if is_document else read_lines(file):
            if isinstance(item, Damage):
                yield from conversation.take_prompt()
                yield item
                continue
            where, record = item
            if record.get("kind") == "subagent":
                return
            if "sessionId" in record:
                conversation.project_hash = text_at(record, "projectHash")
                yield Origin(text_at(record, "sessionId"), _find_folder(file, conversation.project_hash))
            elif record.get("type") in ("user", "gemini"):
                yield from conversation.read_message(where, record)
            elif record.keys() & _HISTORY_CHANGES:
                yield from conversation.read_change(where, record)
            elif record.get("type") not in _NOTICES:
                kind = text_at(record, "type") or next(iter(record), "")
                yield steps.unknown_record(file.where, kind, record)
        yield from conversation.take_prompt()


def _find_folder(file: Source, project_hash: str) -> str:
    """Return the session's folder. The transcript has only its hash, which may have to stand for it."""
    if _hash(file.destination_root) == project_hash:
        return file.destination_root
    project = file.parent.parent
    return (project / ".project_root").head().strip() or (
        project_hash if project.name == project_hash else ""
    )


def _hash(folder: str) -> str:
    return hashlib.sha256(folder.encode(errors="replace")).hexdigest()


def _within_project(path: str, project_hash: str) -> str:
    """Return the path from the folder that has this hash, or else as it is."""
    folders = (path[: found.start()] for found in re.finditer("/", path[: steps.MAX_PATH_CHARACTERS]))
    return next((path[len(folder) + 1 :] for folder in folders if _hash(folder) == project_hash), path)


class _Conversation:
    """Reads messages and changes to the history in order."""

    def __init__(self, seen: DiskIndex) -> None:
        self.project_hash = ""
        self._seen = seen  # the ids of messages
        self._latest = ""  # the id of the only one that may still change
        self._prompt: Prompt | None = None  # until the next message shows whether it is a summary
        self._copying_until = ""  # after a compaction, until the `$patch` that ends it

    def read_message(self, where: str, message: Json) -> Iterator[Step]:
        key, at = text_at(message, "id"), steps.time_at(message, "timestamp")
        is_repeat = bool(key and self._seen.get(key))
        if not is_repeat:
            self._seen.add(key)
            self._latest = key
        if at < self._copying_until or (is_repeat and (key != self._latest or message["type"] == "user")):
            return
        text = steps.joined_text(message, "content")
        if self._prompt and text == AFTER_SUMMARY:
            yield Summary(**self._prompt.fields())
            self._prompt, self._copying_until = None, at and clock.shift(at, _COPYING_SECONDS)
            return
        yield from self.take_prompt()
        if message["type"] == "gemini":
            yield from _read_answer(at, text, message, self.project_hash)
        elif not any(dig(part, "functionResponse") for part in steps.list_at(message, "content")):
            # It shows the person's prompt for a message of its own as well.
            shown = steps.joined_text(message, "displayContent")
            self._prompt = Prompt(where, at, shown if shown and typed_text(text) else text)

    def read_change(self, where: str, record: Json) -> Iterator[Step]:
        if "$patch" in record:
            self._copying_until = ""
        opening = steps.list_at(record, "$set", "messages")[:3]  # the session's context may come first
        for summary, reply in pairwise(opening):
            key = text_at(summary, "id")
            if steps.joined_text(reply, "content") == AFTER_SUMMARY and not self._seen.get(key):
                self._seen.add(key)
                yield Summary(
                    where, steps.time_at(summary, "timestamp"), steps.joined_text(summary, "content")
                )

    def take_prompt(self) -> list[Prompt]:
        prompt, self._prompt = self._prompt, None
        return [prompt] if prompt else []


def _read_answer(at: str, text: str, message: Json, project_hash: str) -> Iterator[Step]:
    calls = steps.list_at(message, "toolCalls")
    edits = [call for call in calls if dig(call, "name") in EDIT_TOOLS and call.get("status") == "success"]
    yield Edit(tuple(_within_project(text_at(call, "args", "file_path"), project_hash) for call in edits))
    has_call = calls or any(dig(part, "functionCall") for part in steps.list_at(message, "content"))
    yield Answer(at) if has_call or not text else Answer(at, text, is_final=True)
