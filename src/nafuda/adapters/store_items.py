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

_NAMESPACE, _KEY, _PROSE, _REST, _TTL, _INDEX = (
    f"langgraph.{name}" for name in ("namespace", "key", "prose", "value", "ttl_minutes", "index")
)
_ADVICE = "Put a shorter value, delete items that matter less, or have a person raise the ceiling."
_LONGEST_TTL = 36500 * 24 * 60
_MAX_RANKED = 1000
_ORDERINGS: dict[str, Callable[[Any, Any], bool]] = {
    "$gt": operator.gt,
    "$gte": operator.ge,
    "$lt": operator.lt,
    "$lte": operator.le,
}


class Ask(Record):
    """For one item if it has a `key`, or else for a page of those at or below the namespace."""

    namespace: list[str]
    key: str | None = None
    filter: dict[str, Any] | None = None
    query: str | None = None
    offset: int = 0
    limit: int | None = None
    refresh: bool = False


class Put(Record):
    namespace: list[str]
    key: str
    value: dict[str, Any] | None  # None deletes
    ttl: float | None = None  # minutes
    indexed: bool = True


class Stored(Record):
    namespace: list[str]
    key: str
    value: dict[str, Any]
    created_at: str
    updated_at: str
    score: float | None = None


Items = dict[tuple[tuple[str, ...], str], Note]
Hit = tuple[Note, float | None]


@operation("store_items.read", before=expire_due)
def read(ctx: Context, asks: list[Ask]) -> list[list[Stored]]:
    items = _items(ctx)
    return [[_stored(*hit) for hit in _hits(ctx, items, ask)] for ask in asks]


@operation("store_items.write", writes=True, before=expire_due)
def write(ctx: Context, asks: list[Ask], puts: list[Put]) -> list[list[Stored]]:
    """The asks see the store as it was before the puts. Of two puts of one item, the later holds."""
    items, changes, answers = _items(ctx), records.Changes(ctx, _ADVICE), []
    for ask in asks:
        hits = _hits(ctx, items, ask)
        answers.append([_stored(*hit) for hit in hits])
        for note, _ in hits if ask.refresh else ():
            _refresh(ctx, note)
    for name, put in {(tuple(put.namespace), put.key): put for put in puts}.items():
        if put.value is not None:
            _put(ctx, changes, put, put.value, items.get(name))
        elif name in items:
            changes.forget([items[name]])
    changes.commit()
    return answers


def _items(ctx: Context) -> Items:
    """Namespace by namespace, each in the order first written."""
    spaces: dict[tuple[str, ...], Items] = {}
    for note in records.live(ctx):
        labels, key = records.attribute(note, _NAMESPACE, list), records.attribute(note, _KEY, str)
        if labels is not None and key is not None:
            namespace = tuple(map(str, labels))
            spaces.setdefault(namespace, {})[namespace, key] = note
    return {name: note for space in spaces.values() for name, note in space.items()}


def _hits(ctx: Context, items: Items, ask: Ask) -> list[Hit]:
    prefix = tuple(ask.namespace)
    if ask.key is not None:
        return [(items[prefix, ask.key], None)] if (prefix, ask.key) in items else []
    found = [note for (namespace, _), note in items.items() if namespace[: len(prefix)] == prefix]
    for field, wanted in (ask.filter or {}).items():
        found = [note for note in found if _matches(_value(note).get(field), wanted)]
    scores = _scores(ctx, ask.query, found) if found and ask.query and ask.query.strip() else {}
    found.sort(key=lambda note: -scores.get(note.id, 0))
    return [(note, scores.get(note.id)) for note in found[ask.offset :][: ask.limit]]


def _scores(ctx: Context, query: str, candidates: list[Note]) -> dict[str, float]:
    """Recall gives an order and no measure, so a score is one over the rank."""
    from nafuda.memory.recall import ranking

    indexed = {note.id for note in candidates if records.attribute(note, _INDEX) is not False}
    ranked = ranking.search(ctx, storable(query[: 64 * 1024]), _MAX_RANKED, False)
    return {id: 1 / rank for rank, id in enumerate((note.id for note in ranked if note.id in indexed), 1)}


def _matches(value: Any, wanted: Any) -> bool:
    if isinstance(wanted, list):
        return isinstance(value, list) and len(value) == len(wanted) and all(map(_matches, value, wanted))
    if not isinstance(wanted, dict):
        return bool(value == wanted)
    if any(name.startswith("$") for name in wanted):
        return all(_compares(value, name, operand) for name, operand in wanted.items())
    return isinstance(value, dict) and all(_matches(value.get(name), part) for name, part in wanted.items())


def _compares(value: Any, name: str, operand: Any) -> bool:
    if name in ("$eq", "$ne"):
        return bool(value == operand) == (name == "$eq")
    if name not in _ORDERINGS:
        raise BadInput(f"Unsupported operator: {name[:40]}. Use $eq, $ne, {', '.join(_ORDERINGS)}.")
    try:
        return _ORDERINGS[name](float(value), float(operand))
    except (TypeError, ValueError, OverflowError):  # such as two dates, which SqliteStore compares as text
        return isinstance(value, str) and isinstance(operand, str) and _ORDERINGS[name](value, operand)


def _value(note: Note) -> dict[str, Any]:
    value: Any = records.text_of(note)
    if not (path := records.attribute(note, _PROSE, list)):
        with suppress(ValueError, RecursionError):
            if isinstance(whole := json.loads(value), dict):
                return whole
    for field in reversed(path or ["content"]):  # a person may have put words in place of the JSON
        value = {str(field): value}
    return {**value, **(records.attribute(note, _REST, dict) or {})}


def _stored(note: Note, score: float | None) -> Stored:
    namespace, key = records.attribute(note, _NAMESPACE), records.attribute(note, _KEY)
    return Stored(namespace, key, _value(note), note.created_at, records.updated_at(note), score)


def _refresh(ctx: Context, note: Note) -> None:
    """Start the item's own ttl again. Its lease is left alone."""
    minutes = records.attribute(note, _TTL)
    if note.expires_at and isinstance(minutes, int | float) and not note.written_by.is_person:
        notes.update(ctx.db, note, expires_at=_expiry(ctx, minutes))


def _expiry(ctx: Context, minutes: float | None) -> str | None:
    if minutes is not None and not 0 < minutes <= _LONGEST_TTL:
        raise BadInput("The ttl is out of range. Give minutes, above 0 and up to 100 years, or None.")
    return None if minutes is None else clock.shift(ctx.now, minutes * clock.MINUTE)


def _put(ctx: Context, changes: records.Changes, put: Put, value: dict[str, Any], old: Note | None) -> None:
    text, path = _as_text(value)
    attributes = {_PROSE: path, _REST: None, _TTL: put.ttl, _INDEX: None if put.indexed else False}
    expires_at = _expiry(ctx, put.ttl)
    if old:
        changes.rewrite(old, text, attributes, expires_at=expires_at)
        return
    name = {_NAMESPACE: list(map(records.checked_name, put.namespace)), _KEY: records.checked_name(put.key)}
    key = keys.from_text(text) if identifiers.UUID.fullmatch(put.key) else put.key
    changes.add(text, name, attributes, key=key, owner=ascii(tuple(put.namespace)), expires_at=expires_at)


def _as_text(value: dict[str, Any]) -> tuple[str, list[str] | None]:
    """The text to store, and the path to it in the value unless it is the whole."""
    inner: Any = value
    path: list[str] = []
    while isinstance(inner, dict) and len(inner) == 1 and (field := next(iter(inner))) in TEXT_FIELDS:
        path, inner = [*path, field], inner[field]
    if isinstance(inner, str):
        return records.cleaned(inner), path
    records.cleaned(json.dumps(value, ensure_ascii=False)[: 64 * 1024 + 1])  # too much is refused unread
    whole = json.dumps(sanitize.attributes(value), ensure_ascii=False)
    # Some secrets show only beside their field's name, but masking a number would spoil the JSON.
    with suppress(ValueError):
        json.loads(masked := records.cleaned(whole))
        return masked, None
    raise BadInput("The value holds a secret that cannot be masked in its place. Leave it out.")
