"""What Mem0's `get_all`, `search` and `history` return, saved as JSON, and the backup of its OpenMemory."""

import re
from collections.abc import Iterator

from nafuda.base import clock
from nafuda.transfer.formats.common import identifiers
from nafuda.transfer.formats.common.fields import Fields
from nafuda.transfer.formats.common.source import Source
from nafuda.transfer.formats.documents import objects, outline, present, unwrapped
from nafuda.transfer.formats.lookup import Lookup
from nafuda.transfer.records import NoteEntry, Skipped, Tombstone, TransferItem, derive_id

_PREFIX = "mem0."
_WRAPPERS = ("results", "memories", "data", "items")
_ENDED = {"deleted": ("void", "forgotten"), "archived": ("archived",) * 2, "paused": ("archived",) * 2}


def detect(source: Source) -> bool:
    found = outline(_dump(source))
    is_memory = "memory" in found and not found.isdisjoint({"id", "user_id", "hash"})
    return (
        (is_memory and found.isdisjoint({"text", "memory.blocks"}))
        or {"user.user_id", "apps", "memories"} <= found
        or {"memory_id", "new_memory"} <= found
        or found in ({"results"}, {"results", "relations"})
        or {"results", "relations.relationship"} <= found
        or any(f"{wrapper}.memory" in found for wrapper in _WRAPPERS)
    )


def _dump(source: Source) -> Source:
    return source / "memories.json" if source.is_dir else source


def read(source: Source) -> Iterator[TransferItem]:
    with Lookup() as histories:
        for page in objects(_dump(source)):
            for record in unwrapped(page, *_WRAPPERS, unless="memory"):
                if record.has("new_memory"):
                    histories.add(record.required("memory_id"), [record.raw, record.where])
                else:
                    yield _memory(record)
            if not page.has("memory"):
                yield from map(_relation, page.each("relations"))
            if page.peek("next"):
                yield Skipped(f"{page.where}, next", "names a further page, which needs a file of its own")
        for id, changes in histories.groups():
            yield from _history(identifiers.global_id(id, "mem0"), [Fields(*change) for change in changes])


def _memory(record: Fields) -> NoteEntry:
    id, deleted = record.text("id"), record.peek("event") == "DELETE" or record.peek("is_deleted")
    state, reason = _ENDED.get("deleted" if deleted else str(record.peek("state")), ("live", None))
    record.drop("hash", "score", "embedding", "vector")
    holder = record.child("data") if isinstance(record.peek("data"), dict) else record  # as `add` returns it
    text = holder.first_text("memory", "text", "content") or ""
    return NoteEntry(
        text=text if text or record.has("memory") else record.required("memory"),
        where=record.where,
        id=id and identifiers.global_id(id, "mem0", str(record.peek("user_id") or "")),
        state=state,
        reason=reason,
        author_type="service",  # `role` says whose message a model drew it from, not who wrote it
        author="mem0",
        created_at=record.time("created_at") or record.time("createdAt"),
        updated_at=record.time("updated_at") or record.time("updatedAt"),
        expires_at=_expiry(record),
        attributes=present(record.rest(_PREFIX)),
    )


def _expiry(record: Fields) -> str | None:
    """A memory lives through the whole of its last day."""
    last_day = record.time("expiration_date")
    if last_day and last_day < "9999" and not re.search(r"\d:\d", str(record.peek("expiration_date"))):
        return clock.shift(last_day, clock.DAY)
    return last_day


def _relation(record: Fields) -> NoteEntry:
    target = record.first_text("target", "destination") or record.required("target")
    text = f"{record.required('source')} {record.required('relationship')} {target}"
    return NoteEntry(text, record.where, id=derive_id("mem0", text), author_type="service", author="mem0")


def _history(id: str, changes: list[Fields]) -> Iterator[TransferItem]:
    """One memory's changes. Only its last text can be current."""
    changes.sort(key=lambda change: change.time("updated_at") or change.time("created_at") or "")
    if any(change.peek("event") == "DELETE" or change.peek("is_deleted") for change in changes):
        yield Tombstone(id, changes[-1].where)
    texts = [(text, change) for change in changes if (text := change.text("new_memory"))]
    for text, change in texts:
        entry = NoteEntry(text, change.where, id, author_type="service", author="mem0")
        entry = entry.replace(created_at=change.time("created_at"), updated_at=change.time("updated_at"))
        if change is not texts[-1][1]:
            entry = entry.replace(id=derive_id("mem0", id, text), state="void", reason="superseded")
        yield entry
