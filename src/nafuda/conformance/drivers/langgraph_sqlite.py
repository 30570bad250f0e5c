"""LangGraph's SqliteStore, with a record as an item's value."""

import os
import sqlite3
from importlib.metadata import version

from langgraph.store.sqlite import SqliteStore

from nafuda.conformance.driver import ATTRIBUTES, EXPIRY, Json

_NAMESPACE = ("conformance",)


class Store:
    def __init__(self, folder: str) -> None:
        connection = sqlite3.connect(
            os.path.join(folder, "store.db"), isolation_level=None, check_same_thread=False
        )
        # Its strictest settings: reading renews nothing, and expired items are to be left out.
        self._store = SqliteStore(connection, ttl={"refresh_on_read": False, "omit_expired": True})
        self._store.setup()

    def describe(self) -> Json:
        return {
            "name": f"LangGraph SqliteStore {version('langgraph-checkpoint-sqlite')}",
            "offers": [ATTRIBUTES, EXPIRY],
        }

    def write(self, record: Json) -> bool:
        # A put replaces the whole value, so a rewrite is a read and a put.
        value = {**(self.read(record["key"]) or {}), **record}
        seconds = value.pop("ttl", None)
        self._store.put(_NAMESPACE, record["key"], value, ttl=seconds and seconds / 60)
        return True

    def read(self, key: str) -> Json | None:
        item = self._store.get(_NAMESPACE, key)
        return item.value if item else None

    def live(self) -> list[Json]:
        return [item.value for item in self._store.search(_NAMESPACE, limit=10_000)]
