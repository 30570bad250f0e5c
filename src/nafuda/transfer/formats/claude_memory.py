"""Claude Code's automatic memory: a file for each topic, and `MEMORY.md`, which is an index or more notes."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path
from urllib.parse import unquote

from nafuda.base import frontmatter
from nafuda.base.errors import BadInput
from nafuda.base.text import clip, size
from nafuda.store.disk_index import DiskIndex
from nafuda.transfer.formats.common import markdown
from nafuda.transfer.formats.common.identifiers import with_unique_key
from nafuda.transfer.formats.common.markdown import Passage
from nafuda.transfer.formats.common.source import Source
from nafuda.transfer.records import NoteEntry, Skipped, TransferItem

_PREFIX = "claude-memory."
HINT = f"{_PREFIX}hint"  # the attribute for what the index says beside its link to a topic
_INDEX = "MEMORY.md"
# How much of the index Claude Code loads into a session.
_MAX_LOADED_LINES = 200
_MAX_LOADED_BYTES = 25_000
_MAX_ADOPTED_BYTES = 2**20  # of one file, since `init` waits while it is read
_INDEX_LINK = re.compile(r"\**\[.*?\]\((?P<file>[^):]+\.md)\)\**[\s—–:-]*(?P<hint>.*)", re.DOTALL)
# A link, a wiki link, or a file's bare name.
_LINK = re.compile(
    r"\]\(<?(?P<spaced>[^():<>\n]{1,200}\.md)\b|\[\[(?P<page>[^][|#\n]{1,200}?)(\.md)?[]|#]"
    r"|(?<![\w./%:-])(?P<file>[\w./%-]{1,200}\.md)\b"
)
_TOPIC_HEADER = (r"^name\s*:", r"^\s*(type\s*:\W*(user|feedback|project|reference)\b|originSessionId\s*:)")


def detect(source: Source) -> bool:
    if any(
        folder.path.name != "memories" and (folder / _INDEX).is_file for folder in _memory_folders(source)
    ):
        return True
    files = [source, *source.children("*.md", limit=5)]
    return any(markdown.front_matter_matches(file, *_TOPIC_HEADER) for file in files if file.is_file)


def read(source: Source) -> Iterator[TransferItem]:
    """Read the destination project's memory or, if the source has none for it, every project's."""
    folders = _memory_folders(source) or [source]
    # The name that Claude Code gives a project cannot be reversed, so ours is spelled its way.
    project = re.sub(r"[^A-Za-z0-9]", "-", source.destination_root)
    selected = [folder for folder in folders if folder.path.parent.name == project] or folders
    for folder in folders:
        if folder not in selected:
            yield Skipped(folder.where, "is another project's memory")
    yield from _read_folders((folder, _topics(folder, source)) for folder in selected)


def read_leniently(folder: Source) -> Iterator[TransferItem]:
    """Read one folder of memory. A file that cannot be read is skipped, where `read` would raise."""
    readable = []
    for file in folder.files("*.md"):
        try:
            if file.path.stat().st_size > _MAX_ADOPTED_BYTES:
                raise BadInput("is larger than 1 MiB. To bring it in, use `nafuda import`.")
            list(_read_topic(file, ""))
            readable.append(file)
        except BadInput as error:
            yield Skipped.for_error(file.where, error)
    yield from _read_folders([(folder, readable)])


def _read_folders(folders: Iterable[tuple[Source, list[Source]]]) -> Iterator[TransferItem]:
    with DiskIndex() as keys:
        for folder, topics in folders:
            for item in _read_folder(folder, topics):
                yield with_unique_key(item, folder.where, keys) if isinstance(item, NoteEntry) else item


def _memory_folders(source: Source) -> list[Source]:
    """Return the memory folders at or below a path, which may be as high as `~/.claude`."""
    if source.is_file:
        return [source.parent] if source.name.lower() == _INDEX.lower() else []
    if (source / _INDEX).is_file:
        return [source]
    projects = source / "projects"
    unix_projects = (projects if projects.is_dir else source).children("-*")
    windows_projects = projects.children("[a-z]--*")
    folders = (project / "memory" for project in (source, *unix_projects, *windows_projects))
    return [folder for folder in folders if folder.is_dir]


def _topics(folder: Source, source: Source) -> list[Source]:
    """Return the folder's files or, if only its index was named, those that the index leads to."""
    if folder.is_file or not source.is_file:
        return list(folder.files())
    linked, pending = {source.path: source}, [source]
    while pending:
        file = pending.pop(0)
        for link in _LINK.finditer(file.text() if file.suffix == ".md" else ""):
            target = file.parent / unquote(link["file"] or link["spaced"] or f"{link['page']}.md")
            if target.is_file and target.path not in linked:
                linked[target.path] = target
                pending.append(target)
    if others := [file.where for file in folder.children("*.md") if file.path not in linked]:
        source.notices.append(
            f"{source.where} does not link to {clip(', '.join(others), 200)}. "
            "To import all that is beside it, name its folder."
        )
    return list(linked.values())


def _read_folder(folder: Source, topics: list[Source]) -> Iterator[TransferItem]:
    index = folder / _INDEX
    hints: dict[Path, list[str]] = defaultdict(list)  # what the index says beside its links to each topic
    has_index = any(file.path == index.path for file in topics)
    body, first_line = frontmatter.skip(index.text()) if has_index else ("", 1)
    passages = list(markdown.split_passages(body, first_line))
    last_loaded_line = _last_loaded_line(body, first_line, passages)
    for passage in passages:
        where = f"{index.where}, line {passage.line}"
        if link := _INDEX_LINK.fullmatch(passage.text):
            topic = folder / unquote(link["file"])
            if link["hint"]:
                hints[topic.path].append(link["hint"])
            if not topic.is_file:
                yield Skipped(where, f"points to {link['file'][:100]}, which is not there")
        elif passage.is_comment:
            yield Skipped(where, "is a comment, meant for people")
        else:
            entry = _passage_entry(passage, index, passage.heading)
            # Claude Code never showed what is past its limit, so it does not start to be shown here.
            yield entry if passage.line <= last_loaded_line else entry.archived()

    for file in topics:
        if file.suffix == ".md" or folder.is_file:
            if file.path != index.path:
                yield from _read_topic(file, "\n".join(hints[file.path]))
        elif not file.name.startswith("."):
            yield Skipped(file.where, "is not Markdown")


def _last_loaded_line(body: str, first_line: int, passages: list[Passage]) -> int:
    """Return the number of the index's last line that Claude Code loads. Comments do not count."""
    comment_lines = {
        passage.line + offset
        for passage in passages
        if passage.is_comment
        for offset in range(passage.text.count("\n") + 1)
    }
    loaded_lines = loaded_bytes = 0
    for number, line in enumerate(body.split("\n"), first_line):
        if number not in comment_lines:
            loaded_lines += 1
            loaded_bytes += size(line) + 1
        if loaded_lines > _MAX_LOADED_LINES or loaded_bytes > _MAX_LOADED_BYTES:
            return number - 1
    return first_line + body.count("\n")


def _passage_entry(passage: Passage, file: Source, topic: str) -> NoteEntry:
    return passage.to_entry(
        file,
        topic,
        author_type="agent",
        author="claude",
        attributes={f"{_PREFIX}heading": passage.heading} if passage.heading else {},
    )


def _read_topic(file: Source, hint: str) -> Iterator[NoteEntry]:
    """Read a file with front matter as one note, and an older one without it as a note for each passage."""
    body, first_line = frontmatter.skip(file.text())
    hint_attribute = {HINT: hint} if hint else {}
    if first_line == 1:
        for passage in markdown.split_passages(body):
            entry = _passage_entry(passage, file, passage.heading or file.path.stem)
            yield entry.replace(attributes={**entry.attributes, **hint_attribute})
        return
    header, _ = markdown.read_record(file, lenient=True)
    metadata = header.child("metadata") if isinstance(header.peek("metadata"), dict) else header
    is_about_user = "user" in (metadata.peek("type"), header.peek("type"))
    yield NoteEntry(
        text=body.strip() or str(header.peek("description") or hint),
        where=file.where,
        key=file.path.stem,
        kind="observation" if is_about_user else "fact",
        about="human" if is_about_user else None,
        author_type="agent",
        author="claude",
        session=metadata.text("originSessionId") or header.text("originSessionId"),
        created_at=metadata.time("modified") or header.time("modified"),
        attributes=header.rest(_PREFIX) | metadata.rest(_PREFIX) | hint_attribute,
    )
