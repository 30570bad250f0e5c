"""The globs in a passport's `owns`, matched against paths from the project's root.

A glob covers what it names and everything below that. One with a wildcard and no slash, such as *.md,
names things at any depth; any other starts at the root. Matching tracks every position that is still
possible, so no glob can make it backtrack.
"""

import re
from collections.abc import Iterator
from fnmatch import fnmatchcase

_TOKEN = r"(?s)\[[!^]?+.[^\]]*\]|."  # a whole [class], or one character


def matches(glob: str, path: str) -> bool:
    """Return whether the glob names the path, or a folder above it."""
    segments = _parse(glob)
    return any(len(segments) in positions for positions in _walk(segments, path))


def covers_folder(glob: str, folder: str) -> bool:
    """Return whether the glob covers the folder, or picks out files in it by name."""
    if matches(glob, folder):
        return True
    *parents, last = _parse(glob)
    if not _has_wildcard(last) or all(segment == "**" for segment in parents):
        return False
    *_, positions = _walk(parents, folder)
    return len(parents) in positions


def specificity(glob: str) -> tuple[int, int, int]:
    """Return a key that is greater for a narrower glob: more literal names, levels, then fixed characters."""
    segments = [segment for segment in _parse(glob) if segment != "**"]
    fixed = sum(token != "*" for segment in segments for token in re.findall(_TOKEN, segment))
    return sum(not _has_wildcard(segment) for segment in segments), len(segments), fixed


def _split(path: str) -> list[str]:
    if not path.isascii():
        from unicodedata import normalize  # few paths need it

        path = normalize("NFC", path)  # a Mac may spell é as e and an accent
    return [name for name in path.split("/") if name not in ("", ".")]


def _parse(glob: str) -> list[str]:
    glob = glob.strip()
    at_any_depth = "/" not in glob.rstrip("/") and _has_wildcard(glob)
    return ["**", *_split(glob)] if at_any_depth else _split(glob)


def _has_wildcard(segment: str) -> bool:
    return "*" in segment or "?" in segment or "[" in segment


def _walk(segments: list[str], path: str) -> Iterator[set[int]]:
    """Yield how many segments can have been used up, before the path's first name and after each."""
    positions = {0}
    for name in (*_split(path), None):
        for at, segment in enumerate(segments):
            if segment == "**" and at in positions:  # it may stand for no name at all
                positions.add(at + 1)
        yield positions
        if name is not None:
            matched = (at for at in positions if at < len(segments) and _matches_name(segments[at], name))
            positions = {at if segments[at] == "**" else at + 1 for at in matched}


def _matches_name(segment: str, name: str) -> bool:
    if segment in (name, "*", "**"):  # a folder may really be called [id]
        return True
    return _has_wildcard(segment) and fnmatchcase(name, re.sub(_TOKEN, _to_fnmatch, segment))


def _to_fnmatch(token: re.Match[str]) -> str:
    """fnmatch negates a class only with `!`. A bracket that opens no class stands for itself."""
    return "[[]" if token[0] == "[" else re.sub(r"^\[\^", "[!", token[0])
