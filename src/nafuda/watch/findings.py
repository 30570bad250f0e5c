"""Parsing what a checker printed: ruff, mypy, pytest, compilers, and anything that says `file:line: message`."""

import json
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain, islice
from typing import Any, NamedTuple

from nafuda.base.record import Record
from nafuda.base.secrets import mask
from nafuda.base.text import clip, one_line, printable, storable, strip_ansi

MAX_FINDINGS = 4000
_MAX_LINE_CHARS = 2000
_MAX_MESSAGE_BYTES = 200
# How much of its output is shown for a check that named no file.
_FAILURE_TAIL_CHARS = 16_000
_FAILURE_TAIL_LINES = 20

_FILE_LINE_MESSAGE = re.compile(
    r"\s*([^\s:][^:]*?)(?::(?:cell \d+:)?(\d+)(?::\d+)*(?::| - | )|\((\d+)(?:,\d+)?\): ?)\s*(\S.*)"
)
_ARROW = re.compile(r"\s*--> ([^:]+):(?:cell \d+:)?(\d+)")  # under its message, as in ruff and rustc
_UNDER_FILE = re.compile(r"\s+(\d+):\d+\s+((?:error|warning|[A-Z]+\d+)\s.*)")  # as in ESLint
_GITHUB_ANNOTATION = re.compile(r"::(?:error|warning) (?:[^:]*?,)?file=([^,:]+)(?:,line=(\d+))?[^:]*::(.+)")
_WHOLE_FILE = re.compile(r"[Ww]ould reformat:? (.+)|([^\s:]+): (error: .*)")
_PYTEST_TOTALS = re.compile(r"^[= ]*\d+ (?:passed|failed|errors?|skipped|deselected)\b.* in [\d.]+s\b", re.M)
_PYTEST_FAILURE = re.compile(r"(FAILED|ERROR) ([^:]+?\.\w+)(?:::(.+?))?(?: - (.*))?$")
_JSON_START = re.compile(r'^(?:\[\s*)?\{\s*"', re.M)
_JSON_PATH_FIELDS = ("filename", "file", "path", "filePath")
_NUMBER = re.compile(r"\b(?:0x[0-9a-f]+|\d+(?:\.\d+)?m?s?)\b")
_PLAUSIBLE_PATH = re.compile(r"[\w.@+-]+(?:/[\w.@+-]+)+\.[a-z]+")


class Finding(Record):
    """One problem that a check reported."""

    file: str  # relative to the project's root; empty if the check failed and named no file
    line: int
    message: str
    signature: str  # identifies it from run to run, while line numbers change

    def __str__(self) -> str:
        if self.line:
            return f"{self.file}:{self.line}: {self.message}"
        return f"{self.file}: {self.message}" if self.file else self.message


class _RawFinding(NamedTuple):
    path: str
    line: int
    message: str
    signature: str = ""  # by default, the message without its numbers


def parse(output: str, root: str) -> list[Finding]:
    """Return the distinct findings that name a file of the project at `root`."""
    output = strip_ansi(storable(output)).removeprefix("\ufeff")
    lines = [line[:_MAX_LINE_CHARS].rstrip() for line in output.splitlines()]
    is_pytest = _PYTEST_TOTALS.search(output) or "short test summary info" in output
    findings: dict[Finding, None] = {}  # an ordered set
    for raw in _parse_pytest(lines) if is_pytest else chain(_parse_json(output), _parse_text(lines)):
        if len(findings) >= MAX_FINDINGS:
            break
        if file := _project_path(raw.path, root):
            message = clip(one_line(mask(raw.message)[0]), _MAX_MESSAGE_BYTES)
            signature = clip(raw.signature, _MAX_MESSAGE_BYTES) or _NUMBER.sub("#", message)
            findings[Finding(file, raw.line, message, signature)] = None
    return list(findings)


def from_failure(summary: str, output: str) -> Finding:
    """Return the finding for a check that failed and named no file: a summary, and the end of its output."""
    tail, _ = mask(strip_ansi(storable(output[-_FAILURE_TAIL_CHARS:])))
    lines = printable(tail).strip().split("\n")[-_FAILURE_TAIL_LINES:]
    details = "".join(f"\n    {clip(line, _MAX_MESSAGE_BYTES)}" for line in lines if line.strip())
    return Finding("", 0, summary + details, summary)


def _parse_pytest(lines: list[str]) -> Iterator[_RawFinding]:
    """Read only the summary: the locations in tracebacks and warnings are not findings."""
    for line in lines:
        if match := _PYTEST_FAILURE.match(line):
            status, path, test, reason = match.groups()
            summary = f"{test or 'collection'} {'failed' if status == 'FAILED' else 'had an error'}"
            yield _RawFinding(path, 0, f"{summary}: {reason}" if reason else summary, mask(summary)[0])


def _parse_json(output: str) -> Iterator[_RawFinding]:
    """Read one list of objects, or an object on each line, as ruff, mypy, pylint and ESLint can print."""
    decoder = json.JSONDecoder()
    end = 0
    for match in islice(_JSON_START.finditer(output), 2 * MAX_FINDINGS):
        if match.start() >= end:
            with suppress(ValueError, RecursionError):
                value, end = decoder.raw_decode(output, match.start())
                yield from _parse_json_items(value if isinstance(value, list) else [value])


def _parse_json_items(items: list[Any], parent_path: str = "") -> Iterator[_RawFinding]:
    for item in items:
        if not isinstance(item, dict) or "level" in item:  # a level makes it a log record
            continue
        path = next(
            (item[name] for name in _JSON_PATH_FIELDS if isinstance(item.get(name), str)), parent_path
        )
        if isinstance(item.get("messages"), list):
            yield from _parse_json_items(item["messages"], path)
        elif path and isinstance(item.get("message"), str) and item.get("severity") != "note":
            line = item["location"].get("row") if isinstance(item.get("location"), dict) else item.get("line")
            rule = item.get("code") or item.get("ruleId") or item.get("symbol") or ""
            message = storable(f"{rule} {item['message']}"[:_MAX_LINE_CHARS])
            yield _RawFinding(storable(path), line if type(line) is int and 0 < line < 10**9 else 0, message)


def _parse_text(lines: list[str]) -> Iterator[_RawFinding]:
    heading = ""  # the last unindented line: a message above an arrow, or a file above its findings
    for line in lines:
        if match := _ARROW.match(line):
            if not heading.startswith(("note", "help")):
                yield _RawFinding(match[1], _line_number(match[2]), _strip_fix_marker(heading))
        elif match := _GITHUB_ANNOTATION.match(line):
            message = match[3].partition("%0A")[0]
            if inner := _FILE_LINE_MESSAGE.match(message):
                message = inner[4]
            yield _RawFinding(match[1], _line_number(match[2] or "0"), message)
        elif match := _UNDER_FILE.match(line):
            yield _RawFinding(heading.rstrip(":"), _line_number(match[1]), _strip_fix_marker(match[2]))
        elif match := _FILE_LINE_MESSAGE.match(line):
            if not match[4].startswith("note:"):
                yield _RawFinding(match[1], _line_number(match[2] or match[3]), _strip_fix_marker(match[4]))
        elif match := _WHOLE_FILE.match(line):
            yield _RawFinding(match[1] or match[2], 0, match[3] or "would be reformatted")
        elif line[:1].strip():
            heading = line


def _line_number(digits: str) -> int:
    return int(digits[:9])  # nine digits always fit the store's integers


def _strip_fix_marker(message: str) -> str:
    return message.replace(" [*]", "")  # ruff's


def _project_path(path: str, root: str) -> str | None:
    """Return the path relative to `root`, or None if it is no file of the project."""
    absolute = os.path.normpath(os.path.join(root, path.replace("\\", "/")))
    if not absolute.startswith(f"{root}/"):
        return None
    relative = absolute.removeprefix(f"{root}/")
    # A missing file may still be meant, but a time or a sentence before a colon is not.
    return one_line(relative) if os.path.isfile(absolute) or _PLAUSIBLE_PATH.fullmatch(relative) else None
