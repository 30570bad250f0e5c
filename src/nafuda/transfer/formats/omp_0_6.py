"""The Open Memory Protocol's 0.6 draft, which defines a memory but no container.

An export is one JSON object of `manifest`, `memories` and `tombstones`, or JSON Lines. An import may also be
a list, Markdown with front matter, or a folder of any of those.
"""

import base64
import hashlib
import re
from collections.abc import Iterator
from pathlib import Path, PurePosixPath
from typing import Any

from nafuda.base.errors import BadInput
from nafuda.base.files import decode
from nafuda.store.disk_index import DiskIndex
from nafuda.transfer.formats.common import envelope, markdown
from nafuda.transfer.formats.common.fields import Fields, as_object, original_fields, without_nulls
from nafuda.transfer.formats.common.identifiers import global_id, local_id, with_unique_key
from nafuda.transfer.formats.common.json_files import (
    bundle_folder,
    dump_json,
    peek_field_names,
    read_json,
    read_objects,
)
from nafuda.transfer.formats.common.source import Source
from nafuda.transfer.records import NOTE_FIELDS, Export, NoteEntry, Skipped, Tombstone, TransferItem

KEPT_FIELDS = NOTE_FIELDS

_PREFIX = "omp-0.6."
_AUTHOR_TYPE_BY_KIND = {"human": "human", "agent": "agent", "system": "service"}
_KIND_BY_AUTHOR_TYPE = {author_type: kind for kind, author_type in _AUTHOR_TYPE_BY_KIND.items()}


def detect(source: Source) -> bool:
    bundle = bundle_folder(source)
    files = (bundle, bundle / "memories.jsonl", bundle / "manifest.json")
    names = {name for file in files for name in peek_field_names(file)}
    return (
        {"identifier", "media_type"} <= names
        or {"protocol_version", "exported_at"} <= names
        or not names.isdisjoint({"manifest.protocol_version", "memories.identifier", "tombstones.identifier"})
        or markdown.front_matter_matches(bundle, r"^identifier\s*:", r"^media_type\s*:")
    )


def read(source: Source) -> Iterator[TransferItem]:
    """Read in two passes, since a memory's later versions and tombstones may come before or after it."""
    bundle = bundle_folder(source)
    with DiskIndex() as versions, DiskIndex() as keys:
        for kind, record, origin in _records(bundle):
            versions.add((kind, _read_id(record, "identifier", origin)), _read_version(record))
        for kind, record, origin in _records(bundle):
            id, version = _read_id(record, "identifier", origin), _read_version(record)
            if kind == "memory":
                yield _read_memory(record, origin, versions, keys)
            elif not version or all(other == version for other in versions.values(("memory", id))):
                yield Tombstone(id, record.where, record.text("reason"))


def _records(source: Source) -> Iterator[tuple[str, Fields, str]]:
    """Yield "memory" or "tombstone", the record, and the store that its export came from."""
    manifest = source / "manifest.json"
    origin = (Fields(read_json(manifest), manifest.where).text("origin") or "") if manifest.is_file else ""
    for file in source.files():
        if file.suffix == ".md":
            header, body = markdown.read_record(file)
            if header.has("identifier") or file.name.lower() not in ("memory.md", "readme.md"):
                record = Fields({"identifier": file.where, **header.raw, "body": body}, file.where)
                yield "memory", record, origin
        elif file is source or (file.suffix in (".json", ".jsonl") and file.path != manifest.path):
            for record in read_objects(file):
                if record.has("memories") or record.has("tombstones") or record.has("manifest"):
                    origin = record.child("manifest").text("origin") or record.text("origin") or origin
                    yield from (("memory", memory, origin) for memory in record.each("memories"))
                    yield from (("tombstone", tombstone, origin) for tombstone in record.each("tombstones"))
                elif "tombstone" in file.name.lower() or record.has("forgotten_at"):
                    yield "tombstone", record, origin
                else:
                    yield "memory", record, origin


def _read_id(record: Fields, field: str, origin: str) -> str:
    return global_id(record.required(field), "omp", str(record.peek("origin") or origin))


def _read_version(record: Fields) -> str:
    version = record.peek("version")
    if isinstance(version, dict):
        version = version.get("value")
    return "" if version is None else str(version)


def _version_order(version: str) -> list[str]:
    """Return a sort key in which "v10" comes after "v9"."""
    return [part.zfill(20) for part in re.findall(r"\d+|[^\W\d]+", version)]


def _read_memory(record: Fields, origin: str, versions: DiskIndex, keys: DiskIndex) -> TransferItem:
    id, version = _read_id(record, "identifier", origin), _read_version(record)
    saved = record.take(envelope.KEY)
    media_type = str(record.peek("media_type") or "text/markdown")
    if record.peek("stub") or (record.peek("body") is None and record.has("body_uri")):
        return Skipped(record.where, "holds no text of its own: its body is kept elsewhere")
    if record.peek("body_encoding") and not re.match(r"text/|application/.*json", media_type):
        return Skipped(record.where, f"is {media_type[:40]}, not text")

    # A history holds an identifier at several versions. Only the last is current.
    is_outdated = _version_order(version) < max(map(_version_order, versions.values(("memory", id))))
    reason = None
    if version and version in versions.values(("tombstone", id)):
        reason = "forgotten"
    elif is_outdated or as_object(record.peek("cognee")).get("invalidated_by"):
        reason = "superseded"
    links = [link for link in record.each("links") if link.peek("rel") == "supersedes"]
    author_type, author = _read_author(record)
    entry = NoteEntry(
        text=_read_body(record),
        where=record.where,
        id=f"{id}@{version}" if is_outdated else id,
        key=PurePosixPath(str(record.peek("path") or "")).name.removesuffix(".md") or None,
        state="void" if reason else "live",
        reason=reason,
        author_type=author_type,
        author=author,
        created_at=record.time("created_at"),
        updated_at=record.time("updated_at"),
        expires_at=record.time("valid_until"),
        supersedes=tuple(old for link in links if (old := _read_id(link, "target", origin)) != id),
    )

    attributes = record.rest(_PREFIX)
    if record.peek("links"):
        attributes[f"{_PREFIX}links"] = record.peek("links")
    if saved is not None:
        return envelope.restore_with_edits(entry.replace(attributes=attributes), saved, _PREFIX, _to_memory)
    if origin and id != record.peek("identifier"):
        attributes = {f"{_PREFIX}origin": origin, **attributes}
    entry = entry.replace(attributes=attributes)
    return entry if reason else with_unique_key(entry, id, keys)


def _read_author(record: Fields) -> tuple[str, str | None]:
    """Return the type and name of the first who wrote it, rather than approved or asked for it."""
    for contributor in Fields(record.raw, record.where).each("provenance"):  # which stays an attribute
        if (contributor.text("contribution") or "authored").lower().startswith(("auth", "creat", "extract")):
            kind = (contributor.text("kind") or "").lower()
            name = contributor.text("name") or (contributor.text("id") or "").removeprefix(f"{kind}:")
            return _AUTHOR_TYPE_BY_KIND.get(kind, "unknown"), name or None
    return "unknown", None


def _read_body(record: Fields) -> str:
    """Return the body as text, if any reading of it matches the record's checksum."""
    body, checksum = record.required("body"), (record.text("checksum") or "").lower()
    text, readings = body, [body.encode("utf-8", "replace")]
    if record.text("body_encoding"):
        try:
            data = base64.b64decode(body)
        except ValueError:
            raise BadInput(f"{record.where}: `body` is not base64. Export it again.") from None
        text = decode(data, record.where)
        readings.append(data)
    if record.where.lower().endswith(".md"):  # the draft leaves open which newlines belong to the file
        text = text.strip("\n")
        readings += [reading.encode() for reading in (text, text + "\n", body.removeprefix("\n"))]
    if checksum.startswith("sha256:") and all(_checksum(record, each) != checksum for each in readings):
        raise BadInput(f"{record.where} does not match its checksum. If you edited it, remove `checksum`.")
    return text


def _checksum(record: Fields, body: bytes) -> str:
    times_and_type = (record.peek(name) for name in ("created_at", "updated_at", "media_type"))
    parts = (record.peek("identifier"), _read_version(record), *times_and_type)
    header = "".join(f"{part}\n" for part in parts if part)
    return "sha256:" + hashlib.sha256(header.encode("utf-8", "replace") + body).hexdigest()


def write(export: Export, path: Path) -> None:
    """Write JSON Lines if the path ends in .jsonl, or else one JSON object, which is streamed too."""
    tombstones = [{"identifier": erased.id, "forgotten_at": export.now} for erased in export.tombstones()]
    with path.open("w", encoding="utf-8") as file:
        if path.suffix.lower() == ".jsonl":
            file.writelines(map(_to_line, export.entries()))
            file.writelines(map(dump_json, tombstones))
            return
        file.write(f'{{"manifest": {dump_json(_to_manifest(export))}')
        file.write(f',"tombstones": {dump_json(tombstones)}')
        file.write(',"memories": [\n')
        for number, entry in enumerate(export.entries()):
            file.write(("," if number else " ") + _to_line(entry))
        file.write("]}\n")


def _to_manifest(export: Export) -> dict[str, Any]:
    return {
        "protocol_version": "0.6",
        "profiles": ["minimal"],
        "origin": f"nafuda:{export.repository or export.project}",
        "exported_at": export.now,
        "selection": "snapshot",
        "intent": "copy",
        "media_types": sorted({str(_to_memory(entry)["media_type"]) for entry in export.entries()}),
    }


def _to_line(entry: NoteEntry) -> str:
    memory = _to_memory(entry)
    checksum = _checksum(Fields(memory, ""), entry.text.encode())
    return dump_json(memory | {"checksum": checksum, envelope.KEY: envelope.build(entry)})


def _to_memory(entry: NoteEntry) -> dict[str, Any]:
    original = without_nulls(original_fields(entry.attributes, _PREFIX))
    namespace = ("omp", str(original.get("origin", "")))
    kind = _KIND_BY_AUTHOR_TYPE.get(entry.author_type)
    author = {"id": f"{kind}:{entry.author or kind}", "kind": kind, "contribution": "authored"}
    evidence = [{"ref": citation.path, "relation": "observed"} for citation in entry.citations]
    links = [{"target": local_id(old, *namespace), "rel": "supersedes"} for old in entry.supersedes]
    defaults = {
        "identifier": local_id(entry.id, *namespace),
        "protocol_version": "0.6",
        "media_type": "text/markdown",
        "path": f"{entry.key}.md",
        "provenance": [author] if kind else None,
        "evidence": evidence or None,
        "links": links or None,
    }
    current = {
        "created_at": entry.created_at,
        "updated_at": entry.updated_at,
        "valid_until": envelope.visible_expiry(entry),
        "body": entry.text,
    }
    return without_nulls(defaults | original | current)
