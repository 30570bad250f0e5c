"""What Mem0's `get_all`, `search` and `history` return, saved as JSON, and the backup of its OpenMemory."""

import re
from collections.abc import Iterator

from nafuda.base import clock
from nafuda.store.disk_index import DiskIndex
from nafuda.transfer.formats.common.fields import Fields, without_nulls
from nafuda.transfer.formats.common.identifiers import global_id
from nafuda.transfer.formats.common.json_files import peek_field_names, read_objects
from nafuda.transfer.formats.common.source import Source
from nafuda.transfer.records import NoteEntry, Skipped, Tombstone, TransferItem, derive_id

_PREFIX = "mem0."
_MEMORY_LISTS = ("results", "memories", "data", "items")
# Our state and reason for each of OpenMemory's states that is not live.
_ENDED_STATES = {
    "deleted": ("void", "forgotten"),
    "archived": ("archived", "archived"),
    "paused": ("archived", "archived"),
}


def detect(source: Source) -> bool:
    names = peek_field_names(_dump_file(source))
    is_memory = "memory" in names and not names.isdisjoint({"id", "user_id", "hash"})
    return (
        (is_memory and names.isdisjoint({"text", "memory.blocks"}))
        or {"user.user_id", "apps", "memories"} <= names  # OpenMemory's backup
        or {"memory_id", "new_memory"} <= names  # a history
        or names in ({"results"}, {"results", "relations"})  # an empty page
        or {"results", "relations.relationship"} <= names
        or any(f"{name}.memory" in names for name in _MEMORY_LISTS)
    )


def read(source: Source) -> Iterator[TransferItem]:
    with DiskIndex() as histories:
        for page in read_objects(_dump_file(source)):
            for record in page.unwrap(*_MEMORY_LISTS, unless="memory"):
                if record.has("new_memory"):
                    histories.add(record.required("memory_id"), [record.raw, record.where])
                else:
                    yield _read_memory(record)
            if not page.has("memory"):
                yield from map(_read_relation, page.each("relations"))
            if page.peek("next"):
                yield Skipped(f"{page.where}, next", "names a further page, which needs a file of its own")
        for id, changes in histories.groups():
            yield from _read_history(global_id(id, "mem0"), [Fields(raw, where) for raw, where in changes])


def _dump_file(source: Source) -> Source:
    return source / "memories.json" if source.is_dir else source


def _is_deletion(record: Fields) -> bool:
    return record.peek("event") == "DELETE" or bool(record.peek("is_deleted"))


def _read_memory(record: Fields) -> NoteEntry:
    id = record.text("id")
    their_state = "deleted" if _is_deletion(record) else str(record.peek("state"))
    state, reason = _ENDED_STATES.get(their_state, ("live", None))
    record.drop("hash", "score", "embedding", "vector")
    content = record.child("data") if isinstance(record.peek("data"), dict) else record  # as `add` returns it
    text = content.first_text("memory", "text", "content") or ""
    return NoteEntry(
        text=text if text or record.has("memory") else record.required("memory"),
        where=record.where,
        id=id and global_id(id, "mem0", str(record.peek("user_id") or "")),
        state=state,
        reason=reason,
        author_type="service",  # `role` says whose message a model drew it from, not who wrote it
        author="mem0",
        created_at=record.time("created_at") or record.time("createdAt"),
        updated_at=record.time("updated_at") or record.time("updatedAt"),
        expires_at=_read_expiry(record),
        attributes=without_nulls(record.rest(_PREFIX)),
    )


def _read_expiry(record: Fields) -> str | None:
    """Return when the memory expires. Given only a date, it lives through the whole of that day."""
    expiry = record.time("expiration_date")
    has_time_of_day = re.search(r"\d:\d", str(record.peek("expiration_date")))
    if expiry and expiry < "9999" and not has_time_of_day:
        return clock.shift(expiry, clock.DAY)
    return expiry


def _read_relation(record: Fields) -> NoteEntry:
    target = record.first_text("target", "destination") or record.required("target")
    text = f"{record.required('source')} {record.required('relationship')} {target}"
    return NoteEntry(text, record.where, id=derive_id("mem0", text), author_type="service", author="mem0")


def _read_history(id: str, changes: list[Fields]) -> Iterator[TransferItem]:
    """Yield every version of one memory. Only the last can be live."""
    changes.sort(key=lambda change: change.time("updated_at") or change.time("created_at") or "")
    if any(map(_is_deletion, changes)):
        yield Tombstone(id, changes[-1].where)
    versions = [
        NoteEntry(
            text=text,
            where=change.where,
            id=id,
            author_type="service",
            author="mem0",
            created_at=change.time("created_at"),
            updated_at=change.time("updated_at"),
        )
        for change in changes
        if (text := change.text("new_memory"))
    ]
    for old in versions[:-1]:
        yield old.replace(id=derive_id("mem0", id, old.text), state="void", reason="superseded")
    yield from versions[-1:]
