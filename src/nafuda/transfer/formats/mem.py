"""Portable Memory: a `.mem` folder with a manifest, and JSON Lines for each kind of record.

An import checks the bundle against its manifest, and then reads every kind of record that has text. An export
writes notes as episodes, the one kind whose extra keys other readers keep.
"""

import codecs
import hashlib
import json
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from nafuda.base.errors import BadInput
from nafuda.base.text import clip, digest, one_line
from nafuda.store.disk_index import DiskIndex
from nafuda.transfer.formats.common import envelope
from nafuda.transfer.formats.common.fields import Fields, original_fields, without_nulls
from nafuda.transfer.formats.common.identifiers import global_id, local_id
from nafuda.transfer.formats.common.json_files import (
    bundle_folder,
    peek_field_names,
    read_json,
    read_json_lines,
    read_optional_objects,
)
from nafuda.transfer.formats.common.source import Source
from nafuda.transfer.records import NOTE_FIELDS, Export, NoteEntry, Skipped, Tombstone, TransferItem

KEPT_FIELDS = NOTE_FIELDS

_PREFIX = "mem."
_EPISODES = "items/episode.jsonl"
_TOMBSTONES = "audit/tombstones.jsonl"
# For each kind of record that is a title and a text, the two fields that hold them.
_TITLED_KINDS = {
    "core": (None, "content"),
    "chunk": (None, "text"),
    "entity": ("canonicalName", "summary"),
    "community": ("label", "summary"),
    "resource": ("title", "summary"),
    "preference": ("key", "value"),
    "procedure": ("name", "steps"),
}
_STRUCTURAL_KINDS = ("context", "category", "factLink", "episodeLink")
# A tombstone's lists of the records that were derived from its target, and the kind in each.
_DERIVED_KINDS = {"factIDs": "fact", "edgeIDs": "edge", "entityIDs": "entity", "chunkIDs": "chunk"}


def detect(source: Source) -> bool:
    bundle = bundle_folder(source)
    if bundle.is_dir and (bundle.suffix == ".mem" or (bundle / _EPISODES).is_file):
        return True
    return "conformancelevel" in peek_field_names(bundle / "manifest.json")


def read(source: Source) -> Iterator[TransferItem]:
    bundle = bundle_folder(source)
    _verify(bundle)
    with DiskIndex() as index:
        for tombstone in read_optional_objects(bundle / _TOMBSTONES):
            yield from _read_tombstone(tombstone, index)
        _index_references(bundle, index)
        for file in (bundle / "items").children("*.jsonl"):
            kind = file.path.stem
            if kind == "episode":
                yield from (_read_episode(record, index) for record in read_optional_objects(file))
            elif kind in ("fact", "edge", *_TITLED_KINDS):
                yield from (_read_record(kind, record, index) for record in read_optional_objects(file))
            elif kind == "secretRef":
                yield Skipped(file.where, "refers to secrets, which are never imported")
            elif kind in _STRUCTURAL_KINDS:
                yield Skipped(file.where, "groups or links other records, and holds no memory itself")
            else:
                yield Skipped(file.where, "is a kind of record that the format does not define")


def _verify(bundle: Source) -> None:
    """Check that the manifest lists every file of records, with the right checksum."""
    manifest = Fields(read_json(bundle / "manifest.json"), "manifest.json")
    version = manifest.required("format")
    if not version.startswith("1."):
        raise BadInput(f"manifest.json: this bundle has format {version[:20]}. nafuda reads 1.x.")
    listed = set()
    for listing in manifest.each("files"):
        file = bundle / listing.required("path")
        listed.add(file.path)
        if listing.required("sha256").lower() not in _checksums(file):
            if file.suffix == ".jsonl":
                for _ in read_json_lines(file):  # a broken line raises an error with a more exact place
                    pass
            raise BadInput(f"{file.where} does not match its checksum in manifest.json. Export it again.")
    for file in (*(bundle / "items").children("*.jsonl"), *(bundle / "audit").children("*.jsonl")):
        if file.path not in listed:
            raise BadInput(f"{file.where} is not listed in manifest.json. Remove it, or export again.")


def _checksums(file: Source) -> tuple[str, str]:
    """Return the file's checksum as it is, and without the CRLF or byte-order mark that editors add."""
    exact, normalized = hashlib.sha256(), hashlib.sha256()
    with file.open() as stream:
        while line := stream.readline(2**24):
            exact.update(line)
            normalized.update(line.removeprefix(codecs.BOM_UTF8).replace(b"\r\n", b"\n"))
    return exact.hexdigest(), normalized.hexdigest()


def _global_id(kind: str, id: str) -> str:
    return global_id(id, "mem", "" if kind == "episode" else kind)


def _read_tombstone(record: Fields, index: DiskIndex) -> Iterator[Tombstone]:
    """Yield a tombstone for the target and for each record that was derived from it."""
    kind, target = record.required("targetKind"), record.required("targetID")
    derived = record.child("derived")
    index.add(("deleted", kind, target))
    yield Tombstone(_global_id(kind, target), record.where, record.text("reason"))
    for field, derived_kind in _DERIVED_KINDS.items():
        yield from (Tombstone(_global_id(derived_kind, id), record.where) for id in derived.texts(field))


def _index_references(bundle: Source, index: DiskIndex) -> None:
    """Index what one record needs to know of another."""
    for entity in read_optional_objects(bundle / "items/entity.jsonl"):
        index.add(("entity name", entity.text("id")), entity.text("canonicalName"))
    for context in read_optional_objects(bundle / "items/context.jsonl"):
        if context.take("archived"):
            index.add(("archived context", context.text("id")))
    facts = bundle / "items/fact.jsonl"
    if not facts.is_file:
        return
    for fact in read_optional_objects(facts):
        if fact.text("supersededBy"):
            index.add(("superseded facts", fact.text("episodeID")), digest(fact.text("text") or ""))
    for episode in read_optional_objects(bundle / _EPISODES):
        index.add(("episode text", episode.text("id")), digest(episode.text("details") or ""))


def _read_episode(record: Fields, index: DiskIndex) -> NoteEntry:
    id, saved = record.required("id"), record.take(envelope.KEY)
    text = record.text("details") or record.required("summary")
    # Only facts are marked as superseded. Their episode must not bring the old statement back.
    superseded_facts = set(index.values(("superseded facts", id)))
    state, reason = "live", None
    if record.text("deletedAt"):
        state, reason = "void", "forgotten"
    elif digest(text) in superseded_facts:
        state, reason = "void", "superseded"
    elif superseded_facts or index.get(("archived context", record.peek("contextID"))):
        state, reason = "archived", "archived"
    actors = record.peek("actors")
    entry = NoteEntry(
        text=text,
        where=record.where,
        id=_global_id("episode", id),
        state=state,
        reason=reason,
        author=str(actors[0]) if isinstance(actors, list) and actors else None,
        created_at=record.time("eventTime"),
        expires_at=record.time("expirationDate"),
    )
    defaults = _to_episode(entry)
    attributes = {
        _PREFIX + name: value for name, value in record.rest().items() if defaults.get(name) != value
    }
    return envelope.restore_with_edits(entry.replace(attributes=attributes), saved, _PREFIX, _to_episode)


def _read_record(kind: str, record: Fields, index: DiskIndex) -> TransferItem:
    """Read a record of any kind but an episode."""
    id = record.required("key" if kind == "preference" else "id")
    text = _titled_text(kind, record) if kind in _TITLED_KINDS else _statement_text(record, index)
    if not text:
        return Skipped(record.where, f"is a bare name: this {kind} says nothing")
    episode, expires_at = record.peek("episodeID"), record.time("tValidTo")
    state, reason = "live", None
    if record.text("supersededBy"):
        state, reason = "void", "superseded"
    elif record.text("prunedAt") or index.get(("deleted", "episode", episode)):
        state, reason = "void", "forgotten"
    elif kind == "chunk" or record.peek("enabled") is False:
        state, reason = "archived", "archived"
    elif not expires_at and index.get(("episode text", episode)) == digest(text):
        return Skipped(record.where, "repeats its episode word for word")
    return NoteEntry(
        text=text,
        where=record.where,
        id=_global_id(kind, id),
        key=id if kind in ("core", "preference") else None,
        state=state,
        reason=reason,
        created_at=record.time("createdAt") or record.time("ingestionTime"),
        expires_at=expires_at,
        attributes={_PREFIX + kind: record.rest()},
    )


def _titled_text(kind: str, record: Fields) -> str:
    title_field, text_field = _TITLED_KINDS[kind]
    text = "\n".join(record.texts(text_field))
    return f"{record.required(title_field)}: {text}" if title_field and text else text


def _statement_text(record: Fields, index: DiskIndex) -> str:
    """Return the text of a fact or an edge, or else its subject, verb and object."""
    if record.has("edgeType"):
        ids = (record.required("srcEntityID"), record.required("dstEntityID"))
        subject, target = (index.get(("entity name", id), id) for id in ids)
        parts = [subject, record.text("edgeType"), target]
    else:
        parts = [record.peek(part) for part in ("subject", "predicate", "object")]
    return record.text("text") or " ".join(str(part) for part in parts if part)


def write(export: Export, path: Path) -> None:
    episodes = (_to_episode(entry) | {envelope.KEY: envelope.build(entry)} for entry in export.entries())
    tombstones = (_to_tombstone(erased.id, export.now) for erased in export.tombstones())
    path.mkdir()
    counts, files = {}, []
    for kind, name, records in (("tombstone", _TOMBSTONES, tombstones), ("episode", _EPISODES, episodes)):
        count, checksum = _write_lines(path / name, records)
        if count:
            counts[kind] = count
            files.append({"path": name, "sha256": checksum, "bytes": (path / name).stat().st_size})
        else:
            (path / name).unlink()  # a kind with no records has no file
    checksums = "".join(f"{file['sha256']}  {file['path']}\n" for file in files).encode()
    (path / "CHECKSUMS").write_bytes(checksums)
    manifest = {
        "format": "1.1.0",
        "generator": "nafuda",
        "conformanceLevel": "L0",
        "createdAt": _whole_seconds(export.now),
        "exportMode": "full",
        "schemaVersion": 0,
        "embeddingModel": "",
        "embeddingDim": 0,
        "embeddingsIncluded": False,
        "capabilities": ["ext", "tombstones"],
        "counts": counts,
        "files": files,
        "bundleDigest": hashlib.sha256(checksums).hexdigest(),
    }
    (path / "manifest.json").write_bytes(canonical_json(manifest))


def _write_lines(path: Path, records: Iterable[Any]) -> tuple[int, str]:
    """Write the records, and return their number and the file's checksum."""
    count, checksum = 0, hashlib.sha256()
    path.parent.mkdir()
    with path.open("wb") as file:
        for record in records:
            line = canonical_json(record) + b"\n"
            file.write(line)
            checksum.update(line)
            count += 1
    return count, checksum.hexdigest()


def _to_episode(entry: NoteEntry) -> dict[str, Any]:
    created_at, expires_at = _whole_seconds(entry.created_at), _whole_seconds(envelope.visible_expiry(entry))
    defaults: dict[str, Any] = {
        "summary": clip(one_line(entry.text), 200),
        "mentionTime": created_at,
        "ingestionTime": created_at,
        "sourceType": "note",
        "sensitivity": "low",
        "lifecycleState": "HOT",
        "extractionState": "done",
        "actors": [entry.author] if entry.author else [],
        "categories": [],
        "vaultRefs": [],
        "importance": 0.5,
        "confidence": 1,
        "accessCount": 0,
        "pinned": False,
        "metadata": {},
    }
    current = {
        "id": local_id(entry.id, "mem"),
        "details": entry.text,
        "eventTime": created_at,
        "expirationDate": expires_at,
        "deletedAt": expires_at if entry.state == "void" and entry.reason != "expired" else None,
    }
    return without_nulls(defaults | original_fields(entry.attributes, _PREFIX) | current)


def _to_tombstone(id: str, now: str) -> dict[str, Any]:
    derived_lists = ("sentenceIDs", *_DERIVED_KINDS, "embeddingCacheKeys")
    return {
        "id": f"tomb_{digest(id)}",
        "op": "delete",
        "targetKind": "episode",
        "targetID": local_id(id, "mem"),
        "deletedAt": _whole_seconds(now),
        "actor": "nafuda",
        "derived": {"episodeLinkCount": 0, **{name: [] for name in derived_lists}},
    }


def _whole_seconds(time: str | None) -> str | None:
    return time and time[:19] + "Z"


def canonical_json(value: Any) -> bytes:
    """Return the format's one spelling of a JSON value."""
    value = _whole_floats_to_ints(value)
    return json.dumps(value, ensure_ascii=False, sort_keys=True, separators=(",", ":")).encode()


def _whole_floats_to_ints(value: Any) -> Any:
    if isinstance(value, dict):
        return {name: _whole_floats_to_ints(item) for name, item in value.items()}
    if isinstance(value, list):
        return [_whole_floats_to_ints(item) for item in value]
    return int(value) if isinstance(value, float) and value.is_integer() and abs(value) < 1e16 else value
