"""Following all of a project's logs on one machine. What is read counts only once its positions are stored."""

import os
import time
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

from nafuda.base import log
from nafuda.store.watches import Position, Progress
from nafuda.watch.logs import files, own_log, positions, reading, scanning
from nafuda.watch.logs.files import MARKED, UNREADABLE, Found, LogFile
from nafuda.watch.logs.scanning import ENDED, GROWING, PAUSED, Entry

MISSING = "It does not exist"
_NOT_TEXT = "It is binary, not text"
_ABANDONED = 30.0  # seconds after which half a line or half a traceback is taken as it is
_MAX_OPEN = 64


class Reading(NamedTuple):
    watch: str
    file: Found
    entries: list[Entry]
    can_stop: bool  # the positions account for all that has been read


class Follower:
    def __init__(self, root: str, stored: Progress, pause: float = 0) -> None:
        """An error at the end of a log is whole once nothing has been written for `pause` seconds."""
        self._root, self._pause = root, pause
        self._open: dict[int, LogFile] = {}
        self._seen_at: dict[Found, float] = {}
        self.resume(stored)

    def resume(self, stored: Progress) -> None:
        self.begun, self.troubles = list(stored.begun), dict(stored.troubles)
        self.positions = {position.id: position for position in stored.positions}
        self.is_waiting = False  # for the pause after an error
        self._placed: dict[Found, str] = {}
        self._read_as: dict[Found, int] = {}

    def look(self, watches: list[str]) -> None:
        """Find the files as they are now. Those of a watch that is new start at their ends."""
        found, covered, troubles = self._find(watches)
        if found.keys() != self._placed.keys() or watches != self.begun:
            self._place(found, covered)
        self.begun = list(watches)
        self._seen_at = {file: self._seen_at.get(file, time.monotonic()) for file in self._placed}
        self._read_as = {file: state for file, state in self._read_as.items() if file in self._placed}
        # What is wrong within a file is learned by reading it, and holds while it is unchanged.
        within = {file.path: self.troubles[file.path] for file in found if file.path in self.troubles}
        self.troubles = {path: why for path, why in within.items() if why != MISSING} | troubles

    def read(self) -> Iterator[Reading]:
        """Read on, older files first. The caller may stop at any reading that allows it."""
        self.is_waiting = False
        for file in sorted(self._placed, key=lambda file: (not file.is_rotated, file.modified)):
            state, position = self._state_of(file), self.positions[self._placed[file]]
            if self._read_as.get(file, -1) < state and not position.is_spent:
                try:
                    yield from self._read(file, position, state)
                except FileNotFoundError:
                    continue  # rotated since the look
                except UNREADABLE as error:
                    self.troubles[file.path] = _reason(error)
                    continue
                is_done = self.positions[position.id].offset >= file.size
                self._read_as[file] = ENDED if is_done else state
            self.is_waiting |= self._read_as.get(file) == GROWING

    def _read(self, file: Found, position: Position, state: int) -> Iterator[Reading]:
        opened = self._opened(file)
        if opened.encoding() is None and not file.is_rotated:
            self.troubles[file.path] = _NOT_TEXT
        else:
            self.troubles.pop(file.path, None)
        if not opened.is_packed and not positions.holds(position, opened):
            raise FileNotFoundError
        scan = own_log.scanner(self._root) if position.watch == own_log.WATCH else scanning.scan
        for entries, after in reading.read_on(opened, position, state, scan):
            self.positions[position.id] = after or position
            yield Reading(position.watch, file, entries, can_stop=after is not None)

    def _state_of(self, file: Found) -> int:
        # The file's own time may come from another clock.
        quiet = max(time.time() - file.modified, time.monotonic() - self._seen_at[file])
        if quiet >= _ABANDONED or file.path.endswith(".gz") or not file.path:
            return ENDED
        return GROWING if quiet < self._pause else ENDED if file.is_rotated else PAUSED

    def _find(self, watches: list[str]) -> tuple[dict[Found, str], set[Found], dict[str, str]]:
        """Each file with its watch; those that were being followed already; and what cannot be followed."""
        found: dict[int, tuple[Found, str]] = {}
        covered, troubles = set(), {}
        rotated: dict[str, dict[str, list[str]]] = {}
        # A file that two watches name is read once, for the one that names it exactly.
        for watch in sorted([own_log.WATCH, *watches], key=files.is_glob):
            named = [log.path()] if watch == own_log.WATCH else files.named_by(watch, self._root)
            earlier = set[str]()
            for path in named:
                if (folder := os.path.dirname(path)) not in rotated:
                    rotated[folder] = files.rotated_in(folder)
                earlier.update(rotated[folder].get(path, ()))
            for path in dict.fromkeys([*named, *sorted(earlier)]):
                if path.endswith(".gz") and os.path.exists(path[:-3]):
                    continue
                try:
                    file = files.look_at(path, is_rotated=path in earlier)
                except OSError as error:
                    if path not in earlier and watch != own_log.WATCH:
                        troubles[path] = _reason(error)
                    continue
                file = found.setdefault(file.inode, (file, watch))[0]
                if watch in (*self.begun, own_log.WATCH):
                    covered.add(file)
        return dict(found.values()), covered, troubles

    def _place(self, found: dict[Found, str], covered: set[Found]) -> None:
        wanted = {*found.values(), *self.begun}
        matching = positions.Matching(list(self.positions.values()), found, set(self._placed), self._opened)
        placed = {file: each for file, each in matching.placed.items() if each.watch in wanted}
        for file in (found.keys() & placed.keys()) - covered:
            try:
                placed[file] = positions.at_end(placed[file], self._opened(file))
            except UNREADABLE:
                placed[file] = placed[file].replace(offset=0, mark="")
        left = {position.id: position for position in matching.left}
        have_files = {position.id for position in placed.values()}
        for position in self.positions.values():
            if position.id in have_files or not (deleted := self._unread_and_gone(position)):
                continue
            # With nothing read yet, it had no mark by which to claim its archive.
            if position.offset or not any(self._is_archive_of(deleted, file) for file in placed):
                placed[deleted] = left.pop(position.id, position)
        self.positions = left | {position.id: position for position in placed.values()}
        self._placed = {file: position.id for file, position in placed.items()}
        for inode in self._open.keys() - {file.inode for file in placed}:
            self._open.pop(inode).close()

    def _unread_and_gone(self, position: Position) -> Found | None:
        """A file that was deleted or moved away while it was open, and still has something to read."""
        if (
            (opened := self._open.get(position.inode))
            and not position.is_spent
            and position.watch in self.begun
        ):
            with suppress(*UNREADABLE):
                status = opened.status()
                if status.st_size > position.offset and positions.holds(position, opened):
                    return Found("", position.inode, status.st_size, status.st_mtime, is_rotated=True)
        return None

    def _is_archive_of(self, deleted: Found, file: Found) -> bool:
        with suppress(*UNREADABLE):
            start = self._opened(deleted).read(0, MARKED)
            return file.path.endswith(".gz") and self._opened(file).read(0, MARKED) == start
        return False

    def _opened(self, file: Found) -> LogFile:
        if not (opened := self._open.pop(file.inode, None)):
            opened = LogFile(file.path)
            if opened.inode != file.inode:
                opened.close()
                raise FileNotFoundError
            if len(self._open) >= _MAX_OPEN:
                self._open.pop(next(iter(self._open))).close()  # the one longest unused
        self._open[file.inode] = opened
        return opened

    def close(self) -> None:
        while self._open:
            self._open.popitem()[1].close()


def _reason(error: Exception) -> str:
    if isinstance(error, FileNotFoundError):
        return MISSING
    return (error.strerror if isinstance(error, OSError) else None) or "It is damaged"
