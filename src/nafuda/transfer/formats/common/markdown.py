"""Free Markdown, cut into passages that can each stand alone as a note.

A passage is a paragraph, a table, a code block, a numbered list or one item of a bulleted list.
A paragraph that ends in a colon stays with what it introduces: "Never do these:" changes what they mean.
"""

import re
from collections.abc import Iterator
from textwrap import dedent

from markdown_it import MarkdownIt
from markdown_it.token import Token

from nafuda.base.record import Record

CODE_SPAN = re.compile(r"(?<![`\\])(`++).{1,2000}?(?<!`)\1(?!`)", re.DOTALL)
_PARSER = MarkdownIt("commonmark").enable("table").disable(["inline", "reference"])
_BULLET = re.compile(r"\s*[-*+][ \t]*")
_COMMENT = re.compile(r"<!--.*?(?:-->|\Z)", re.DOTALL)
_INTRODUCES = re.compile(r"[:：][*_]*\Z")


class Passage(Record):
    text: str
    line: int
    heading: str = ""  # the nearest one above it
    is_comment: bool = False


def passages(markdown: str, first_line: int = 1) -> Iterator[Passage]:
    lines = [line.rstrip() for line in markdown.split("\n")]
    blocks = list(_blocks(_PARSER.parse(markdown)))
    heading, introduction = "", None
    for (token, items), following in zip(blocks, [*(token for token, _ in blocks[1:]), None], strict=False):
        start, end = token.map or (0, 0)
        text, line = "\n".join(lines[start:end]).rstrip(), first_line + start
        is_followed = following is not None and following.type not in ("heading_open", "hr", "html_block")
        if token.type == "heading_open":
            heading = items[0].content
            if following is None or (following.type == "heading_open" and following.tag <= token.tag):
                yield Passage(heading, line)  # it heads nothing, so it is all that its section says
        elif introduction is not None:
            yield introduction.replace(text="\n".join(lines[introduction.line - first_line : end]).strip())
            introduction = None
        elif token.type == "paragraph_open" and is_followed and _INTRODUCES.search(text):
            introduction = Passage(text, line, heading)
        elif token.type == "bullet_list_open":
            for start, end in (item.map for item in items if item.type == "list_item_open" and item.map):
                yield Passage(_item(lines[start:end]), first_line + start, heading)
        elif token.type == "html_block":
            visible = _COMMENT.sub("", text).strip()
            yield Passage(visible or text, line, heading, is_comment=not visible)
        elif token.type != "hr":
            yield Passage(dedent(text), line, heading)


def _blocks(tokens: list[Token]) -> Iterator[tuple[Token, list[Token]]]:
    """Each outermost block, with the tokens directly inside it."""
    inside: list[Token] = []
    for token in tokens:
        if token.level == 0 and token.nesting >= 0:
            inside = []
            yield token, inside
        elif token.level == 1:
            inside.append(token)


def _item(lines: list[str]) -> str:
    return (_BULLET.sub("", lines[0], count=1) + "\n" + dedent("\n".join(lines[1:]))).strip()


def prose(markdown: str) -> str:
    """The text without its code blocks and code spans."""
    inline = (token.content for token in _PARSER.parse(markdown) if token.type == "inline")
    return "\n".join(CODE_SPAN.sub(" ", text) for text in inline)


def body_of(text: str) -> tuple[str, int]:
    """The text after any front matter, and the number of its first line."""
    match = re.match(r"\s*---[ \t]*\n(?:\s*[\w-]+\s*:.*\n)(?:.*\n)*?---[ \t]*(?:\n|\Z)", text)
    return (text[match.end() :], match[0].count("\n") + 1) if match else (text, 1)
