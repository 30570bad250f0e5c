"""LoreKit's local store: one Markdown file for each scope and key, in a folder named for the scope."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from nafuda.base.text import digest
from nafuda.store.disk_index import DiskIndex
from nafuda.transfer.formats.common import envelope, identifiers, markdown
from nafuda.transfer.formats.common.fields import Fields, original_fields, without_nulls
from nafuda.transfer.formats.common.source import Source
from nafuda.transfer.records import NOTE_FIELDS, Export, NoteEntry, Skipped, TransferItem, derive_id

KEPT_FIELDS = NOTE_FIELDS

_PREFIX = "lorekit."
# Fields that are kept under their names in docs/conventions.md, so that other formats find them.
_CONVENTIONAL_NAMES = {"origin_commit": "vcs.commit", "origin_pr": "vcs.pr"}
_HEADER = (r"^scope\s*:\W*(global\b|(project|repo|branch)::)", r"^key\s*:")


def detect(source: Source) -> bool:
    has_header = markdown.front_matter_matches(source, *_HEADER)
    return has_header and not markdown.front_matter_matches(source, r"^spec\s*:")  # as agent-memory has


def read(source: Source) -> Iterator[TransferItem]:
    """Read the store. If it knows the repository being imported into, other repositories are skipped."""
    wanted = _short_name(source.destination_repository or "")
    has_wanted = bool(wanted) and any((source / f"{level}/{wanted}").is_dir for level in ("repo", "branch"))
    with DiskIndex() as keys:
        for file in source.files("*.md"):
            record, body = markdown.read_record(file)
            repository = re.match(r"(?:repo|branch)::([^:]+)", record.text("scope") or "")
            if has_wanted and repository and _short_name(repository[1]) != wanted:
                yield Skipped(file.where, "is about another repository")
            elif record.has("scope") or record.has("key"):
                yield _read_note(record, body.strip(), keys)
            else:
                yield Skipped(file.where, "is not an entry: its front matter has no `scope` and `key`")


def _read_note(record: Fields, body: str, keys: DiskIndex) -> NoteEntry:
    scope, key, saved = record.required("scope"), record.required("key"), record.take(envelope.KEY)
    level, _, value = scope.partition("::")
    at, branch = identifiers.parse_address(level, value, record.where)
    author, archived_at = record.text("source_agent"), record.time("archived_at")
    conventional = without_nulls({ours: record.take(theirs) for theirs, ours in _CONVENTIONAL_NAMES.items()})
    entry = NoteEntry(
        text=body,
        where=record.where,
        id=derive_id("lorekit", scope, key),
        key=key,
        at=at,
        branch=branch,
        author_type="agent" if author else "unknown",
        author=author,
        created_at=record.time("created"),
        updated_at=record.time("updated"),
        expires_at=record.time("expires_at"),
        attributes=without_nulls(record.rest(_PREFIX)),
    )
    if archived_at:
        entry = entry.archived()
    if saved is not None:
        return envelope.restore_with_edits(entry, saved, _PREFIX, _to_record)
    attributes = {f"{_PREFIX}scope": scope, f"{_PREFIX}key": key, **conventional, **entry.attributes}
    return identifiers.with_unique_key(entry.replace(attributes=attributes), scope, keys)


def write(export: Export, path: Path) -> None:
    path.mkdir()
    with DiskIndex() as keys, DiskIndex() as stems:
        for live in (True, False):  # a scope has each key once, and live notes get first choice
            for entry in export.entries():
                if (entry.state == "live") == live:
                    _write_note(entry, _to_scope(entry, export), path, keys, stems)


def _write_note(entry: NoteEntry, scope: str, store: Path, keys: DiskIndex, stems: DiskIndex) -> None:
    id, key = entry.id or "", str(entry.attributes.get(f"{_PREFIX}key", entry.key))
    if not keys.reserve((scope, key), id):
        key = f"{key}::{digest(id)[:8]}"
    record = {"scope": scope, "key": key} | _to_record(entry) | {envelope.KEY: envelope.build(entry)}
    folder = _scope_folder(scope)
    file = store / folder / f"{identifiers.unique_file_stem(key, id, stems, folder)}.md"
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text(markdown.dump_record(record, entry.text), "utf-8")


def _to_record(entry: NoteEntry) -> dict[str, Any]:
    original = original_fields(entry.attributes, _PREFIX)
    is_archived = entry.state != "live" and entry.reason != "expired"
    updated_at = entry.updated_at or entry.created_at
    record = {
        "tags": original.get("tags", []),
        "source_agent": entry.author if entry.author_type == "agent" else None,
        "trigger": original.get("trigger"),
        "created": entry.created_at,
        "updated": updated_at,
        "archived_at": updated_at if is_archived else None,
        "origin_repo": original.get("origin_repo"),
        "origin_branch": original.get("origin_branch"),
        **{theirs: entry.attributes.get(ours) for theirs, ours in _CONVENTIONAL_NAMES.items()},
        "expires_at": envelope.visible_expiry(entry) if entry.reason == "expired" else entry.expires_at,
        "seen_count": original.get("seen_count", 1),
    }
    return record | {name: value for name, value in original.items() if name not in (*record, "scope", "key")}


def _to_scope(entry: NoteEntry, export: Export) -> str:
    if original := entry.attributes.get(f"{_PREFIX}scope"):
        return str(original)
    if entry.at == "global":
        return "global"
    repository = _short_name(export.repository or f"local/{export.project}")
    if entry.at == "branch":
        return f"branch::{repository}::{entry.branch}"
    return f"repo::{repository}" if export.repository else f"project::{export.project.lower()}"


def _short_name(repository: str) -> str:
    """Return owner/name, since LoreKit knows neither hosts nor nested groups."""
    return "/".join(repository.lower().split("/")[-2:])


def _scope_folder(scope: str) -> str:
    """Return the relative folder in which LoreKit looks for a scope. No part of it can be `..`."""
    parts = scope.split("::") if scope.startswith("project::") else re.split("::|/", scope)
    plain = (re.sub(r"[^A-Za-z0-9._-]+", "-", part).strip("-")[:200] for part in parts)
    return "/".join(part if part.strip(".") else "_" for part in plain)
