"""Finding the errors in a stretch of a log, each with the trace that belongs to it.

Nothing is remembered between stretches. An error that may still grow is left unread, so a position in the
file is all the state that there is.
"""

import re
from collections.abc import Iterator
from itertools import takewhile
from typing import NamedTuple

from nafuda.watch.logs import lines, structured, traces
from nafuda.watch.logs.lines import TRACEBACK

# How sure it is that nothing more is coming for the last error in a stretch.
GROWING, PAUSED, ENDED = range(3)

_CHAINED = ("During handling of the above exception", "The above exception was the direct cause")
_GOES_ON = re.compile(
    r"Caused by\b|Suppressed: |goroutine \d+ .*\[|\[signal |created by |exit status \d|stack backtrace:"
    r"|note: (?:run with|Some details)|Stack trace:|#\d+ |Stack \(most recent|[\])}]+,?$|\S+:\d+:in [`']"
    r"|(?:future|task|handle|protocol|transport): <"  # asyncio's
    r"|(?:\d{4}-\d\d-\d\d .{8,100}? )?(?:DETAIL|HINT|CONTEXT|STATEMENT|QUERY):  "  # PostgreSQL's
)
_DIGITS = str.maketrans("123456789", "0" * 9)
_MAX_BLANKS = 2
_MAX_MESSAGE_LINES = 12  # between an exception's first line and the rest of its trace
_MAX_INTRUDERS = 5  # lines of other threads within one traceback


class Entry(NamedTuple):
    lines: list[str]
    source: str = ""  # the line of JSON that they were taken from


class _Stretch:
    """Complete lines, which are unwrapped only where they are looked at."""

    def __init__(self, text: str) -> None:
        self.raw = text.split("\n")[:-1]
        self._plain: dict[int, str] = {}

    def __getitem__(self, number: int) -> str:
        if (line := self._plain.get(number)) is None:
            line = self._plain[number] = lines.unwrapped(self.raw[number]) if number < len(self.raw) else ""
        return line

    def length_from(self, number: int) -> int:
        return sum(len(line) + 1 for line in self.raw[number:])

    def bare_from(self, number: int) -> list[str]:
        """The lines that may be more of a message: those before the next record or error."""
        ahead = map(self.__getitem__, range(number, min(number + _MAX_MESSAGE_LINES, len(self.raw))))
        return list(takewhile(lambda line: not (lines.is_record(line) or lines.begins_error(line)), ahead))


def scan(text: str, state: int) -> tuple[list[Entry], int]:
    """The errors in these lines, and how many characters at the end must be read again with what follows."""
    stretch, found, done = _Stretch(text), [], 0
    for number in sorted(set(_suspects(text))):
        if number < done:
            continue
        line = stretch[number]
        if (record := lines.as_object(line)) is not None:
            if told := structured.error_in(record):
                found.append(Entry(told, line[: lines.LONGEST]))
        elif unfolded := lines.unfolded(line):
            if lines.begins_error(unfolded[0]):
                found.append(Entry(unfolded))
        elif lines.begins_error(line[: lines.LONGEST]) or lines.heads_stack(line, stretch[number + 1]):
            entry = _Gathering(stretch, number)
            if entry.may_grow and state < (ENDED if entry.is_cut_short else PAUSED):
                return found, stretch.length_from(number)
            found.append(Entry(entry.lines))
            done = entry.end
    last = len(stretch.raw) - 1
    may_head_stack = state == GROWING and last >= done and not lines.level_of(stretch[last][: lines.LONGEST])
    return found, stretch.length_from(last) if may_head_stack and stretch[last][:1] != "{" else 0


def _suspects(text: str) -> Iterator[int]:
    """The numbers of the lines that have a sign of an error, or a frame under them."""
    lowered = b"\n" + text.encode("utf-8", "replace").lower()
    places = [found.start() for sign in lines.PATTERN_SIGNS for found in sign.finditer(lowered)]
    for sign in map(str.encode, lines.SIGNS):
        places += _once_a_line(sign, lowered)
    for sign in lines.FRAME_SIGNS:
        places += (max(lowered.rfind(b"\n", 0, at) - 1, 0) for at in _once_a_line(sign, lowered))
    number, counted = -1, 0
    for at in sorted(places):
        number, counted = number + lowered.count(b"\n", counted, at + 1), at + 1
        yield number


def _once_a_line(sign: bytes, text: bytes) -> Iterator[int]:
    at = text.find(sign)
    while at >= 0:
        yield at
        at = text.find(sign, text.find(b"\n", at))


class _Gathering:
    """The lines of the error that begins at `start`."""

    def __init__(self, stretch: _Stretch, start: int) -> None:
        first = stretch[start][: lines.LONGEST]
        self.lines, self.end, self.may_grow = [first], start + 1, True
        self._in_traceback = self._has_trace = first.endswith(TRACEBACK)
        self._has_exception = bool(lines.EXCEPTION.match(first))
        # Some programs log a traceback line by line, each after a time and a level.
        self._margin = first.removesuffix(TRACEBACK).translate(_DIGITS) if self._in_traceback else ""
        self._gather(stretch)

    @property
    def is_cut_short(self) -> bool:
        last = self.lines[-1]
        return (self._in_traceback and not last.endswith("---")) or last.startswith(_CHAINED)

    def _gather(self, stretch: _Stretch) -> None:
        intruders = 0
        for number in range(self.end, len(stretch.raw)):
            line = self._without_margin(stretch[number])
            if not line.strip():
                if number - self.end < _MAX_BLANKS:
                    continue
            elif self._takes(line, stretch, number):
                self.lines.append(line[: lines.LONGEST])
                self.end = number + 1
                continue
            elif self._in_traceback and intruders < _MAX_INTRUDERS and not lines.begins_error(line):
                intruders += 1
                continue
            # Bare last lines may turn out to have more of the trace under them.
            self.may_grow = number + len(stretch.bare_from(number)) == len(stretch.raw)
            return

    def _without_margin(self, line: str) -> str:
        if self._margin.strip(" +|") and f"{line} "[: len(self._margin)].translate(_DIGITS) == self._margin:
            return line[len(self._margin) :]
        return line

    def _takes(self, line: str, stretch: _Stretch, number: int) -> bool:
        last = self.lines[-1]
        if line[0] in " \t":
            if traces.is_frame(line):
                self._has_trace = True
                return True
            # Some loggers pad their levels on the left.
            return self._has_trace or line.startswith(("\t", "    ")) or not lines.is_record(line.lstrip())
        if line == TRACEBACK:
            if self._has_trace and not last.startswith(_CHAINED):
                return False
            self._in_traceback = self._has_trace = True
            return True
        if line.startswith(_CHAINED) or _GOES_ON.match(line):
            return True
        if lines.is_record(line):
            return False
        if self._in_traceback:
            self._in_traceback, self._has_exception = False, True
            return True
        if lines.EXCEPTION.match(line):
            is_first, self._has_exception = not (self._has_exception or self._has_trace), True
            return is_first
        if lines.begins_error(line):
            return False
        if "panicked at" in last and last.endswith(":"):
            return True  # the message of a Rust panic
        following = stretch.bare_from(number + 1)
        if not self._has_trace:
            return any(map(traces.is_frame, following))  # more of a message that has a trace under it
        # A function in a Go trace, or more of a Python exception's message.
        is_function = any(map(traces.is_frame, following[:1])) and not lines.heads_stack(line, following[0])
        return is_function or any(each.startswith(_CHAINED) for each in following)
