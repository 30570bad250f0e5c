"""A source's text as Markdown blocks with their lines, and the record of something found in them."""

import os
from collections.abc import Iterator

from markdown_it import MarkdownIt

from nafuda.base.record import Record
from nafuda.base.text import size
from nafuda.clients.loading.sources import Source

HEADING, PARAGRAPH, STEP, CODE = "heading", "paragraph", "step", "code"

_PARSER = MarkdownIt("commonmark").enable("table").disable("inline")


class Finding(Record):
    """Something that could go, or that could not be counted. `text` is all that a person needs to know of it."""

    kind: str
    path: str
    text: str
    lines: tuple[int, int] | None = None  # the first and the last
    bytes: int = 0  # that removing those lines would save
    command: str | None = None  # that makes a rule or a skill of them


class Block(Record):
    """A heading, a paragraph, a numbered step, a table's row or a block of code."""

    kind: str
    text: str
    first: int
    last: int
    level: int = 0  # of a heading


class Document:
    """A source that is written in Markdown."""

    def __init__(self, source: Source) -> None:
        self.source = source
        self.lines = source.text.split("\n")
        self.blocks = list(self._parse())

    def _parse(self) -> Iterator[Block]:
        tokens = _PARSER.parse(self.source.text)
        for at, token in enumerate(tokens):
            first, last = (token.map[0] + 1, token.map[1]) if token.map else (0, 0)
            if token.type == "heading_open":
                yield Block(HEADING, tokens[at + 1].content, first, last, int(token.tag[1]))
            elif token.type == "paragraph_open":
                is_step = tokens[at - 1].type == "list_item_open" and tokens[at - 1].info
                yield Block(STEP if is_step else PARAGRAPH, tokens[at + 1].content, first, last)
            elif token.type == "tr_open":
                yield Block(PARAGRAPH, self.lines[first - 1], first, last)
            elif token.type in ("fence", "code_block"):
                yield Block(CODE, token.content, first, last)

    def size(self, first: int, last: int) -> int:
        return sum(size(line) + 1 for line in self.lines[first - 1 : last])

    def finding(self, kind: str, first: int, last: int, advice: str, command: str | None = None) -> Finding:
        """Return a finding about these lines."""
        saved = self.size(first, last)
        text = f"{name_lines(first, last).capitalize()} ({saved:,} bytes): {advice}"
        text += f"\n{command}" if command else ""
        return Finding(kind, self.source.path, text, (first, last), saved, command)


def name_lines(first: int, last: int) -> str:
    return f"line {first}" if first == last else f"lines {first}-{last}"


def display_path(path: str, folder: str = "") -> str:
    """Return the path from the folder if it is in there, and otherwise from ~ if it is in there."""
    for start, shown in ((folder, ""), (os.path.expanduser("~"), "~/")):
        if start and path.startswith(start.rstrip(os.sep) + os.sep):
            return shown + os.path.relpath(path, start)
    return path
