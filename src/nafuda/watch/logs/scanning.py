"""Finding the errors in a chunk of a log, each with the trace that belongs to it.

Nothing is remembered between chunks. An error that may still grow is left unread, so a position in the file is
the only state. For speed, a substring search picks the candidate lines, and only those are parsed.
"""

import re
from collections.abc import Iterator
from itertools import dropwhile, takewhile
from typing import NamedTuple

from nafuda.watch.logs import lines, traces
from nafuda.watch.logs.lines import BUILD_SUMMARY, KEYWORDS, MAX_LINE_CHARS, TRACEBACK

# The states of a log, in order of how certain it is that its last error is complete.
GROWING = 0  # it is being written to
PAUSED = 1  # the last error is complete, unless it plainly breaks off
ENDED = 2  # nothing more is coming

# Each takes the rest of its line, so that a line is found once.
_ERROR_HINTS = [re.compile(f"{hint}.*".encode()) for hint in KEYWORDS["error_hints"]]
_FRAME_HINTS = (re.compile(b"  at .*"), re.compile(b"\tat .*"))  # these make a candidate of the line before

_CHAINED_EXCEPTION = ("During handling of the above exception", "The above exception was the direct cause")
_CONTINUATION = re.compile("|".join([*_CHAINED_EXCEPTION, *KEYWORDS["continuations"]]))
_SOURCE_EXCERPT = re.compile(r'(?:file://)?/\S+:\d+$|  File "')  # which Node and Python put above an error
# What a logger puts before each line of a trace, if it logs them one by one.
_LINE_PREFIX = re.compile(r".*(?=Traceback \(most recent call last\):$)|(?:[\d:. -]+ )?[EF][ /][^:]+: ")
_TEST_TITLE = re.compile(r"_{3,} .* _{3,}$|=+ FAILURES =+$")
_TEST_TOTALS = re.compile(r"[= ]*\d+ (?:failed|passed|error).* in \d")
_ZERO_DIGITS = str.maketrans("123456789", "0" * 9)
_MAX_BLANK_LINES = 2
_MAX_MESSAGE_LINES = 12  # between an exception's first line and the rest of its trace
_MAX_EXCERPT_LINES = 4
_MAX_LINES_TO_SUMMARY = 100  # from an error to the summary of its build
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
        line, end, found = chunk[number], number + 1, None
        if (record := lines.parse_json(line)) is not None:
            found = lines.json_error_lines(record)
        elif trace := lines.split_escaped_trace(line):
            found = trace if lines.begins_error(trace[0]) else None
        elif entries and number - consumed < _MAX_LINES_TO_SUMMARY and BUILD_SUMMARY.match(line):
            consumed = end
        elif _TEST_TITLE.match(line):
            found, end = _read_test_report(chunk, number)
            if end > len(chunk) and state == GROWING:
                return entries, chunk.length_from(number)
        elif (is_sure := lines.begins_error(line)) or lines.may_begin_error(line, chunk[end]):
            error, top = _MultilineError(chunk, number), max(number - _MAX_EXCERPT_LINES, consumed)
            if error.may_grow and state < (ENDED if error.is_unfinished else PAUSED):
                return entries, chunk.length_from(top)
            if is_sure or error.has_trace or traces.parse_frames(["", *error.lines[1:]]):
                above = (chunk[each] for each in range(top, number))
                excerpt = dropwhile(lambda line: not _SOURCE_EXCERPT.match(line), filter(None, above))
                found, end = [*excerpt, *error.lines] if error.has_exception else error.lines, error.end
        if found:
            entries.append(ErrorEntry(found, line[:MAX_LINE_CHARS] if record else ""))
            consumed = end

    # The last lines may turn out to have an exception or a stack under them.
    unread = _MAX_EXCERPT_LINES if state == GROWING else 0
    return entries, chunk.length_from(max(len(chunk) - unread, consumed))


def _read_test_report(chunk: "_Chunk", start: int) -> tuple[list[str] | None, int]:
    """Return pytest's report on one test, if that failed, and its end. Its output and the summary only repeat it."""
    report, has_failed = [], False
    for end in range(start + 1, len(chunk) + 2):
        report.append(chunk[end - 1][:MAX_LINE_CHARS])
        has_failed |= report[-1].startswith(("E  ", TRACEBACK))
        if _TEST_TITLE.match(line := chunk[end]) or _TEST_TOTALS.match(line):
            break
        if not has_failed and lines.LEADING_TIME.match(line):
            break  # the title was only a banner in some log
    details = takewhile(lambda line: not line.startswith(("--", "==")), report[1:])
    return [report[0], *filter(None, details)] if has_failed else None, end


def _candidate_lines(text: str) -> Iterator[int]:
    """Yield the numbers of the lines that have a hint of an error, or a stack frame under them."""
    haystack = b"\n" + text.replace("\xa0", " ").encode("utf-8", "replace").lower()
    offsets = [match.start() for hint in _ERROR_HINTS for match in hint.finditer(haystack)]
    frames = (match.start() for hint in _FRAME_HINTS for match in hint.finditer(haystack))
    offsets += (max(haystack.rfind(b"\n", 0, at) - 1, 0) for at in frames)
    number, counted = -1, 0
    for offset in sorted(offsets):
        number += haystack.count(b"\n", counted, offset + 1)
        counted = offset + 1
        yield number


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


class _MultilineError:
    """Collects the lines of the error that begins at line `start`."""

    def __init__(self, chunk: _Chunk, start: int) -> None:
        first = chunk[start][:MAX_LINE_CHARS]
        self.lines = [first]
        self.end = start + 1  # the number of the line after its last
        self.may_grow = True  # nothing in the chunk shows that it has ended
        self._chunk = chunk
        self._in_traceback = self.has_trace = first.endswith(TRACEBACK)
        self.has_exception = bool(lines.EXCEPTION.match(first))
        self._prefix = prefix[0].translate(_ZERO_DIGITS) if (prefix := _LINE_PREFIX.match(first)) else ""
        self._collect()

    @property
    def is_unfinished(self) -> bool:
        """Whether it breaks off in the middle of a Python traceback."""
        last = self.lines[-1]
        return (self._in_traceback and not last.endswith("---")) or last.startswith(_CHAINED_EXCEPTION)

    def _collect(self) -> None:
        interleaved = 0
        for number in range(self.end, len(self._chunk)):
            line = self._line(number)
            if self._in_traceback and self.lines[-1].startswith(("  ╰", "  └", "  +--")) and line[2:3] == " ":
                line = line.lstrip()  # the exception, under a box that is indented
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
            self.may_grow = number + len(self._message_lines_from(number)) == len(self._chunk)
            return

    def _message_lines_from(self, number: int) -> list[str]:
        """Return the lines that may continue a message: those before the next record or error."""
        ahead = map(self._line, range(number, min(number + _MAX_MESSAGE_LINES, len(self._chunk))))
        return list(takewhile(self._may_continue, ahead))

    def _may_continue(self, line: str) -> bool:
        if lines.begins_record(line):
            return bool(BUILD_SUMMARY.match(line))
        is_first_exception = self._prefix and not self.has_exception and lines.EXCEPTION.match(line)
        return bool(is_first_exception or BUILD_SUMMARY.match(line) or not lines.begins_error(line))

    def _line(self, number: int) -> str:
        line, length = self._chunk[number], len(self._prefix)
        if self._prefix.strip(" +|") and f"{line} "[:length].translate(_ZERO_DIGITS) == self._prefix:
            return line[length:]
        return line

    def _accept(self, line: str, number: int) -> bool:
        """Return whether a line belongs to this error, and track which part of the error it is."""
        previous = self.lines[-1]
        if line[0] in " \t":
            if traces.FRAME.match(line):
                self.has_trace = True
                return True
            # Some loggers pad their levels on the left.
            return self.has_trace or line.startswith(("\t", "    ")) or not lines.begins_record(line.lstrip())
        if line == TRACEBACK:
            if self.has_trace and not previous.endswith(("exception:", "occurred:")):
                return False
            self._in_traceback = self.has_trace = True
            return True
        if _CONTINUATION.match(line):
            return True
        if lines.begins_record(line) and not (self._in_traceback and lines.EXCEPTION.match(line)):
            return False
        if self._in_traceback:  # the first unindented line is the exception
            self._in_traceback = False
            self.has_exception = True
            return True
        if lines.EXCEPTION.match(line):
            is_first = not (self.has_exception or self.has_trace)
            self.has_exception = True
            return is_first
        if lines.begins_error(line):
            return False
        return traces.is_rust_panic(previous) or self._leads_to_trace(line, number)

    def _leads_to_trace(self, line: str, number: int) -> bool:
        """Return whether the lines after a bare line show that it is still part of the error."""
        ahead = self._message_lines_from(number + 1)
        if not self.has_trace:
            return any(map(traces.FRAME.match, ahead))
        under = ahead[0] if ahead else ""
        is_go_function = bool(traces.FRAME.match(under)) and not lines.may_begin_error(line, under)
        return is_go_function or any(each.startswith(_CHAINED_EXCEPTION) for each in ahead)
