"""Records kept in an anonymous temporary file, so that memory stays flat however large a transfer is."""

import os
import pickle
import tempfile
from collections.abc import Iterator
from typing import Any, Self, TypeVar

from nafuda.base.record import Record

T = TypeVar("T", bound=Record)

_BATCH_CHARACTERS = 200_000
_RECORD_OVERHEAD = 1000  # the characters that a record counts for besides its text
_TEXT_FIELDS = ("text", "prompt", "answer")


class Spool:
    """An append-only list of records, which can be iterated any number of times."""

    def __init__(self) -> None:
        self.count = 0
        self._file = tempfile.TemporaryFile()  # noqa: SIM115
        self._pickle_sizes: list[int] = []
        self._batch: list[Any] = []
        self._batch_characters = 0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._file.close()

    def __iter__(self) -> Iterator[Any]:
        offset = 0
        for size in self._pickle_sizes:
            yield from pickle.loads(os.pread(self._file.fileno(), size, offset))
            offset += size
        yield from self._batch

    def add(self, item: Record) -> None:
        self.count += 1
        self._batch.append(item)
        self._batch_characters += _RECORD_OVERHEAD + sum(
            len(getattr(item, name, "")) for name in _TEXT_FIELDS
        )
        if self._batch_characters >= _BATCH_CHARACTERS:
            self._pickle_sizes.append(self._file.write(pickle.dumps(self._batch)))
            self._file.flush()
            self._batch, self._batch_characters = [], 0

    def of_type(self, kind: type[T]) -> Iterator[T]:
        return (item for item in self if isinstance(item, kind))
