"""Following a project's logs on one machine, like `tail -F` over many files.

A `Follower` keeps its positions in memory. What it has read counts only once its caller stores those positions, so
after a crash the same lines are read again. However large a file or its lines, only one chunk is held at a time.
"""

import os
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache
from typing import NamedTuple

from nafuda.base import clock, log
from nafuda.git import project_keys
from nafuda.store.watches import Position, Progress
from nafuda.watch.logs import files, lines, positions, scanning
from nafuda.watch.logs.files import CHUNK_BYTES, FINGERPRINT_BYTES, READ_ERRORS, FileInfo, LogFile
from nafuda.watch.logs.positions import PositionMatcher
from nafuda.watch.logs.scanning import ENDED, GROWING, PAUSED, ErrorEntry

OWN_LOG = ""  # the watch on nafuda's own log; no path in config.toml can be empty
MISSING = "It does not exist"
_BINARY = "It is binary, not text"
_ABANDONED_SECONDS = 30.0  # without a write, after which half a line or half a traceback is taken as it is
_MAX_OWN_LOG_AGE_SECONDS = 7 * clock.DAY
_MAX_OPEN_FILES = 64

Scanner = Callable[[str, int], tuple[list[ErrorEntry], int]]


class Batch(NamedTuple):
    """The errors in one chunk of a file."""

    watch: str
    file: FileInfo
    entries: list[ErrorEntry]
    can_stop: bool  # the positions account for everything that has been read


class Follower:
    """Tracks the files of a list of watches. Call `refresh` and then `read`, repeatedly."""

    def __init__(self, root: str, stored: Progress, pause_seconds: float = 0) -> None:
        """An error at the end of a log is complete once nothing has been written for `pause_seconds`."""
        self._root = root
        self._pause_seconds = pause_seconds
        self._open_files: dict[int, LogFile] = {}  # by inode, least recently used first
        self._first_seen: dict[FileInfo, float] = {}
        self.reset(stored)

    def reset(self, stored: Progress) -> None:
        """Go back to stored progress."""
        self.watches = list(stored.begun)
        self.problems = dict(stored.troubles)  # why each of these paths cannot be followed
        self.positions = {position.id: position for position in stored.positions}
        self.is_waiting = False  # for the pause that completes an error
        self._position_ids: dict[FileInfo, str] = {}
        self._read_in_state: dict[FileInfo, int] = {}  # an unchanged file is read again only in a later state

    def refresh(self, watches: list[str]) -> None:
        """Find the files as they are now. Those of a new watch start at their ends."""
        watch_of, followed, problems = self._list_files(watches)
        if watch_of.keys() != self._position_ids.keys() or watches != self.watches:
            self._assign_positions(watch_of, followed)
        self.watches = list(watches)
        current = self._position_ids.keys()
        self._first_seen = {file: self._first_seen.get(file, time.monotonic()) for file in current}
        self._read_in_state = {file: state for file, state in self._read_in_state.items() if file in current}
        # A problem within a file is found by reading it, and holds until it is read again.
        paths = [file.path for file in watch_of if self.problems.get(file.path, MISSING) != MISSING]
        self.problems = {path: self.problems[path] for path in paths} | problems

    def read(self) -> Iterator[Batch]:
        """Yield what is new, older files first. The caller may stop after any batch that allows it."""
        self.is_waiting = False
        for file in sorted(self._position_ids, key=lambda file: (not file.is_rotated, file.modified)):
            state = self._state_of(file)
            position = self.positions[self._position_ids[file]]
            if self._read_in_state.get(file, -1) < state and not position.is_spent:
                try:
                    yield from self._read_file(file, position, state)
                except FileNotFoundError:
                    continue  # rotated since the refresh
                except READ_ERRORS as error:
                    self.problems[file.path] = _describe_error(error)
                    continue
                is_at_end = self.positions[position.id].offset >= file.size
                self._read_in_state[file] = ENDED if is_at_end else state
            self.is_waiting |= self._read_in_state.get(file) == GROWING

    def close(self) -> None:
        while self._open_files:
            self._open_files.popitem()[1].close()

    def _read_file(self, file: FileInfo, position: Position, state: int) -> Iterator[Batch]:
        opened = self._open(file)
        if opened.encoding() is None and not file.is_rotated:
            self.problems[file.path] = _BINARY
        else:
            self.problems.pop(file.path, None)
        if not opened.is_compressed and not positions.is_valid(position, opened):
            raise FileNotFoundError
        scan = _own_log_scanner(self._root) if position.watch == OWN_LOG else scanning.scan
        for entries, after in read_from(opened, position, state, scan):
            self.positions[position.id] = after or position
            yield Batch(position.watch, file, entries, can_stop=after is not None)

    def _state_of(self, file: FileInfo) -> int:
        # The file's own time may come from another machine's clock.
        quiet = max(time.time() - file.modified, time.monotonic() - self._first_seen[file])
        if quiet >= _ABANDONED_SECONDS or file.is_compressed or not file.path:
            return ENDED
        if quiet < self._pause_seconds:
            return GROWING
        return ENDED if file.is_rotated else PAUSED

    def _list_files(self, watches: list[str]) -> tuple[dict[FileInfo, str], set[FileInfo], dict[str, str]]:
        """Return each file with its watch, the files that an existing watch covers, and the paths with a problem."""
        by_inode: dict[int, tuple[FileInfo, str]] = {}
        followed = set()
        problems = {}
        find_rotated = cache(files.find_rotated)
        # A file that two watches name is read once, for the one that names it exactly.
        for watch in sorted([OWN_LOG, *watches], key=files.is_glob):
            named = [log.path()] if watch == OWN_LOG else files.expand_pattern(watch, self._root)
            rotated = {old for path in named for old in find_rotated(os.path.dirname(path)).get(path, ())}
            for path in dict.fromkeys([*named, *sorted(rotated)]):
                if path.endswith(".gz") and os.path.exists(path.removesuffix(".gz")):
                    continue  # it is still being compressed
                try:
                    file = files.stat_file(path, is_rotated=path in rotated)
                except OSError as error:
                    if path not in rotated and watch != OWN_LOG:
                        problems[path] = _describe_error(error)
                    continue
                file, _ = by_inode.setdefault(file.inode, (file, watch))
                if watch == OWN_LOG or watch in self.watches:
                    followed.add(file)
        return dict(by_inode.values()), followed, problems

    def _assign_positions(self, watch_of: dict[FileInfo, str], followed: set[FileInfo]) -> None:
        matcher = PositionMatcher(self.positions.values(), watch_of, set(self._position_ids), self._open)
        matched, unmatched = matcher.match()
        active_watches = {*watch_of.values(), *self.watches}
        assigned = {file: position for file, position in matched.items() if position.watch in active_watches}
        for file in (watch_of.keys() & assigned.keys()) - followed:
            try:
                assigned[file] = positions.move_to_end(assigned[file], self._open(file))
            except READ_ERRORS:
                assigned[file] = assigned[file].replace(offset=0, mark="")

        spare = {position.id: position for position in unmatched}
        assigned_ids = {position.id for position in assigned.values()}
        for position in self.positions.values():
            if position.id in assigned_ids or not (deleted := self._find_deleted(position)):
                continue
            # With nothing read yet, it had no fingerprint by which to claim its archive.
            if position.offset or not any(self._is_archive_of(deleted, file) for file in assigned):
                assigned[deleted] = spare.pop(position.id, position)

        self.positions = spare | {position.id: position for position in assigned.values()}
        self._position_ids = {file: position.id for file, position in assigned.items()}
        for inode in self._open_files.keys() - {file.inode for file in assigned}:
            self._open_files.pop(inode).close()

    def _find_deleted(self, position: Position) -> FileInfo | None:
        """Return a position's file if it was deleted or moved away while open, and still has something to read."""
        opened = self._open_files.get(position.inode)
        if opened and not position.is_spent and position.watch in self.watches:
            with suppress(*READ_ERRORS):
                status = opened.stat()
                if status.st_size > position.offset and positions.is_valid(position, opened):
                    return FileInfo("", position.inode, status.st_size, status.st_mtime, is_rotated=True)
        return None

    def _is_archive_of(self, deleted: FileInfo, file: FileInfo) -> bool:
        with suppress(*READ_ERRORS):
            head = self._open(deleted).read(0, FINGERPRINT_BYTES)
            return file.is_compressed and self._open(file).read(0, FINGERPRINT_BYTES) == head
        return False

    def _open(self, file: FileInfo) -> LogFile:
        """Return the open file. Raises FileNotFoundError if another has taken its path."""
        if not (opened := self._open_files.pop(file.inode, None)):
            opened = LogFile(file.path)
            if opened.inode != file.inode:
                opened.close()
                raise FileNotFoundError
            if len(self._open_files) >= _MAX_OPEN_FILES:
                self._open_files.pop(next(iter(self._open_files))).close()
        self._open_files[file.inode] = opened
        return opened


def _describe_error(error: Exception) -> str:
    if isinstance(error, FileNotFoundError):
        return MISSING
    return (error.strerror if isinstance(error, OSError) else None) or "It is damaged"


def read_from(
    file: LogFile, position: Position, state: int, scan: Scanner = scanning.scan
) -> Iterator[tuple[list[ErrorEntry], Position | None]]:
    """Yield the errors of each chunk, and the position after it. An archive has a position only at its end."""
    detected = file.encoding()
    encoding = detected or "utf-8"
    # Decoding must lose nothing, so that characters can be counted back into bytes.
    errors, unit_bytes = ("surrogateescape", 1) if encoding == "utf-8" else ("surrogatepass", 2)
    offset, in_long_line = position.offset, position.in_long_line
    data = b""
    while data := data + file.read(offset + len(data), CHUNK_BYTES - len(data)):
        text = data[: len(data) - len(data) % unit_bytes].decode(encoding, errors)
        is_full = len(data) == CHUNK_BYTES
        if in_long_line:  # skip to its end
            entries: list[ErrorEntry] = []
            in_long_line = "\n" not in text
            consumed = len(text) if in_long_line else text.index("\n") + 1
        else:
            entries, consumed = _scan_chunk(text, GROWING if is_full else state, scan)
            if is_full and not consumed:  # one line or one error fills the chunk, so its start must do
                in_long_line = "\n" not in text
                entries, consumed = _scan_chunk(text if in_long_line else _complete_lines(text), ENDED, scan)
        if not consumed:
            break
        size = len(text[:consumed].encode(encoding, errors))
        head, data = data[: min(size, FINGERPRINT_BYTES)], data[size:]
        offset += size
        if not detected:  # amid binary data, words such as "error" are a program's own strings
            entries = [entry for entry in entries if entry.lines[0].isprintable()]
        if file.is_compressed:
            yield entries, None
            continue
        after = position.replace(offset=offset, mark=file.fingerprint(offset), in_long_line=in_long_line)
        if not positions.is_valid(position, file) or file.read(position.offset, len(head)) != head:
            return  # it was truncated meanwhile, and the next refresh finds where these lines went
        position = after
        yield entries, position
    if file.is_compressed:
        yield [], positions.mark_finished(position, file)


def _scan_chunk(text: str, state: int, scan: Scanner) -> tuple[list[ErrorEntry], int]:
    """Return the errors, and how many characters were consumed. Half a line waits for its end."""
    # A carriage return alone, as after a progress bar, ends a line too. The length must stay the same.
    text = text.replace("\r\n", " \n").replace("\r", "\n")
    if state == ENDED:
        entries, _ = scan(text if text.endswith("\n") else f"{text}\n", state)
        return entries, len(text)
    complete = _complete_lines(text)
    # Half a line that is indented may well belong to the error before it.
    entries, unread = scan(complete, GROWING if text.startswith((" ", "\t"), len(complete)) else state)
    return entries, len(complete) - unread


def _complete_lines(text: str) -> str:
    return text[: text.rfind("\n") + 1]


def _own_log_scanner(root: str) -> Scanner:
    """Return a scanner for this project's recent warnings and errors in nafuda's log, which all projects share."""
    since = clock.shift(clock.now(), -_MAX_OWN_LOG_AGE_SECONDS)

    @cache
    def is_this_project(folder: str) -> bool:
        return folder in (root, "") or not set(project_keys.keys(folder)).isdisjoint(project_keys.keys(root))

    def scan(text: str, _state: int) -> tuple[list[ErrorEntry], int]:
        entries = []
        for record in filter(None, map(lines.parse_json, text.split("\n"))):
            # Failed runs are logged as info, since the waker reports those itself.
            if record.get("level") == "info" or str(record.get("time")) < since:
                continue
            message = str(record.get("message")).strip()
            if message and is_this_project(str(record.get("project"))):
                entries.append(ErrorEntry(message.splitlines()))
        return entries, 0

    return scan
