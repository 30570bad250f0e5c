"""Matching the files that are there now with the positions that were stored, whatever rotation has done.

A position belongs to the bytes that were read and not to a name. So it follows a file that was renamed,
passes to the copy of one that was truncated, and to the archive of one that was packed. A file that no
position fits is new, and is read from its start. That one rule covers any number of rotations.
"""

import os
from collections.abc import Callable, Iterator
from contextlib import suppress

from nafuda.base.text import new_id
from nafuda.store.watches import Position
from nafuda.watch.logs import files
from nafuda.watch.logs.files import MARKED, UNREADABLE, Found, LogFile

_MAX_KEPT = 100  # positions whose files have gone, and may come back packed or under another name


class Matching:
    """`placed` has the files with their positions, and `left` has those that fit no file."""

    def __init__(
        self,
        positions: list[Position],
        found: dict[Found, str],
        unchanged: set[Found],
        opened: Callable[[Found], LogFile],
    ) -> None:
        """`found` gives each file's watch. The `unchanged` files fitted their positions when last looked at."""
        self.found, self._opened, self._unchanged = dict(found), opened, unchanged
        self.placed: dict[Found, Position] = {}
        self.left = sorted(positions, key=lambda position: (position.is_spent, -position.offset))
        self._match()

    def _match(self) -> None:
        # A position that is still being read from comes first, since it may have a claim on a copy.
        for are_spent in (False, True):
            by_inode = {file.inode: file for file in self._unplaced()}
            for position in [each for each in self.left if each.is_spent == are_spent]:
                if position.path and (file := by_inode.get(position.inode)):
                    self._try(position, file)
            for position in [each for each in self.left if each.is_spent == are_spent]:
                if position.offset:
                    any(self._try(position, file) for file in self._heirs(position))
        for position in [each for each in self.left if each.path]:
            any(self._try(position, file) for file in self._renamed(position))
        matched = list(self.placed)
        for file in self._unplaced():
            if fresh := self._fresh(file, matched):
                self.placed[file] = fresh
        taken = {file.path for file in self.placed}
        kept = (each.replace(path="") if each.path in taken else each for each in self.left if each.offset)
        self.left = sorted(kept, key=lambda each: not (each.path and os.path.lexists(each.path)))[:_MAX_KEPT]

    def _unplaced(self) -> list[Found]:
        return [file for file in self.found if file not in self.placed]

    def _heirs(self, position: Position) -> list[Found]:
        """Once it is long gone from its place, a new log that happens to begin alike is not the same file."""
        heirs = [file for file in self._unplaced() if file.is_rotated or position.path]
        return sorted(heirs, key=lambda file: not file.is_rotated)

    def _renamed(self, position: Position) -> Iterator[Found]:
        """Files beside it that no watch names, and that it may have been moved or copied to."""
        folder, name = os.path.split(position.path)
        known = {file.path for file in self.found}
        for other in files.names_in(folder):
            if (path := os.path.join(folder, other)) not in known and name.partition(".")[0] in other:
                with suppress(OSError):
                    file = files.look_at(path, is_rotated=True)
                    if file.inode == position.inode or (position.offset and other.startswith(name)):
                        yield file

    def _try(self, position: Position, file: Found) -> bool:
        if file in self.placed or not self._fits(position, file):
            return False
        self.left.remove(position)
        watch = self.found.setdefault(file, position.watch)
        self.placed[file] = position.replace(path=file.path, inode=file.inode, watch=watch)
        return True

    def _fits(self, position: Position, file: Found) -> bool:
        is_same = (file.path, file.inode) == (position.path, position.inode)
        if not position.offset or (is_same and file in self._unchanged):
            return True
        if file.size < position.offset and not file.path.endswith(".gz"):
            return False
        try:
            return holds(position, self._opened(file))
        except UNREADABLE:
            return is_same

    def _fresh(self, file: Found, matched: list[Found]) -> Position | None:
        """None if the next look must decide, since rotation is under way."""
        position = Position(new_id("f"), self.found[file], file.path, file.inode)
        try:
            original = self._original_of(file, matched)
            if files.look_at(file.path).inode != file.inode:
                return None  # it moved while positions were tried on it, so one of them may fit after all
            if original:
                return spent(position, self._opened(file)) if original.offset else None
        except FileNotFoundError:
            return None
        except UNREADABLE:
            pass
        return position

    def _original_of(self, file: Found, matched: list[Found]) -> Position | None:
        """Between the two steps of copying and truncating, the same lines are in two files."""
        if file.is_rotated and file.size and not file.path.endswith(".gz"):
            mark = self._opened(file).mark(file.size)
            for other in matched:
                if not other.is_rotated and self._opened(other).has_mark(file.size, mark):
                    return self.placed[other]
        return None


def holds(position: Position, file: LogFile) -> bool:
    """Whether the file still has what was read from it."""
    return not position.offset or file.has_mark(position.offset, position.mark)


def spent(position: Position, file: LogFile) -> Position:
    offset = len(file.read(0, MARKED))
    return position.replace(offset=offset, mark=file.mark(offset), is_spent=True)


def at_end(position: Position, file: LogFile) -> Position:
    if file.is_packed:
        return spent(position, file)
    size = file.status().st_size
    return position.replace(offset=size, mark=file.mark(size), in_long_line=False)
