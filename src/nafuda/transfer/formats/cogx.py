"""COGX, Cognee's archive: a folder or `.cogx.tar.gz` with a manifest, and JSON Lines for each kind."""

import hashlib
import tarfile
import tempfile
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import Any, NamedTuple, TextIO

from nafuda.base.errors import BadInput
from nafuda.store.disk_index import DiskIndex
from nafuda.transfer.formats.common import envelope
from nafuda.transfer.formats.common.fields import (
    Fields,
    as_object,
    original_fields,
    without_empty,
    without_nulls,
)
from nafuda.transfer.formats.common.identifiers import global_id, local_id, with_unique_key
from nafuda.transfer.formats.common.json_files import (
    bundle_folder,
    dump_json,
    peek_field_names,
    read_json,
    read_optional_objects,
)
from nafuda.transfer.formats.common.source import Source
from nafuda.transfer.records import NOTE_FIELDS, Export, NoteEntry, Skipped, TransferItem

KEPT_FIELDS = NOTE_FIELDS


class _Kind(NamedTuple):
    file: str
    text_field: str


_PREFIX = "cogx."
_KINDS = {
    "entity": _Kind("entities.jsonl", "description"),
    "fact": _Kind("facts.jsonl", "fact_text"),
    "document": _Kind("documents.jsonl", "content"),
    "memory": _Kind("memories.jsonl", "content"),
    "memory_block": _Kind("memory_blocks.jsonl", "value"),
}
_NOT_IMPORTED = {
    "episodes.jsonl": "holds conversations, not memories",
    "nodes.jsonl": "holds the raw nodes of Cognee's graph, not memories",
    "permissions.json": "holds accounts and password hashes, which are never imported",
}


def detect(source: Source) -> bool:
    bundle = bundle_folder(source)
    files = (bundle, bundle / "manifest.json", bundle / "memories.jsonl")
    names = {name for file in files for name in peek_field_names(file)}
    return "cogx_version" in names or {"external_id", "external_system"} <= names


def read(source: Source) -> Iterator[TransferItem]:
    """Read a whole archive, or one of its files alone."""
    bundle = bundle_folder(source)
    if bundle.is_file:
        kind = next((kind for kind in _KINDS if _KINDS[kind].file == bundle.name.lower()), "memory")
        files, expected_counts = {kind: bundle}, Fields({}, "")
    else:
        files, expected_counts = {kind: bundle / _KINDS[kind].file for kind in _KINDS}, _read_counts(bundle)
    with DiskIndex() as entity_names, DiskIndex() as keys:
        for name, id_field in (("entities.jsonl", "external_id"), ("nodes.jsonl", "id")):
            for record in read_optional_objects(bundle / name):
                entity_names.add(record.text(id_field), record.text("name"))
        for kind, file in files.items():
            count = 0
            for record in read_optional_objects(file):
                count += 1
                yield _read_record(record, kind, entity_names, keys)
            expected = expected_counts.number(kind) or 0
            if count < expected:
                why = f"holds {count:,} of the {expected:,} records that the manifest counts"
                yield Skipped(file.where, why)
    yield from (Skipped(name, why) for name, why in _NOT_IMPORTED.items() if (bundle / name).is_file)


def _read_counts(bundle: Source) -> Fields:
    """Check the manifest's version, and return how many records of each kind it lists."""
    manifest = Fields(read_json(bundle / "manifest.json"), "manifest.json")
    version = manifest.required("cogx_version")
    if not version.startswith("0."):
        raise BadInput(f"manifest.json: this archive is COGX {version[:20]}. nafuda reads 0.x.")
    return manifest.child("counts")


def _read_record(record: Fields, file_kind: str, entity_names: DiskIndex, keys: DiskIndex) -> TransferItem:
    kind = str(record.peek("kind") or file_kind)
    if kind not in _KINDS:
        return Skipped(record.where, f"is of the kind {kind[:40]!r}, which holds no memory")
    id = global_id(record.required("external_id"), "cogx", str(record.peek("external_system") or ""))
    text = _read_text(record, kind, entity_names)
    if text is None:
        return Skipped(record.where, "is a bare name: this entity says nothing")
    metadata = record.child("metadata")
    saved = metadata.take(envelope.KEY)
    record.drop("checksum", "content_hash")  # they describe one spelling of the record
    is_contradicted = as_object(record.peek("confidence")).get("outcome") == "contradicted"
    is_superseded = record.peek("invalidated_by") or is_contradicted
    author_type, author = _read_author(record)
    ends = [end for end in (record.time("valid_to"), record.time("invalid_at")) if end]
    entry = NoteEntry(
        text=text,
        where=record.where,
        id=id,
        key=str(record.peek("label") or "") or None,
        state="void" if is_superseded else "live",
        reason="superseded" if is_superseded else None,
        author_type=author_type,
        author=author,
        created_at=record.time("created_at"),
        updated_at=record.time("updated_at"),
        expires_at=min(ends, default=None),
    )
    attributes = without_empty(
        record.rest(_PREFIX) | {f"{_PREFIX}kind": kind, f"{_PREFIX}metadata": metadata.rest()}
    )
    if saved is None:
        return with_unique_key(entry.replace(attributes=attributes), id, keys)
    attributes.pop(f"{_PREFIX}invalidated_by", None)  # an export works it out again
    return envelope.restore_with_edits(entry.replace(attributes=attributes), saved, _PREFIX, _to_record)


def _read_text(record: Fields, kind: str, entity_names: DiskIndex) -> str | None:
    field = _KINDS[kind].text_field
    if kind == "entity":
        description = record.text(field)
        return description and f"{record.peek('name')}: {description}"
    if kind == "fact" and not record.peek(field):
        subject, verb, target = (record.peek(part) for part in ("subject_ref", "predicate", "object_ref"))
        if not (subject and verb and target):
            raise BadInput(f"{record.where}: this fact has neither its text nor its three parts. Correct it.")
        return f"{entity_names.get(subject) or subject} {verb} {entity_names.get(target) or target}"
    return record.required(field)


def _read_author(record: Fields) -> tuple[str, str | None]:
    """Return the author's type and name. The list of contributors stays among the attributes."""
    for contributor in Fields(record.raw, record.where).each("contributors"):
        if contributor.text("role") == "author":
            kind = contributor.text("kind") or ""
            return kind if kind in ("human", "agent") else "unknown", contributor.text("actor")
    return "unknown", None


def write(export: Export, path: Path) -> None:
    """Write an archive if the path ends in .tar.gz or .tgz, or else a folder."""
    if not path.name.lower().endswith((".tar.gz", ".tgz")):
        path.mkdir()
        _write_folder(export, path)
        return
    with tempfile.TemporaryDirectory(dir=path.parent) as folder, tarfile.open(path, "w:gz") as archive:
        _write_folder(export, Path(folder))
        for file in sorted(Path(folder).iterdir()):
            archive.add(file, file.name)


def _write_folder(export: Export, folder: Path) -> None:
    counts: Counter[str] = Counter()
    files: dict[str, TextIO] = {}
    with ExitStack() as stack, DiskIndex() as successors:
        for entry in export.entries():  # our link points back from the new note, theirs forward from the old
            for old in entry.supersedes:
                successors.add(old, _external_id(entry))
        for entry in export.entries():
            record = _to_record(entry) | without_nulls({"invalidated_by": successors.get(entry.id)})
            record["metadata"] = {**as_object(record.get("metadata")), envelope.KEY: envelope.build(entry)}
            kind = record["kind"]
            if kind not in files:
                files[kind] = stack.enter_context((folder / _KINDS[kind].file).open("w", encoding="utf-8"))
            files[kind].write(dump_json(record))
            counts[kind] += 1
    manifest = {"cogx_version": "0.2", "source_system": "nafuda", "exported_at": export.now, "counts": counts}
    (folder / "manifest.json").write_text(dump_json(manifest, indent=2), "utf-8")


def _external_id(entry: NoteEntry) -> str:
    return local_id(entry.id, "cogx", str(entry.attributes.get(f"{_PREFIX}external_system", "")))


def _to_record(entry: NoteEntry) -> dict[str, Any]:
    """Return the note as a memory or, if it came in as another kind of record, as that kind."""
    original = original_fields(entry.attributes, _PREFIX)
    kind = original["kind"] if str(original.get("kind")) in _KINDS else "memory"
    text = entry.text.removeprefix(f"{original.get('name')}: ") if kind == "entity" else entry.text
    author_kind = entry.author_type if entry.author_type in ("human", "agent") else "unknown"
    author = {"role": "author", "actor": entry.author, "kind": author_kind}
    defaults = {
        "external_system": "nafuda",
        "scope": without_nulls({"agent_id": entry.agent, "session_id": entry.session}),
        "content_type": "text/markdown",
        "semantic_kind": "other" if entry.kind == "journal" else entry.kind,
        "contributors": [author] if entry.author else [],
    }
    current = {
        "kind": kind,
        "external_id": _external_id(entry),
        "created_at": entry.created_at,
        "updated_at": entry.updated_at,
        "valid_to": envelope.visible_expiry(entry),
        "invalid_at": envelope.visible_expiry(entry) if kind == "fact" else None,
        "content_hash": f"sha256:{hashlib.sha256(text.encode()).hexdigest()}" if kind == "memory" else None,
        _KINDS[kind].text_field: text,
    }
    return without_nulls(defaults | original | current)
