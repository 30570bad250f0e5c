"""GitHub Copilot Memory's import file: JSON Lines of facts about one repository, or about the user."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from nafuda.base import clock
from nafuda.base.errors import BadInput
from nafuda.transfer.formats.common.fields import Fields, original_fields, without_nulls
from nafuda.transfer.formats.common.identifiers import parse_citation
from nafuda.transfer.formats.common.json_files import dump_json, peek_field_names, read_objects
from nafuda.transfer.formats.common.source import Source
from nafuda.transfer.records import CitationEntry, Export, NoteEntry, Skipped, TransferItem, derive_id

KEPT_FIELDS = frozenset({"id", "key"})

_PREFIX = "copilot."
# Copilot stores no external id, so ours can say what its two scopes and its subject cannot.
_EXTERNAL_ID = re.compile(r"nafuda:(?P<at>agent|project|global):(?P<keyed>keyed|unkeyed):(?P<id>.+)")


def detect(source: Source) -> bool:
    names = peek_field_names(source)
    return "fact" in names and not names.isdisjoint({"citations", "scope.type"})


def read(source: Source) -> Iterator[TransferItem]:
    for record in read_objects(source):
        record_type = record.text("type") or "memory"
        if record_type.strip().lower() == "memory":
            yield _read_memory(record)
        else:
            yield Skipped(record.where, f"is of the type {record_type[:40]!r}, not a memory")


def _read_memory(record: Fields) -> NoteEntry:
    version = record.number("version")
    if version not in (None, 1):
        raise BadInput(f"{record.where}: `version` is {version}. nafuda reads version 1 of this format.")
    fact = record.required("fact")
    attributes = record.rest(_PREFIX)  # before any more is taken, so that an export gives it all back
    scope, subject, external_id = record.child("scope"), record.text("subject"), record.text("externalId")
    repository = scope.child("repository")
    owner, name = repository.text("owner") or "", repository.text("name") or ""
    entry = NoteEntry(
        text=fact,
        where=record.where,
        id=derive_id("copilot", owner, name, subject or "", fact),
        at="global" if scope.choice("type", ("user", "repository"), "repository") == "user" else "project",
        citations=tuple(filter(None, map(_read_citation, record.each("citations")))),
        attributes=attributes,
    )
    exported = _EXTERNAL_ID.fullmatch(external_id or "")
    if not exported:
        return entry
    record.drop("reason")
    return entry.replace(
        id=exported["id"],
        at=exported["at"],
        key=subject,
        key_is_made=exported["keyed"] == "unkeyed",
        attributes=record.rest(_PREFIX),
    )


def _read_citation(cited: Fields) -> CitationEntry | None:
    if cited.text("type") != "file":
        return None
    return parse_citation(cited.required("path"), cited.number("lineStart"), cited.number("lineEnd"))


def write(export: Export, path: Path) -> None:
    with path.open("w", encoding="utf-8") as file:
        file.writelines(dump_json(_to_record(entry, export)) for entry in export.entries())
        if not file.tell():
            raise BadInput(
                "There are no live notes, and Copilot refuses an empty file. Remember something first."
            )


def _to_record(entry: NoteEntry, export: Export) -> dict[str, Any]:
    reason = (
        f"Noted by {entry.author or 'an unknown author'} on {clock.utc_day(entry.created_at or export.now)}."
    )
    citations = [
        without_nulls({"type": "file", "path": cited.path, "lineStart": cited.first, "lineEnd": cited.last})
        for cited in entry.citations
    ]
    at = "agent" if entry.at == "branch" else entry.at
    defaults = {
        "type": "memory",
        "version": 1,
        "externalId": f"nafuda:{at}:{'unkeyed' if entry.key_is_made else 'keyed'}:{entry.id}",
        "scope": _to_scope(entry, export),
        "subject": entry.key,
        "reason": reason,
        "citations": citations or [{"type": "text", "text": reason}],
    }
    original = original_fields(entry.attributes, _PREFIX)
    if "subject" in original:  # it came from Copilot, and is known there by what it says
        del defaults["externalId"]
    return defaults | original | {"fact": entry.text}


def _to_scope(entry: NoteEntry, export: Export) -> dict[str, Any]:
    # Copilot knows only repositories on github.com. Anything else can only be the user's.
    match (export.repository or "").split("/"):
        case ["github.com", owner, name] if entry.at != "global":
            return {"type": "repository", "repository": {"host": "github.com", "owner": owner, "name": name}}
    return {"type": "user"}
