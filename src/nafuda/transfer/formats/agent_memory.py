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
from nafuda.store.disk_index import DiskIndex
from nafuda.store.notes import KINDS
from nafuda.transfer.formats.common import envelope, identifiers, markdown
from nafuda.transfer.formats.common.fields import Fields, as_object, original_fields, without_nulls
from nafuda.transfer.formats.common.identifiers import global_id, local_id
from nafuda.transfer.formats.common.json_files import dump_json, peek_field_names, read_objects
from nafuda.transfer.formats.common.source import Source
from nafuda.transfer.records import (
    AUTHOR_TYPES,
    NOTE_FIELDS,
    STATES,
    CitationEntry,
    Export,
    NoteEntry,
    Skipped,
    TransferItem,
    derive_id,
)

KEPT_FIELDS = NOTE_FIELDS
SPEC = "agent-memory/0.1"

_NAMESPACE = "agent-memory"
_PREFIX = "agent-memory."
_DEFAULTS = {"version": 1, "content_type": "text/markdown", "lifecycle": {"extended_by": "write"}}
_AUTHOR_TYPE_ALIASES = {"person": "human", "model": "agent"}


def detect(source: Source) -> bool:
    if "spec" in peek_field_names(source):
        return f'"{_NAMESPACE}/' in source.head().lower()
    return markdown.front_matter_matches(source, rf"^spec\s*:\W*{_NAMESPACE}/")


def read(source: Source) -> Iterator[TransferItem]:
    with DiskIndex() as keys:
        if source.is_file and not source.head().startswith("---"):
            yield from (_read_note(record, record.required("body"), keys) for record in read_objects(source))
            return
        for file in source.files("*.md"):
            record, body = markdown.read_record(file)
            if record.has("spec") or record.has("key"):
                yield _read_note(record, body.strip(), keys)
            else:
                yield Skipped(file.where, "is not a record: its front matter has no `spec`")


def _read_note(record: Fields, body: str, keys: DiskIndex) -> NoteEntry:
    spec = record.required("spec")
    if not spec.lower().startswith(f"{_NAMESPACE}/0."):
        raise BadInput(f"{record.where}: `spec` is {spec[:40]!r}. nafuda reads {SPEC}.")
    level, value = _read_address(record)
    at, branch = identifiers.parse_address(level, value or "", record.where)
    attributes, lifecycle = record.child("attributes"), record.child("lifecycle")
    id, key, kind = record.text("id"), record.text("key"), record.text("kind")
    is_from_nafuda = attributes.has("nafuda.at")
    superseded = attributes.texts("nafuda.supersedes") + record.texts("supersedes")
    expires_at = lifecycle.time("expires_at")
    if attributes.has("nafuda.expires_at"):  # the other only hides a void note from other tools
        expires_at = attributes.time("nafuda.expires_at")
    author_type, author = _read_author(record)
    entry = NoteEntry(
        text=body,
        where=record.where,
        id=global_id(id, _NAMESPACE) if id else key and derive_id(_NAMESPACE, level, value or "", key),
        key=key,
        key_is_made=attributes.take("nafuda.key_is_made") is True,
        kind=kind if kind in KINDS else "fact",
        at=attributes.choice("nafuda.at", ADDRESSES, at),
        agent=attributes.text("agent.name") if is_from_nafuda else None,
        branch=branch,
        about=attributes.text("nafuda.about"),
        state=attributes.choice("nafuda.state", STATES, "live"),
        reason=attributes.text("nafuda.reason"),
        author_type=author_type,
        author=author,
        session=attributes.text("agent.session") if is_from_nafuda else None,
        created_at=record.time("created"),
        updated_at=record.time("updated"),
        expires_at=expires_at,
        supersedes=tuple(dict.fromkeys(global_id(old, _NAMESPACE) for old in superseded)),
        citations=tuple(filter(None, map(_read_anchor, record.each("anchors")))),
    )

    # Keep whatever `_to_record` could not work out again from the entry.
    original = record.rest()
    if lifecycle.rest():
        original["lifecycle"] = lifecycle.rest()
    if kind and kind not in KINDS:
        original["kind"] = kind
    if not is_from_nafuda:
        original |= without_nulls({"address": {"level": level, "value": value}, "key": key})
        entry = identifiers.with_unique_key(entry, f"{level}::{value}", keys)
    if (record.peek("anchors") or []) != [_to_anchor(citation) for citation in entry.citations]:
        original["anchors"] = record.peek("anchors")
    unusual = {
        _PREFIX + name: value for name, value in original.items() if (name, value) not in _DEFAULTS.items()
    }
    return entry.replace(attributes=attributes.rest() | unusual)


def _read_address(record: Fields) -> tuple[str, str | None]:
    """Return the level and its value, from an object or from a string such as "repo::acme/shop"."""
    if isinstance(record.peek("address"), dict):
        address = record.child("address")
        return address.required("level"), address.text("value")
    level, _, value = (record.first_text("address", "scope") or "project").partition("::")
    return level, value or None


def _read_author(record: Fields) -> tuple[str, str | None]:
    """Return the author's type and name."""
    if isinstance(record.peek("written_by"), str):
        return "unknown", record.text("written_by")
    author = record.child("written_by")
    author_type = (author.text("type") or "").strip().lower()
    author_type = _AUTHOR_TYPE_ALIASES.get(author_type, author_type)
    return author_type if author_type in AUTHOR_TYPES else "unknown", author.text("name")


def _read_anchor(anchor: Fields) -> CitationEntry | None:
    # What another tool's `sha256` covers is not defined, so it is kept but never checked.
    lines = [int(number) for number in re.findall(r"\d{1,9}", str(anchor.take("lines") or ""))]
    citation = identifiers.parse_citation(anchor.required("path"), *lines[:2])
    if not citation:
        return None
    return citation.replace(commit=anchor.text("commit"), fingerprint=anchor.text("nafuda.fingerprint"))


def write(export: Export, path: Path) -> None:
    """Write JSON Lines if the path ends in .jsonl, or else a folder."""
    if path.suffix.lower() == ".jsonl":
        with path.open("w", encoding="utf-8") as file:
            file.writelines(dump_json(record | {"body": entry.text}) for entry, record in _records(export))
        return
    path.mkdir()
    with DiskIndex() as stems:
        for entry, record in _records(export):
            stem = identifiers.unique_file_stem(entry.key or "", entry.id or "", stems)
            (path / f"{stem}.md").write_text(markdown.dump_record(record, entry.text), "utf-8")


def _records(export: Export) -> Iterator[tuple[NoteEntry, dict[str, Any]]]:
    # Other tools hide a void note only if a successor links to it, or else if it has expired.
    with DiskIndex() as linked:
        for entry in export.entries():
            if entry.supersedes:
                linked.add(entry.supersedes[0])
        for entry in export.entries():
            expires_at = entry.expires_at if linked.get(entry.id) else envelope.visible_expiry(entry)
            yield entry, _to_record(entry, expires_at, export)


def _to_record(entry: NoteEntry, expires_at: str | None, export: Export) -> dict[str, Any]:
    original = original_fields(entry.attributes, _PREFIX)
    attributes = {name: value for name, value in entry.attributes.items() if not name.startswith(_PREFIX)}
    if expires_at != entry.expires_at:
        attributes["nafuda.expires_at"] = entry.expires_at
    record = {
        "spec": SPEC,
        "id": local_id(entry.id, _NAMESPACE),
        "address": original.get("address") or _to_address(entry, export),
        "key": original.get("key", entry.key),
        "kind": original.get("kind", entry.kind),
        "version": original.get("version", _DEFAULTS["version"]),
        "supersedes": local_id(entry.supersedes[0], _NAMESPACE) if entry.supersedes else None,
        "written_by": {"type": entry.author_type, "name": entry.author},
        "content_type": original.get("content_type", _DEFAULTS["content_type"]),
        "lifecycle": {
            "expires_at": expires_at,
            "extended_by": "write",
            **as_object(original.get("lifecycle")),
        },
        "attributes": attributes | _to_attributes(entry),
        "anchors": original.get("anchors") or [_to_anchor(citation) for citation in entry.citations],
        **without_nulls({"created": entry.created_at, "updated": entry.updated_at}),
    }
    return record | {name: value for name, value in original.items() if name not in record}


def _to_address(entry: NoteEntry, export: Export) -> dict[str, str | None]:
    project = export.repository or export.project
    if entry.at == "global":
        return {"level": "global", "value": None}
    if entry.at == "branch":
        return {"level": "branch", "value": f"{project}::{entry.branch}"}
    return {"level": "repo" if export.repository else "project", "value": project}


def _to_attributes(entry: NoteEntry) -> dict[str, Any]:
    """Return the fields of the entry that the sketch has no place for."""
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
    return without_nulls(attributes)


def _to_anchor(citation: CitationEntry) -> dict[str, Any]:
    anchor = {
        "path": citation.path,
        "lines": citation.first and f"{citation.first}-{citation.last or citation.first}",
        "commit": citation.commit,
        "nafuda.fingerprint": citation.fingerprint,
    }
    return without_nulls(anchor)
