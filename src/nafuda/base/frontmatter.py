"""Splitting the front matter off a Markdown file. `yaml_headers` reads and writes it, and is slow to import."""

import re

from nafuda.base.record import Record

# The fences that `split` can look for, as patterns. Each captures the header.
DASH_FENCES = r"\s*---[ \t]*\n(.*?)^---[ \t]*$"
YAML_FENCES = r"\s*^---[ \t]*\n(.*?)^(?:---|\.\.\.)[ \t]*$"  # not indented; `...` closes too
LOOSE_FENCES = r"\s*---[^\S\n]*\n(.*?)^(?:---|\.\.\.)[^\S\n]*$"  # any kind of space beside a fence


class FrontMatter(Record):
    """A file's two parts, and the number of the line on which each starts."""

    header: str
    header_line: int
    body: str
    body_line: int


def split(text: str, fences: str = DASH_FENCES) -> FrontMatter | None:
    """Return the text's header and body, or None if it does not open with front matter."""
    match = re.match(fences, text, re.DOTALL | re.MULTILINE)
    if not match:
        return None
    body_start = match.end() + 1
    return FrontMatter(
        header=match[1],
        header_line=text.count("\n", 0, match.start(1)) + 1,
        body=text[body_start:],
        body_line=text.count("\n", 0, body_start) + 1,
    )


def skip(text: str) -> tuple[str, int]:
    """Return the text after any front matter, and the number of its first line.

    Front matter must start with a key here, so that prose between two horizontal rules is kept.
    """
    parts = split(text)
    if parts and re.match(r"\s*[\w-]+\s*:", parts.header):
        return parts.body, parts.body_line
    return text, 1
