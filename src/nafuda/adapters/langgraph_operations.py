"""Notes as the items of a LangGraph store.

A value that is one piece of prose is kept as that prose, and any other as JSON, so the ceiling counts all that
a program can get back.
"""

import json
import operator
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from nafuda.adapters import records
from nafuda.backend.context import Context
from nafuda.backend.operation import operation
from nafuda.base import clock
from nafuda.base.errors import BadInput
from nafuda.base.record import Record
from nafuda.base.text import storable
from nafuda.memory import keys
from nafuda.memory.lifetimes import expire_due
from nafuda.store import notes
from nafuda.store.notes import Note
from nafuda.transfer import sanitize
from nafuda.transfer.formats.common import identifiers
from nafuda.transfer.formats.langgraph import TEXT_FIELDS

_NAMESPACE = "langgraph.namespace"
_KEY = "langgraph.key"
_PROSE = "langgraph.prose"  # the path to the note's text within the value
_REST = "langgraph.value"  # the value's other fields, which only an import sets
_TTL = "langgraph.ttl_minutes"
_INDEX = "langgraph.index"
_ADVICE = "Put a shorter value, delete items that matter less, or have a person raise the ceiling."
_MAX_TTL_MINUTES = 36500 * 24 * 60
_MAX_RANKED = 1000
_MAX_QUERY_CHARS = 64 * 1024
_ORDERINGS: dict[str, Callable[[Any, Any], bool]] = {
    "$gt": operator.gt,
    "$gte": operator.ge,
    "$lt": operator.lt,
    "$lte": operator.le,
}


class Lookup(Record):
    """A request for one item if it has a `key`, or else for a page of those at or below the namespace."""

    namespace: list[str]
    key: str | None = None
    filter: dict[str, Any] | None = None
    query: str | None = None
    offset: int = 0
    limit: int | None = None
    refresh: bool = False


class Put(Record):
    """A request to write or delete one item."""

    namespace: list[str]
    key: str
    value: dict[str, Any] | None  # None deletes
    ttl: float | None = None  # minutes
    indexed: bool = True


class StoredItem(Record):
    """An item as it is read. Only a search with a query gives it a score."""

    namespace: list[str]
    key: str
    value: dict[str, Any]
    created_at: str
    updated_at: str
    score: float | None = None


Items = dict[tuple[tuple[str, ...], str], Note]  # by namespace and key
Hit = tuple[Note, float | None]  # with its score


@operation("store_items.read", before=expire_due)
def read(ctx: Context, lookups: list[Lookup]) -> list[list[StoredItem]]:
    """Return the items that each lookup finds."""
    items = _load_items(ctx)
    return [[_to_item(*hit) for hit in _find(ctx, items, lookup)] for lookup in lookups]


@operation("store_items.write", writes=True, before=expire_due)
def write(ctx: Context, lookups: list[Lookup], puts: list[Put]) -> list[list[StoredItem]]:
    """Answer the lookups as the store is now, then apply the puts. Of two puts of one item, the later holds."""
    items, changes = _load_items(ctx), records.ChangeSet(ctx, _ADVICE)
    answers = []
    for lookup in lookups:
        hits = _find(ctx, items, lookup)
        answers.append([_to_item(*hit) for hit in hits])
        if lookup.refresh:
            for note, _ in hits:
                _refresh_ttl(ctx, note)
    for name, put in {(tuple(put.namespace), put.key): put for put in puts}.items():
        if put.value is not None:
            _put(ctx, changes, put, put.value, items.get(name))
        elif name in items:
            changes.forget([items[name]])
    changes.commit()
    return answers


def _load_items(ctx: Context) -> Items:
    """Return the items, namespace by namespace, each in the order first written."""
    spaces: dict[tuple[str, ...], Items] = {}
    for note in records.list_live(ctx):
        labels, key = records.attribute(note, _NAMESPACE, list), records.attribute(note, _KEY, str)
        if labels is not None and key is not None:
            namespace = tuple(map(str, labels))
            spaces.setdefault(namespace, {})[namespace, key] = note
    return {name: note for space in spaces.values() for name, note in space.items()}


def _find(ctx: Context, items: Items, lookup: Lookup) -> list[Hit]:
    prefix = tuple(lookup.namespace)
    if lookup.key is not None:
        return [(items[prefix, lookup.key], None)] if (prefix, lookup.key) in items else []
    found = [note for (namespace, _), note in items.items() if namespace[: len(prefix)] == prefix]
    for field, wanted in (lookup.filter or {}).items():
        found = [note for note in found if _matches(_value_of(note).get(field), wanted)]
    scores = _score(ctx, lookup.query, found) if found and lookup.query and lookup.query.strip() else {}
    found.sort(key=lambda note: -scores.get(note.id, 0))
    return [(note, scores.get(note.id)) for note in found[lookup.offset :][: lookup.limit]]


def _score(ctx: Context, query: str, candidates: list[Note]) -> dict[str, float]:
    """Return scores by note id. Recall gives an order and no measure, so a score is one over the rank."""
    from nafuda.memory.recall import ranking  # slow to load, and only a query needs it

    indexed = {note.id for note in candidates if records.attribute(note, _INDEX) is not False}
    ranked = ranking.search(ctx, storable(query[:_MAX_QUERY_CHARS]), _MAX_RANKED, False)
    return {id: 1 / rank for rank, id in enumerate((note.id for note in ranked if note.id in indexed), 1)}


def _matches(value: Any, wanted: Any) -> bool:
    """Return whether a value meets a LangGraph filter."""
    if isinstance(wanted, list):
        return isinstance(value, list) and len(value) == len(wanted) and all(map(_matches, value, wanted))
    if not isinstance(wanted, dict):
        return bool(value == wanted)
    if any(name.startswith("$") for name in wanted):
        return all(_compare(value, name, operand) for name, operand in wanted.items())
    return isinstance(value, dict) and all(_matches(value.get(name), part) for name, part in wanted.items())


def _compare(value: Any, name: str, operand: Any) -> bool:
    if name in ("$eq", "$ne"):
        return bool(value == operand) == (name == "$eq")
    if name not in _ORDERINGS:
        raise BadInput(f"Unsupported operator: {name[:40]}. Use $eq, $ne, {', '.join(_ORDERINGS)}.")
    try:
        return _ORDERINGS[name](float(value), float(operand))
    except (TypeError, ValueError, OverflowError):  # such as two dates, which SqliteStore compares as text
        return isinstance(value, str) and isinstance(operand, str) and _ORDERINGS[name](value, operand)


def _value_of(note: Note) -> dict[str, Any]:
    value: Any = records.text_of(note)
    if not (path := records.attribute(note, _PROSE, list)):
        with suppress(ValueError, RecursionError):
            if isinstance(whole := json.loads(value), dict):
                return whole
    for field in reversed(path or ["content"]):  # a person may have put words in place of the JSON
        value = {str(field): value}
    return {**value, **(records.attribute(note, _REST, dict) or {})}


def _to_item(note: Note, score: float | None) -> StoredItem:
    namespace, key = records.attribute(note, _NAMESPACE), records.attribute(note, _KEY)
    return StoredItem(namespace, key, _value_of(note), note.created_at, records.updated_at(note), score)


def _refresh_ttl(ctx: Context, note: Note) -> None:
    """Start the item's own ttl again. Its lease is left alone."""
    minutes = records.attribute(note, _TTL)
    if note.expires_at and isinstance(minutes, int | float) and not note.written_by.is_person:
        notes.update(ctx.db, note, expires_at=_expiry(ctx, minutes))


def _expiry(ctx: Context, minutes: float | None) -> str | None:
    if minutes is not None and not 0 < minutes <= _MAX_TTL_MINUTES:
        raise BadInput("The ttl is out of range. Give minutes, above 0 and up to 100 years, or None.")
    return None if minutes is None else clock.shift(ctx.now, minutes * clock.MINUTE)


def _put(ctx: Context, changes: records.ChangeSet, put: Put, value: dict[str, Any], old: Note | None) -> None:
    text, path = _serialize(value)
    attributes = {_PROSE: path, _REST: None, _TTL: put.ttl, _INDEX: None if put.indexed else False}
    expires_at = _expiry(ctx, put.ttl)
    if old:
        changes.rewrite(old, text, attributes, expires_at=expires_at)
        return
    name = {_NAMESPACE: list(map(records.validate_name, put.namespace)), _KEY: records.validate_name(put.key)}
    key = keys.from_text(text) if identifiers.UUID.fullmatch(put.key) else put.key
    changes.add(text, name, attributes, key=key, owner=ascii(tuple(put.namespace)), expires_at=expires_at)


def _serialize(value: dict[str, Any]) -> tuple[str, list[str] | None]:
    """Return the text to store, and its path within the value, or None if it is the whole as JSON."""
    inner: Any = value
    path: list[str] = []
    while isinstance(inner, dict) and len(inner) == 1 and (field := next(iter(inner))) in TEXT_FIELDS:
        path, inner = [*path, field], inner[field]
    if isinstance(inner, str):
        return records.clean_text(inner), path
    records.clean_text(json.dumps(value, ensure_ascii=False)[: 64 * 1024 + 1])  # too much is refused unread
    whole = json.dumps(sanitize.attributes(value), ensure_ascii=False)
    # Some secrets show only beside their field's name, but masking a number would spoil the JSON.
    with suppress(ValueError):
        json.loads(masked := records.clean_text(whole))
        return masked, None
    raise BadInput("The value holds a secret that cannot be masked in its place. Leave it out.")
