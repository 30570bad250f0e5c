"""The Open Memory Protocol 2.0, unrelated to 0.6: a ZIP with a manifest and one JSON file for each memory."""

import hashlib
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from nafuda.transfer.formats.common import envelope, identifiers
from nafuda.transfer.formats.common.fields import Fields
from nafuda.transfer.formats.common.json_files import dump_json
from nafuda.transfer.formats.common.source import Source
from nafuda.transfer.formats.documents import bundle_of, objects, outline, present, unwrapped
from nafuda.transfer.formats.lookup import Lookup
from nafuda.transfer.formats.protocol import FIELDS, Export
from nafuda.transfer.records import NoteEntry, Skipped, TransferItem, derive_id

HOLDS = FIELDS
_PREFIX = "omp-2.0."
_RECORD_TYPES = {"fact": "fact", "observation": "custom", "journal": "summary"}


def detect(source: Source) -> bool:
    found = outline(source / "manifest.json" if source.is_dir else source)
    return (
        not found.isdisjoint({"omp_version", "manifest.omp_version"})
        or {"record_type", "content"} <= found
        or {"message_count", "platform", "messages"} <= found
        or any("record_type" in outline(file) for file in (source / "memories").children("*.json", most=1))
    )


def read(source: Source) -> Iterator[TransferItem]:
    source = bundle_of(source)
    promised = found = 0
    with Lookup() as real_ids:
        # An id of ours travels as a UUID made from it, and another tool's links name that UUID.
        for record in _records(source):
            if record.has(envelope.KEY):
                real_ids.add(record.text("id"), record.child(envelope.KEY).text("id"))
        for record in _records(source):
            if record.has("omp_version"):  # its checksum covers bytes that the draft does not name
                promised = record.child("counts").number("memories") or 0
            elif record.has("messages"):
                yield Skipped(record.where, "is a conversation, not a memory")
            else:
                found += 1
                yield _entry(record, real_ids)
    if found < promised:
        yield Skipped("manifest.json", f"counts {promised:,} memories, but the archive holds {found:,}")
    if (source / "attachments").children(most=1):
        yield Skipped("attachments", "holds files, not memories")


def _records(source: Source) -> Iterator[Fields]:
    folders = (source / "memories", source / "conversations")
    beside = source.children("*.json") if source.is_dir else [source]
    for file in (*beside, *(file for folder in folders for file in folder.files("*.json"))):
        for record in objects(file):
            yield from unwrapped(record, "memories", "conversations", unless="content")


def _entry(record: Fields, real_ids: Lookup) -> NoteEntry:
    sealed, inactive = record.take(envelope.KEY), str(record.take("active")).lower() in ("false", "0", "no")
    entry = NoteEntry(
        text=record.required("content"),
        where=record.where,
        id=identifiers.global_id(record.required("id"), "omp"),
        state="archived" if inactive else "live",
        reason="archived" if inactive else None,
        created_at=record.time("created_at"),
        updated_at=record.time("updated_at"),
        expires_at=record.time("expires_at"),
        supersedes=tuple(
            real_ids.get(old) or identifiers.global_id(old, "omp") for old in record.texts("supersedes")
        ),
        attributes=present(record.rest(_PREFIX)),
    )
    return envelope.reopen(entry, sealed, _PREFIX, _as_memory)


def write(export: Export, path: Path) -> None:
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive, Lookup() as memories:
        for entry in export.entries():
            memories.add(_uuid(entry.id), _as_memory(entry) | {envelope.KEY: envelope.seal(entry)})
        # The draft does not say what the checksum covers. Here: the memory files, joined in path order.
        ids, checksum = sorted(id for id, _ in memories.groups()), hashlib.sha256()
        for id in ids:
            checksum.update(data := dump_json(memories.get(id), indent=2).encode())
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


def _as_memory(entry: NoteEntry) -> dict[str, Any]:
    usual = {"record_type": _RECORD_TYPES[entry.kind], "platform": "nafuda"}
    own = {
        "id": _uuid(entry.id),
        "content": entry.text,
        "created_at": entry.created_at,
        "updated_at": entry.updated_at or entry.created_at,
        "expires_at": envelope.end_of(entry),
        "supersedes": _uuid(entry.supersedes[0]) if entry.supersedes else None,
        "active": entry.state == "live",
    }
    return present(usual | envelope.own_attributes(entry.attributes, _PREFIX) | own)


def _uuid(id: str | None) -> str:
    return id if id and identifiers.UUID.fullmatch(id) else derive_id("omp-2.0", id or "")
