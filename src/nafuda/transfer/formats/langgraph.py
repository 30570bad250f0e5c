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
from nafuda.store.disk_index import DiskIndex
from nafuda.transfer.formats.common import envelope
from nafuda.transfer.formats.common.fields import Fields, without_nulls
from nafuda.transfer.formats.common.identifiers import UUID, with_unique_key
from nafuda.transfer.formats.common.json_files import parse_json, peek_field_names, read_objects
from nafuda.transfer.formats.common.source import Source
from nafuda.transfer.records import NoteEntry, TransferItem, derive_id

TEXT_FIELDS = ("content", "text", "memory", "data")  # where an item's value may hold its prose

_PREFIX = "langgraph."
_SQLITE_MAGIC = "SQLite format 3"
_ITEM_LISTS = ("items", "memories", "results")


def detect(source: Source) -> bool:
    if source.head().startswith(_SQLITE_MAGIC):
        return any("store_migrations" in file.head() for file in _database_files(source))
    names = peek_field_names(source)
    parents = ("", *(f"{name}." for name in _ITEM_LISTS))
    has_items = any({f"{parent}namespace", f"{parent}value"} <= names for parent in parents)
    return has_items or {"prefix", "key", "value"} <= names


def read(source: Source) -> Iterator[TransferItem]:
    if source.head().startswith(_SQLITE_MAGIC):
        items = _read_database(source)
    else:
        items = (item for page in read_objects(source) for item in page.unwrap(*_ITEM_LISTS, unless="value"))
    with DiskIndex() as keys:
        for item in items:
            yield _read_item(item, keys)


def _database_files(source: Source) -> list[Source]:
    """Return the database and, if it has one, its write-ahead log."""
    return [file for file in (source, source.parent / f"{source.name}-wal") if file.is_file]


def _read_database(source: Source) -> Iterator[Fields]:
    # A copy is read, since SQLite writes beside a database that has a log, even to read it.
    with tempfile.TemporaryDirectory(prefix="nafuda-import-") as folder:
        for file in _database_files(source):
            with file.open() as original, Path(folder, file.name).open("wb") as copy:
                shutil.copyfileobj(original, copy)
        try:
            with closing(sqlite3.connect(Path(folder, source.name))) as database:
                yield from _read_rows(database, source.where)
        except sqlite3.Error as error:
            raise BadInput(f"{source.where} cannot be read: {error}. Copy the database again.") from None


def _read_rows(database: sqlite3.Connection, name: str) -> Iterator[Fields]:
    database.row_factory = sqlite3.Row
    database.execute("PRAGMA trusted_schema = OFF")
    # A view of that name would be a query of the file's own choosing.
    if not database.execute("SELECT 1 FROM sqlite_master WHERE name = 'store' AND type = 'table'").fetchone():
        raise BadInput(f"{name} is not a LangGraph store: it has no table `store`. Check the path.")
    for number, row in enumerate(database.execute("SELECT * FROM store ORDER BY rowid"), 1):
        where = f"{name}, row {number}"
        item = {
            column: decode(value, where) if isinstance(value, bytes) else value
            for column, value in dict(row).items()
        }
        yield Fields(item | {"value": parse_json(str(item.get("value")), where)}, where)


def _read_item(item: Fields, keys: DiskIndex) -> NoteEntry:
    # A database's row has the namespace joined with dots.
    namespace = item.texts("namespace") if item.has("namespace") else (item.text("prefix") or "").split(".")
    key, value = item.required("key"), item.child("value")
    if item.peek("value") is None:
        raise BadInput(f"{item.where}: `value` is missing. Add it, or check the format.")
    saved = value.take(envelope.KEY)
    text, text_path, other_fields = _split_value(value)
    item.drop("score")
    entry = NoteEntry(
        text=text,
        where=item.where,
        id=derive_id("langgraph", *namespace, key),
        key=None if UUID.fullmatch(key) else key,
        created_at=item.time("created_at"),
        updated_at=item.time("updated_at"),
        expires_at=item.time("expires_at"),
    )
    original = {"namespace": list(namespace), "key": key, "prose": text_path, "value": other_fields or None}
    attributes = {_PREFIX + name: field for name, field in without_nulls(original | item.rest()).items()}
    entry = with_unique_key(entry.replace(attributes=attributes), ascii(tuple(namespace)), keys)
    return envelope.restore(entry, saved)


def _split_value(value: Fields) -> tuple[str, list[str] | None, dict[str, object]]:
    """Return a value's prose, the path to it, and its other fields; or, with no prose, all of it as JSON."""
    match value.peek("content"):
        case {"content": str(text), **others} if not others:  # as LangMem nests it
            value.drop("content")
            return text, ["content", "content"], value.rest()
    for name in TEXT_FIELDS:
        if isinstance(value.peek(name), str) and value.peek(name):
            return value.required(name), [name], value.rest()
    return json.dumps(value.rest(), ensure_ascii=False, sort_keys=True), None, {}
