"""Rendering the shelves as one Markdown document for `nafuda edit`, and parsing it again.

A heading names a shelf, and a list item with a label is a note. Anything else that has words is a new note.
The further lines of a note are indented, so nothing in its text can pass for a heading or another note.
"""

import re
from collections.abc import Iterator, Sequence
from unicodedata import normalize

from nafuda.base import clock
from nafuda.base.authors import AGENT, Author
from nafuda.base.errors import BadInput
from nafuda.base.record import Record
from nafuda.base.text import did_you_mean, digest, one_line, printable, strip_ansi
from nafuda.review.items import ListedNote, ShelfView
from nafuda.store.notes import WITHHELD

MAX_DOCUMENT_BYTES = 16 * 1024 * 1024

_HELP = """\
<!-- Change a note to make it yours. Delete it to forget it. Move it under another heading to move it. -->
<!-- Write plain prose under a heading to add a note; a blank line ends it. -->
<!-- For a lifetime, make the label [key for 7d] or [key until YYYY-MM-DD]. Empty the file to give up. -->
"""
_WITHHELD_NOTICE = """\
<!-- The next note is withheld, since the lines that it cites have changed. Rewrite it or delete it. -->
"""
_HEADING = re.compile(r"#{1,6}\s(.*)")
_BYTE_COUNT = re.compile(r" \([^()]*bytes\)$", re.IGNORECASE)
_BULLET = re.compile(r"(?:[-*+•]|\d{1,3}[.)])(?:\s+|$)")
_LABEL = re.compile(
    r"\[([^\s\[\]]+)((?:\s+(?:by|about|until|for)\s+[^\s\[\]]+)*)\s*\](?:\s+|$)", re.IGNORECASE
)
_RULER = re.compile(r"[-*_=\s]{3,}")


class ParsedNote(Record):
    """A note as it was read from the edited document."""

    number: int  # of its first line
    place: str | None  # None above the first heading
    text: str
    key: str | None = None
    about: str | None = None
    lifetime: str | None = None  # a date, or a span


class RenderedNote(Record):
    """A note as it was written into the document. The person's edits are measured against this."""

    ref: str
    place: str
    key: str
    words: str  # the fingerprint of its text
    about: str | None
    lifetime: str | None


class ShelfDocument(Record):
    """The document's text, with the shelves and the notes in it."""

    text: str
    places: list[str]  # a new note above the first heading goes to the last
    shown: list[RenderedNote]


def render(views: Sequence[ShelfView]) -> ShelfDocument:
    """Return the shelves as a document."""
    # People add text at a file's end, so the last shelf is the agent's facts, or the project's.
    last = "facts" if len({view.agent for view in views} - {None}) == 1 else "project"
    views = sorted(views, key=lambda view: (view.name == last, view.agent is not None))
    parts = [_HELP]
    shown = []
    for view in views:
        parts.append(f"\n## {one_line(view.place)} ({view.bytes:,} of {view.ceiling:,} bytes)\n\n")
        for entry in (item.entry for item in view.items if item.entry):
            note = entry.note
            until = note.expires_at and clock.day(note.expires_at)
            fingerprint = text_fingerprint(note.text)
            shown.append(RenderedNote(entry.ref, view.place, note.key, fingerprint, note.about, until))
            if note.state == WITHHELD:
                parts.append(_WITHHELD_NOTICE)
            indented = printable(note.text).replace("\n", "\n  ")
            parts.append(f"- [{_format_label(entry, until)}] {indented}\n")
    text = "".join(parts).replace("bytes)\n\n\n#", "bytes)\n\n#")  # one blank line after an empty shelf
    return ShelfDocument(text, [view.place for view in views], shown)


def _format_label(entry: ListedNote, until: str | None) -> str:
    note = entry.note
    author = None if note.written_by == Author(AGENT, entry.agent or "") else note.written_by
    extras = (("by", author), ("about", note.about), ("until", until))
    return note.key + "".join(f" {word} {value}" for word, value in extras if value)


def text_fingerprint(text: str) -> str:
    """Return a hash that ignores what an editor may change by itself: white space and Unicode form."""
    return digest(normalize("NFC", one_line(printable(text))))


def parse(text: str, places: Sequence[str]) -> tuple[list[ParsedNote], set[str]]:
    """Return the notes in an edited document, and the shelves whose headings are still in it."""
    parsed: list[ParsedNote] = []
    headings: set[str] = set()
    place = None
    for number, block in _split_blocks(text):
        if heading := _HEADING.fullmatch(block):
            place = _parse_heading(heading[1], places, number)
            headings.add(place)
        elif (note := _parse_note(number, place, block)).text:
            parsed.append(note)
    return parsed, headings


def _split_blocks(text: str) -> Iterator[tuple[int, str]]:
    """Yield each heading, list item and paragraph, with the number of its first line."""
    block: list[str] = []
    first, is_item = 0, False
    for number, row in _strip_comments(text):
        indented = row[:1].isspace()
        if block and is_item and (indented or not row):
            block.append(row.removeprefix("  ") if row.startswith("  ") else row.lstrip())
            continue
        row = row.strip()
        stands_alone = not row or bool(_HEADING.fullmatch(row) or _RULER.fullmatch(row))
        opens_item = bool(_BULLET.match(row) or _LABEL.match(row))
        if block and (stands_alone or opens_item or is_item):
            yield first, "\n".join(block).strip()
            block = []
        if _HEADING.fullmatch(row):
            yield number, row
        elif not stands_alone:
            if not block:
                first, is_item = number, opens_item
            block.append(row)
    if block:
        yield first, "\n".join(block).strip()


def _strip_comments(text: str) -> Iterator[tuple[int, str]]:
    """Yield each line with its number. Only a comment that starts a line counts as one."""
    comment_start = 0
    for number, row in enumerate(strip_ansi(text).split("\n"), 1):
        if not comment_start and row.startswith("<!--"):
            comment_start = number
        if comment_start:
            _, closed, row = row.partition("-->")
            row = row.strip()
            if closed:
                comment_start = 0
        yield number, row.rstrip()
    if comment_start:
        raise BadInput(f"Line {comment_start} opens a comment that is never closed. End it with -->.")


def _parse_heading(heading: str, places: Sequence[str], number: int) -> str:
    wanted = _BYTE_COUNT.sub("", one_line(heading).rstrip("# "))
    if found := [place for place in places if one_line(place).lower() == wanted.lower()]:
        return wanted if wanted in found else found[0]
    raise BadInput(
        f"Line {number}: the heading {wanted[:60]!r} names no shelf.{did_you_mean(wanted, list(places))} "
        "Keep the headings as they were, or take the # away to make it a note."
    )


def _parse_note(number: int, place: str | None, block: str) -> ParsedNote:
    text = block[bullet.end() :] if (bullet := _BULLET.match(block)) else block
    if not (label := _LABEL.match(text)):
        return ParsedNote(number, place, text)
    words = label[2].split()
    extras = dict(zip([word.lower() for word in words[::2]], words[1::2], strict=True))
    lifetime = extras.get("for") or extras.get("until")
    return ParsedNote(number, place, text[label.end() :], label[1], extras.get("about"), lifetime)
