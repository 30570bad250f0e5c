"""Matching the files that exist now with the stored read positions, whatever rotation has done.

A position belongs to the bytes that were read and not to a name. So it follows a file that was renamed, and passes
to the copy of one that was truncated, or to the archive of one that was compressed. A file that no position fits
is new, and is read from its start. That one rule covers any number of rotations.
"""

import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress

from nafuda.base.text import new_id
from nafuda.store.watches import Position
from nafuda.watch.logs import files
from nafuda.watch.logs.files import FINGERPRINT_BYTES, READ_ERRORS, FileInfo, LogFile

_MAX_UNMATCHED = 100  # positions whose files have gone, and may come back compressed or under another name


def is_valid(position: Position, file: LogFile) -> bool:
    """Return whether the file still has what was read from it."""
    return not position.offset or file.has_fingerprint(position.offset, position.mark)


def mark_finished(position: Position, file: LogFile) -> Position:
    """Return a position that still recognises a copy or an archive, but reads no more of it."""
    offset = len(file.read(0, FINGERPRINT_BYTES))
    return position.replace(offset=offset, mark=file.fingerprint(offset), is_spent=True)


def move_to_end(position: Position, file: LogFile) -> Position:
    if file.is_compressed:
        return mark_finished(position, file)
    size = file.stat().st_size
    return position.replace(offset=size, mark=file.fingerprint(size), in_long_line=False)


class PositionMatcher:
    """One attempt to pair files with positions."""

    def __init__(
        self,
        positions: Iterable[Position],
        watch_of: dict[FileInfo, str],
        unchanged: set[FileInfo],
        open_file: Callable[[FileInfo], LogFile],
    ) -> None:
        """`watch_of` has every file, with its watch. The `unchanged` ones fitted their positions last time."""
        self._watch_of = dict(watch_of)
        self._unchanged = unchanged
        self._open = open_file
        self._matched: dict[FileInfo, Position] = {}
        self._unmatched = sorted(positions, key=lambda position: (position.is_spent, -position.offset))

    def match(self) -> tuple[dict[FileInfo, Position], list[Position]]:
        """Return each file's position, and the positions that fit no file but are worth keeping."""
        # Positions that are still being read from go first, since one may have a claim on a copy.
        for is_finished in (False, True):
            self._match_by_inode([each for each in self._unmatched if each.is_spent == is_finished])
            for position in list(self._unmatched):
                if position.is_spent == is_finished and position.offset:
                    self._assign_first(position, self._possible_copies(position))
        for position in [each for each in self._unmatched if each.path]:
            self._assign_first(position, self._unwatched_siblings(position))

        known = list(self._matched)
        for file in self._free_files():
            if new := self._new_position(file, known):
                self._matched[file] = new
        return self._matched, self._positions_to_keep()

    def _free_files(self) -> list[FileInfo]:
        return [file for file in self._watch_of if file not in self._matched]

    def _match_by_inode(self, positions: list[Position]) -> None:
        by_inode = {file.inode: file for file in self._free_files()}
        for position in positions:
            if position.path and (file := by_inode.get(position.inode)):
                self._assign_first(position, [file])

    def _possible_copies(self, position: Position) -> list[FileInfo]:
        """Return the files that may have a position's content, rotated ones first."""
        # Once its path has gone to another file, a live log that happens to begin alike is not the same one.
        candidates = [file for file in self._free_files() if file.is_rotated or position.path]
        return sorted(candidates, key=lambda file: not file.is_rotated)

    def _unwatched_siblings(self, position: Position) -> Iterator[FileInfo]:
        """Yield the files in its folder that no watch names, and that it may have been moved or copied to."""
        folder, name = os.path.split(position.path)
        watched = {file.path for file in self._watch_of}
        for sibling in files.list_folder(folder):
            if (path := os.path.join(folder, sibling)) not in watched and name.partition(".")[0] in sibling:
                with suppress(OSError):
                    file = files.stat_file(path, is_rotated=True)
                    if file.inode == position.inode or (position.offset and sibling.startswith(name)):
                        yield file

    def _assign_first(self, position: Position, candidates: Iterable[FileInfo]) -> None:
        """Give a position to the first free candidate that it fits."""
        for file in candidates:
            if file not in self._matched and self._fits(position, file):
                self._unmatched.remove(position)
                watch = self._watch_of.setdefault(file, position.watch)
                self._matched[file] = position.replace(path=file.path, inode=file.inode, watch=watch)
                return

    def _fits(self, position: Position, file: FileInfo) -> bool:
        is_same = (file.path, file.inode) == (position.path, position.inode)
        if not position.offset or (is_same and file in self._unchanged):
            return True
        if file.size < position.offset and not file.is_compressed:
            return False
        try:
            return is_valid(position, self._open(file))
        except READ_ERRORS:
            return is_same

    def _new_position(self, file: FileInfo, known: list[FileInfo]) -> Position | None:
        """Return the position for a new file, or None if a rotation is under way and the next match must decide."""
        position = Position(new_id("f"), self._watch_of[file], file.path, file.inode)
        try:
            original = self._find_original(file, known)
            if files.stat_file(file.path).inode != file.inode:
                return None  # it moved while positions were tried on it, so one of them may fit after all
            if original:
                return mark_finished(position, self._open(file)) if original.offset else None
        except FileNotFoundError:
            return None
        except READ_ERRORS:
            pass  # reading it will report the problem
        return position

    def _find_original(self, file: FileInfo, known: list[FileInfo]) -> Position | None:
        """Return the position of the live log that this file is a copy of, as between a copy and its truncation."""
        if file.is_rotated and file.size and not file.is_compressed:
            fingerprint = self._open(file).fingerprint(file.size)
            for other in known:
                if not other.is_rotated and self._open(other).has_fingerprint(file.size, fingerprint):
                    return self._matched[other]
        return None

    def _positions_to_keep(self) -> list[Position]:
        taken = {file.path for file in self._matched}
        kept = [
            each.replace(path="") if each.path in taken else each for each in self._unmatched if each.offset
        ]
        kept.sort(key=lambda each: not (each.path and os.path.lexists(each.path)))  # those with a file first
        return kept[:_MAX_UNMATCHED]
