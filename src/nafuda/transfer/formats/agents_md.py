"""AGENTS.md, CLAUDE.md and the files that they import with `@path`.

An export owns only the region between its two markers. Each note there is one list item that cannot become
a heading or an import, with a comment that lets it come back as the same note.
"""

import json
import os
import re
from collections import deque
from collections.abc import Iterator
from pathlib import Path

from nafuda.base import frontmatter
from nafuda.base.errors import BadInput
from nafuda.base.files import detect_encoding
from nafuda.base.text import one_line
from nafuda.transfer.formats.common import markdown
from nafuda.transfer.formats.common.fields import Fields, without_nulls
from nafuda.transfer.formats.common.identifiers import slug
from nafuda.transfer.formats.common.json_files import parse_json
from nafuda.transfer.formats.common.markdown import CODE_SPAN
from nafuda.transfer.formats.common.source import Source
from nafuda.transfer.records import Export, NoteEntry, Skipped, TransferItem

KEPT_FIELDS = frozenset({"id", "key"})
MERGES_INTO_TARGET = True

BEGIN = "<!-- nafuda:begin -->"
END = "<!-- nafuda:end -->"
_HEADING = "## Notes from nafuda"
_REGION = re.compile(rf"^{BEGIN}[ \t]*\r?$.*?^{END}[ \t]*(?=\r?$)", re.DOTALL | re.MULTILINE)
_EXPORTED_LINE = re.compile(r"- (?P<item>.*) <!-- (?P<json>\{.*\}) -->")
_MENTION = r"(?<![^\W_])@[^\s`\\]+"
_BLOCK_START = re.compile(r"^\d+(?=[.)](\s|$))|^(?=[#><]|```|~~~|[-*_+=]+(\s|$))")

_INSTRUCTION_FILE = re.compile(
    r"(agents?|claude|gemini)(\.override|\.local)?\.md|copilot-instructions\.md", re.IGNORECASE
)
_DOCUMENT = re.compile(r"[^.].*\.(md|mdx|mdc|markdown|txt|rst)|readme", re.IGNORECASE)
_IMPORT = re.compile(r"(?<!\S)@((?:\\ |\S)+)")
_MAX_IMPORT_DEPTH = 4
_MAX_IMPORTS = 1000


def detect(source: Source) -> bool:
    if source.is_file:
        has_region = f"\n{BEGIN}" in f"\n{source.head()}"
        return bool(_INSTRUCTION_FILE.match(source.name)) or has_region or _is_claude_rule(source)
    return any(_instruction_files(source))


def _instruction_files(source: Source) -> Iterator[Source]:
    for file in source.files("*.md"):
        if file is source or _INSTRUCTION_FILE.fullmatch(file.name) or _is_claude_rule(file):
            yield file


def _is_claude_rule(file: Source) -> bool:
    return file.suffix == ".md" and "/.claude/rules/" in file.path.as_posix()


def read(source: Source) -> Iterator[TransferItem]:
    """Read the instruction files and then their imports, breadth first, so each is met at its least depth."""
    queue = deque((file, 0) for file in _instruction_files(source))
    if not queue:
        raise source.wrong_format("a folder of instructions", "AGENTS.md or CLAUDE.md")
    yield from source.skipped_links("AGENTS.md", "CLAUDE.md")
    seen: set[Path] = set()
    import_count = 0
    while queue:
        file, depth = queue.popleft()
        real_path = file.path.resolve()
        if real_path in seen:
            continue
        seen.add(real_path)
        if file is not source and not _DOCUMENT.fullmatch(real_path.name):
            yield Skipped(file.where, "may be code or secrets")
            continue
        for item, text in _read_file(file):
            targets = _find_imports(text, file)
            import_count += len(targets)
            if import_count > _MAX_IMPORTS:
                raise BadInput(f"{item.where} passes the limit of {_MAX_IMPORTS:,} @imports. Remove some.")
            for target in targets:
                if problem := _import_problem(file, target, depth + 1):
                    yield Skipped(item.where, f"imports @{target[:100]}, which {problem}")
                else:
                    queue.append((file.parent / target, depth + 1))
            if not targets or _IMPORT.sub("", text).strip():  # it says something besides its imports
                yield item


def _find_imports(text: str, file: Source) -> list[str]:
    """Return the paths after an @, but not mentions of people or packages."""
    words = _IMPORT.findall(markdown.strip_code(text)) if "@" in text else []
    paths = (word.replace("\\ ", " ").partition("#")[0].rstrip(".,;:!?)") for word in words)
    return [
        path
        for path in paths
        if path.startswith(("/", "~", "."))
        or _DOCUMENT.fullmatch(path)
        or os.path.isfile(os.path.join(os.path.dirname(file.path), path))
    ]


def _import_problem(file: Source, target: str, depth: int) -> str | None:
    imported = file.parent / target
    if target.startswith(("/", "~")) or not imported.is_inside:
        return "is outside the import"
    if not imported.is_file:
        return "does not exist"
    return f"is more than {_MAX_IMPORT_DEPTH} imports deep" if depth > _MAX_IMPORT_DEPTH else None


def _read_file(file: Source) -> Iterator[tuple[NoteEntry | Skipped, str]]:
    """Yield each item, with the text in which it may have imports."""
    text = file.text()
    for region in _REGION.finditer(text):
        for entry in _read_region(region[0], file.where, text.count("\n", 0, region.start()) + 1):
            yield entry, "" if entry.id else entry.text
    # The regions become blank lines, so that line numbers stay true.
    body, first_line = frontmatter.skip(_REGION.sub(lambda region: "\n" * region[0].count("\n"), text))
    header = markdown.read_record(file, lenient=True)[0].rest("agents-md.") if first_line > 1 else {}
    folder = Path(file.where).parent.name if _INSTRUCTION_FILE.fullmatch(file.name) else ""
    is_overridden = file.name.lower() == "agents.md" and (file.parent / "AGENTS.override.md").is_file
    for passage in markdown.split_passages(body, first_line):
        if passage.is_comment:
            yield Skipped(f"{file.where}, line {passage.line}", "is a comment, meant for people"), ""
            continue
        topic = passage.heading if slug(folder) in slug(passage.heading) else f"{folder} {passage.heading}"
        entry = passage.to_entry(
            file,
            topic,
            at="global" if _is_user_level(file) else "agent",
            attributes={"agents-md.file": file.where, "agents-md.heading": passage.heading, **header},
        )
        yield entry.archived() if is_overridden else entry, passage.text


def _is_user_level(file: Source) -> bool:
    folder = file.path.parent
    return folder.name in (".claude", ".codex", ".gemini") and str(folder.parent) == os.path.expanduser("~")


def _read_region(region: str, name: str, first_line: int) -> Iterator[NoteEntry]:
    """Yield the notes of an earlier export, with any that a person has edited or added."""
    for number, line in enumerate(map(str.strip, region.split("\n")), first_line):
        where = f"{name}, line {number}"
        if match := _EXPORTED_LINE.fullmatch(line):
            comment = Fields(parse_json(match["json"], name, number), where)
            exact = comment.text("text")
            text = exact if exact and _to_list_item(exact) == match["item"] else match["item"]
            yield NoteEntry(text, where, id=comment.required("id"), key=comment.text("key"))
        elif line not in ("", BEGIN, END, _HEADING):
            yield NoteEntry(line.removeprefix("- "), where)


def write(export: Export, path: Path) -> None:
    """Replace or append our region. The rest of the file keeps its encoding and its line ends."""
    existing = Source(export.existing) if export.existing else None
    if existing and existing.is_dir:
        path.mkdir()
        existing = existing / "AGENTS.md"
        path /= existing.name
    text, encoding = _read_verbatim(existing) if existing and existing.is_file else ("", "utf-8")
    newline = "\r\n" if "\r\n" in text else "\n"
    region = newline.join([BEGIN, _HEADING, "", *map(_to_line, export.entries()), END])
    if old_region := _REGION.search(text):
        text = text[: old_region.start()] + region + text[old_region.end() :]
    elif re.search(f"^({BEGIN}|{END})", text, re.MULTILINE):
        raise BadInput(f"{path.name} has only one of the lines {BEGIN} and {END}. Restore or remove it.")
    else:
        gap = "" if not text else newline if text.endswith("\n") else newline * 2
        text += gap + region + newline
    path.write_bytes(text.encode(encoding))


def _read_verbatim(file: Source) -> tuple[str, str]:
    """Return the file's text with its own line ends, and its encoding."""
    file.text()  # for its error, which names the line of anything that is not Unicode
    data = file.data()
    encoding = detect_encoding(data)
    return data.decode(encoding), encoding


def _to_line(entry: NoteEntry) -> str:
    item = _to_list_item(entry.text)
    fields = {
        "key": None if entry.key_is_made else entry.key,
        "id": entry.id,
        "text": None if item == entry.text else entry.text,
    }
    comment = json.dumps(without_nulls(fields), ensure_ascii=False, separators=(",", ":"))
    return f"- {item} <!-- {''.join(map(_escape_in_comment, comment))} -->"


def _escape_in_comment(character: str) -> str:
    """Return a character of JSON in a form that can neither end the comment nor start an import."""
    if character.isprintable() and character not in "<>@`":
        return character
    return f"\\u{ord(character):04x}" if character.isascii() else json.dumps(character)[1:-1]


def _to_list_item(text: str) -> str:
    """Return the text on one line, escaped so that it opens no comment, block or import."""
    line = one_line(text).replace("<!--", "<\\!--")
    if re.search(_MENTION, CODE_SPAN.sub(" ", line)):
        # Mentions go into code spans, whose backticks must not pair with a stray one of the note's own.
        line = re.sub(rf"{CODE_SPAN.pattern}|(?P<mention>{_MENTION})|(?P<stray>[`\\])", _escape_inline, line)
    return _BLOCK_START.sub(r"\g<0>\\", line, count=1)


def _escape_inline(match: re.Match[str]) -> str:
    if match["mention"]:
        return f"`{match[0]}`"
    return f"\\{match[0]}" if match["stray"] else match[0]
