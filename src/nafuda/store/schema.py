"""What tables the store has. They are read from the migrations' result, so a new one is never forgotten."""

import sqlite3
from contextlib import closing
from functools import cache
from graphlib import TopologicalSorter
from typing import NamedTuple

from nafuda.store.migrate import statements

_DERIVED = "search_"  # made from `notes`, and differently by each database


class Table(NamedTuple):
    name: str
    columns: tuple[str, ...]
    key: tuple[str, ...]
    counter: str | None  # the column that counts up by itself

    @property
    def is_derived(self) -> bool:
        return self.name.startswith(_DERIVED)


@cache
def tables(version: int) -> tuple[Table, ...]:
    """The tables of this format, each after those that it refers to."""
    with closing(sqlite3.connect(":memory:")) as model:
        for number in range(1, version + 1):
            for statement in statements(number, "sqlite"):
                model.execute(statement)
        made = dict(model.execute("SELECT name, sql FROM sqlite_master WHERE type = 'table' ORDER BY name"))
        # A virtual table keeps its data in tables whose names begin with its own.
        inner = ("sqlite_", *(f"{name}_" for name, sql in made.items() if sql.startswith("CREATE VIRTUAL")))
        parents = {
            name: sorted({row[2] for row in model.execute(f"PRAGMA foreign_key_list({name})")} - {name})
            for name in made
            if not name.startswith(inner)
        }
        return tuple(
            _described(model, name, made[name]) for name in TopologicalSorter(parents).static_order()
        )


def _described(model: sqlite3.Connection, name: str, definition: str) -> Table:
    columns = model.execute("SELECT name, pk FROM pragma_table_info(?)", [name]).fetchall()
    names = tuple(column for column, _ in columns)
    key = tuple(column for column, place in sorted(columns, key=lambda pair: pair[1]) if place)
    return Table(name, names, key or names, key[0] if "AUTOINCREMENT" in definition else None)
