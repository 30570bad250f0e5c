"""Markdown in its two shapes: one record with front matter, or free text that is cut into passages.

A passage can stand alone as a note: a paragraph, a table, a code block, a numbered list or one item of a
bulleted list. A paragraph that ends in a colon stays with what it introduces, and a passage's note begins with the
headings above it, since "Never do these" changes what the words below it mean.
"""

import json
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from itertools import islice, zip_longest
from textwrap import dedent
from typing import Any
from unicodedata import normalize

from markdown_it import MarkdownIt
from markdown_it.token import Token

from nafuda.base import frontmatter, yaml_headers
from nafuda.base.errors import BadInput
from nafuda.base.negation import is_negated
from nafuda.base.record import Record
from nafuda.base.text import clip, one_line, size
from nafuda.base.words import terms
from nafuda.transfer.formats.common.fields import Fields
from nafuda.transfer.formats.common.identifiers import plain_origin, topic_key
from nafuda.transfer.formats.common.json_files import parse_json
from nafuda.transfer.formats.common.source import Source
from nafuda.transfer.records import NoteEntry

_MAX_FILES_SAMPLED = 20
_PLAIN_KEY = re.compile(r"[A-Za-z_][\w.-]*", re.ASCII)
_UNSAFE_IN_YAML = re.compile("[\x7f-\x9f\u2028\u2029\ufeff\ufffe\uffff]")

CODE_SPAN = re.compile(r"(?<![`\\])(`++).{1,2000}?(?<!`)\1(?!`)", re.DOTALL)
_PARSER = MarkdownIt("commonmark").enable("table").disable(["inline", "reference"])
_BULLET = re.compile(r"\s*[-*+][ \t]*")
_PASTED_MARKER = re.compile(r"(?m)^( *(?:[-*+]|#+|\d+[.)]))\xa0")  # as copied from a web page
_COMMENT = re.compile(r"<!--.*?(?:-->|\Z)", re.DOTALL)
_ENDS_IN_COLON = re.compile(r"[:：][*_]*\Z")
_BOLD_LINE = re.compile(r"(\*\*|__)[^*\n]*[^*\n.!。！]\1")
# No whole sentence, or one that points on.
_LIST_TITLE = re.compile(r".*[^.!。！*_]|.*\b(following|these|below|(any|all|none) of this)\b.*")
_DISCLOSURE = re.compile(r"(?i)(?:</?details\b[^<>]*>\s*|<summary>(?:<\w+>)*([^<>]*)(?:</\w+>\s*)++)+")
# A title that turns the sense of its page round without a negation.
_WARNING = re.compile(
    r"(?i)forbid|prohib|\bban(s|ned)?\b|disallow|den(y|ied)|deprecat|obsolet|outdated|anti.?pattern|don['’]?ts"
    r"|mistake|pitfall|\bbad\b|wrong|danger|reject|off.limits|(black|block).?list|verbot|interdi|[❌🚫⛔]"
)
_FILE_NAME = re.compile(r"[\w.-]+\.md\b.*", re.IGNORECASE)
_MAX_HEADING_BYTES = 120


def front_matter_matches(source: Source, *patterns: str) -> bool:
    """Return whether the front matter of this file, or of an early one in the folder, has every pattern."""
    for file in islice(source.files("*.md"), _MAX_FILES_SAMPLED):
        if file.head().startswith("---"):
            header = file.head()[3:].partition("\n---")[0]  # it need not end: a damaged file counts too
            if all(re.search(pattern, header, re.MULTILINE | re.IGNORECASE) for pattern in patterns):
                return True
    return False


def read_record(file: Source, *, lenient: bool = False) -> tuple[Fields, str]:
    """Return a file's front matter and body. If `lenient`, a value that is not YAML is taken as written."""
    text = file.text()
    parts = frontmatter.split(text)
    if not parts and not lenient and text.lstrip().startswith("---"):
        raise BadInput(f"{file.where}: the front matter never ends. Add a line of --- after it.")
    lines = [line.partition(":") for line in parts.header.split("\n") if line.strip()] if parts else []
    if parts and all(_PLAIN_KEY.fullmatch(key) for key, _, _ in lines):
        # As `dump_record` writes it. YAML would read these slowly, and large numbers as text.
        with suppress(BadInput):
            values = {key: parse_json(value, file.where) for key, _, value in lines}
            return Fields(values, file.where), parts.body
    try:
        values, body = yaml_headers.load(text, file.where)
    except BadInput:
        if not (lenient and parts):
            raise
        values = {key.strip(): _json_or_text(value.strip()) for key, colon, value in lines if colon}
        body = parts.body
    return Fields(values, file.where), body


def _json_or_text(value: str) -> Any:
    try:
        return parse_json(value, "")
    except BadInput:
        return value


def dump_record(fields: Mapping[str, Any], body: str) -> str:
    """Return a file whose front matter has a JSON value on each line, so that YAML cannot take `no` for false."""
    lines = (
        f"{key if _PLAIN_KEY.fullmatch(key) else _yaml_safe_json(key)}: {_yaml_safe_json(value)}\n"
        for key, value in fields.items()
    )
    return f"---\n{''.join(lines)}---\n{body}\n"


def _yaml_safe_json(value: Any) -> str:
    text = json.dumps(value, ensure_ascii=False, default=dict)
    return _UNSAFE_IN_YAML.sub(lambda match: f"\\u{ord(match[0]):04x}", text)


class Passage(Record):
    text: str
    line: int
    heading: str = ""  # the nearest one above it
    context: tuple[str, ...] = ()  # all the headings that it needs, outermost first
    is_comment: bool = False

    def to_entry(self, file: Source, topic: str, **fields: Any) -> NoteEntry:
        """Return the passage as a note, which begins with those of its headings that add something to it."""
        text = self.text
        if text and (context := [heading for heading in self.context if not _repeats(heading, text)]):
            text = " > ".join(context) + (":\n" if "\n" in text else ": ") + text
        # A file that is saved again with other spaces or accents keeps its keys, and so is not doubled.
        key, former_key = topic_key(topic, normalize("NFKC", text)), topic_key(topic, self.text)
        entry = NoteEntry(text, f"{file.where}, line {self.line}", key=key, in_reading_order=True, **fields)
        if key == former_key and text == self.text:
            return entry
        return entry.replace(former_origin=plain_origin(entry.kind, former_key, self.text))


def _repeats(heading: str, text: str) -> bool:
    wanted = set(terms(heading))
    return bool(wanted) and wanted <= set(terms(text)) and not is_negated(heading)


def split_passages(markdown: str, first_line: int = 1) -> Iterator[Passage]:
    """Yield the passages of a text that starts at `first_line` of its file."""
    lines = [line.rstrip() for line in markdown.split("\n")]
    blocks = list(_top_level_blocks(_PARSER.parse(_PASTED_MARKER.sub(r"\1 ", markdown))))
    tags = [block.tag for block, _ in blocks if block.type == "heading_open"]
    has_title = len(tags) > 1 and tags[0] == "h1" and "h1" not in tags[1:]
    headings: dict[str, str] = {}  # by tag. A line that serves as one has "p", which sorts after "h6"
    heading, introduction, is_label = "", None, False
    for (block, children), following in zip_longest(blocks, [block for block, _ in blocks[1:]]):
        start, end = block.map or (0, 0)
        text = "\n".join(lines[start:end]).rstrip()
        follows_label, is_label = is_label, False
        if block.type in ("heading_open", "hr"):
            headings = {tag: title for tag, title in headings.items() if tag < block.tag}
        passage = Passage(dedent(text), first_line + start, heading, tuple(filter(None, headings.values())))
        has_content_next = following and following.type not in ("heading_open", "hr", "html_block")
        is_opening = block.type == "paragraph_open" and has_content_next
        if block.type == "heading_open":
            heading = children[0].content
            if not following or (following.type == "heading_open" and following.tag <= block.tag):
                yield passage.replace(text=heading, heading="")  # it is all that its section says
            is_title = (has_title and block.tag == "h1") or _FILE_NAME.fullmatch(heading)
            if heading and (not is_title or is_negated(heading) or _WARNING.search(heading)):
                headings[block.tag] = _to_label(heading)
        elif introduction is not None:
            yield introduction.replace(text="\n".join(lines[introduction.line - first_line : end]).strip())
            introduction = None
        elif is_opening and _ENDS_IN_COLON.search(text):
            introduction = passage
        elif is_opening and _serves_as_heading(text, following):
            outer = f"{headings['p']} > " if follows_label else ""
            headings["p"], is_label = _to_label(outer + text.strip("*_")), True
        elif block.type == "bullet_list_open":
            for start, end in (item.map for item in children if item.type == "list_item_open" and item.map):
                yield passage.replace(text=_list_item_text(lines[start:end]), line=first_line + start)
            headings.pop("p", None)
        elif disclosure := _DISCLOSURE.fullmatch(text):
            headings["p"] = _to_label(disclosure[1] or "")
        elif block.type == "html_block":
            visible = _COMMENT.sub("", text).strip()
            yield passage.replace(text=visible or text, is_comment=not visible)
        elif block.type != "hr":
            yield passage


def _serves_as_heading(paragraph: str, following: Token) -> bool:
    is_before_list = following.type == "bullet_list_open"
    return size(paragraph) <= _MAX_HEADING_BYTES and bool(
        _BOLD_LINE.fullmatch(paragraph) or (is_before_list and _LIST_TITLE.fullmatch(paragraph))
    )


def _to_label(heading: str) -> str:
    return clip(one_line(heading).strip("*_:：. "), _MAX_HEADING_BYTES)


def _top_level_blocks(tokens: list[Token]) -> Iterator[tuple[Token, list[Token]]]:
    """Yield each outermost block with a list of the tokens directly inside it, which fills up afterwards."""
    children: list[Token] = []
    for token in tokens:
        if token.level == 0 and token.nesting >= 0:
            children = []
            yield token, children
        elif token.level == 1:
            children.append(token)


def _list_item_text(lines: list[str]) -> str:
    return (_BULLET.sub("", lines[0], count=1) + "\n" + dedent("\n".join(lines[1:]))).strip()


def title(markdown: str) -> str:
    """Return the heading that opens the text, unless it only names its file."""
    heading = re.match(r"#+ +(.{1,80})$", markdown, re.MULTILINE)
    return heading[1].strip() if heading and not _FILE_NAME.fullmatch(heading[1].strip()) else ""


def strip_code(markdown: str) -> str:
    """Return the text without its code blocks and code spans."""
    inline = (token.content for token in _PARSER.parse(markdown) if token.type == "inline")
    return "\n".join(CODE_SPAN.sub(" ", text) for text in inline)
