"""The file or folder being imported. All reading goes through here, so the limits hold for every format."""

import codecs
import io
import os
from collections.abc import Iterator
from fnmatch import fnmatchcase
from functools import cached_property
from pathlib import Path
from typing import Any, BinaryIO

from nafuda.base.errors import BadInput
from nafuda.base.files import decode, detect_encoding
from nafuda.base.record import Record
from nafuda.base.text import storable
from nafuda.transfer.formats.common.json_files import (
    MAX_DEPTH,
    parse_json,
    parse_yaml,
    split_front_matter,
    too_deep,
)
from nafuda.transfer.records import Skipped

MAX_BYTES = 2**30
MAX_LINE = 16 * 2**20
HEAD = 2**17
_NEVER_ENTERED = frozenset({".git", "node_modules", ".venv", "__pycache__", "__MACOSX"})


class Meter:
    """How much of one import has been read, for its limit and its progress bar."""

    def __init__(self) -> None:
        self.sizes: dict[Path, int] = {}
        self.total = self.done = 0

    def admit(self, path: Path, where: str) -> None:
        if path not in self.sizes:
            self.sizes[path] = path.stat().st_size
            self.total += self.sizes[path]
        if self.total > MAX_BYTES:
            raise too_large(where)


def too_large(where: str) -> BadInput:
    return BadInput(f"{where} takes the import past its limit of 1 GiB unpacked. Import it in parts.")


class Destination(Record):
    """The project being imported into, for a source that holds the memories of several."""

    root: str = ""
    repository: str | None = None


class Source:
    """A path that may not exist. `where` is its name in messages; links out of `root` read as absent."""

    root: Path
    meter: Meter
    _base: Path

    def __init__(self, path: Path, where: str = "", within: "Source | None" = None):
        self.path = Path(os.path.abspath(path))
        self.name, self.suffix = self.path.name, self.path.suffix.lower()
        self.where = where or storable(self.name)
        self.destination = Destination()
        self._named = within is None
        if within is None:
            self.root, self.meter = path.resolve() if path.is_dir() else path.resolve().parent, Meter()
            self._base = self.path if path.is_dir() else self.path.parent  # the root as it was typed
        else:
            self.root, self.meter, self._base = within.root, within.meter, within._base

    def __truediv__(self, relative: str) -> "Source":
        """What is at a relative path, in whatever letter case it was saved."""
        path = self.path
        for part in storable(relative).replace("\\", "/").split("/"):
            if not os.path.lexists(path / part):
                part = next((name for name in _names_in(path) if name.lower() == part.lower()), part)
            path /= part
        return self._at(path)

    def _at(self, path: Path) -> "Source":
        return Source(path, storable(os.path.relpath(path, self._base)), within=self)

    @property
    def parent(self) -> "Source":
        return self._at(self.path.parent)

    @cached_property
    def is_inside(self) -> bool:
        return self._named or Path(os.path.realpath(self.path)).is_relative_to(self.root)

    @property
    def is_file(self) -> bool:
        return os.path.isfile(self.path) and self.is_inside

    @property
    def is_dir(self) -> bool:
        return os.path.isdir(self.path) and self.is_inside

    def children(self, pattern: str = "*", most: int | None = None) -> list["Source"]:
        """What is directly in this folder, by name."""
        names = sorted(name for name in _names_in(self.path) if _matches(name, pattern))
        return [child for name in names[:most] if (child := self._at(self.path / name)).is_inside]

    def files(self, pattern: str = "*") -> Iterator["Source"]:
        """The files at any depth whose names match, in order; or this file, whatever it is called."""
        if self.is_file:
            yield self
        for folder, folders, names in os.walk(self.path):
            if folder.count(os.sep) - str(self.path).count(os.sep) > MAX_DEPTH:
                raise too_deep(self.where)
            folders[:] = sorted(set(folders) - _NEVER_ENTERED)
            for name in sorted(names):
                if _matches(name, pattern) and (file := self._at(Path(folder, name))).is_file:
                    yield file

    def links_out(self, *relatives: str) -> list[Skipped]:
        """A report of those paths that read as absent only because they lead out of the import."""
        outside = [path for name in relatives if not (path := self / name).is_inside and path.path.exists()]
        return [Skipped(path.where, "is a link to somewhere outside the import") for path in outside]

    def is_not(self, what: str, sign: str) -> BadInput:
        return BadInput(f"{self.where} is not {what}: it has no {sign}. Check the path and the format.")

    def head(self) -> str:
        """The first 128 KiB as text, for `detect`. It never fails: a folder or a missing file gives ""."""
        return self._head

    @cached_property
    def _head(self) -> str:
        try:
            with self.open() as file:
                data = file.read(HEAD)
        except BadInput:
            return ""
        return (
            data.decode(detect_encoding(data), "replace").replace("\r\n", "\n").replace("\r", "\n").lstrip()
        )

    def first_json(self) -> dict[str, Any]:
        """The object on the first line, for `detect`; or an empty one."""
        try:
            value = parse_json(self.head().partition("\n")[0], self.where)
        except BadInput:
            return {}
        return value if isinstance(value, dict) else {}

    def open(self) -> BinaryIO:
        if not self.is_file:
            problem = "is a folder, not a file" if self.is_dir else "is missing, or links out of the import"
            raise BadInput(f"{self.where} {problem}. Check the path and the format.")
        try:
            self.meter.admit(self.path, self.where)
            return self.path.open("rb")
        except OSError as error:
            raise BadInput(f"{self.where} cannot be read: {error.strerror}. Check its permissions.") from None

    def data(self) -> bytes:
        with self.open() as file:
            data = file.read()
        self.meter.done += len(data)
        return data

    def text(self) -> str:
        return decode(self.data(), self.where)

    def json(self) -> Any:
        return parse_json(self.text(), self.where)

    def yaml(self) -> dict[str, Any]:
        return parse_yaml(self.text(), self.where)

    def front_matter(self) -> tuple[dict[str, Any], str]:
        return split_front_matter(self.text(), self.where)

    def json_lines(self) -> Iterator[tuple[str, Any]]:
        """The place and the value of each line that is not blank, in flat memory."""
        for number, line in enumerate(self._lines(), 1):
            where = f"{self.where}, line {number}"
            if len(line) > MAX_LINE:
                raise BadInput(f"{where} is longer than the limit of 16 MiB. Put one record on each line.")
            if _UNDECODABLE in line:
                raise BadInput(f"{where}: this is not UTF-8 or UTF-16 text. Save it as UTF-8.")
            if line := line.rstrip().lstrip("\ufeff"):  # files that were joined have a mark on inner lines
                yield where, parse_json(line, self.where, number)

    def _lines(self) -> Iterator[str]:
        with self.open() as file:
            encoding, before = detect_encoding(file.read(4)), self.meter.done
            file.seek(0)
            text = io.TextIOWrapper(file, encoding, "nafuda-mark")
            while line := text.readline(MAX_LINE + 1):
                self.meter.done = before + file.tell()
                yield line


# Decoding runs ahead of the lines, so a bad byte is marked, and reported when its own line comes.
_UNDECODABLE = "\udfff"
codecs.register_error("nafuda-mark", lambda error: (_UNDECODABLE, getattr(error, "end", 0)))


def _names_in(folder: Path) -> list[str]:
    try:
        return os.listdir(folder)
    except OSError:
        return []


def _matches(name: str, pattern: str) -> bool:
    return fnmatchcase(name.lower(), pattern.lower()) and not name.startswith("._")
