"""Reading a transcript's JSON a record at a time. A client may be killed while it writes, so damage is no error."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import count, islice
from typing import Any, TextIO

from nafuda.clients.protocol import Json
from nafuda.transfer.formats.common.source import MAX_LINE_CHARACTERS, Source
from nafuda.transfer.formats.transcript.steps import Damage

Records = Iterator[tuple[str, Json] | Damage]  # each with its place

_DECODER = json.JSONDecoder(strict=False)
_GAP = re.compile(r"[\s\0\ufeff]*")  # a crash leaves zeros, and joining files leaves byte-order marks
_UNNESTED_OBJECT = re.compile(r'(?<![\[:,\s])\{"')
_MAX_FAULTS_IN_LINE = 10
_CHUNK_CHARACTERS = 2**18
_DAMAGED = "a record that is cut off or damaged"


def read_lines(file: Source) -> Records:
    """Yield the objects of a JSON Lines file, of which a line may hold several."""
    with file.open_text() as text:
        for number in count(1):
            where = f"{file.where}, line {number}"
            if not (line := text.readline(MAX_LINE_CHARACTERS)):
                return
            file.meter.done += len(line)
            if len(line) < MAX_LINE_CHARACTERS:
                yield from _parse_line(line, where)
                continue
            while line and not line.endswith("\n"):
                line = text.readline(_CHUNK_CHARACTERS)
            yield Damage(where, "a line over the limit of 16 MiB")


def _parse_line(line: str, where: str) -> Records:
    position, faults = 0, 0
    while (position := _skip_gap(line, position)) < len(line) and faults < _MAX_FAULTS_IN_LINE:
        try:
            value, position = _DECODER.raw_decode(line, position)
        except (ValueError, RecursionError):
            # A client that starts again appends to the line that it left unfinished.
            following = _UNNESTED_OBJECT.search(line, position + 1)
            value, position = None, following.start() if following else len(line)
        if isinstance(value, dict):
            yield where, value
        elif (faults := faults + 1) == 1:
            yield Damage(where, _DAMAGED)


def read_documents(file: Source) -> Records:
    """Yield each of a file's objects without its list of `messages`, at `file.where`, and after it each of those."""
    headers = _read_headers(file)
    number, done_before = 0, file.meter.done
    try:
        for name, value, position in _read_members(file):
            if name is None:
                yield file.where, next(headers)
            elif name == "messages":
                number += 1
                file.meter.done = done_before + position
                where = f"{file.where}, message {number}"
                yield (where, value) if isinstance(value, dict) else Damage(where, _DAMAGED)
    except (ValueError, RecursionError):
        yield Damage(f"{file.where}, from message {number + 1}", _DAMAGED)


def _read_headers(file: Source) -> Iterator[Json]:
    """Yield each object without its messages. That takes a reading of its own, since they may come first."""
    header: Json = {}
    with suppress(ValueError, RecursionError):  # the other reading reports it
        for name, value, _ in islice(_read_members(file), 1, None):
            if name is None:
                yield header
                header = {}
            elif name != "messages":
                header[name] = value
    yield header


def _read_members(file: Source) -> Iterator[tuple[str | None, Any, int]]:
    """Yield each member of the file's objects, and each of their `messages` by itself, with the bytes read so far.

    The name None marks the start of an object.
    """
    with file.open_text() as text:
        stream = _Stream(text)
        while stream.take_through("{"):  # `opencode export` may print a line of its own first
            yield None, None, 0
            while not stream.take("}"):
                name = str(stream.value())
                stream.take(":")
                if name == "messages" and stream.take("["):
                    while not stream.take("]"):
                        yield name, stream.value(), text.buffer.tell()
                        stream.take(",")
                else:
                    yield name, stream.value(), text.buffer.tell()
                stream.take(",")


class _Stream:
    """JSON text of which only the value that is being read is in memory."""

    def __init__(self, text: TextIO) -> None:
        self._text = text
        self._buffer = text.read(_CHUNK_CHARACTERS)
        self._position = 0

    def take_through(self, mark: str) -> bool:
        """Pass everything up to a punctuation mark and the mark itself, and return whether there was one."""
        while (found := self._buffer.find(mark, self._position)) < 0:
            self._position = len(self._buffer)
            if not self._read_more():
                return False
        self._position = found + 1
        return True

    def take(self, mark: str) -> bool:
        """Pass a punctuation mark if it comes next, and return whether it did."""
        self._skip_gap()
        is_next = self._buffer.startswith(mark, self._position)
        self._position += is_next
        return is_next

    def value(self) -> Any:
        self._skip_gap()
        while True:
            try:
                value, self._position = _DECODER.raw_decode(self._buffer, self._position)
                return value
            except ValueError:
                if len(self._buffer) > 2 * MAX_LINE_CHARACTERS or not self._read_more():
                    raise

    def _skip_gap(self) -> None:
        self._position = _skip_gap(self._buffer, self._position)
        while self._position == len(self._buffer) and self._read_more():
            self._position = _skip_gap(self._buffer, 0)

    def _read_more(self) -> bool:
        rest = self._buffer[self._position :]
        more = self._text.read(max(len(rest), _CHUNK_CHARACTERS))
        self._buffer, self._position = rest + more, 0
        return bool(more)


def _skip_gap(text: str, position: int) -> int:
    gap = _GAP.match(text, position)
    return gap.end() if gap else position
