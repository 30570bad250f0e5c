"""Claude Code's automatic memory: a file for each topic, and `MEMORY.md`, an index or more notes."""

import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from urllib.parse import unquote

from nafuda.base.text import size
from nafuda.transfer.formats.common import identifiers
from nafuda.transfer.formats.common.markdown import Passage, body_of, passages
from nafuda.transfer.formats.common.source import Source
from nafuda.transfer.formats.documents import front_matter, front_matter_has
from nafuda.transfer.formats.lookup import Lookup
from nafuda.transfer.records import NoteEntry, Skipped, TransferItem

_PREFIX = "claude-memory."
_INDEX = "MEMORY.md"
_LOADED_LINES, _LOADED_BYTES = 200, 25_000
_POINTER = re.compile(r"\**\[.*?\]\(([^):]+\.md)\)\**[\s—–:-]*(.*)", re.DOTALL)
_TOPIC = (r"^name\s*:", r"^\s*(type\s*:\W*(user|feedback|project|reference)\b|originSessionId\s*:)")


def detect(source: Source) -> bool:
    if any(folder.path.name != "memories" and (folder / _INDEX).is_file for folder in _folders(source)):
        return True
    return any(
        front_matter_has(file, *_TOPIC) for file in [source, *source.children("*.md", most=5)] if file.is_file
    )


def _folders(source: Source) -> list[Source]:
    """The memory folders at or below a path, which may be as high as `~/.claude`."""
    if source.is_file:
        return [source.parent] if source.name.lower() == _INDEX.lower() else []
    if (source / _INDEX).is_file:
        return [source]
    projects = [source, *(source / "projects" if (source / "projects").is_dir else source).children("-*")]
    projects += (source / "projects").children("[a-z]--*")  # as Windows paths are spelled
    return [project / "memory" for project in projects if (project / "memory").is_dir]


def read(source: Source) -> Iterator[TransferItem]:
    folders = _folders(source) or [source]
    # The name that Claude Code gives a project cannot be reversed, so ours is spelled its way.
    name = re.sub(r"[^A-Za-z0-9]", "-", source.destination.root)
    ours = [folder for folder in folders if folder.path.parent.name == name] or folders
    yield from (
        Skipped(folder.where, "is another project's memory") for folder in folders if folder not in ours
    )
    with Lookup() as keys:
        for folder in ours:
            for item in _folder(folder):
                yield (
                    identifiers.with_free_key(item, folder.where, keys)
                    if isinstance(item, NoteEntry)
                    else item
                )


def _folder(folder: Source) -> Iterator[TransferItem]:
    index, hints = folder / _INDEX, defaultdict[Path, list[str]](list)
    body, first_line = body_of(index.text()) if index.is_file else ("", 1)
    found = list(passages(body, first_line))
    last_loaded = first_line - 1 + _lines_loaded(body, first_line, found)
    for passage in found:
        if pointer := _POINTER.fullmatch(passage.text):
            topic = folder / unquote(pointer[1])
            hints[topic.path] += filter(None, [pointer[2]])
            if not topic.is_file:
                yield Skipped(
                    f"{index.where}, line {passage.line}", f"points to {pointer[1][:100]}, which is not there"
                )
        elif passage.is_comment:
            yield Skipped(f"{index.where}, line {passage.line}", "is a comment, meant for people")
        else:
            entry = _passage(passage, index, passage.heading)
            # Claude Code never showed what is past its limit, so it does not start to be shown here.
            yield entry if passage.line <= last_loaded else entry.replace(state="archived", reason="archived")
    for file in folder.files():
        if file.suffix != ".md" and not folder.is_file:
            yield from [Skipped(file.where, "is not Markdown")] * (not file.name.startswith("."))
        elif file.path != index.path:
            yield from _topic(file, "\n".join(hints[file.path]))


def _lines_loaded(body: str, first_line: int, found: list[Passage]) -> int:
    comments = {
        passage.line + offset
        for passage in found
        if passage.is_comment
        for offset in range(passage.text.count("\n") + 1)
    }
    lines = used = 0
    for number, line in enumerate(body.split("\n")):
        if first_line + number not in comments:
            lines, used = lines + 1, used + size(line) + 1
        if lines > _LOADED_LINES or used > _LOADED_BYTES:
            return number
    return body.count("\n") + 1


def _passage(passage: Passage, file: Source, topic: str) -> NoteEntry:
    return NoteEntry(
        text=passage.text,
        where=f"{file.where}, line {passage.line}",
        key=identifiers.topic_key(topic, passage.text),
        author_type="agent",
        author="claude",
        attributes={f"{_PREFIX}heading": passage.heading} if passage.heading else {},
    )


def _topic(file: Source, hint: str) -> Iterator[NoteEntry]:
    body, first_line = body_of(file.text())
    hinted = {f"{_PREFIX}hint": hint} if hint else {}
    if first_line == 1:  # an older file, which holds many notes
        for passage in passages(body):
            entry = _passage(passage, file, passage.heading or file.path.stem)
            yield entry.replace(attributes={**entry.attributes, **hinted})
        return
    matter = front_matter(file, lenient=True)[0]
    nested = matter.child("metadata") if isinstance(matter.peek("metadata"), dict) else matter
    about_the_person = "user" in (nested.peek("type"), matter.peek("type"))
    yield NoteEntry(
        text=body.strip() or str(matter.peek("description") or hint),
        where=file.where,
        key=file.path.stem,
        kind="observation" if about_the_person else "fact",
        about="human" if about_the_person else None,
        author_type="agent",
        author="claude",
        session=nested.text("originSessionId") or matter.text("originSessionId"),
        created_at=nested.time("modified") or matter.time("modified"),
        attributes=matter.rest(_PREFIX) | nested.rest(_PREFIX) | hinted,
    )
