"""Records kept in a nameless temporary file, to be read again without holding them in memory."""

import os
import pickle
import tempfile
from collections.abc import Iterator
from typing import Self, TypeVar

from nafuda.transfer.records import TransferItem

T = TypeVar("T", bound=TransferItem)
_BATCH = 200_000  # characters of text
_LEAST = 1000  # what a record counts for besides its text


class Spool:
    def __init__(self) -> None:
        self._file = tempfile.TemporaryFile()  # noqa: SIM115
        self._batch: list[TransferItem] = []
        self._sizes: list[int] = []
        self.count = self._held = 0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._file.close()

    def add(self, item: TransferItem) -> None:
        self._batch.append(item)
        self.count += 1
        self._held += _LEAST + len(getattr(item, "text", ""))
        if self._held >= _BATCH:
            self._sizes.append(self._file.write(pickle.dumps(self._batch)))
            self._file.flush()
            self._batch, self._held = [], 0

    def __iter__(self) -> Iterator[TransferItem]:
        offset = 0
        for size in self._sizes:
            yield from pickle.loads(os.pread(self._file.fileno(), size, offset))
            offset += size
        yield from self._batch

    def only(self, kind: type[T]) -> Iterator[T]:
        return (item for item in self if isinstance(item, kind))
