"""Parsing a stack trace, and finding which of the project's files its frames refer to."""

import math
import os
import re
import time
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import lru_cache
from itertools import islice
from typing import NamedTuple

from nafuda.base import globs
from nafuda.watch.logs.lines import EXCEPTION, KEYWORDS, TRACEBACK

_PYTHON_FRAME = re.compile(r'^[ \t|>]*File "([^"\n]+)", line (\d+)(?:, in (\S+))?', re.M)
_PYTEST_FRAME = re.compile(r"^(\S+\.py):(\d+):(?: in (\S+)$| [A-Z]|$)", re.M)
# Within a box, a long path is folded.
_BOXED_FRAME = re.compile(r"^((?:\S+\n){0,20}?\S*):\n?(\d+)(?:\s+in\s+(\S+))?$", re.M)
_JVM_FRAME = re.compile(r"\s+at (?:\S*/)?((?:[\w$]+\.)*)[\w$]+\.([\w$<>-]+)\(([\w$]+\.\w+):(\d+)\)")
_NODE_FRAME = re.compile(
    r"\s+at (?:(?:async )?([^(]*) \()?(?:file://)?((?:/|[A-Z]:\\)[^:]*):(\d+):\d+\)?(?: \{)?$"
)
FRAME = re.compile(r'[\s|]+(?:at |from |File "|\S+\.\w+:\d+)|\S+\.rb:\d+:in [`\']')
_FILE_AND_LINE = re.compile(
    r"(?<![\w./\\@~+-])([\w./\\@~+-]+\.[a-z]{1,5})(?::(?:line |\[)?|\(|(?: on)? line )(\d+)"
)
_FILE_ALONE = re.compile(r"(?:FAILED |ERROR\S* in |(?=\S+:\(\.text))([^\s:]+\.[a-z]{1,5})\b")
_NAMES_INNERMOST_FRAME = re.compile(r":in [`']|panicked at |\bPHP \w+ error|^\S+\.\w+[:(]\d")
_EXCEPTION_GROUP_MARGIN = re.compile(r"^ +[|+] ")

_DEPENDENCY_PATH = re.compile(
    r"(?:^|/)(?:site-packages|dist-packages|node_modules|vendor|gems|\.?venv|\.tox|\.cargo|\.rustup|pkg/mod"
    r"|lib(?:64)?/(?:python[\d.]+|ruby)|(?:local|lib)/go[\d.-]*/src)/|^/rustc/|@v\d|^<|^node:"
)
_GENERATED_FOLDERS = KEYWORDS["generated_folders"]
_MAX_INDEXED_FILES = 200_000
_INDEX_TTL_SECONDS = 60
_MAX_PARTS_FOR_BARE_NAME = 3  # as in /usr/app/main.py; in a deeper path, the name alone proves nothing


class Frame(NamedTuple):
    path: str
    line: int
    function: str = ""
    in_package: bool = False  # the path is relative to some source folder, as on the JVM


def is_rust_panic(line: str) -> bool:
    """Return whether this line announces a Rust panic whose message is on the next line."""
    return "panicked at" in line and line.endswith(":")


def parse_frames(lines: list[str]) -> tuple[Frame, ...]:
    """Return an error's frames, innermost first."""
    if len(lines) > 1:
        text = "\n".join(lines)
        boxed = "\n".join(line.strip(" │|") for line in lines if line.startswith(("  │", "  |")))
        pattern = _PYTEST_FRAME if "\nE " in text else _PYTHON_FRAME
        if found := pattern.findall(text) or _BOXED_FRAME.findall(boxed):
            return tuple(
                Frame(path.replace("\n", ""), int(at[:9]), name) for path, at, name in reversed(found)
            )
    # Other runtimes print the innermost frame first, but the root cause last.
    causes: list[list[Frame]] = [[]]
    for line in lines[1:]:
        if line.startswith("Caused by"):
            causes.append([])
        elif frame := _parse_frame(line):
            causes[-1].append(frame)
    frames = tuple(frame for cause in reversed(causes) for frame in cause)
    if not (first := _parse_frame(lines[0])):
        return frames
    # Ruby, Rust and PHP name the innermost frame in the first line; a logger names only its own caller.
    return (first, *frames) if _NAMES_INNERMOST_FRAME.search(lines[0]) else (*frames, first)


@lru_cache(maxsize=512)
def _parse_frame(line: str) -> Frame | None:
    if match := _JVM_FRAME.match(line):
        package, function, file, number = match.groups()
        return Frame(package.replace(".", "/") + file, int(number[:9]), function, in_package=True)
    if match := _NODE_FRAME.match(line):
        function, path, number = match.groups()
        return Frame(path, int(number[:9]), function or "")
    if match := _FILE_AND_LINE.search(line):
        return Frame(match[1], int(match[2][:9]))
    return Frame(match[1], 0) if (match := _FILE_ALONE.match(line)) else None


def find_headline(lines: list[str]) -> str:
    """Return the line that says what went wrong: the exception if there is one, or else the first."""
    if len(lines) == 1:
        return lines[0]
    for number in reversed(range(len(lines))):
        if lines[number].startswith("E  ") and not lines[number - 1].startswith("E"):  # as pytest marks it
            return lines[number][1:].strip()
        if lines[number].endswith(TRACEBACK):
            margin = "".join(_EXCEPTION_GROUP_MARGIN.findall(lines[number])).replace("+", "|")
            rest = (line.removeprefix(margin) for line in lines[number + 1 :])
            return next((line for line in rest if line[:1] not in " \t>"), lines[0])
    if is_rust_panic(lines[0]) or "Build failed with" in lines[0]:
        return f"{lines[0]} {lines[1].strip()}"
    return next(filter(EXCEPTION.match, map(str.strip, lines)), lines[0])


class SourceResolver:
    """Maps the paths in a trace to the project's files. The program may have run in a container or a worktree."""

    def __init__(self, root: str, owned: Iterable[str] = ()) -> None:
        """`owned` has the agents' globs, by which a file is recognised even if this checkout lacks it."""
        self._root = root.rstrip("/")
        self._owned = [glob for glob in owned if globs.specificity(glob)[0]]
        self._paths_by_name: dict[str, list[str]] = {}
        self._indexed_at = -math.inf

    def innermost(self, frames: tuple[Frame, ...]) -> tuple[str, int]:
        """Return the file and line of the first frame that is in the project, or else "" and 0."""
        paths = ((self.resolve(frame.path, in_package=frame.in_package), frame.line) for frame in frames)
        return next(((path, line) for path, line in paths if path), ("", 0))

    def resolve(self, path: str, *, in_package: bool = False) -> str | None:
        """Return the file that a path means, relative to the root. Longer suffixes of the path are tried first."""
        path = os.path.normpath(path.replace("\\", "/").replace("\0", ""))
        is_inside = path.startswith(f"{self._root}/")
        path = path.removeprefix(f"{self._root}/")
        if _DEPENDENCY_PATH.search(path):
            return None
        if is_inside:
            return path
        parts = [part for part in path.split("/") if part not in ("", "..")]
        suffixes = ["/".join(parts[start:]) for start in range(len(parts))]
        if in_package:
            suffixes = ["/".join(parts)]
        elif len(parts) > _MAX_PARTS_FOR_BARE_NAME:
            suffixes.pop()
        at_root = (suffix for suffix in suffixes if os.path.isfile(f"{self._root}/{suffix}"))
        owned = (suffix for suffix in suffixes if any(globs.matches(glob, suffix) for glob in self._owned))
        return next(at_root, None) or self._find_in_subfolder(suffixes) or next(owned, None)

    def _find_in_subfolder(self, suffixes: list[str]) -> str | None:
        """Return the only file with such a suffix, for a program that was built from a folder of the project."""
        if time.monotonic() - self._indexed_at > _INDEX_TTL_SECONDS:
            self._indexed_at, self._paths_by_name = time.monotonic(), defaultdict(list)
            for path in islice(_list_sources(self._root), _MAX_INDEXED_FILES):
                self._paths_by_name[os.path.basename(path)].append(path)
        for suffix in suffixes:
            namesakes = self._paths_by_name.get(os.path.basename(suffix), [])
            if matches := [path for path in namesakes if path.endswith(f"/{suffix}")]:
                return matches[0] if len(matches) == 1 else None
        return None


def _list_sources(root: str) -> Iterator[str]:
    for folder, folders, names in os.walk(root):
        folders[:] = [each for each in folders if each[0] != "." and each not in _GENERATED_FOLDERS]
        yield from (f"{folder}/{name}"[len(root) + 1 :] for name in names)
