"""The Open Memory Protocol's 0.6 draft, which defines a memory but no container.

We write one JSON object of `manifest`, `memories` and `tombstones`. We also read a list, JSON Lines,
Markdown with front matter, and a folder of those.
"""

import base64
import hashlib
import re
from collections.abc import Iterator
from pathlib import Path, PurePosixPath
from typing import Any

from nafuda.base.errors import BadInput
from nafuda.base.files import decode
from nafuda.transfer.formats.common import envelope, identifiers
from nafuda.transfer.formats.common.fields import Fields
from nafuda.transfer.formats.common.json_files import dump_json
from nafuda.transfer.formats.common.source import Source
from nafuda.transfer.formats.documents import (
    as_object,
    bundle_of,
    front_matter,
    front_matter_has,
    objects,
    outline,
    present,
)
from nafuda.transfer.formats.lookup import Lookup
from nafuda.transfer.formats.protocol import FIELDS, Export
from nafuda.transfer.records import NoteEntry, Skipped, Tombstone, TransferItem

HOLDS = FIELDS
_PREFIX = "omp-0.6."
_AUTHOR_TYPES = {"human": "human", "agent": "agent", "system": "service"}
_KINDS = {ours: theirs for theirs, ours in _AUTHOR_TYPES.items()}


def detect(source: Source) -> bool:
    source = bundle_of(source)
    found = outline(source) | outline(source / "memories.jsonl") | outline(source / "manifest.json")
    return (
        {"identifier", "media_type"} <= found
        or {"protocol_version", "exported_at"} <= found
        or not found.isdisjoint({"manifest.protocol_version", "memories.identifier", "tombstones.identifier"})
        or front_matter_has(source, r"^identifier\s*:", r"^media_type\s*:")
    )


def read(source: Source) -> Iterator[TransferItem]:
    source = bundle_of(source)
    with Lookup() as known, Lookup() as keys:
        for sort, record, origin in _records(source):
            known.add((sort, _id(record, "identifier", origin)), _version(record))
        for sort, record, origin in _records(source):
            id, version = _id(record, "identifier", origin), _version(record)
            if sort == "memory":
                yield _memory(record, origin, known, keys)
            elif not version or all(other == version for other in known.values(("memory", id))):
                yield Tombstone(id, record.where, record.text("reason"))


def _records(source: Source) -> Iterator[tuple[str, Fields, str]]:
    """Each memory and tombstone, with the store that its export came from."""
    manifest = source / "manifest.json"
    origin = (Fields(manifest.json(), manifest.where).text("origin") or "") if manifest.is_file else ""
    for file in source.files():
        if file.suffix == ".md":
            record, body = front_matter(file)
            if record.has("identifier") or file.name.lower() not in ("memory.md", "readme.md"):
                yield (
                    "memory",
                    Fields({"identifier": file.where, **record.raw, "body": body}, file.where),
                    origin,
                )
        elif file is source or (file.suffix in (".json", ".jsonl") and file.path != manifest.path):
            for record in objects(file):
                if record.has("memories") or record.has("tombstones") or record.has("manifest"):
                    origin = record.child("manifest").text("origin") or record.text("origin") or origin
                    yield from (("memory", memory, origin) for memory in record.each("memories"))
                    yield from (("tombstone", stone, origin) for stone in record.each("tombstones"))
                else:
                    gone = "tombstone" in file.name.lower() or record.has("forgotten_at")
                    yield "tombstone" if gone else "memory", record, origin


def _id(record: Fields, field: str, origin: str) -> str:
    return identifiers.global_id(record.required(field), "omp", str(record.peek("origin") or origin))


def _version(record: Fields) -> str:
    version = record.peek("version")
    version = version.get("value") if isinstance(version, dict) else version
    return "" if version is None else str(version)


def _order(version: str) -> list[str]:
    return [part.zfill(20) for part in re.findall(r"\d+|[^\W\d]+", version)]


def _memory(record: Fields, origin: str, known: Lookup, keys: Lookup) -> TransferItem:
    id, version, sealed = _id(record, "identifier", origin), _version(record), record.take(envelope.KEY)
    media_type = str(record.peek("media_type") or "text/markdown")
    if record.peek("stub") or (record.peek("body") is None and record.has("body_uri")):
        return Skipped(record.where, "holds no text of its own: its body is kept elsewhere")
    if record.peek("body_encoding") and not re.match(r"text/|application/.*json", media_type):
        return Skipped(record.where, f"is {media_type[:40]}, not text")
    # A history holds an identifier at several versions. Only the last is current.
    outdated = _order(version) < max(map(_order, known.values(("memory", id))))
    replaced = outdated or as_object(record.peek("cognee")).get("invalidated_by")
    reason = "superseded" if replaced else None
    reason = "forgotten" if version and version in known.values(("tombstone", id)) else reason
    links = [backend for backend in record.each("links") if backend.peek("rel") == "supersedes"]
    author_type, author = _author(record)
    path = str(record.peek("path") or "")
    entry = NoteEntry(
        text=_verified_body(record),
        where=record.where,
        id=f"{id}@{version}" if outdated else id,
        key=PurePosixPath(path).name.removesuffix(".md") or None,
        state="void" if reason else "live",
        reason=reason,
        author_type=author_type,
        author=author,
        created_at=record.time("created_at"),
        updated_at=record.time("updated_at"),
        expires_at=record.time("valid_until"),
        supersedes=tuple(old for backend in links if (old := _id(backend, "target", origin)) != id),
        attributes=record.rest(_PREFIX)
        | ({f"{_PREFIX}links": record.peek("links")} if record.peek("links") else {}),
    )
    if sealed is not None:
        return envelope.reopen(entry, sealed, _PREFIX, _as_memory)
    if origin and id != record.peek("identifier"):
        entry = entry.replace(attributes={f"{_PREFIX}origin": origin, **entry.attributes})
    return entry if reason else identifiers.with_free_key(entry, id, keys)


def _author(record: Fields) -> tuple[str, str | None]:
    """The first who wrote it. Someone who only approved or asked for it is not its author."""
    for contributor in Fields(record.raw, record.where).each("provenance"):
        if (contributor.text("contribution") or "authored").lower().startswith(("auth", "creat", "extract")):
            kind = (contributor.text("kind") or "").lower()
            name = contributor.text("name") or (contributor.text("id") or "").removeprefix(f"{kind}:")
            return _AUTHOR_TYPES.get(kind, "unknown"), name or None
    return "unknown", None


def _verified_body(record: Fields) -> str:
    written, stated = record.required("body"), (record.text("checksum") or "").lower()
    text, readings = written, [written.encode("utf-8", "replace")]
    if record.text("body_encoding"):
        try:
            readings.append(base64.b64decode(written))
        except ValueError:
            raise BadInput(f"{record.where}: `body` is not base64. Export it again.") from None
        text = decode(readings[-1], record.where)
    if record.where.lower().endswith(".md"):  # the draft leaves open which newlines belong to the file
        text = text.strip("\n")
        readings += [body.encode() for body in (text, text + "\n", written.removeprefix("\n"))]
    if stated.startswith("sha256:") and stated not in (_checksum(record, body) for body in readings):
        raise BadInput(f"{record.where} does not match its checksum. If you edited it, remove `checksum`.")
    return text


def _checksum(record: Fields, body: bytes) -> str:
    times_and_type = (record.peek(name) for name in ("created_at", "updated_at", "media_type"))
    header = "".join(
        f"{part}\n" for part in (record.peek("identifier"), _version(record), *times_and_type) if part
    )
    return "sha256:" + hashlib.sha256(header.encode("utf-8", "replace") + body).hexdigest()


def write(export: Export, path: Path) -> None:
    manifest = {
        "protocol_version": "0.6",
        "profiles": ["minimal"],
        "origin": f"nafuda:{export.repository or export.project}",
        "exported_at": export.now,
        "selection": "snapshot",
        "intent": "copy",
        "media_types": sorted({str(_as_memory(entry)["media_type"]) for entry in export.entries()}),
    }
    tombstones = [{"identifier": erased.id, "forgotten_at": export.now} for erased in export.tombstones()]
    with path.open("w", encoding="utf-8") as file:
        if path.suffix.lower() == ".jsonl":
            file.writelines(map(_line, export.entries()))
            file.writelines(map(dump_json, tombstones))
            return
        file.write(
            f'{{"manifest": {dump_json(manifest)},"tombstones": {dump_json(tombstones)},"memories": [\n'
        )
        file.writelines(
            ("," if number else " ") + _line(entry) for number, entry in enumerate(export.entries())
        )
        file.write("]}\n")


def _line(entry: NoteEntry) -> str:
    memory = _as_memory(entry)
    checksum = _checksum(Fields(memory, ""), entry.text.encode())
    return dump_json(memory | {"checksum": checksum, envelope.KEY: envelope.seal(entry)})


def _as_memory(entry: NoteEntry) -> dict[str, Any]:
    kept = present(envelope.own_attributes(entry.attributes, _PREFIX))
    space = ("omp", str(kept.get("origin", "")))
    kind = _KINDS.get(entry.author_type)
    author = {"id": f"{kind}:{entry.author or kind}", "kind": kind, "contribution": "authored"}
    usual = {
        "protocol_version": "0.6",
        "media_type": "text/markdown",
        "path": f"{entry.key}.md",
        "provenance": [author] if kind else None,
        "evidence": [{"ref": citation.path, "relation": "observed"} for citation in entry.citations] or None,
        "links": [
            {"target": identifiers.local_id(old, *space), "rel": "supersedes"} for old in entry.supersedes
        ]
        or None,
    }
    own = {
        "created_at": entry.created_at,
        "updated_at": entry.updated_at,
        "valid_until": envelope.end_of(entry),
        "body": entry.text,
    }
    return present({"identifier": identifiers.local_id(entry.id, *space)} | usual | kept | own)
