"""The Open Memory Protocol 2.0, unrelated to 0.6: a ZIP with a manifest and one JSON file for each memory."""

import hashlib
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from nafuda.store.disk_index import DiskIndex
from nafuda.transfer.formats.common import envelope
from nafuda.transfer.formats.common.fields import Fields, original_fields, without_nulls
from nafuda.transfer.formats.common.identifiers import UUID, global_id
from nafuda.transfer.formats.common.json_files import bundle_folder, dump_json, peek_field_names, read_objects
from nafuda.transfer.formats.common.source import Source
from nafuda.transfer.records import NOTE_FIELDS, Export, NoteEntry, Skipped, TransferItem, derive_id

KEPT_FIELDS = NOTE_FIELDS

_PREFIX = "omp-2.0."
_RECORD_TYPE_BY_KIND = {"fact": "fact", "observation": "custom", "journal": "summary"}


def detect(source: Source) -> bool:
    names = peek_field_names(source / "manifest.json" if source.is_dir else source)
    memory_files = (source / "memories").children("*.json", limit=1)
    return (
        not names.isdisjoint({"omp_version", "manifest.omp_version"})
        or {"record_type", "content"} <= names
        or {"message_count", "platform", "messages"} <= names
        or any("record_type" in peek_field_names(file) for file in memory_files)
    )


def read(source: Source) -> Iterator[TransferItem]:
    bundle = bundle_folder(source)
    expected = count = 0
    with DiskIndex() as native_ids:
        # An id of ours travels as a UUID made from it, and another tool's links name that UUID.
        for record in _records(bundle):
            if record.has(envelope.KEY):
                native_ids.add(record.text("id"), record.child(envelope.KEY).text("id"))
        for record in _records(bundle):
            if record.has("omp_version"):  # the manifest; the draft does not say what its checksum covers
                expected = record.child("counts").number("memories") or 0
            elif record.has("messages"):
                yield Skipped(record.where, "is a conversation, not a memory")
            else:
                count += 1
                yield _read_memory(record, native_ids)
    if count < expected:
        yield Skipped("manifest.json", f"counts {expected:,} memories, but the archive holds {count:,}")
    if (bundle / "attachments").children(limit=1):
        yield Skipped("attachments", "holds files, not memories")


def _records(source: Source) -> Iterator[Fields]:
    top_level = source.children("*.json") if source.is_dir else [source]
    nested = (file for folder in ("memories", "conversations") for file in (source / folder).files("*.json"))
    for file in (*top_level, *nested):
        for record in read_objects(file):
            yield from record.unwrap("memories", "conversations", unless="content")


def _read_memory(record: Fields, native_ids: DiskIndex) -> NoteEntry:
    saved = record.take(envelope.KEY)
    is_inactive = str(record.take("active")).lower() in ("false", "0", "no")
    entry = NoteEntry(
        text=record.required("content"),
        where=record.where,
        id=global_id(record.required("id"), "omp"),
        created_at=record.time("created_at"),
        updated_at=record.time("updated_at"),
        expires_at=record.time("expires_at"),
        supersedes=tuple(native_ids.get(old) or global_id(old, "omp") for old in record.texts("supersedes")),
        attributes=without_nulls(record.rest(_PREFIX)),
    )
    return envelope.restore_with_edits(entry.archived() if is_inactive else entry, saved, _PREFIX, _to_memory)


def write(export: Export, path: Path) -> None:
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive, DiskIndex() as memories:
        for entry in export.entries():
            memories.add(_to_uuid(entry.id), _to_memory(entry) | {envelope.KEY: envelope.build(entry)})
        # The draft does not say what the checksum covers. Here: the memory files, joined in path order.
        ids, checksum = sorted(id for id, _ in memories.groups()), hashlib.sha256()
        for id in ids:
            data = dump_json(memories.get(id), indent=2).encode()
            checksum.update(data)
            archive.writestr(f"memories/{id}.json", data)
        manifest = {
            "omp_version": "2.0",
            "export_timestamp": export.now,
            "source_platform": "nafuda",
            "counts": {"conversations": 0, "messages": 0, "memories": len(ids), "attachments": 0},
            "checksum": f"sha256:{checksum.hexdigest()}",
        }
        archive.writestr("manifest.json", dump_json(manifest, indent=2))
        archive.mkdir("conversations")


def _to_memory(entry: NoteEntry) -> dict[str, Any]:
    defaults = {"record_type": _RECORD_TYPE_BY_KIND[entry.kind], "platform": "nafuda"}
    current = {
        "id": _to_uuid(entry.id),
        "content": entry.text,
        "created_at": entry.created_at,
        "updated_at": entry.updated_at or entry.created_at,
        "expires_at": envelope.visible_expiry(entry),
        "supersedes": _to_uuid(entry.supersedes[0]) if entry.supersedes else None,
        "active": entry.state == "live",
    }
    return without_nulls(defaults | original_fields(entry.attributes, _PREFIX) | current)


def _to_uuid(id: str | None) -> str:
    return id if id and UUID.fullmatch(id) else derive_id("omp-2.0", id or "")
