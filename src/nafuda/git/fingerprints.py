"""Recognising cited lines, and the file that they were in, without keeping any of the text.

Lines are compared without their spacing, and blank ones are dropped. Lines that could be anywhere, because
the file repeats them or they are all keywords, must also have the neighbours that they had on one side.
A file is known under a new name by a sample of its other lines: those with the lowest checksums.
"""

import os
from itertools import accumulate, islice
from zlib import crc32

from nafuda.base.errors import BadInput
from nafuda.base.files import detect_encoding, read_or_empty
from nafuda.base.record import Record
from nafuda.base.text import digest
from nafuda.git import cache, repository

_MAX_FILE_BYTES = 4 * 2**20
_VERSION = "1"
_SAMPLE_LINES = 12
_MAX_CONTEXT_LINES = 12
_MAX_COPIES = 500
_BOILERPLATE = ("import ", "from ", "use ", "using ", "package ", "#", "//", "/*", "*")
_KEYWORDS = {
    "break", "catch", "continue", "default", "do", "done", "else", "end", "err", "except", "false", "fi",
    "finally", "if", "nil", "none", "null", "ok", "pass", "raise", "return", "self", "this", "true", "try",
}  # fmt: skip


class Fingerprint(Record):
    """What recognises some lines. It is stored as its fields in this order, joined by dots."""

    digest: str
    lines: int
    length: int  # in characters
    copies: int  # how often the file had these lines; 0 if they mean nothing without their neighbours
    reach: int  # how many neighbours on a side it takes to tell them from those copies
    before: str  # a digest of those neighbours, or "" if a copy has the same
    after: str
    sample: str  # checksums of other lines of the file
    own: str  # and of a few that only the cited lines had
    commit: str  # with `time`, tells files that are new since from look-alikes that were always there
    time: int

    def __str__(self) -> str:
        return ".".join([_VERSION, *map(str, self.fields().values())])

    def is_in(self, lines: list[str]) -> bool:
        """Return whether a file's normalised lines hold the cited ones."""
        starts = _find_copies(lines, self.digest, self.lines, self.length)
        if 0 < self.copies <= len(starts):
            return True
        sides = (_context_digests(lines, start, self.lines, self.reach) for start in starts)
        return any(before == self.before or after == self.after for before, after in sides)

    def is_same_file(self, lines: list[str]) -> bool:
        """Return whether a file has at least half of the lines that were sampled from the cited file."""
        sample = set(self.sample.split("-"))
        shared = len(sample.intersection(map(_checksum, lines)))
        return shared >= max(len(sample) / 2, min(len(sample), 2))

    def was_changed_in(self, lines: list[str]) -> bool:
        """Return whether a file that has lost the cited lines shows that they were edited or deleted there."""
        traces = self.own if self.is_distinctive() else f"{self.own}-{self.sample}"
        return not set(traces.split("-")).isdisjoint(map(_checksum, lines))

    def is_distinctive(self) -> bool:
        """Return whether the lines say so much that no file would have them by chance."""
        return self.copies == 1 and self.own.count("-") >= 1 and self.length >= 60


def compute(source: list[str], first: int, last: int, commit: str) -> Fingerprint:
    """Return the fingerprint of lines `first` to `last`, counted from 1."""
    above, cited, below = map(normalize, (source[: first - 1], source[first - 1 : last], source[last:]))
    lines, length = above + cited + below, sum(map(len, cited))
    copies = _find_copies(lines, _digest(cited), len(cited), length)
    reach, before, after = _find_context(lines, len(above), len(cited), copies)
    words = "".join(letter if letter.isalpha() else " " for letter in " ".join(cited).lower()).split()
    needs_context = bool(words and _KEYWORDS.issuperset(words) and (before or after))
    distinctive = {line for line in above + below if len(line) > 3 and not line.startswith(_BOILERPLATE)}
    return Fingerprint(
        digest=_digest(cited),
        lines=len(cited),
        length=length,
        copies=0 if needs_context else len(copies),
        reach=reach,
        before=before,
        after=after,
        sample=_sample(distinctive.difference(cited) or set(lines), _SAMPLE_LINES),
        own=_sample(set(cited).difference(above, below), _SAMPLE_LINES // 2),
        commit=commit,
        time=cache.file_time_ns(),
    )


def parse(text: str) -> Fingerprint | None:
    """Return the fingerprint, or None if the text is not one of ours, as one from an import may not be."""
    try:
        version, cited, *numbers, before, after, sample, own, commit, time = text.split(".")
        lines, length, copies, reach = map(int, numbers)
        found = Fingerprint(
            cited, lines, length, copies, reach, before, after, sample, own, commit, int(time)
        )
    except ValueError:
        return None
    is_valid = version == _VERSION and lines > 0 and (not commit or repository.is_commit_id(commit))
    return found if is_valid else None


def normalize(source: list[str]) -> list[str]:
    """Return the lines as they are compared: with their spacing collapsed, and without the blank ones."""
    return [" ".join(words) for words in map(str.split, source) if words]


def read_source(path: str, name: str) -> list[str]:
    """Return the lines of a file that is to be cited, or raise BadInput, calling the file `name`."""
    try:
        with open(path, "rb") as file:
            data = file.read(_MAX_FILE_BYTES + 1)
    except OSError as error:
        raise BadInput(f"{name!r} cannot be read: {error.strerror}. Check its permissions.") from None
    if len(data) > _MAX_FILE_BYTES:
        raise BadInput(
            f"{name!r} is past the limit of {_MAX_FILE_BYTES >> 20} MiB for a cited file. Cite a smaller one."
        )
    if (source := _decode_lines(data)) is None:
        raise BadInput(f"{name!r} is a binary file. Cite lines of a text file.")
    return source


def read_normalized(path: str) -> list[str]:
    """Return a file's normalised lines, or none unless it is a text file within the limit."""
    try:
        fits = os.path.isfile(path) and os.path.getsize(path) <= _MAX_FILE_BYTES
    except OSError:
        return []
    return normalize(_decode_lines(read_or_empty(path)) or []) if fits else []


def _decode_lines(data: bytes) -> list[str] | None:
    """Return a file's lines as an editor numbers them, or None if it is not text."""
    text = data.decode(detect_encoding(data), "backslashreplace")
    if "\0" in text:
        return None
    return text.replace("\r\n", "\n").replace("\r", "\n").removesuffix("\n").split("\n") if text else []


def _find_copies(lines: list[str], wanted: str, count: int, length: int) -> list[int]:
    """Return where each copy of the lines starts. Only stretches of the right length are worth a digest."""
    ends = list(accumulate(map(len, lines), initial=0))
    starts = (at for at in range(len(lines) - count + 1) if ends[at + count] - ends[at] == length)
    return list(islice((at for at in starts if _digest(lines[at : at + count]) == wanted), _MAX_COPIES))


def _find_context(lines: list[str], start: int, count: int, copies: list[int]) -> tuple[int, str, str]:
    """Return the fewest neighbours that tell these lines from their copies, as `reach`, `before` and `after`."""
    for reach in range(1, _MAX_CONTEXT_LINES + 1):
        before, after = _context_digests(lines, start, count, reach)
        others = [_context_digests(lines, other, count, reach) for other in copies if other != start]
        before = "" if any(before == side for side, _ in others) else before
        after = "" if any(after == side for _, side in others) else after
        if before or after:
            break
    return reach, before, after


def _context_digests(lines: list[str], start: int, count: int, reach: int) -> tuple[str, str]:
    end = start + count
    return _digest(lines[max(start - reach, 0) : start])[:8], _digest(lines[end : end + reach])[:8]


def _digest(lines: list[str]) -> str:
    return digest("\n".join(lines))[:16]


def _sample(lines: set[str], count: int) -> str:
    return "-".join(sorted(map(_checksum, lines))[:count])


def _checksum(line: str) -> str:
    return f"{crc32(line.encode('utf-8', 'replace')) >> 8:06x}"
