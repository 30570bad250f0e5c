"""Writing a bundle. Notes go out as episodes, the one kind whose extra keys other readers keep."""

import hashlib
import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from nafuda.base.text import clip, digest, one_line
from nafuda.transfer.formats.common import envelope, identifiers
from nafuda.transfer.formats.documents import present
from nafuda.transfer.formats.protocol import FIELDS, Export
from nafuda.transfer.records import NoteEntry

HOLDS = FIELDS
PREFIX = "mem."


def write(export: Export, path: Path) -> None:
    episodes = (as_episode(entry) | {envelope.KEY: envelope.seal(entry)} for entry in export.entries())
    tombstones = (_tombstone(erased.id, export) for erased in export.tombstones())
    path.mkdir()
    erased, audit = _write_lines(path, "audit/tombstones.jsonl", tombstones)
    kept, items = _write_lines(path, "items/episode.jsonl", episodes)
    files = audit + items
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
        "counts": present({"episode": kept or None, "tombstone": erased or None}),
        "files": files,
        "bundleDigest": hashlib.sha256(checksums).hexdigest(),
    }
    (path / "manifest.json").write_bytes(canonical(manifest))


def _write_lines(bundle: Path, name: str, records: Iterable[Any]) -> tuple[int, list[dict[str, Any]]]:
    """How many were written, and the manifest's listing. A kind with no records has no file."""
    checksum, count = hashlib.sha256(), 0
    (bundle / name).parent.mkdir()
    with (bundle / name).open("wb") as file:
        for record in records:
            checksum.update(line := canonical(record) + b"\n")
            file.write(line)
            count += 1
        listing = {"path": name, "sha256": checksum.hexdigest(), "bytes": file.tell()}
    if not count:
        (bundle / name).unlink()
    return count, [listing] if count else []


def as_episode(entry: NoteEntry) -> dict[str, Any]:
    created, end = _whole_seconds(entry.created_at), _whole_seconds(envelope.end_of(entry))
    usual: dict[str, Any] = {
        "summary": clip(one_line(entry.text), 200),
        "mentionTime": created,
        "ingestionTime": created,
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
    own = {
        "id": identifiers.local_id(entry.id, "mem"),
        "details": entry.text,
        "eventTime": created,
        "expirationDate": end,
        "deletedAt": end if entry.state == "void" and entry.reason != "expired" else None,
    }
    return present(usual | envelope.own_attributes(entry.attributes, PREFIX) | own)


def _tombstone(id: str, export: Export) -> dict[str, Any]:
    derived = ("sentenceIDs", "factIDs", "edgeIDs", "entityIDs", "chunkIDs", "embeddingCacheKeys")
    return {
        "id": f"tomb_{digest(id)}",
        "op": "delete",
        "targetKind": "episode",
        "targetID": identifiers.local_id(id, "mem"),
        "deletedAt": _whole_seconds(export.now),
        "actor": "nafuda",
        "derived": {"episodeLinkCount": 0, **{name: [] for name in derived}},
    }


def _whole_seconds(moment: str | None) -> str | None:
    return moment and moment[:19] + "Z"


def canonical(value: Any) -> bytes:
    """The format's one spelling of a JSON value."""
    return json.dumps(_whole(value), ensure_ascii=False, sort_keys=True, separators=(",", ":")).encode()


def _whole(value: Any) -> Any:
    if isinstance(value, dict):
        return {name: _whole(item) for name, item in value.items()}
    if isinstance(value, list):
        return [_whole(item) for item in value]
    return int(value) if isinstance(value, float) and value.is_integer() and abs(value) < 1e16 else value
