"""LoreKit's local store: one Markdown file for each scope and key, in a folder named for the scope."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from nafuda.base.text import digest
from nafuda.transfer.formats import places
from nafuda.transfer.formats.common import envelope, identifiers
from nafuda.transfer.formats.common.fields import Fields
from nafuda.transfer.formats.common.source import Source
from nafuda.transfer.formats.documents import front_matter, front_matter_has, with_front_matter
from nafuda.transfer.formats.lookup import Lookup
from nafuda.transfer.formats.protocol import FIELDS, Export
from nafuda.transfer.records import NoteEntry, Skipped, TransferItem, derive_id

HOLDS = FIELDS
_PREFIX = "lorekit."
# Fields that have a name in the conventions, so that other formats find them.
_SHARED = {"origin_commit": "vcs.commit", "origin_pr": "vcs.pr"}


def detect(source: Source) -> bool:
    lines = (r"^scope\s*:\W*(global\b|(project|repo|branch)::)", r"^key\s*:")
    return front_matter_has(source, *lines) and not front_matter_has(source, r"^spec\s*:")


def read(source: Source) -> Iterator[TransferItem]:
    ours = _short_name(source.destination.repository or "")
    has_ours = bool(ours) and any((source / f"{level}/{ours}").is_dir for level in ("repo", "branch"))
    with Lookup() as keys:
        for file in source.files("*.md"):
            record, body = front_matter(file)
            repository = re.match(r"(?:repo|branch)::([^:]+)", record.text("scope") or "")
            if has_ours and repository and _short_name(repository[1]) != ours:
                yield Skipped(file.where, "is about another repository")
            elif record.has("scope") or record.has("key"):
                yield _entry(record, body.strip(), keys)
            else:
                yield Skipped(file.where, "is not an entry: its front matter has no `scope` and `key`")


def _entry(record: Fields, body: str, keys: Lookup) -> NoteEntry:
    scope, key, sealed = record.required("scope"), record.required("key"), record.take(envelope.KEY)
    level, _, value = scope.partition("::")
    at, branch = places.address(level, value, record.where)
    author, archived = record.text("source_agent"), record.time("archived_at")
    shared = {ours: found for theirs, ours in _SHARED.items() if (found := record.take(theirs)) is not None}
    entry = NoteEntry(
        text=body,
        where=record.where,
        id=derive_id("lorekit", scope, key),
        key=key,
        at=at,
        branch=branch,
        state="archived" if archived else "live",
        reason="archived" if archived else None,
        author_type="agent" if author else "unknown",
        author=author,
        created_at=record.time("created"),
        updated_at=record.time("updated"),
        expires_at=record.time("expires_at"),
        attributes={name: found for name, found in record.rest(_PREFIX).items() if found is not None},
    )
    if sealed is not None:
        return envelope.reopen(entry, sealed, _PREFIX, _record)
    kept = {f"{_PREFIX}scope": scope, f"{_PREFIX}key": key, **shared, **entry.attributes}
    return identifiers.with_free_key(entry.replace(attributes=kept), scope, keys)


def write(export: Export, path: Path) -> None:
    path.mkdir()
    with Lookup() as keys, Lookup() as stems:
        for live in (True, False):  # a scope has each key once, and live notes get first choice
            for entry in export.entries():
                if (entry.state == "live") == live:
                    _write_entry(entry, _scope(entry, export), path, keys, stems)


def _write_entry(entry: NoteEntry, scope: str, store: Path, keys: Lookup, stems: Lookup) -> None:
    id, key = entry.id or "", str(entry.attributes.get(f"{_PREFIX}key", entry.key))
    if not keys.claim((scope, key), id):
        key = f"{key}::{digest(id)[:8]}"
    folder = _folder(scope)
    record = {"scope": scope, "key": key} | _record(entry) | {envelope.KEY: envelope.seal(entry)}
    (store / folder).mkdir(parents=True, exist_ok=True)
    file = store / folder / f"{identifiers.file_stem(key, folder, stems, id)}.md"
    file.write_text(with_front_matter(record, entry.text), "utf-8")


def _record(entry: NoteEntry) -> dict[str, Any]:
    kept = envelope.own_attributes(entry.attributes, _PREFIX)
    hidden = entry.state != "live" and entry.reason != "expired"
    record = {
        "tags": kept.get("tags", []),
        "source_agent": entry.author if entry.author_type == "agent" else None,
        "trigger": kept.get("trigger"),
        "created": entry.created_at,
        "updated": entry.updated_at or entry.created_at,
        "archived_at": (entry.updated_at or entry.created_at) if hidden else None,
        "origin_repo": kept.get("origin_repo"),
        "origin_branch": kept.get("origin_branch"),
        **{theirs: entry.attributes.get(ours) for theirs, ours in _SHARED.items()},
        "expires_at": envelope.end_of(entry) if entry.reason == "expired" else entry.expires_at,
        "seen_count": kept.get("seen_count", 1),
    }
    return record | {name: value for name, value in kept.items() if name not in (*record, "scope", "key")}


def _scope(entry: NoteEntry, export: Export) -> str:
    if kept := entry.attributes.get(f"{_PREFIX}scope"):
        return str(kept)
    if entry.at == "global":
        return "global"
    repository = _short_name(export.repository or f"local/{export.project}")
    if entry.at == "branch":
        return f"branch::{repository}::{entry.branch}"
    return f"repo::{repository}" if export.repository else f"project::{export.project.lower()}"


def _short_name(repository: str) -> str:
    """LoreKit knows neither hosts nor nested groups: only owner/name."""
    return "/".join(repository.lower().split("/")[-2:])


def _folder(scope: str) -> str:
    """Where LoreKit looks for a scope. No part can be `..`."""
    parts = scope.split("::") if scope.startswith("project::") else re.split("::|/", scope)
    plain = (re.sub(r"[^A-Za-z0-9._-]+", "-", part).strip("-")[:200] for part in parts)
    return "/".join(part if part.strip(".") else "_" for part in plain)
