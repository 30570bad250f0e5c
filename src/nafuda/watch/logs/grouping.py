"""Grouping the repeats of an error, so that the store gets one record for any number of them.

Two errors are the same if their messages have one template, and they agree in the codes that say what went wrong
and in their innermost frames.
"""

import re
from collections import Counter, defaultdict
from datetime import UTC, datetime
from functools import cache

from nafuda.base import clock
from nafuda.base.record import Record
from nafuda.base.secrets import mask
from nafuda.base.text import clip, one_line, printable, storable
from nafuda.watch.logs import templates, traces
from nafuda.watch.logs.lines import begins_record
from nafuda.watch.logs.scanning import ErrorEntry
from nafuda.watch.logs.traces import Frame, SourceResolver

MAX_REPORTS_PER_HOUR = 25  # to one recipient; all further errors make one incident
OVERFLOW = ""  # the fingerprint of that incident
_MAX_GROUPS = 500
_MAX_GROUPS_PER_FILE = 2 * MAX_REPORTS_PER_HOUR
_MAX_COMPARED_FRAMES = 3
_MAX_HEADLINE_BYTES = 160
_SAMPLE_HEAD_LINES = 8
_SAMPLE_TAIL_LINES = 12
_SAMPLE_BYTES = 1200  # shared among its lines
_MIN_SAMPLE_LINE_BYTES = 160

# Numbers that say what went wrong. It is matched against lower case.
_ERROR_CODE = re.compile(
    r"""\b(?:errno|sqlstate|signal|exit|(?:error|exit|return|status|response|state)[-_ ]?code|ora(?=-))
          [-\ =:"'\[(]+(\d\w{0,4})\b
      | \b(?:(?:http_?)?status|code|exited\ with)[\ =:"']+(\d{1,3})\b
      | \b(?:http(?:/[\d.]+|\ ?error)?|response|error(?=\ \()
            |(?:returned|responded|answered|replied|failed(?=\ with))(?:\ with)?(?:\ an?)?
            |(?:get|put|post|patch|delete)\ (?:/|https?:)\S*)
          [-\ =:>"'\[(]+([45][0-3]\d)\b(?![.,]\d|\ ?(?:ms|bytes|rows)\b)
      | \b(?:got|received)\ (?:an?\ )?([45][0-3]\d)\ (?:from|response)\b
    """,
    re.X,
)
_LEADING_TIMESTAMP = re.compile(
    r"(?:time=|ts=|[\[(])?\d{4}[-/]\d\d[-/]\d\d[T ][\d:.,]+(?:Z| UTC| ?[+-]\d\d:?\d\d)?[\])]?[ :|-]*"
)


class ErrorGroup(Record):
    """Occurrences of one error, described by the first of them."""

    fingerprint: str  # what they have exactly in common, besides their file
    watch: str
    log: str
    file: str  # the innermost of the project's files in the trace, if it has one
    line: int
    headline: str
    sample: str
    written_at: str
    count: int = 1
    template: str = ""


class ErrorGrouper:
    """Counts errors by template, and keeps a description of the first of each. It is false while it has none."""

    def __init__(self, resolver: SourceResolver) -> None:
        self.resolver = resolver
        self.clear()

    def clear(self) -> None:
        self._first: list[ErrorGroup] = []
        self._counts: Counter[int] = Counter()  # by place in that list
        # Each group's place, by its watch, file and fingerprint, and then by its template.
        self._groups: dict[tuple[str, str, str], dict[str, int]] = defaultdict(dict)
        self._sizes: Counter[tuple[str, str]] = Counter()  # the groups of each watch and file

    def __bool__(self) -> bool:
        return bool(self._sizes)

    def add(self, watch: str, log: str, modified: float, entries: list[ErrorEntry]) -> None:
        """Count errors from the file called `log`, which was last written at the Unix time `modified`."""
        locate = cache(self.resolver.innermost)
        for entry in entries:
            frames = traces.parse_frames(entry.lines)
            file, line = locate(frames)
            fingerprint, template = _identify(entry, frames, line)
            known = list(self._groups.get((watch, file, fingerprint), ()))
            template, covered = templates.merge(template, known)
            if not covered and self._sizes.total() >= _MAX_GROUPS:
                file, fingerprint, template = "", OVERFLOW, ""
            elif not covered and self._sizes[watch, file] >= _MAX_GROUPS_PER_FILE:
                fingerprint, template = OVERFLOW, ""
            groups = self._groups[watch, file, fingerprint]
            numbers = sorted(groups.pop(each) for each in {*covered, template} if each in groups)
            self._sizes[watch, file] += 1 - len(numbers)
            if not numbers:
                numbers = [len(self._first)]
                written_at = clock.stamp(datetime.fromtimestamp(modified, UTC))
                texts = _make_headline(entry), _make_sample(entry)
                self._first.append(
                    ErrorGroup(fingerprint, watch, log, storable(file), line, *texts, written_at)
                )
            groups[template] = numbers[0]
            self._counts[numbers[0]] += 1 + sum(map(self._counts.pop, numbers[1:]))

    def error_groups(self) -> list[ErrorGroup]:
        found = sorted((at, template) for groups in self._groups.values() for template, at in groups.items())
        return [
            self._first[at].replace(count=self._counts[at], template=_sanitize(text)) for at, text in found
        ]


def _identify(entry: ErrorEntry, frames: tuple[Frame, ...], line: int) -> tuple[str, str]:
    """Return what an error's repeats have exactly in common, and the template of its messages."""
    first, *rest = entry.lines
    messages = [traces.find_headline(entry.lines), *(text for text in rest if text.startswith("Caused by"))]
    if rest and not frames:
        messages += [first] if begins_record(rest[0]) else [first, rest[0]]
    searched = "\n".join([*messages, entry.source]).lower()
    parts = [match[match.lastindex or 0] for match in _ERROR_CODE.finditer(searched)]
    # In an error of one line, a location may well be a row of some data file, so it is left out.
    if rest:
        parts += [
            f"{frame.path.rpartition('/')[2]} {frame.function}" for frame in frames[:_MAX_COMPARED_FRAMES]
        ]
    fingerprint = storable(f"{line if rest else 0} {' '.join(parts)}")
    return fingerprint, " ".join(map(templates.from_message, messages))


def _make_headline(entry: ErrorEntry) -> str:
    headline = _sanitize(traces.find_headline(entry.lines))
    timestamp = _LEADING_TIMESTAMP.match(headline)
    message = headline[timestamp.end() :] if timestamp else headline
    return clip(one_line(message.strip() or headline), _MAX_HEADLINE_BYTES)


def _make_sample(entry: ErrorEntry) -> str:
    """Return the start and end of an error, for its report."""
    lines = [line for line in entry.lines if line.strip(" ^~|")]  # carets cost room and say little
    # More is masked than is kept, since half a secret would not be recognised.
    if len(lines) > 10 * _SAMPLE_TAIL_LINES:
        lines = [*lines[: 5 * _SAMPLE_HEAD_LINES], *lines[-5 * _SAMPLE_TAIL_LINES :]]
    lines = _sanitize("\n".join(lines)).split("\n")
    if len(lines) > _SAMPLE_HEAD_LINES + _SAMPLE_TAIL_LINES + 1:
        lines = [*lines[:_SAMPLE_HEAD_LINES], "[…]", *lines[-_SAMPLE_TAIL_LINES:]]
    line_bytes = max(_MIN_SAMPLE_LINE_BYTES, _SAMPLE_BYTES // len(lines))
    sample = [clip(line, line_bytes) for line in lines]
    if entry.source:
        sample.append(clip(_sanitize(entry.source), _SAMPLE_BYTES // 3))
    return "\n".join(sample)


def _sanitize(text: str) -> str:
    return printable(mask(storable(text))[0])
