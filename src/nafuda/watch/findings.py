"""Reading what a checker printed: ruff, mypy, pytest, compilers, and whatever says `file:line: message`."""

import json
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain, islice
from typing import Any

from nafuda.base.record import Record
from nafuda.base.secrets import mask
from nafuda.base.text import clip, one_line, printable, storable

MOST = 4000
_LONGEST_LINE = 2000
_LAST_LINES = 20

_COLOUR = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]|\x1b\]8;[^\x07\x1b]*(?:\x07|\x1b\\)")
_PLACED = re.compile(
    r"\s*([^\s:][^:]*?)(?::(?:cell \d+:)?(\d+)(?::\d+)*(?::| - | )|\((\d+)(?:,\d+)?\): ?)\s*(\S.*)"
)
_ARROW = re.compile(r"\s*--> ([^:]+):(?:cell \d+:)?(\d+)")  # under its message, as ruff and rustc have it
_UNDER_FILE = re.compile(r"\s+(\d+):\d+\s+((?:error|warning|[A-Z]+\d+)\s.*)")  # as in ESLint
_GITHUB = re.compile(r"::(?:error|warning) (?:[^:]*?,)?file=([^,:]+)(?:,line=(\d+))?[^:]*::(.+)")
_WHOLE_FILE = re.compile(r"[Ww]ould reformat:? (.+)|([^\s:]+): (error: .*)")
_PYTEST_END = re.compile(r"^[= ]*\d+ (?:passed|failed|errors?|skipped|deselected)\b.* in [\d.]+s\b", re.M)
_PYTEST_FAILURE = re.compile(r"(FAILED|ERROR) ([^:]+?\.\w+)(?:::(.+?))?(?: - (.*))?$")
_JSON_START = re.compile(r'^(?:\[\s*)?\{\s*"', re.M)
_FILE_FIELDS = ("filename", "file", "path", "filePath")
_NUMBER = re.compile(r"\b(?:0x[0-9a-f]+|\d+(?:\.\d+)?m?s?)\b")


class Finding(Record):
    file: str  # from the project's root; empty if the check failed and named no file
    line: int
    message: str
    gist: str  # what stays the same while the lines round it change

    def __str__(self) -> str:
        place = f"{self.file}:{self.line}: " if self.line else f"{self.file}: " if self.file else ""
        return place + self.message


def read(output: str, root: str) -> list[Finding]:
    """The findings that name a file of the project."""
    output = _COLOUR.sub("", storable(output)).removeprefix("\ufeff")
    lines = [line[:_LONGEST_LINE].rstrip() for line in output.splitlines()]
    is_pytest = _PYTEST_END.search(output) or "short test summary info" in output
    found: dict[Finding, None] = {}
    told = _of_pytest(lines) if is_pytest else chain(_of_json(output), _of_checker(lines))
    for path, line, message, gist in told:
        if len(found) < MOST and (file := _in_project(path, root)):
            message = clip(one_line(mask(message)[0]), 200)
            found[Finding(file, line, message, clip(gist, 200) or _NUMBER.sub("#", message))] = None
    return list(found)


def failure(what: str, output: str) -> Finding:
    """For a check that failed and named no file."""
    lines = printable(mask(_COLOUR.sub("", storable(output[-16_000:])))[0]).strip().split("\n")[-_LAST_LINES:]
    ending = "".join(f"\n    {clip(line, 200)}" for line in lines if line.strip())
    return Finding("", 0, what + ending, what)


def _of_pytest(lines: list[str]) -> Iterator[tuple[str, int, str, str]]:
    """Only its summary counts: the places in its tracebacks and warnings are not findings."""
    for line in lines:
        if found := _PYTEST_FAILURE.match(line):
            test = f"{found[3] or 'collection'} {'failed' if found[1] == 'FAILED' else 'had an error'}"
            yield found[2], 0, f"{test}: {found[4]}" if found[4] else test, mask(test)[0]


def _of_json(output: str) -> Iterator[tuple[str, int, str, str]]:
    """One list of objects, or an object to a line, as ruff, mypy, pylint and ESLint can print."""
    decoder, end = json.JSONDecoder(), 0
    for start in islice(_JSON_START.finditer(output), 2 * MOST):
        if start.start() >= end:
            with suppress(ValueError, RecursionError):
                value, end = decoder.raw_decode(output, start.start())
                yield from _of_objects(value if isinstance(value, list) else [value])


def _of_objects(items: list[Any], within: str = "") -> Iterator[tuple[str, int, str, str]]:
    for item in items:
        if not isinstance(item, dict) or "level" in item:  # that is a line of some log
            continue
        path = next((item[name] for name in _FILE_FIELDS if isinstance(item.get(name), str)), within)
        if isinstance(item.get("messages"), list):
            yield from _of_objects(item["messages"], path)
        elif path and isinstance(item.get("message"), str) and item.get("severity") != "note":
            line = item["location"].get("row") if isinstance(item.get("location"), dict) else item.get("line")
            rule = item.get("code") or item.get("ruleId") or item.get("symbol") or ""
            message = storable(f"{rule} {item['message']}"[:_LONGEST_LINE])
            yield storable(path), line if type(line) is int and 0 < line < 10**9 else 0, message, ""


def _of_checker(lines: list[str]) -> Iterator[tuple[str, int, str, str]]:
    heading = ""
    for line in lines:
        if found := _ARROW.match(line):
            if not heading.startswith(("note", "help")):
                yield found[1], int(found[2][:9]), heading.replace(" [*]", ""), ""
        elif found := _GITHUB.match(line):
            said = found[3].partition("%0A")[0]
            message = placed[4] if (placed := _PLACED.match(said)) else said
            yield found[1], int((found[2] or "0")[:9]), message, ""
        elif found := _UNDER_FILE.match(line):
            yield heading.rstrip(":"), int(found[1][:9]), found[2].replace(" [*]", ""), ""
        elif found := _PLACED.match(line):
            if not found[4].startswith("note:"):
                yield found[1], int((found[2] or found[3])[:9]), found[4].replace(" [*]", ""), ""
        elif found := _WHOLE_FILE.match(line):
            yield found[1] or found[2], 0, found[3] or "would be reformatted", ""
        elif line[:1].strip():
            heading = line


def _in_project(path: str, root: str) -> str | None:
    whole = os.path.normpath(os.path.join(root, path.replace("\\", "/")))
    if not whole.startswith(f"{root}/"):
        return None
    file = whole.removeprefix(f"{root}/")
    # A file that is not there may still be meant, unless this is a time or a sentence.
    return (
        one_line(file)
        if os.path.isfile(whole) or re.fullmatch(r"[\w.@+-]+(?:/[\w.@+-]+)+\.[a-z]+", file)
        else None
    )
