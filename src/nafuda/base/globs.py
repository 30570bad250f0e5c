"""The globs in a passport's `owns`, matched against paths from the project's root.

A glob covers what it names and everything below that. One with a wildcard and no slash, such as *.md,
names things at any depth; any other starts at the root. Matching keeps every position that is still
possible, so no glob can make it backtrack.
"""

from __future__ import annotations


def matches(glob: str, path: str) -> bool:
    return _covers(_parts(glob), _names(path))


def covers_folder(glob: str, folder: str) -> bool:
    """Whether work in the folder is this glob's: it covers the folder, or picks out files in it by name."""
    parts, names = _parts(glob), _names(folder)
    if _covers(parts, names):
        return True
    where = parts[:-1]
    if not _is_wild(parts[-1]) or all(part == "**" for part in where):
        return False
    return len(where) in _positions(where, names)[-1]


def specificity(glob: str) -> tuple[int, int, int]:
    """Greater for the narrower glob: more names spelled out, then more levels, then more fixed letters."""
    parts = [part for part in _parts(glob) if part != "**"]
    letters = sum(piece != "*" for part in parts for piece in _pieces(part))
    return sum(not _is_wild(part) for part in parts), len(parts), letters


def _names(path: str) -> list[str]:
    return [name for name in path.split("/") if name not in ("", ".")]


def _parts(glob: str) -> list[str]:
    glob = glob.strip()
    parts = _names(glob)
    return ["**", *parts] if "/" not in glob.rstrip("/") and _is_wild(glob) else parts


def _is_wild(part: str) -> bool:
    return "*" in part or "?" in part or "[" in part


def _covers(parts: list[str], names: list[str]) -> bool:
    return any(len(parts) in reached for reached in _positions(parts, names))


def _positions(parts: list[str], names: list[str]) -> list[set[int]]:
    """How many of the parts can have been used up, before the first name and after each."""
    steps = [_past(parts, {0}, "**")]
    for name in names:
        waiting = [at for at in steps[-1] if at < len(parts)]
        reached = {at + (parts[at] != "**") for at in waiting if _fits(parts[at], name)}
        steps.append(_past(parts, reached, "**"))
    return steps


def _past(pieces: list[str], positions: set[int], star: str) -> set[int]:
    """The positions, and those beyond any stars at them, since a star may stand for nothing."""
    for at in range(min(positions, default=len(pieces)), len(pieces)):
        if at in positions and pieces[at] == star:
            positions.add(at + 1)
    return positions


def _fits(part: str, name: str) -> bool:
    if part in (name, "*", "**") or not _is_wild(part):  # a folder may really be called [id]
        return part in (name, "*", "**")
    pieces = _pieces(part)
    reached = _past(pieces, {0}, "*")
    for letter in name:
        waiting = [at for at in reached if at < len(pieces) and _accepts(pieces[at], letter)]
        reached = _past(pieces, {at + (pieces[at] != "*") for at in waiting}, "*")
    return len(pieces) in reached


def _pieces(part: str) -> list[str]:
    """The part as single characters and whole [classes]."""
    pieces, at = [], 0
    while at < len(part):
        end = part.find("]", at + (3 if part.startswith(("[!", "[^"), at) else 2)) if part[at] == "[" else at
        pieces.append(part[at : max(at, end) + 1])
        at += len(pieces[-1])
    return pieces


def _accepts(piece: str, letter: str) -> bool:
    if len(piece) == 1:
        return piece in ("*", "?", letter)
    is_negated = piece[1] in "!^"
    members, at = piece[1 + is_negated : -1], 0
    while at < len(members):
        width = 3 if members[at + 1 : at + 2] == "-" and at + 2 < len(members) else 1
        if members[at] <= letter <= members[at + width - 1]:
            return not is_negated
        at += width
    return is_negated
