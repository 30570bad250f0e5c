"""GitHub Copilot Memory's import file: JSON Lines of facts about one repository, or about the user."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from nafuda.base import clock
from nafuda.base.errors import BadInput
from nafuda.transfer.formats import places
from nafuda.transfer.formats.common import envelope
from nafuda.transfer.formats.common.fields import Fields
from nafuda.transfer.formats.common.json_files import dump_json
from nafuda.transfer.formats.common.source import Source
from nafuda.transfer.formats.documents import objects, outline, present
from nafuda.transfer.formats.protocol import Export
from nafuda.transfer.records import CitationEntry, NoteEntry, Skipped, TransferItem, derive_id

HOLDS = frozenset({"id", "key"})
_PREFIX = "copilot."
# Copilot stores no external id, so ours can say what its two scopes and its subject cannot.
_OUR_ID = re.compile(r"nafuda:(agent|project|global):(keyed|unkeyed):(.+)")


def detect(source: Source) -> bool:
    found = outline(source)
    return "fact" in found and not found.isdisjoint({"citations", "scope.type"})


def read(source: Source) -> Iterator[TransferItem]:
    for record in objects(source):
        if (sort := record.text("type") or "memory").strip().lower() == "memory":
            yield _entry(record)
        else:
            yield Skipped(record.where, f"is of the type {sort[:40]!r}, not a memory")


def _entry(record: Fields) -> NoteEntry:
    if (version := record.number("version")) not in (None, 1):
        raise BadInput(f"{record.where}: `version` is {version}. nafuda reads version 1 of this format.")
    fact = record.required("fact")
    kept = record.rest(_PREFIX)
    scope, subject, id = record.child("scope"), record.text("subject"), record.text("externalId") or ""
    repository = scope.child("repository")
    owner, name = repository.text("owner") or "", repository.text("name") or ""
    entry = NoteEntry(
        text=fact,
        where=record.where,
        id=derive_id("copilot", owner, name, subject or "", fact),
        at="global" if scope.choice("type", ("user", "repository"), "repository") == "user" else "project",
        citations=tuple(citation for cited in record.each("citations") for citation in _citation(cited)),
        attributes=kept,
    )
    if ours := _OUR_ID.fullmatch(id):
        record.drop("reason")
        entry = entry.replace(at=ours[1], key=subject, key_is_made=ours[2] == "unkeyed", id=ours[3])
        return entry.replace(attributes=record.rest(_PREFIX))
    return entry


def _citation(cited: Fields) -> tuple[CitationEntry, ...]:
    if cited.text("type") != "file":
        return ()
    return places.cited(cited.required("path"), cited.number("lineStart"), cited.number("lineEnd"))


def write(export: Export, path: Path) -> None:
    with path.open("w", encoding="utf-8") as file:
        file.writelines(dump_json(_record(entry, export)) for entry in export.entries())
        if not file.tell():
            raise BadInput(
                "There are no live notes, and Copilot refuses an empty file. Remember something first."
            )


def _record(entry: NoteEntry, export: Export) -> dict[str, Any]:
    origin = f"Noted by {entry.author or 'an unknown author'} on {clock.day(entry.created_at or export.now)}."
    citations = [
        present(
            {"type": "file", "path": citation.path, "lineStart": citation.first, "lineEnd": citation.last}
        )
        for citation in entry.citations
    ]
    at = "agent" if entry.at == "branch" else entry.at
    usual = {
        "type": "memory",
        "version": 1,
        "externalId": f"nafuda:{at}:{'unkeyed' if entry.key_is_made else 'keyed'}:{entry.id}",
        "scope": _scope(entry, export),
        "subject": entry.key,
        "reason": origin,
        "citations": citations or [{"type": "text", "text": origin}],
    }
    kept = envelope.own_attributes(entry.attributes, _PREFIX)
    if "subject" in kept:  # it came from Copilot, and is known there by what it says
        del usual["externalId"]
    return usual | kept | {"fact": entry.text}


def _scope(entry: NoteEntry, export: Export) -> dict[str, Any]:
    """Copilot knows only repositories on github.com. Anything else can only be the user's."""
    match (export.repository or "").split("/"):
        case ["github.com", owner, name] if entry.at != "global":
            return {"type": "repository", "repository": {"host": "github.com", "owner": owner, "name": name}}
    return {"type": "user"}
