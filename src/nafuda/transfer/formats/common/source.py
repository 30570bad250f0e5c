"""The file or folder being imported. All reading goes through here, so the limits hold for every format."""

import codecs
import io
import os
from collections.abc import Iterator
from fnmatch import fnmatchcase
from functools import cached_property
from pathlib import Path
from typing import BinaryIO, TextIO

from nafuda.base.errors import MAX_DEPTH, BadInput, too_deep
from nafuda.base.files import decode, detect_encoding
from nafuda.base.text import storable
from nafuda.transfer.records import Skipped

MAX_BYTES = 2**30
MAX_LINE_CHARACTERS = 16 * 2**20
_HEAD_BYTES = 2**17
_IGNORED_FOLDERS = frozenset({".git", "node_modules", ".venv", "__pycache__", "__MACOSX"})

# Decoding runs ahead of the lines, so a bad byte is marked, and reported only when its own line is reached.
_UNDECODABLE = "\udfff"
codecs.register_error("nafuda-mark", lambda error: (_UNDECODABLE, getattr(error, "end", 0)))


def too_large(where: str) -> BadInput:
    """Return the error for an import past `MAX_BYTES`."""
    return BadInput(f"{where} takes the import past its limit of 1 GiB unpacked. Import it in parts.")


class ReadMeter:
    """Counts the bytes of one import, for its limit and its progress bar."""

    def __init__(self) -> None:
        self.total = 0  # of the files opened so far
        self.done = 0
        self.expected = 0  # in all, where a format knows that before it reads a folder
        self.limit: int | None = MAX_BYTES
        self._counted: set[Path] = set()

    def add_file(self, path: Path, where: str) -> None:
        if path not in self._counted:
            self.total += path.stat().st_size
            self._counted.add(path)
        if self.limit and self.total > self.limit:
            raise too_large(where)


class Source:
    """A path within an import, which need not exist.

    `where` is its name in messages. A symbolic link that leads out of `root` reads as absent, except for the
    path that the person named, which is the one made without `within`.
    """

    root: Path
    meter: ReadMeter
    _unresolved_root: Path
    # The project being imported into, for a source that holds the memories of several.
    destination_root = ""
    destination_repository: str | None = None

    def __init__(self, path: Path, where: str = "", within: "Source | None" = None):
        self.path = Path(os.path.abspath(path))
        self.name = self.path.name
        self.suffix = self.path.suffix.lower()
        self.where = where or storable(self.name)
        self.is_top = within is None
        self.notices: list[str] = []  # for the report, from the format that reads it
        if within is None:
            self.root = path.resolve() if path.is_dir() else path.resolve().parent
            self.meter = ReadMeter()
            self._unresolved_root = self.path if path.is_dir() else self.path.parent
        else:
            self.root = within.root
            self.meter = within.meter
            self._unresolved_root = within._unresolved_root
            self.destination_root = within.destination_root

    def __truediv__(self, relative: str) -> "Source":
        """Return what is at a relative path, in whatever letter case it was saved."""
        path = self.path
        for part in storable(relative).replace("\\", "/").split("/"):
            if not os.path.lexists(path / part):
                part = next((name for name in _list_folder(path) if name.lower() == part.lower()), part)
            path /= part
        return self.at(path)

    def at(self, path: Path) -> "Source":
        """Return what is at an absolute path."""
        return Source(path, storable(os.path.relpath(path, self._unresolved_root)), within=self)

    @property
    def parent(self) -> "Source":
        return self.at(self.path.parent)

    @cached_property
    def is_inside(self) -> bool:
        return self.is_top or Path(os.path.realpath(self.path)).is_relative_to(self.root)

    @property
    def is_file(self) -> bool:
        return os.path.isfile(self.path) and self.is_inside

    @property
    def is_dir(self) -> bool:
        return os.path.isdir(self.path) and self.is_inside

    def children(self, pattern: str = "*", limit: int | None = None) -> list["Source"]:
        """Return what is directly in this folder and matches, sorted by name."""
        names = sorted(name for name in _list_folder(self.path) if _matches(name, pattern))
        return [child for name in names[:limit] if (child := self.at(self.path / name)).is_inside]

    def files(self, pattern: str = "*") -> Iterator["Source"]:
        """Yield the files at any depth whose names match, in order; or this file, whatever it is called."""
        if self.is_file:
            yield self
        for folder, subfolders, names in os.walk(self.path):
            if folder.count(os.sep) - str(self.path).count(os.sep) > MAX_DEPTH:
                raise too_deep(self.where)
            subfolders[:] = sorted(set(subfolders) - _IGNORED_FOLDERS)
            for name in sorted(names):
                if _matches(name, pattern) and (file := self.at(Path(folder, name))).is_file:
                    yield file

    def skipped_links(self, *relatives: str) -> list[Skipped]:
        """Report those of the paths that read as absent only because they lead out of the import."""
        paths = (self / relative for relative in relatives)
        outside = [path for path in paths if not path.is_inside and path.path.exists()]
        return [Skipped(path.where, "is a link to somewhere outside the import") for path in outside]

    def wrong_format(self, expected: str, missing: str) -> BadInput:
        """Return the error for a source that lacks the mark of its format."""
        return BadInput(
            f"{self.where} is not {expected}: it has no {missing}. Check the path and the format."
        )

    def open(self) -> BinaryIO:
        if not self.is_file:
            problem = "is a folder, not a file" if self.is_dir else "is missing, or links out of the import"
            raise BadInput(f"{self.where} {problem}. Check the path and the format.")
        try:
            self.meter.add_file(self.path, self.where)
            return self.path.open("rb")
        except OSError as error:
            raise BadInput(f"{self.where} cannot be read: {error.strerror}. Check its permissions.") from None

    def open_text(self) -> TextIO:
        """Open the file as text, with a replacement character for each byte that cannot be decoded."""
        encoding = detect_encoding(self.first_bytes(4))
        return io.TextIOWrapper(self.open(), encoding, "replace")

    def first_bytes(self, count: int) -> bytes:
        with self.open() as file:
            return file.read(count)

    def data(self) -> bytes:
        with self.open() as file:
            data = file.read()
        self.meter.done += len(data)
        return data

    def text(self) -> str:
        return decode(self.data(), self.where)

    def head(self) -> str:
        """Return the first 128 KiB as text, for `detect`. A folder or an unreadable file has none."""
        return self._head

    def lines(self) -> Iterator[tuple[int, str]]:
        """Yield each line with its number, without holding the file in memory."""
        done_before, encoding = self.meter.done, detect_encoding(self.first_bytes(4))
        with self.open() as file, io.TextIOWrapper(file, encoding, "nafuda-mark") as text:
            for number, line in enumerate(iter(lambda: text.readline(MAX_LINE_CHARACTERS + 1), ""), 1):
                where = f"{self.where}, line {number}"
                if len(line) > MAX_LINE_CHARACTERS:
                    raise BadInput(
                        f"{where} is longer than the limit of 16 MiB. Put one record on each line."
                    )
                if _UNDECODABLE in line:
                    raise BadInput(f"{where}: this is not UTF-8 or UTF-16 text. Save it as UTF-8.")
                self.meter.done = done_before + file.tell()
                yield number, line

    @cached_property
    def _head(self) -> str:
        try:
            data = self.first_bytes(_HEAD_BYTES)
        except BadInput:
            return ""
        text = data.decode(detect_encoding(data), "replace")  # the cut may fall inside a character
        return text.replace("\r\n", "\n").replace("\r", "\n").lstrip()


def _list_folder(folder: Path) -> list[str]:
    try:
        return os.listdir(folder)
    except OSError:
        return []


def _matches(name: str, pattern: str) -> bool:
    is_macos_metadata = name.startswith("._")
    return fnmatchcase(name.lower(), pattern.lower()) and not is_macos_metadata
