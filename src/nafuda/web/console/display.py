"""The templates, and how values are shown in them.

Every text that a template prints is escaped, and its control characters are made visible, with no filter to forget.
"""

import difflib
import re
from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime
from itertools import cycle, groupby
from operator import attrgetter
from urllib.parse import quote

import jinja2
from markupsafe import Markup

from nafuda.base import clock
from nafuda.base.authors import PERSON
from nafuda.base.record import Record
from nafuda.base.text import clip, count, one_line, printable
from nafuda.memory.recall.passages import excerpt
from nafuda.review.overviews import group_copies
from nafuda.sessions.briefing import Section
from nafuda.store.turns import split_text
from nafuda.tasks.reports import TaskReport
from nafuda.web.console.landings import stamp_of

_NEARLY_FULL = 0.9
_GAP = 0.5  # between a bar's segments, in hundredths of its width
_TIME_UNITS = ((clock.DAY, "d"), (clock.HOUR, "h"), (clock.MINUTE, "min"))
_DIFF_KINDS = {"+": "added", "-": "removed", " ": "same"}
_REDUNDANT_HEADERS = ("index ", "--- ", "+++ ")
_MAX_LINE_BYTES = 4000
_CODE = re.compile("`([^`]+)`")
_PLAIN_THEN_CODE = (Markup("{}"), Markup("<code>{}</code>"))


class BarSegment(Record):
    """One section of a bar, in hundredths of the bar's width."""

    section: Section
    start: float
    width: float
    filled: float


def bar_segments(sections: Sequence[Section]) -> Iterator[BarSegment]:
    """Lay out a bar. Each section's width is its own ceiling, since one can be full while the briefing is not."""
    shown = [section for section in sections if section.ceiling]
    start, room = 0.0, 100 - _GAP * (len(shown) - 1)
    for section in shown:
        width = room * section.ceiling / sum(each.ceiling for each in shown)
        filled = width * min(section.bytes / section.ceiling, 1)
        yield BarSegment(section, round(start, 2), round(width, 2), round(filled, 2))
        start += width + _GAP


def nearly_full(part: Section) -> bool:
    """Whether to warn about a section. A journal is meant to be full: it rolls."""
    return part.name != "journal" and part.bytes > _NEARLY_FULL * part.ceiling


def relative_time(moment: str) -> Markup:
    """Return a <time> that says how long ago or hence, or after two weeks the date."""
    seconds = clock.seconds_between(moment, clock.now())
    span = next(
        (f"{abs(seconds) // unit:.0f} {name}" for unit, name in _TIME_UNITS if abs(seconds) >= unit), None
    )
    if abs(seconds) > 14 * clock.DAY:
        words = clock.day(moment)
    elif seconds >= 0:
        words = f"{span} ago" if span else "just now"
    else:
        words = f"in {span or 'a moment'}"
    exact = f"{datetime.fromisoformat(moment):%Y-%m-%d %H:%M:%S}"
    return Markup('<time datetime="{}" title="{} UTC">{}</time>').format(moment, exact, words)


def duration(seconds: float) -> str:
    return f"{seconds:.0f} s" if seconds < 100 else f"{seconds / 60:.0f} min"


def dollars(cost: float | None) -> str:
    return "–" if cost is None else "< $0.01" if 0 < cost < 0.005 else f"${cost:,.2f}"


def diff_lines(before: str | None, after: str | None) -> list[tuple[str, str]]:
    """Return the kind and text of each line of a diff. These files are short, so all of each is shown."""
    old, new = ((text or "").splitlines() for text in (before, after))
    lines = list(difflib.unified_diff(old, new, n=len(old) + len(new), lineterm=""))[3:]
    return [(_DIFF_KINDS[line[0]], line) for line in lines]


def patch_lines(text: str) -> list[tuple[str, str]]:
    """Return the kind and text of each line of a diff that git made. No file's content can pass for a header."""
    lines, in_header = [], False
    for line in text.removesuffix("\n").split("\n"):
        if line.startswith("diff --git "):
            kind, in_header = "file", True
        else:
            in_header = in_header and not line.startswith("@@")
            kind = "hunk" if in_header else _DIFF_KINDS.get(line[:1], "hunk")
        if not (in_header and line.startswith(_REDUNDANT_HEADERS)):
            lines.append((kind, "\ufffd".join(clip(line, _MAX_LINE_BYTES).splitlines())))
    return lines


def prose(text: str) -> Markup:
    """Return nafuda's own sentences, with their commands set as code. Quoted lines are another's, and stay plain."""
    lines = ([line] if line.startswith(">") else _CODE.split(line) for line in printable(text).split("\n"))
    return Markup("\n").join(
        Markup().join(map(Markup.format, cycle(_PLAIN_THEN_CODE), line)) for line in lines
    )


def group_tasks(tasks: Iterable[TaskReport]) -> list[tuple[str, list[TaskReport]]]:
    """Return each state with its tasks, beginning with those that need the person."""
    ordered = sorted(tasks, key=attrgetter("urgency"))
    return [(state, list(same)) for state, same in groupby(ordered, attrgetter("state"))]


def name_recipients(names: Sequence[str]) -> str:
    """Return who got a message. Only one to all has several recipients."""
    return f"all {len(names)} agents" if names[3:] else ", ".join(names)


def encode_exact(text: str) -> str:
    """Return the text for a hidden field if showing it changes it, and otherwise nothing."""
    return "" if _make_printable(text) == text else quote(text, safe="")


def _make_printable(value: object) -> object:
    if type(value) is not str:
        return "" if value is None else value
    return printable(value + "\n" * value.endswith("\n"))


TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader(__package__),
    autoescape=True,
    finalize=_make_printable,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
TEMPLATES.globals.update(
    bar_segments=bar_segments, diff_lines=diff_lines, excerpt_for=excerpt, split_turn=split_text
)
TEMPLATES.tests.update(nearly_full=nearly_full)
TEMPLATES.filters.update(
    count_of=count,
    dollars=dollars,
    exact=encode_exact,
    recipients=name_recipients,
    excerpt=lambda text, limit=200: clip(one_line(text), limit),
    group_copies=group_copies,
    group_tasks=group_tasks,
    prose=prose,
    sentence=lambda text: f"{text[:1].upper()}{text[1:].removesuffix('.')}.",
    stamp=stamp_of,
    number=lambda number: "–" if number is None else f"{number:,}",
    patch_lines=patch_lines,
    duration=duration,
    unread=lambda mail: [each.id for each in mail if each.to == PERSON.name and not each.read_at],
    relative_time=relative_time,
)
