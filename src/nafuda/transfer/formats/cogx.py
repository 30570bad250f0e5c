"""COGX, Cognee's archive: a folder or `.cogx.tar.gz` with a manifest, and JSON Lines for each kind."""

import hashlib
import tarfile
import tempfile
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import Any, TextIO

from nafuda.base.errors import BadInput
from nafuda.transfer.formats.common import envelope, identifiers
from nafuda.transfer.formats.common.fields import Fields
from nafuda.transfer.formats.common.json_files import dump_json
from nafuda.transfer.formats.common.source import Source
from nafuda.transfer.formats.documents import as_object, bundle_of, lines_of, outline, present
from nafuda.transfer.formats.lookup import Lookup
from nafuda.transfer.formats.protocol import FIELDS, Export
from nafuda.transfer.records import NoteEntry, Skipped, TransferItem

HOLDS = FIELDS
_PREFIX = "cogx."
# For each kind that says something: its file, and the field that holds the text.
_KINDS = {
    "entity": ("entities.jsonl", "description"),
    "fact": ("facts.jsonl", "fact_text"),
    "document": ("documents.jsonl", "content"),
    "memory": ("memories.jsonl", "content"),
    "memory_block": ("memory_blocks.jsonl", "value"),
}
_NOT_MEMORIES = {
    "episodes.jsonl": "holds conversations, not memories",
    "nodes.jsonl": "holds the raw nodes of Cognee's graph, not memories",
    "permissions.json": "holds accounts and password hashes, which are never imported",
}


def detect(source: Source) -> bool:
    source = bundle_of(source)
    found = outline(source) | outline(source / "manifest.json") | outline(source / "memories.jsonl")
    return "cogx_version" in found or {"external_id", "external_system"} <= found


def read(source: Source) -> Iterator[TransferItem]:
    archive = bundle_of(source)
    if archive.is_file:
        kind = next((kind for kind, (name, _) in _KINDS.items() if name == archive.name.lower()), "memory")
        files, promised = {kind: archive}, Fields({}, "")
    else:
        files, promised = {kind: archive / name for kind, (name, _) in _KINDS.items()}, _counts(archive)
    with Lookup() as labels, Lookup() as keys:
        for name, id in (("entities.jsonl", "external_id"), ("nodes.jsonl", "id")):
            for record in lines_of(archive / name):
                labels.add(record.text(id), record.text("name"))
        for kind, file in files.items():
            found = 0
            for record in lines_of(file):
                found += 1
                yield _item(record, kind, labels, keys)
            if found < (expected := promised.number(kind) or 0):
                yield Skipped(
                    file.where, f"holds {found:,} of the {expected:,} records that the manifest counts"
                )
    yield from (Skipped(name, why) for name, why in _NOT_MEMORIES.items() if (archive / name).is_file)


def _counts(archive: Source) -> Fields:
    manifest = Fields((archive / "manifest.json").json(), "manifest.json")
    if not (version := manifest.required("cogx_version")).startswith("0."):
        raise BadInput(f"manifest.json: this archive is COGX {version[:20]}. nafuda reads 0.x.")
    return manifest.child("counts")


def _item(record: Fields, kind: str, labels: Lookup, keys: Lookup) -> TransferItem:
    kind = str(record.peek("kind") or kind)
    if kind not in _KINDS:
        return Skipped(record.where, f"is of the kind {kind[:40]!r}, which holds no memory")
    id = identifiers.global_id(
        record.required("external_id"), "cogx", str(record.peek("external_system") or "")
    )
    if (text := _text(record, kind, labels)) is None:
        return Skipped(record.where, "is a bare name: this entity says nothing")
    metadata = record.child("metadata")
    sealed = metadata.take(envelope.KEY)
    record.drop("checksum", "content_hash")  # they describe one spelling of the record
    contradicted = (
        isinstance(sure := record.peek("confidence"), dict) and sure.get("outcome") == "contradicted"
    )
    replaced = bool(record.peek("invalidated_by")) or contradicted
    author_type, author = _author(record)
    ends = [end for end in (record.time("valid_to"), record.time("invalid_at")) if end]
    entry = NoteEntry(
        text=text,
        where=record.where,
        id=id,
        key=str(record.peek("label") or "") or None,
        state="void" if replaced else "live",
        reason="superseded" if replaced else None,
        author_type=author_type,
        author=author,
        created_at=record.time("created_at"),
        updated_at=record.time("updated_at"),
        expires_at=min(ends, default=None),
    )
    kept = record.rest(_PREFIX) | {f"{_PREFIX}kind": kind, f"{_PREFIX}metadata": metadata.rest()}
    entry = entry.replace(
        attributes={name: value for name, value in kept.items() if value not in (None, [], {})}
    )
    if sealed is None:
        return identifiers.with_free_key(entry, id, keys)
    ours = {name: value for name, value in entry.attributes.items() if name != f"{_PREFIX}invalidated_by"}
    return envelope.reopen(entry.replace(attributes=ours), sealed, _PREFIX, _as_record)


def _text(record: Fields, kind: str, labels: Lookup) -> str | None:
    field = _KINDS[kind][1]
    if kind == "entity":
        return (description := record.text(field)) and f"{record.peek('name')}: {description}"
    if kind == "fact" and not record.peek(field):
        subject, verb, target = (record.peek(part) for part in ("subject_ref", "predicate", "object_ref"))
        if not (subject and verb and target):
            raise BadInput(f"{record.where}: this fact has neither its text nor its three parts. Correct it.")
        return f"{labels.get(subject) or subject} {verb} {labels.get(target) or target}"
    return record.required(field)


def _author(record: Fields) -> tuple[str, str | None]:
    for contributor in Fields(record.raw, record.where).each("contributors"):
        if contributor.text("role") == "author":
            kind = contributor.text("kind") or ""
            return kind if kind in ("human", "agent") else "unknown", contributor.text("actor")
    return "unknown", None


def write(export: Export, path: Path) -> None:
    if not path.name.lower().endswith((".tar.gz", ".tgz")):
        path.mkdir()
        _fill(export, path)
        return
    with tempfile.TemporaryDirectory(dir=path.parent) as folder, tarfile.open(path, "w:gz") as archive:
        _fill(export, Path(folder))
        for file in sorted(Path(folder).iterdir()):
            archive.add(file, file.name)


def _fill(export: Export, folder: Path) -> None:
    counts: Counter[str] = Counter()
    files: dict[str, TextIO] = {}
    with ExitStack() as opened, Lookup() as successors:
        for entry in export.entries():  # our link points back from the new note, theirs forward from the old
            for old in entry.supersedes:
                successors.add(old, _external_id(entry))
        for entry in export.entries():
            record = _as_record(entry) | present({"invalidated_by": successors.get(entry.id)})
            record["metadata"] = {**as_object(record.get("metadata")), envelope.KEY: envelope.seal(entry)}
            if (kind := record["kind"]) not in files:
                files[kind] = opened.enter_context((folder / _KINDS[kind][0]).open("w", encoding="utf-8"))
            files[kind].write(dump_json(record))
            counts[kind] += 1
    manifest = {"cogx_version": "0.2", "source_system": "nafuda", "exported_at": export.now, "counts": counts}
    (folder / "manifest.json").write_text(dump_json(manifest, indent=2), "utf-8")


def _external_id(entry: NoteEntry) -> str:
    return identifiers.local_id(entry.id, "cogx", str(entry.attributes.get(f"{_PREFIX}external_system", "")))


def _as_record(entry: NoteEntry) -> dict[str, Any]:
    """A note goes out as a memory, unless it came in as a part of a graph."""
    kept = envelope.own_attributes(entry.attributes, _PREFIX)
    kind = kept["kind"] if str(kept.get("kind")) in _KINDS else "memory"
    text = entry.text.removeprefix(f"{kept.get('name')}: ") if kind == "entity" else entry.text
    author_kind = entry.author_type if entry.author_type in ("human", "agent") else "unknown"
    usual = {
        "external_system": "nafuda",
        "scope": present({"agent_id": entry.agent, "session_id": entry.session}),
        "content_type": "text/markdown",
        "semantic_kind": "other" if entry.kind == "journal" else entry.kind,
        "contributors": [{"role": "author", "actor": entry.author, "kind": author_kind}]
        if entry.author
        else [],
    }
    own = {
        "kind": kind,
        "external_id": _external_id(entry),
        "created_at": entry.created_at,
        "updated_at": entry.updated_at,
        "valid_to": envelope.end_of(entry),
        "invalid_at": envelope.end_of(entry) if kind == "fact" else None,
        "content_hash": f"sha256:{hashlib.sha256(text.encode()).hexdigest()}" if kind == "memory" else None,
        _KINDS[kind][1]: text,
    }
    return present(usual | kept | own)
