"""AGENTS.md, CLAUDE.md and the files that they import.

An export owns only the lines between its two markers. Each note there is one list item that cannot become
a heading or an import, with a comment that lets it come back as the same note.
"""

import json
import os
import re
from collections.abc import Iterator
from pathlib import Path

from nafuda.base.errors import BadInput
from nafuda.base.files import detect_encoding
from nafuda.base.text import one_line
from nafuda.transfer.formats.common import identifiers
from nafuda.transfer.formats.common.fields import Fields
from nafuda.transfer.formats.common.json_files import parse_json
from nafuda.transfer.formats.common.markdown import CODE_SPAN, body_of, passages, prose
from nafuda.transfer.formats.common.source import Source
from nafuda.transfer.formats.documents import front_matter, present
from nafuda.transfer.formats.protocol import Export
from nafuda.transfer.records import NoteEntry, Skipped, TransferItem

HOLDS = frozenset({"id", "key"})
MERGES = True
BEGIN, END = "<!-- nafuda:begin -->", "<!-- nafuda:end -->"
_HEADING = "## Notes from nafuda"
_REGION = re.compile(rf"^{BEGIN}[ \t]*\r?$.*?^{END}[ \t]*(?=\r?$)", re.DOTALL | re.MULTILINE)
_OUR_ITEM = re.compile(r"- (.*) <!-- (\{.*\}) -->")
_NAME = re.compile(
    r"(agents?|claude|gemini)(\.override|\.local)?\.md|copilot-instructions\.md", re.IGNORECASE
)
_IMPORT = re.compile(r"(?<!\S)@((?:\\ |\S)+)")
_MENTION = r"(?<![^\W_])@[^\s`\\]+"
_OPENS_A_BLOCK = re.compile(r"^\d+(?=[.)](\s|$))|^(?=[#><]|```|~~~|[-*_+=]+(\s|$))")
_DOCUMENT = re.compile(r"[^.].*\.(md|mdx|mdc|markdown|txt|rst)|readme", re.IGNORECASE)
_MAX_HOPS, _MAX_IMPORTS = 4, 1000


def detect(source: Source) -> bool:
    if source.is_file:
        return bool(_NAME.match(source.name)) or f"\n{BEGIN}" in f"\n{source.head()}" or _is_rule(source)
    return any(True for _ in _instruction_files(source))


def _instruction_files(source: Source) -> Iterator[Source]:
    for file in source.files("*.md"):
        if file is source or _NAME.fullmatch(file.name) or _is_rule(file):
            yield file


def _is_rule(file: Source) -> bool:
    return file.suffix == ".md" and "/.claude/rules/" in file.path.as_posix()


def read(source: Source) -> Iterator[TransferItem]:
    waiting = [(file, 0) for file in _instruction_files(source)]
    if not waiting:
        raise source.is_not("a folder of instructions", "AGENTS.md or CLAUDE.md")
    yield from source.links_out("AGENTS.md", "CLAUDE.md")
    seen: set[Path] = set()
    imports = 0
    for file, hops in waiting:  # it grows as imports are found, so each file is met by its shortest way
        if (real := file.path.resolve()) in seen:
            continue
        seen.add(real)
        if file is not source and not _DOCUMENT.fullmatch(real.name):
            yield Skipped(file.where, "may be code or secrets")
            continue
        for item in _file(file):
            targets = _imports(item, file) if isinstance(item, NoteEntry) and not item.id else []
            if (imports := imports + len(targets)) > _MAX_IMPORTS:
                raise BadInput(f"{item.where} passes the limit of {_MAX_IMPORTS:,} @imports. Remove some.")
            for target in targets:
                if why := _why_not(file, target, hops + 1):
                    yield Skipped(item.where, f"imports @{target[:100]}, which {why}")
                else:
                    waiting.append((file.parent / target, hops + 1))
            if not (targets and isinstance(item, NoteEntry) and not _IMPORT.sub("", item.text).strip()):
                yield item


def _imports(entry: NoteEntry, file: Source) -> list[str]:
    """The paths after an @, but not mentions of people or packages."""
    words = _IMPORT.findall(prose(entry.text)) if "@" in entry.text else []
    paths = (word.replace("\\ ", " ").partition("#")[0].rstrip(".,;:!?)") for word in words)
    return [
        path
        for path in paths
        if path.startswith(("/", "~", "."))
        or _DOCUMENT.fullmatch(path)
        or os.path.isfile(os.path.join(os.path.dirname(file.path), path))
    ]


def _why_not(file: Source, target: str, hops: int) -> str | None:
    imported = file.parent / target
    if target.startswith(("/", "~")) or not imported.is_inside:
        return "is outside the import"
    if not imported.is_file:
        return "does not exist"
    return f"is more than {_MAX_HOPS} imports deep" if hops > _MAX_HOPS else None


def _file(file: Source) -> Iterator[NoteEntry | Skipped]:
    text = file.text()
    for region in _REGION.finditer(text):
        yield from _our_notes(region[0], file.where, text.count("\n", 0, region.start()) + 1)
    body, first_line = body_of(_REGION.sub(lambda region: "\n" * region[0].count("\n"), text))
    matter = front_matter(file, lenient=True)[0].rest("agents-md.") if first_line > 1 else {}
    folder = Path(file.where).parent.name if _NAME.fullmatch(file.name) else ""
    overridden = file.name.lower() == "agents.md" and (file.parent / "AGENTS.override.md").is_file
    for passage in passages(body, first_line):
        where = f"{file.where}, line {passage.line}"
        if passage.is_comment:
            yield Skipped(where, "is a comment, meant for people")
            continue
        names_folder = identifiers.slug(folder) in identifiers.slug(passage.heading)
        topic = passage.heading if names_folder else f"{folder} {passage.heading}"
        yield NoteEntry(
            text=passage.text,
            where=where,
            key=identifiers.topic_key(topic, passage.text),
            at="global" if _is_the_users(file) else "agent",
            state="archived" if overridden else "live",
            reason="archived" if overridden else None,
            attributes={"agents-md.file": file.where, "agents-md.heading": passage.heading, **matter},
        )


def _is_the_users(file: Source) -> bool:
    folder = file.path.parent
    return folder.name in (".claude", ".codex", ".gemini") and str(folder.parent) == os.path.expanduser("~")


def _our_notes(region: str, name: str, first_line: int) -> Iterator[NoteEntry]:
    for number, line in enumerate(region.split("\n"), first_line):
        where = f"{name}, line {number}"
        if match := _OUR_ITEM.fullmatch(line.strip()):
            note = Fields(parse_json(match[2], name, number), where)
            exact = note.text("text")
            text = exact if exact and _as_item(exact) == match[1] else match[1]
            yield NoteEntry(text, where, id=note.required("id"), key=note.text("key"))
        elif line.strip() not in ("", BEGIN, END, _HEADING):
            yield NoteEntry(line.strip().removeprefix("- "), where)


def write(export: Export, path: Path) -> None:
    existing = export.existing
    if existing and existing.is_dir:
        path.mkdir()
        existing = existing / "AGENTS.md"
        path /= existing.name
    text, encoding = _as_saved(existing) if existing and existing.is_file else ("", "utf-8")
    newline = "\r\n" if "\r\n" in text else "\n"
    region = newline.join([BEGIN, _HEADING, "", *map(_line, export.entries()), END])
    if found := _REGION.search(text):
        text = text[: found.start()] + region + text[found.end() :]
    elif re.search(f"^({BEGIN}|{END})", text, re.MULTILINE):
        raise BadInput(f"{path.name} has only one of the lines {BEGIN} and {END}. Restore or remove it.")
    else:
        gap = "" if not text else newline if text.endswith("\n") else newline * 2
        text += gap + region + newline
    path.write_bytes(text.encode(encoding))


def _as_saved(file: Source) -> tuple[str, str]:
    """The text with its own line ends, and its encoding, so that nothing outside our lines changes."""
    file.text()  # which names the place of anything that is not Unicode
    data = file.data()
    return data.decode(detect_encoding(data)), detect_encoding(data)


def _line(entry: NoteEntry) -> str:
    item = _as_item(entry.text)
    key, exact = None if entry.key_is_made else entry.key, None if item == entry.text else entry.text
    note = present({"key": key, "id": entry.id, "text": exact})
    label = json.dumps(note, ensure_ascii=False, separators=(",", ":"))
    inert = "".join(c if c.isprintable() and c not in "<>@`" else _escaped(c) for c in label)
    return f"- {item} <!-- {inert} -->"


def _escaped(character: str) -> str:
    return f"\\u{ord(character):04x}" if character.isascii() else json.dumps(character)[1:-1]


def _as_item(text: str) -> str:
    line = one_line(text).replace("<!--", "<\\!--")
    if re.search(_MENTION, CODE_SPAN.sub(" ", line)):
        # Backticks that pair with none of the note's own must not pair with ours.
        line = re.sub(rf"{CODE_SPAN.pattern}|({_MENTION})|([`\\])", _quoted_mention, line)
    return _OPENS_A_BLOCK.sub(r"\g<0>\\", line, count=1)


def _quoted_mention(match: re.Match[str]) -> str:
    return f"`{match[2]}`" if match[2] else f"\\{match[3]}" if match[3] else match[0]
