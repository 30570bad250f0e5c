"""A dictionary in a temporary file, so that a format can join its records without holding them in memory."""

import json
import sqlite3
from collections.abc import Iterator
from itertools import groupby
from typing import Any, Self


class Lookup:
    """JSON values by JSON name. A name may be given several values, which keep their order."""

    def __enter__(self) -> Self:
        self._db = sqlite3.connect("")  # a private file, deleted on closing
        self._db.execute("CREATE TABLE pairs (name TEXT, value TEXT)")
        self._db.execute("CREATE INDEX by_name ON pairs (name)")
        return self

    def __exit__(self, *_: object) -> None:
        self._db.close()

    def add(self, name: Any, value: Any = True) -> None:
        self._db.execute("INSERT INTO pairs VALUES (?, ?)", (json.dumps(name), json.dumps(value)))

    def values(self, name: Any) -> Iterator[Any]:
        rows = self._db.execute("SELECT value FROM pairs WHERE name = ? ORDER BY rowid", (json.dumps(name),))
        return (json.loads(value) for (value,) in rows)

    def get(self, name: Any, default: Any = None) -> Any:
        return next(self.values(name), default)

    def claim(self, name: Any, owner: str) -> bool:
        """Whether the name is this owner's. It goes to the first that asks."""
        first = self.get(name)
        if first is None:
            self.add(name, owner)
        return first in (None, owner)

    def groups(self) -> Iterator[tuple[Any, list[Any]]]:
        """Each name with its values, in the order in which the names were first added."""
        rows = self._db.execute(
            "SELECT name, value FROM pairs ORDER BY min(rowid) OVER (PARTITION BY name), rowid"
        )
        for name, pairs in groupby(rows, lambda row: row[0]):
            yield json.loads(name), [json.loads(value) for _, value in pairs]
