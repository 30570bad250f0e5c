"""The MCP reference memory server's file: JSON Lines of entities, with their observations, and relations.

Each observation is a note, and so is each relation and each entity without observations. Their attributes
say where they sit in the graph, so an export builds it again. Any other note is an entity named by its key.
"""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from nafuda.store.notes import KINDS
from nafuda.transfer.formats.common import identifiers
from nafuda.transfer.formats.common.fields import Fields
from nafuda.transfer.formats.common.json_files import dump_json
from nafuda.transfer.formats.common.source import Source
from nafuda.transfer.formats.documents import objects, outline
from nafuda.transfer.formats.lookup import Lookup
from nafuda.transfer.formats.protocol import Export
from nafuda.transfer.records import NoteEntry, Skipped, TransferItem, derive_id

HOLDS = frozenset({"key", "kind"})
ENTITY, RELATION, EMPTY = "mcp-memory.entity", "mcp-memory.relation", "mcp-memory.empty"
_OF_OBSERVATION = "mcp-memory.observation."
_UNKEYED = ", unkeyed"  # its name was made from its text
_OUR_TYPES = {f"nafuda {kind}{ending}": kind for kind in KINDS for ending in ("", _UNKEYED)}


def detect(source: Source) -> bool:
    found = outline(source)
    return (
        {"name", "observations"} <= found
        or not found.isdisjoint(
            {"entitytype", "relationtype", "entities.entitytype", "relations.relationtype"}
        )
    ) and "text" not in found


def read(source: Source) -> Iterator[TransferItem]:
    for record in objects(source):
        is_graph = record.has("entities") or record.has("relations")  # the result of read_graph
        if is_graph and not (record.has("observations") or record.has("entityType")):
            yield from (entry for entity in record.each("entities") for entry in entity_entries(entity))
            yield from map(relation_entry, record.each("relations"))
            continue
        guess = "relation" if record.has("relationType") else "entity"
        match (record.first_text("type", "_type") or guess).strip().lower():
            case "entity":
                yield from entity_entries(record)
            case "relation":
                yield relation_entry(record)
            case other:
                yield Skipped(record.where, f"is of the type {other[:40]!r}, which the server ignores too")


def entity_entries(record: Fields) -> Iterator[NoteEntry]:
    name, sort, observations = record.required("name"), record.text("entityType") or "", _observations(record)
    entity = {"name": name, "entityType": sort, **record.rest()}
    if sort in _OUR_TYPES and len(observations) == 1:
        yield NoteEntry(
            observations[0][0], record.where, key=name, key_is_made=_UNKEYED in sort, kind=_OUR_TYPES[sort]
        )
        return
    for text, details in observations:
        entry = _entry(text, name, record.where, {ENTITY: entity})
        yield entry.replace(kind=_OUR_TYPES.get(sort, "fact"), attributes={ENTITY: entity, **details})
    if not observations:
        yield _entry(f"{name} ({sort})" if sort else name, name, record.where, {ENTITY: entity, EMPTY: True})


def _observations(record: Fields) -> list[tuple[str, dict[str, Any]]]:
    """Each with its other fields, since forks of the server wrap it in an object."""
    found = record.peek("observations")
    if isinstance(found, list) and any(isinstance(item, dict) for item in found):
        record.drop("observations")
        wrapped = (Fields(item if isinstance(item, dict) else {"text": item}, record.where) for item in found)
        return [
            (item.first_text("content", "observation") or item.required("text"), item.rest(_OF_OBSERVATION))
            for item in wrapped
        ]
    return [(text, {}) for text in record.texts("observations")]


def relation_entry(record: Fields) -> NoteEntry:
    source, verb, target = (record.required(name) for name in ("from", "relationType", "to"))
    relation = {"from": source, "to": target, "relationType": verb, **record.rest()}
    return _entry(f"{source} {verb} {target}", source, record.where, {RELATION: relation})


def _entry(text: str, name: str, where: str, attributes: Mapping[str, Any]) -> NoteEntry:
    id = derive_id("mcp-memory", *attributes, name, text)
    return NoteEntry(text, where, id=id, key=identifiers.topic_key(name, text), attributes=attributes)


def write(export: Export, path: Path) -> None:
    with path.open("w", encoding="utf-8") as file, Lookup() as entities:
        for entry in export.entries():
            if not isinstance(entry.attributes.get(RELATION), dict):
                entity = entry.attributes.get(ENTITY)
                if not (isinstance(entity, dict) and "name" in entity):
                    entity = {
                        "name": entry.key,
                        "entityType": f"nafuda {entry.kind}{_UNKEYED * entry.key_is_made}",
                    }
                entities.add(entity["name"], [entity, None if entry.attributes.get(EMPTY) else entry.text])
        for _, notes in entities.groups():
            observations = list(dict.fromkeys(text for _, text in notes if text))
            file.write(dump_json({"type": "entity", **notes[0][0], "observations": observations}))
        for entry in export.entries():
            if isinstance(relation := entry.attributes.get(RELATION), dict):
                file.write(dump_json({"type": "relation", **relation}))
