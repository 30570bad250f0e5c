"""Collections backed by anonymous temporary files, so that memory stays flat however large a transfer is."""

import json
import os
import pickle
import sqlite3
import tempfile
from collections.abc import Iterator
from itertools import groupby
from operator import itemgetter
from typing import Any, Self, TypeVar

from nafuda.transfer.records import TransferItem

T = TypeVar("T", bound=TransferItem)

_BATCH_CHARACTERS = 200_000
_RECORD_OVERHEAD = 1000  # the characters that a record counts for besides its text


class Spool:
    """An append-only list of records, which can be iterated any number of times."""

    def __init__(self) -> None:
        self.count = 0
        self._file = tempfile.TemporaryFile()  # noqa: SIM115
        self._pickle_sizes: list[int] = []
        self._batch: list[TransferItem] = []
        self._batch_characters = 0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._file.close()

    def __iter__(self) -> Iterator[TransferItem]:
        offset = 0
        for size in self._pickle_sizes:
            yield from pickle.loads(os.pread(self._file.fileno(), size, offset))
            offset += size
        yield from self._batch

    def add(self, item: TransferItem) -> None:
        self.count += 1
        self._batch.append(item)
        self._batch_characters += _RECORD_OVERHEAD + len(getattr(item, "text", ""))
        if self._batch_characters >= _BATCH_CHARACTERS:
            self._pickle_sizes.append(self._file.write(pickle.dumps(self._batch)))
            self._file.flush()
            self._batch, self._batch_characters = [], 0

    def of_type(self, kind: type[T]) -> Iterator[T]:
        return (item for item in self if isinstance(item, kind))


class DiskIndex:
    """A multimap from JSON keys to JSON values, with which a format joins its records."""

    def __enter__(self) -> Self:
        self._db = sqlite3.connect("")  # a private file, deleted on closing
        self._db.execute("CREATE TABLE pairs (key TEXT, value TEXT)")
        self._db.execute("CREATE INDEX by_key ON pairs (key)")
        return self

    def __exit__(self, *_: object) -> None:
        self._db.close()

    def add(self, key: Any, value: Any = True) -> None:
        self._db.execute("INSERT INTO pairs VALUES (?, ?)", (json.dumps(key), json.dumps(value)))

    def values(self, key: Any) -> Iterator[Any]:
        """Yield the key's values in the order in which they were added."""
        rows = self._db.execute("SELECT value FROM pairs WHERE key = ? ORDER BY rowid", (json.dumps(key),))
        return (json.loads(value) for (value,) in rows)

    def get(self, key: Any, default: Any = None) -> Any:
        """Return the key's first value."""
        return next(self.values(key), default)

    def reserve(self, key: Any, owner: str) -> bool:
        """Give the key to the first owner that asks, and return whether that is this one."""
        first = self.get(key)
        if first is None:
            self.add(key, owner)
        return first in (None, owner)

    def groups(self) -> Iterator[tuple[Any, list[Any]]]:
        """Yield each key with its values, in the order in which the keys were first added."""
        rows = self._db.execute(
            "SELECT key, value FROM pairs ORDER BY min(rowid) OVER (PARTITION BY key), rowid"
        )
        for key, pairs in groupby(rows, itemgetter(0)):
            yield json.loads(key), [json.loads(value) for _, value in pairs]
