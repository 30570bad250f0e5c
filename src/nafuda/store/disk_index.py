"""A lookup table in a temporary SQLite file, for imports that are too large to hold in memory."""

import json
import sqlite3
from collections.abc import Iterator
from itertools import groupby
from operator import itemgetter
from typing import Any, Self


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
