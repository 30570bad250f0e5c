"""The agent-memory/0.1 sketch: a folder of Markdown records, or the same records as JSON Lines.

The sketch has open attributes, so there is no envelope. What it has no field for is an attribute:
`agent.name` and `agent.session`, which any tool could use, and `nafuda.*`.
"""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from nafuda.base.errors import BadInput
from nafuda.memory.scopes import ADDRESSES
from nafuda.store.notes import KINDS
from nafuda.transfer.formats import places
from nafuda.transfer.formats.common import envelope, identifiers
from nafuda.transfer.formats.common.fields import Fields
from nafuda.transfer.formats.common.json_files import dump_json
from nafuda.transfer.formats.common.source import Source
from nafuda.transfer.formats.documents import (
    as_object,
    front_matter,
    front_matter_has,
    objects,
    outline,
    present,
    with_front_matter,
)
from nafuda.transfer.formats.lookup import Lookup
from nafuda.transfer.formats.protocol import FIELDS, Export
from nafuda.transfer.records import (
    AUTHOR_TYPES,
    STATES,
    CitationEntry,
    NoteEntry,
    Skipped,
    TransferItem,
    derive_id,
)

HOLDS = FIELDS
SPEC = "agent-memory/0.1"
_SPACE, _PREFIX = "agent-memory", "agent-memory."
_DEFAULTS = {"version": 1, "content_type": "text/markdown", "lifecycle": {"extended_by": "write"}}


def detect(source: Source) -> bool:
    if "spec" in outline(source):
        return f'"{_SPACE}/' in source.head().lower()
    return front_matter_has(source, rf"^spec\s*:\W*{_SPACE}/")


def read(source: Source) -> Iterator[TransferItem]:
    with Lookup() as keys:
        if source.is_file and not source.head().startswith("---"):
            yield from (_entry(record, record.required("body"), keys) for record in objects(source))
            return
        for file in source.files("*.md"):
            record, body = front_matter(file)
            if record.has("spec") or record.has("key"):
                yield _entry(record, body.strip(), keys)
            else:
                yield Skipped(file.where, "is not a record: its front matter has no `spec`")


def _entry(record: Fields, body: str, keys: Lookup) -> NoteEntry:
    spec = record.required("spec")
    if not spec.lower().startswith(f"{_SPACE}/0."):
        raise BadInput(f"{record.where}: `spec` is {spec[:40]!r}. nafuda reads {SPEC}.")
    level, value = _address(record)
    at, branch = places.address(level, value or "", record.where)
    attributes, lifecycle = record.child("attributes"), record.child("lifecycle")
    id, key, kind = record.text("id"), record.text("key"), record.text("kind")
    ours = attributes.has("nafuda.at")
    superseded = attributes.texts("nafuda.supersedes") + record.texts("supersedes")
    expires_at = lifecycle.time("expires_at")
    author_type, author = _author(record)
    entry = NoteEntry(
        text=body,
        where=record.where,
        id=identifiers.global_id(id, _SPACE) if id else key and derive_id(_SPACE, level, value or "", key),
        key=key,
        key_is_made=attributes.take("nafuda.key_is_made") is True,
        kind=kind if kind in KINDS else "fact",
        at=attributes.choice("nafuda.at", ADDRESSES, at),
        agent=attributes.text("agent.name") if ours else None,
        branch=branch,
        about=attributes.text("nafuda.about"),
        state=attributes.choice("nafuda.state", STATES, "live"),
        reason=attributes.text("nafuda.reason"),
        author_type=author_type,
        author=author,
        session=attributes.text("agent.session") if ours else None,
        created_at=record.time("created"),
        updated_at=record.time("updated"),
        expires_at=attributes.time("nafuda.expires_at")
        if attributes.has("nafuda.expires_at")
        else expires_at,
        supersedes=tuple(dict.fromkeys(identifiers.global_id(old, _SPACE) for old in superseded)),
        citations=tuple(citation for anchor in record.each("anchors") for citation in _citation(anchor)),
    )
    kept = record.rest() | ({"lifecycle": lifecycle.rest()} if lifecycle.rest() else {})
    kept |= {"kind": kind} if kind and kind not in KINDS else {}
    if not ours:
        kept |= present({"address": {"level": level, "value": value}, "key": key})
        entry = identifiers.with_free_key(entry, f"{level}::{value}", keys)
    if (record.peek("anchors") or []) != [_anchor(citation) for citation in entry.citations]:
        kept["anchors"] = record.peek("anchors")
    unusual = {_PREFIX + name: value for name, value in kept.items() if _DEFAULTS.get(name, ...) != value}
    return entry.replace(attributes=attributes.rest() | unusual)


def _address(record: Fields) -> tuple[str, str | None]:
    """The sketch shows both an object and a string such as "repo::github.com/acme/shop"."""
    if isinstance(record.peek("address"), dict):
        address = record.child("address")
        return address.required("level"), address.text("value")
    level, _, value = (record.first_text("address", "scope") or "project").partition("::")
    return level, value or None


def _author(record: Fields) -> tuple[str, str | None]:
    if isinstance(record.peek("written_by"), str):
        return "unknown", record.text("written_by")
    author = record.child("written_by")
    said = (author.text("type") or "").strip().lower()
    said = {"person": "human", "model": "agent"}.get(said, said)
    return said if said in AUTHOR_TYPES else "unknown", author.text("name")


def _citation(anchor: Fields) -> Iterator[CitationEntry]:
    """What another tool's `sha256` covers is not defined, so it is kept but never checked."""
    lines = [int(number) for number in re.findall(r"\d{1,9}", str(anchor.take("lines") or ""))]
    for citation in places.cited(anchor.required("path"), *lines[:2]):
        yield citation.replace(commit=anchor.text("commit"), fingerprint=anchor.text("nafuda.fingerprint"))


def write(export: Export, path: Path) -> None:
    if path.suffix.lower() == ".jsonl":
        with path.open("w", encoding="utf-8") as file:
            file.writelines(dump_json(record | {"body": entry.text}) for entry, record in _records(export))
        return
    path.mkdir()
    with Lookup() as stems:
        for entry, record in _records(export):
            stem = identifiers.file_stem(entry.key or "", "", stems, entry.id or "")
            (path / f"{stem}.md").write_text(with_front_matter(record, entry.text), "utf-8")


def _records(export: Export) -> Iterator[tuple[NoteEntry, dict[str, Any]]]:
    """Other tools hide a void note only if a successor links to it, or else if it has expired."""
    with Lookup() as with_backend:
        for entry in export.entries():
            if entry.supersedes:
                with_backend.add(entry.supersedes[0])
        for entry in export.entries():
            end = entry.expires_at if with_backend.get(entry.id) else envelope.end_of(entry)
            yield entry, _record(entry, end, export)


def _record(entry: NoteEntry, end: str | None, export: Export) -> dict[str, Any]:
    kept = envelope.own_attributes(entry.attributes, _PREFIX)
    attributes = {name: value for name, value in entry.attributes.items() if not name.startswith(_PREFIX)}
    if end != entry.expires_at:
        attributes["nafuda.expires_at"] = entry.expires_at
    record = {
        "spec": SPEC,
        "id": identifiers.local_id(entry.id, _SPACE),
        "address": kept.pop("address", None) or _own_address(entry, export),
        "key": kept.pop("key", entry.key),
        "kind": kept.pop("kind", entry.kind),
        "version": kept.pop("version", _DEFAULTS["version"]),
        "supersedes": identifiers.local_id(entry.supersedes[0], _SPACE) if entry.supersedes else None,
        "written_by": {"type": entry.author_type, "name": entry.author},
        "content_type": kept.pop("content_type", _DEFAULTS["content_type"]),
        "lifecycle": {"expires_at": end, "extended_by": "write", **as_object(kept.pop("lifecycle", None))},
        "attributes": attributes | _own_attributes(entry),
        "anchors": kept.pop("anchors", None) or [_anchor(citation) for citation in entry.citations],
        **present({"created": entry.created_at, "updated": entry.updated_at}),
    }
    return record | {name: value for name, value in kept.items() if name not in record}


def _own_address(entry: NoteEntry, export: Export) -> dict[str, str | None]:
    home = export.repository or export.project
    if entry.at == "global":
        return {"level": "global", "value": None}
    if entry.at == "branch":
        return {"level": "branch", "value": f"{home}::{entry.branch}"}
    return {"level": "repo" if export.repository else "project", "value": home}


def _own_attributes(entry: NoteEntry) -> dict[str, Any]:
    attributes: dict[str, Any] = {
        "nafuda.about": entry.about,
        "nafuda.key_is_made": entry.key_is_made or None,
    }
    if entry.state != "live":
        attributes |= {"nafuda.state": entry.state, "nafuda.reason": entry.reason}
    if len(entry.supersedes) > 1:
        attributes["nafuda.supersedes"] = list(entry.supersedes)
    if f"{_PREFIX}address" not in entry.attributes:
        attributes |= {"nafuda.at": entry.at, "agent.name": entry.agent, "agent.session": entry.session}
    return present(attributes)


def _anchor(citation: CitationEntry) -> dict[str, Any]:
    lines = citation.first and f"{citation.first}-{citation.last or citation.first}"
    return present(
        {
            "path": citation.path,
            "lines": lines,
            "commit": citation.commit,
            "nafuda.fingerprint": citation.fingerprint,
        }
    )
