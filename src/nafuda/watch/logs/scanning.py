"""Finding the errors in a chunk of a log, each with the trace that belongs to it.

Nothing is remembered between chunks. An error that may still grow is left unread, so a position in the file is
the only state. For speed, a substring search picks the candidate lines, and only those are parsed.
"""

import re
from collections.abc import Iterator
from itertools import takewhile
from typing import NamedTuple

from nafuda.watch.logs import lines, traces
from nafuda.watch.logs.lines import KEYWORDS, MAX_LINE_CHARS, TRACEBACK

# The states of a log, in order of how certain it is that its last error is complete.
GROWING = 0  # it is being written to
PAUSED = 1  # the last error is complete, unless it plainly breaks off
ENDED = 2  # nothing more is coming

_ERROR_HINTS = [hint.encode() for hint in KEYWORDS["error_hints"]]
_LEVEL_HINTS = (re.compile(rb'level[\\": ]+[56]0'), re.compile(rb"\n[ef][01]\d{3} "))  # pino's, and klog's
_FRAME_HINTS = (b"    at ", b"\tat ")  # these make a candidate of the line before

_CHAINED_EXCEPTION = ("During handling of the above exception", "The above exception was the direct cause")
_CONTINUATION = re.compile(
    r"Caused by\b|Suppressed: |goroutine \d+ .*\[|\[signal |created by |exit status \d|stack backtrace:"
    r"|note: (?:run with|Some details)|Stack trace:|#\d+ |Stack \(most recent|[\])}]+,?$|\S+:\d+:in [`']"
    r"|(?:future|task|handle|protocol|transport): <"  # asyncio's
    r"|(?:\d{4}-\d\d-\d\d .{8,100}? )?(?:DETAIL|HINT|CONTEXT|STATEMENT|QUERY):  "  # PostgreSQL's
)
_ZERO_DIGITS = str.maketrans("123456789", "0" * 9)
_MAX_BLANK_LINES = 2
_MAX_MESSAGE_LINES = 12  # between an exception's first line and the rest of its trace
_MAX_INTERLEAVED_LINES = 5  # from other threads, within one traceback


class ErrorEntry(NamedTuple):
    """One error in a log."""

    lines: list[str]
    source: str = ""  # the JSON record that the lines were taken from


def scan(text: str, state: int) -> tuple[list[ErrorEntry], int]:
    """Return the errors in these complete lines, and how many characters at the end must be scanned again."""
    chunk = _Chunk(text)
    entries: list[ErrorEntry] = []
    consumed = 0  # lines
    for number in sorted(set(_candidate_lines(text))):
        if number < consumed:
            continue
        line = chunk[number]
        if (record := lines.parse_json(line)) is not None:
            if error_lines := lines.json_error_lines(record):
                entries.append(ErrorEntry(error_lines, line[:MAX_LINE_CHARS]))
        elif trace := lines.split_escaped_trace(line):
            if lines.begins_error(trace[0]):
                entries.append(ErrorEntry(trace))
        elif lines.begins_error(line[:MAX_LINE_CHARS]) or lines.begins_stack(line, chunk[number + 1]):
            error = _MultilineError(chunk, number)
            if error.may_grow and state < (ENDED if error.is_unfinished else PAUSED):
                return entries, chunk.length_from(number)
            entries.append(ErrorEntry(error.lines))
            consumed = error.end

    # A last line with no level may turn out to have a stack under it.
    last = len(chunk) - 1
    if state == GROWING and last >= consumed:
        line = chunk[last][:MAX_LINE_CHARS]
        if not line.startswith("{") and not lines.find_level(line):
            return entries, chunk.length_from(last)
    return entries, 0


def _candidate_lines(text: str) -> Iterator[int]:
    """Yield the numbers of the lines that have a hint of an error, or a stack frame under them."""
    haystack = b"\n" + text.encode("utf-8", "replace").lower()
    offsets = [match.start() for hint in _LEVEL_HINTS for match in hint.finditer(haystack)]
    for hint in _ERROR_HINTS:
        offsets += _find_once_per_line(hint, haystack)
    for hint in _FRAME_HINTS:
        offsets += (max(haystack.rfind(b"\n", 0, at) - 1, 0) for at in _find_once_per_line(hint, haystack))
    number, counted = -1, 0
    for offset in sorted(offsets):
        number += haystack.count(b"\n", counted, offset + 1)
        counted = offset + 1
        yield number


def _find_once_per_line(needle: bytes, haystack: bytes) -> Iterator[int]:
    offset = haystack.find(needle)
    while offset >= 0:
        yield offset
        offset = haystack.find(needle, haystack.find(b"\n", offset))


class _Chunk:
    """Complete lines, each unwrapped when it is first looked at. A line past the end is empty."""

    def __init__(self, text: str) -> None:
        self._raw = text.split("\n")[:-1]
        self._unwrapped: dict[int, str] = {}

    def __len__(self) -> int:
        return len(self._raw)

    def __getitem__(self, number: int) -> str:
        if number not in self._unwrapped:
            self._unwrapped[number] = lines.unwrap(self._raw[number]) if number < len(self._raw) else ""
        return self._unwrapped[number]

    def length_from(self, number: int) -> int:
        """Return the number of characters from the start of a line to the end of the chunk."""
        return sum(len(line) + 1 for line in self._raw[number:])

    def message_lines_from(self, number: int) -> list[str]:
        """Return the lines that may continue a message: those before the next record or error."""
        ahead = (self[each] for each in range(number, min(number + _MAX_MESSAGE_LINES, len(self))))
        return list(
            takewhile(lambda line: not (lines.begins_record(line) or lines.begins_error(line)), ahead)
        )


class _MultilineError:
    """Collects the lines of the error that begins at line `start`."""

    def __init__(self, chunk: _Chunk, start: int) -> None:
        first = chunk[start][:MAX_LINE_CHARS]
        self.lines = [first]
        self.end = start + 1  # the number of the line after its last
        self.may_grow = True  # nothing in the chunk shows that it has ended
        self._chunk = chunk
        self._in_traceback = self._has_trace = first.endswith(TRACEBACK)
        self._has_exception = bool(lines.EXCEPTION.match(first))
        # Some programs log a traceback line by line, each after a time and a level.
        self._prefix = first.removesuffix(TRACEBACK).translate(_ZERO_DIGITS) if self._in_traceback else ""
        self._collect()

    @property
    def is_unfinished(self) -> bool:
        """Whether it breaks off in the middle of a Python traceback."""
        last = self.lines[-1]
        return (self._in_traceback and not last.endswith("---")) or last.startswith(_CHAINED_EXCEPTION)

    def _collect(self) -> None:
        interleaved = 0
        for number in range(self.end, len(self._chunk)):
            line = self._strip_prefix(self._chunk[number])
            if not line.strip():
                if number - self.end < _MAX_BLANK_LINES:
                    continue
            elif self._accept(line, number):
                self.lines.append(line[:MAX_LINE_CHARS])
                self.end = number + 1
                continue
            elif self._in_traceback and interleaved < _MAX_INTERLEAVED_LINES and not lines.begins_error(line):
                interleaved += 1
                continue
            # Bare lines at the end of the chunk may turn out to have more of the trace under them.
            self.may_grow = number + len(self._chunk.message_lines_from(number)) == len(self._chunk)
            return

    def _strip_prefix(self, line: str) -> str:
        length = len(self._prefix)
        if self._prefix.strip(" +|") and f"{line} "[:length].translate(_ZERO_DIGITS) == self._prefix:
            return line[length:]
        return line

    def _accept(self, line: str, number: int) -> bool:
        """Return whether a line belongs to this error, and track which part of the error it is."""
        previous = self.lines[-1]
        if line[0] in " \t":
            if traces.is_frame(line):
                self._has_trace = True
                return True
            # Some loggers pad their levels on the left.
            return (
                self._has_trace or line.startswith(("\t", "    ")) or not lines.begins_record(line.lstrip())
            )
        if line == TRACEBACK:
            if self._has_trace and not previous.startswith(_CHAINED_EXCEPTION):
                return False
            self._in_traceback = self._has_trace = True
            return True
        if line.startswith(_CHAINED_EXCEPTION) or _CONTINUATION.match(line):
            return True
        if lines.begins_record(line):
            return False
        if self._in_traceback:  # the first unindented line is the exception
            self._in_traceback = False
            self._has_exception = True
            return True
        if lines.EXCEPTION.match(line):
            is_first = not (self._has_exception or self._has_trace)
            self._has_exception = True
            return is_first
        if lines.begins_error(line):
            return False
        return traces.is_rust_panic(previous) or self._leads_to_trace(line, number)

    def _leads_to_trace(self, line: str, number: int) -> bool:
        """Return whether the lines after a bare line show that it is still part of the error."""
        ahead = self._chunk.message_lines_from(number + 1)
        if not self._has_trace:
            return any(map(traces.is_frame, ahead))
        is_go_function = bool(ahead) and traces.is_frame(ahead[0]) and not lines.begins_stack(line, ahead[0])
        return is_go_function or any(each.startswith(_CHAINED_EXCEPTION) for each in ahead)
