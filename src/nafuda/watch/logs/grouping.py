"""Grouping the repeats of an error, so that the store gets one record for any number of them.

Two errors are the same if they have the same signature: their messages with times, ids and numbers blanked out,
the codes that say what went wrong, and their innermost frames. Incidents are stored by a digest of it.
"""

import re
from collections import Counter, defaultdict
from datetime import UTC, datetime
from functools import lru_cache
from typing import NamedTuple

from nafuda.base import clock
from nafuda.base.secrets import mask
from nafuda.base.text import clip, digest, one_line, printable, storable
from nafuda.watch.incidents import MAX_REPORTS_PER_HOUR, OVERFLOW, ErrorGroup
from nafuda.watch.logs import traces
from nafuda.watch.logs.lines import KEYWORDS, begins_record
from nafuda.watch.logs.scanning import ErrorEntry
from nafuda.watch.logs.traces import Frame, SourceResolver

_MAX_GROUPS = 500
_MAX_GROUPS_PER_FILE = 2 * MAX_REPORTS_PER_HOUR
_MAX_CACHED_TRACES = 1000
_MAX_SIGNATURE_CHARS = 600  # of each message
_MAX_SIGNATURE_FRAMES = 3

_MAX_LEARNED_ENTRIES = 200  # of each batch
_MAX_TEMPLATES = 1000
_MIN_ID_EXAMPLES = 3
_MAX_ID_EXAMPLES = 50

_MAX_HEADLINE_BYTES = 160
_SAMPLE_HEAD_LINES = 8
_SAMPLE_TAIL_LINES = 12
_SAMPLE_BYTES = 1200  # shared among its lines
_MIN_SAMPLE_LINE_BYTES = 160

_WORD_WITH_DIGIT = re.compile(r"(?<![A-Za-z0-9])[A-Za-z]*+[0-9][A-Za-z0-9]*+")
_VARIABLE_TEXT = re.compile(
    rf"""(?<![A-Za-z])(?:[a-f]{{3,}}|[A-F]{{6,}}|{"|".join(KEYWORDS["time_words"])})(?![A-Za-z])
      | (?:(?<![a-z])(?:id|ID)|(?<=[a-z])I[dD])["']?(?:[=:]\ ?|\ )["']?[\w#-]+
      | \b(?:req|request|rid|trace|span|session|user|job|order|txn)=["']?[\w#-]+ | \breq[-_][\w#-]+
      | (?<![\w#.+-])[\w#.+-]+@[\w#.-]+                      # an email address
      | ,\ client:\ .*                                       # nginx goes on to describe the request
    """,
    re.X,
)
_PLACEHOLDER_RUN = re.compile(r"-?#(?:[-_:.,/+ ]*#| ?(?:[mµun]?s|[kKMG]i?B)\b)*")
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
_LONG_WORD = re.compile(r"([\w+=-]{6,})", re.ASCII)

# A line without its long words, and their lengths.
_Template = tuple[str, tuple[int, ...]]


class _GroupKey(NamedTuple):
    watch: str
    file: str
    signature: str


class ErrorGrouper:
    """Counts errors by signature, and keeps a description of the first of each. It is false while it has none."""

    def __init__(self, resolver: SourceResolver) -> None:
        self.resolver = resolver
        self._ids = _IdDetector()
        self.clear()

    def clear(self) -> None:
        """Forget the errors, but not what has been learned about their ids."""
        self._groups: dict[_GroupKey, ErrorGroup] = {}
        self._counts: Counter[_GroupKey] = Counter()
        self._groups_per_file: Counter[tuple[str, str]] = Counter()
        self._locations: dict[tuple[Frame, ...], tuple[str, int]] = {}

    def __bool__(self) -> bool:
        return bool(self._groups)

    def add(self, watch: str, log: str, modified: float, entries: list[ErrorEntry]) -> None:
        """Count errors from the file called `log`, which was last written at the Unix time `modified`."""
        for entry in entries[:_MAX_LEARNED_ENTRIES]:
            for message in {entry.lines[0], traces.find_headline(entry.lines)}:
                self._ids.learn(message)
        for entry in entries:
            frames = traces.parse_frames(entry.lines)
            file, line = self._locate(frames)
            key = self._choose_group(watch, file, line, entry, frames)
            if key not in self._groups:
                self._groups_per_file[watch, key.file] += 1
                self._groups[key] = ErrorGroup(
                    fingerprint=OVERFLOW if key.signature == OVERFLOW else digest(f"{file} {key.signature}"),
                    watch=watch,
                    log=log,
                    file=storable(key.file),
                    line=line,
                    headline=_make_headline(entry),
                    sample=_make_sample(entry),
                    written_at=clock.stamp(datetime.fromtimestamp(modified, UTC)),
                )
            self._counts[key] += 1

    def error_groups(self) -> list[ErrorGroup]:
        return [group.replace(count=self._counts[key]) for key, group in self._groups.items()]

    def _locate(self, frames: list[Frame]) -> tuple[str, int]:
        if (key := tuple(frames)) not in self._locations:
            if len(self._locations) >= _MAX_CACHED_TRACES:
                self._locations.clear()
            self._locations[key] = self.resolver.innermost(frames) or ("", 0)
        return self._locations[key]

    def _choose_group(
        self, watch: str, file: str, line: int, entry: ErrorEntry, frames: list[Frame]
    ) -> _GroupKey:
        key = _GroupKey(watch, file, _make_signature(entry, frames, line))
        if key in self._groups:
            return key
        # It may be a known error, with an id that looks like a word.
        normalized = ErrorEntry([self._ids.normalize(text) for text in entry.lines], entry.source)
        key = _GroupKey(watch, file, _make_signature(normalized, frames, line))
        if key in self._groups:
            return key
        if len(self._groups) >= _MAX_GROUPS:
            return _GroupKey(watch, "", OVERFLOW)
        if self._groups_per_file[watch, file] >= _MAX_GROUPS_PER_FILE:
            return _GroupKey(watch, file, OVERFLOW)
        return key


def _make_signature(entry: ErrorEntry, frames: list[Frame], line: int) -> str:
    first, *rest = entry.lines
    messages = [traces.find_headline(entry.lines), *(text for text in rest if text.startswith("Caused by"))]
    if rest and not frames:
        messages += [first] if begins_record(rest[0]) else [first, rest[0]]
    parts = [_blank_variables(message) for message in messages]
    searched = "\n".join([*messages, entry.source]).lower()
    parts += [match[match.lastindex or 0] for match in _ERROR_CODE.finditer(searched)]
    # In an error of one line, a location may well be a row of some data file, so it is left out.
    if rest:
        parts += [
            f"{frame.path.rpartition('/')[2]} {frame.function}" for frame in frames[:_MAX_SIGNATURE_FRAMES]
        ]
    return f"{line if rest else 0} " + "\n".join(parts)


def _blank_variables(text: str) -> str:
    """Replace each number, time and id with "#"."""
    return _blank_ids(_WORD_WITH_DIGIT.sub("#", text[: 2 * _MAX_SIGNATURE_CHARS]))


@lru_cache(maxsize=512)  # once their numbers are gone, most repeats are equal
def _blank_ids(text: str) -> str:
    blanked = " ".join(_VARIABLE_TEXT.sub("#", text).split())
    return _PLACEHOLDER_RUN.sub("#", blanked)[:_MAX_SIGNATURE_CHARS]


class _IdDetector:
    """Learns where a log's messages have an id.

    A random id with no digit in it looks like a word, and would make its error a new one. But among lines with the
    same template, a slot that has held several ids holds an id whatever it looks like.
    """

    def __init__(self) -> None:
        self._examples: dict[_Template, defaultdict[int, set[str]]] = {}

    def learn(self, line: str) -> None:
        template, pieces = _split_template(line)
        if template not in self._examples and len(self._examples) >= _MAX_TEMPLATES:
            self._examples.clear()
        slots = self._examples.setdefault(template, defaultdict(set))
        for slot in range(1, len(pieces), 2):
            if len(slots[slot]) < _MAX_ID_EXAMPLES and _ends_in_id(pieces[slot]):
                slots[slot].add(pieces[slot])

    def normalize(self, line: str) -> str:
        """Fill each of the line's id slots with the least wordlike id that it has held."""
        template, pieces = _split_template(line)
        for slot, examples in self._examples.get(template, {}).items():
            if len(examples) >= _MIN_ID_EXAMPLES:
                pieces[slot] = min(examples, key=lambda example: len(_blank_variables(example)))
        return "".join(pieces)


def _split_template(line: str) -> tuple[_Template, list[str]]:
    """Return a line's template and its pieces, of which those at odd indexes are the long words."""
    pieces = _LONG_WORD.split(line)
    return (_blank_variables("\0".join(pieces[::2])), tuple(map(len, pieces[1::2]))), pieces


def _ends_in_id(word: str) -> bool:
    """Return whether a word ends in a random-looking part. Names such as worker-7 and orders_v2 do not."""
    last = re.split("[-_=]", word.rstrip("="))[-1]
    return len(last) >= 6 and not (last.isalpha() or last.isdecimal())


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
