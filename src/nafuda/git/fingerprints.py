"""Recognising cited lines, and the file that they were in, without keeping any of the text.

Lines are compared without their spacing, and blank ones are dropped. Lines that could be anywhere, because
the file repeats them or they are all keywords, must also have the neighbours that they had on one side.
A file is known under a new name by a sample of its other lines: those with the lowest checksums.
"""

from __future__ import annotations

import os
from itertools import islice
from zlib import crc32

from nafuda.base.files import detect_encoding
from nafuda.base.record import Record
from nafuda.base.text import digest
from nafuda.git import cache, repository

LARGEST_FILE = 4 * 2**20
_VERSION = "1"
_SAMPLE = 12
_WIDEST_CONTEXT = 12
_MAX_COPIES = 500
_BOILERPLATE = ("import ", "from ", "use ", "using ", "package ", "#", "//", "/*", "*")
_KEYWORDS = {
    "break", "catch", "continue", "default", "do", "done", "else", "end", "err", "except", "false", "fi",
    "finally", "if", "nil", "none", "null", "ok", "pass", "raise", "return", "self", "this", "true", "try",
}  # fmt: skip


class Fingerprint(Record):
    digest: str
    lines: int
    length: int
    copies: int  # how often the file had these lines; 0 if they mean nothing without their neighbours
    reach: int  # how many neighbours on a side it takes to tell them from those copies
    before: str
    after: str
    sample: str  # checksums of other lines of the file
    own: str  # and of a few that only the cited lines had
    commit: str  # with `time`, tells files that are new since from look-alikes that were always there
    time: int

    def __str__(self) -> str:
        return ".".join([_VERSION, *map(str, self.fields().values())])

    def is_in(self, lines: list[str]) -> bool:
        starts = _find(lines, self.digest, self.lines, self.length)
        if 0 < self.copies <= len(starts):
            return True
        sides = (_sides(lines, start, self.lines, self.reach) for start in starts)
        return any(before == self.before or after == self.after for before, after in sides)

    def is_same_file(self, lines: list[str]) -> bool:
        sample = set(self.sample.split("-"))
        shared = len(sample.intersection(map(_checksum, lines)))
        return shared >= max(len(sample) / 2, min(len(sample), 2))

    def was_changed_in(self, lines: list[str]) -> bool:
        """Given that the file has lost the lines: whether it is there that they were edited or deleted."""
        traces = self.own if self.is_distinctive() else f"{self.own}-{self.sample}"
        return not set(traces.split("-")).isdisjoint(map(_checksum, lines))

    def is_distinctive(self) -> bool:
        """Whether the lines say so much that no file would have them by chance."""
        return self.copies == 1 and self.own.count("-") >= 1 and self.length >= 60


def take(source: list[str], first: int, last: int, commit: str) -> Fingerprint:
    """The fingerprint of lines `first` to `last`, counted from 1."""
    above, cited, below = plain(source[: first - 1]), plain(source[first - 1 : last]), plain(source[last:])
    lines, length = above + cited + below, sum(map(len, cited))
    copies = _find(lines, _digest(cited), len(cited), length)
    reach, before, after = _context(lines, len(above), len(cited), copies)
    words = "".join(letter if letter.isalpha() else " " for letter in " ".join(cited).lower()).split()
    needs_context = bool(words and _KEYWORDS.issuperset(words) and (before or after))
    telling = {line for line in above + below if len(line) > 3 and not line.startswith(_BOILERPLATE)}
    return Fingerprint(
        digest=_digest(cited),
        lines=len(cited),
        length=length,
        copies=0 if needs_context else len(copies),
        reach=reach,
        before=before,
        after=after,
        sample=_lowest(telling.difference(cited) or set(lines), _SAMPLE),
        own=_lowest(set(cited).difference(above, below), _SAMPLE // 2),
        commit=commit,
        time=cache.file_clock(),
    )


def parse(text: str) -> Fingerprint | None:
    """None if the text is not a fingerprint of ours, as one from an import may not be."""
    try:
        version, cited, *numbers, before, after, sample, own, commit, time = text.split(".")
        lines, length, copies, reach = map(int, numbers)
        found = Fingerprint(
            cited, lines, length, copies, reach, before, after, sample, own, commit, int(time)
        )
    except ValueError:
        return None
    return (
        found
        if version == _VERSION and lines > 0 and (not commit or repository.is_commit_id(commit))
        else None
    )


def source_lines(data: bytes) -> list[str] | None:
    """A file's lines as an editor numbers them, in whatever encoding. None if it is not text."""
    text = data.decode(detect_encoding(data), "backslashreplace")
    if "\0" in text:
        return None
    return text.replace("\r\n", "\n").replace("\r", "\n").removesuffix("\n").split("\n") if text else []


def plain(source: list[str]) -> list[str]:
    return [" ".join(words) for words in map(str.split, source) if words]


def plain_lines_of(path: str) -> list[str]:
    """No lines, unless this is a text file within the limit."""
    try:
        fits = os.path.isfile(path) and os.path.getsize(path) <= LARGEST_FILE
    except OSError:
        return []
    return plain(source_lines(cache.read(path)) or []) if fits else []


def _find(lines: list[str], wanted: str, count: int, length: int) -> list[int]:
    """Where the lines start. Only stretches of the right length are worth a digest."""
    ends = [0]
    for line in lines:
        ends.append(ends[-1] + len(line))
    starts = (at for at in range(len(lines) - count + 1) if ends[at + count] - ends[at] == length)
    return list(islice((at for at in starts if _digest(lines[at : at + count]) == wanted), _MAX_COPIES))


def _context(lines: list[str], start: int, count: int, copies: list[int]) -> tuple[int, str, str]:
    """The fewest neighbours that tell these lines from their copies. A side that one shares is left out."""
    for reach in range(1, _WIDEST_CONTEXT + 1):
        before, after = _sides(lines, start, count, reach)
        others = [_sides(lines, other, count, reach) for other in copies if other != start]
        before = "" if any(before == side for side, _ in others) else before
        after = "" if any(after == side for _, side in others) else after
        if before or after:
            break
    return reach, before, after


def _sides(lines: list[str], start: int, count: int, reach: int) -> tuple[str, str]:
    end = start + count
    return _digest(lines[max(start - reach, 0) : start])[:8], _digest(lines[end : end + reach])[:8]


def _digest(lines: list[str]) -> str:
    return digest("\n".join(lines))[:16]


def _lowest(lines: set[str], count: int) -> str:
    return "-".join(sorted(map(_checksum, lines))[:count])


def _checksum(line: str) -> str:
    return f"{crc32(line.encode('utf-8', 'replace')) >> 8:06x}"
