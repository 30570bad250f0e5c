"""A LangGraph store: the database of `SqliteStore`, or its items saved as JSON, which show no expiry."""

import json
import shutil
import sqlite3
import tempfile
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

from nafuda.base.errors import BadInput
from nafuda.base.files import decode
from nafuda.transfer.formats.common import envelope, identifiers
from nafuda.transfer.formats.common.fields import Fields
from nafuda.transfer.formats.common.json_files import parse_json
from nafuda.transfer.formats.common.source import Source
from nafuda.transfer.formats.documents import objects, outline, present, unwrapped
from nafuda.transfer.formats.lookup import Lookup
from nafuda.transfer.records import NoteEntry, TransferItem, derive_id

_PREFIX = "langgraph."
_SQLITE = "SQLite format 3"
_WRAPPERS = ("items", "memories", "results")
TEXT_FIELDS = ("content", "text", "memory", "data")


def detect(source: Source) -> bool:
    if source.head().startswith(_SQLITE):
        log = source.parent / f"{source.name}-wal"
        return any("store_migrations" in file.head() for file in (source, log))
    found = outline(source)
    return {"prefix", "key", "value"} <= found or any(
        {f"{within}namespace", f"{within}value"} <= found
        for within in ("", *(f"{name}." for name in _WRAPPERS))
    )


def read(source: Source) -> Iterator[TransferItem]:
    if source.head().startswith(_SQLITE):
        items = _rows(source)
    else:
        items = (item for page in objects(source) for item in unwrapped(page, *_WRAPPERS, unless="value"))
    with Lookup() as keys:
        for item in items:
            yield _entry(item, keys)


def _rows(source: Source) -> Iterator[Fields]:
    """A copy is read, since SQLite writes beside a database that has a log, even to read it."""
    with tempfile.TemporaryDirectory(prefix="nafuda-import-") as folder:
        for file in (source, source.parent / f"{source.name}-wal"):
            if file.is_file:
                with file.open() as original, Path(folder, file.name).open("wb") as copy:
                    shutil.copyfileobj(original, copy)
        try:
            with closing(sqlite3.connect(Path(folder, source.name))) as database:
                yield from _select(database, source.where)
        except sqlite3.Error as error:
            raise BadInput(f"{source.where} cannot be read: {error}. Copy the database again.") from None


def _select(database: sqlite3.Connection, name: str) -> Iterator[Fields]:
    database.row_factory = sqlite3.Row
    database.execute("PRAGMA trusted_schema = OFF")
    # A view of that name would be a query of the file's own choosing.
    if not database.execute("SELECT 1 FROM sqlite_master WHERE name = 'store' AND type = 'table'").fetchone():
        raise BadInput(f"{name} is not a LangGraph store: it has no table `store`. Check the path.")
    for number, row in enumerate(database.execute("SELECT * FROM store ORDER BY rowid"), 1):
        where = f"{name}, row {number}"
        item = {
            key: decode(value, where) if isinstance(value, bytes) else value
            for key, value in dict(row).items()
        }
        yield Fields(item | {"value": parse_json(str(item.get("value")), where)}, where)


def _entry(item: Fields, keys: Lookup) -> NoteEntry:
    # A database's row has the namespace joined with dots.
    namespace = item.texts("namespace") if item.has("namespace") else (item.text("prefix") or "").split(".")
    key, value = item.required("key"), item.child("value")
    if item.peek("value") is None:
        raise BadInput(f"{item.where}: `value` is missing. Add it, or check the format.")
    sealed = value.take(envelope.KEY)
    text, path, unused = _text(value)
    item.drop("score")
    entry = NoteEntry(
        text=text,
        where=item.where,
        id=derive_id("langgraph", *namespace, key),
        key=None if identifiers.UUID.fullmatch(key) else key,
        created_at=item.time("created_at"),
        updated_at=item.time("updated_at"),
        expires_at=item.time("expires_at"),
    )
    kept = {"namespace": list(namespace), "key": key, "prose": path, "value": unused or None, **item.rest()}
    entry = entry.replace(attributes={_PREFIX + name: found for name, found in present(kept).items()})
    return envelope.unseal(identifiers.with_free_key(entry, ascii(tuple(namespace)), keys), sealed)


def _text(value: Fields) -> tuple[str, list[str] | None, dict[str, object]]:
    """A value's prose, the path to it, and its other fields; or, with no prose, the whole of it as JSON."""
    inner = value.peek("content")
    if (
        isinstance(inner, dict) and list(inner) == ["content"] and isinstance(inner["content"], str)
    ):  # LangMem
        value.drop("content")
        return inner["content"], ["content", "content"], value.rest()
    for name in TEXT_FIELDS:
        if isinstance(value.peek(name), str) and value.peek(name):
            return value.required(name), [name], value.rest()
    return json.dumps(value.rest(), ensure_ascii=False, sort_keys=True), None, {}
