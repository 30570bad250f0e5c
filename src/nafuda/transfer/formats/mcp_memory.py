"""The MCP reference memory server's file: JSON Lines of entities, with their observations, and relations.

Each observation is a note, and so is each relation and each entity without observations. Their attributes
say where they sit in the graph, so an export builds it again. Any other note is an entity named by its key.
"""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from nafuda.store.disk_index import DiskIndex
from nafuda.store.notes import KINDS
from nafuda.transfer.formats.common.fields import Fields
from nafuda.transfer.formats.common.identifiers import topic_key
from nafuda.transfer.formats.common.json_files import dump_json, peek_field_names, read_objects
from nafuda.transfer.formats.common.source import Source
from nafuda.transfer.records import Export, NoteEntry, Skipped, TransferItem, derive_id

KEPT_FIELDS = frozenset({"key", "kind"})

# The attributes that place a note in the graph.
ENTITY = "mcp-memory.entity"
RELATION = "mcp-memory.relation"
EMPTY = "mcp-memory.empty"  # the note stands for an entity without observations
_OBSERVATION_PREFIX = "mcp-memory.observation."

# An exported note's entity has a type such as "nafuda fact", with this suffix if its key was generated.
_UNKEYED = ", unkeyed"
_KIND_BY_ENTITY_TYPE = {f"nafuda {kind}{suffix}": kind for kind in KINDS for suffix in ("", _UNKEYED)}
_SIGNATURE_FIELDS = {"entitytype", "relationtype", "entities.entitytype", "relations.relationtype"}


def detect(source: Source) -> bool:
    names = peek_field_names(source)
    is_graph = {"name", "observations"} <= names or not names.isdisjoint(_SIGNATURE_FIELDS)
    return is_graph and "text" not in names


def read(source: Source) -> Iterator[TransferItem]:
    """Read the server's file, or a saved result of its `read_graph` tool."""
    for record in read_objects(source):
        has_lists = record.has("entities") or record.has("relations")
        if has_lists and not (record.has("observations") or record.has("entityType")):
            for entity in record.each("entities"):
                yield from _read_entity(entity)
            yield from map(_read_relation, record.each("relations"))
            continue
        inferred_type = "relation" if record.has("relationType") else "entity"
        match (record.first_text("type", "_type") or inferred_type).strip().lower():
            case "entity":
                yield from _read_entity(record)
            case "relation":
                yield _read_relation(record)
            case other:
                yield Skipped(record.where, f"is of the type {other[:40]!r}, which the server ignores too")


def _read_entity(record: Fields) -> Iterator[NoteEntry]:
    name, entity_type = record.required("name"), record.text("entityType") or ""
    observations = _read_observations(record)
    kind = _KIND_BY_ENTITY_TYPE.get(entity_type, "fact")
    if entity_type in _KIND_BY_ENTITY_TYPE and len(observations) == 1:  # a note as it was exported
        text, _ = observations[0]
        yield NoteEntry(text, record.where, key=name, key_is_made=_UNKEYED in entity_type, kind=kind)
        return
    entity = {"name": name, "entityType": entity_type, **record.rest()}
    for text, details in observations:
        entry = _entry(text, name, record.where, {ENTITY: entity})  # the details must not change its id
        yield entry.replace(kind=kind, attributes={ENTITY: entity, **details})
    if not observations:
        text = f"{name} ({entity_type})" if entity_type else name
        yield _entry(text, name, record.where, {ENTITY: entity, EMPTY: True})


def _read_observations(record: Fields) -> list[tuple[str, dict[str, Any]]]:
    """Return each observation with its other fields, since forks of the server wrap it in an object."""
    items = record.peek("observations")
    if not (isinstance(items, list) and any(isinstance(item, dict) for item in items)):
        return [(text, {}) for text in record.texts("observations")]
    record.drop("observations")
    wrapped = (Fields(item if isinstance(item, dict) else {"text": item}, record.where) for item in items)
    return [
        (item.first_text("content", "observation") or item.required("text"), item.rest(_OBSERVATION_PREFIX))
        for item in wrapped
    ]


def _read_relation(record: Fields) -> NoteEntry:
    subject, verb, target = (record.required(name) for name in ("from", "relationType", "to"))
    relation = {"from": subject, "to": target, "relationType": verb, **record.rest()}
    return _entry(f"{subject} {verb} {target}", subject, record.where, {RELATION: relation})


def _entry(text: str, entity_name: str, where: str, attributes: Mapping[str, Any]) -> NoteEntry:
    id = derive_id("mcp-memory", *attributes, entity_name, text)
    return NoteEntry(text, where, id=id, key=topic_key(entity_name, text), attributes=attributes)


def write(export: Export, path: Path) -> None:
    with path.open("w", encoding="utf-8") as file, DiskIndex() as notes_by_entity:
        for entry in export.entries():
            if not isinstance(entry.attributes.get(RELATION), dict):
                entity, text = _to_entity(entry), None if entry.attributes.get(EMPTY) else entry.text
                notes_by_entity.add(entity["name"], [entity, text])
        for _, notes in notes_by_entity.groups():
            entity, _ = notes[0]
            observations = list(dict.fromkeys(text for _, text in notes if text))
            file.write(dump_json({"type": "entity", **entity, "observations": observations}))
        for entry in export.entries():
            if isinstance(relation := entry.attributes.get(RELATION), dict):
                file.write(dump_json({"type": "relation", **relation}))


def _to_entity(entry: NoteEntry) -> dict[str, Any]:
    original = entry.attributes.get(ENTITY)
    if isinstance(original, dict) and "name" in original:
        return original
    return {"name": entry.key, "entityType": f"nafuda {entry.kind}{_UNKEYED if entry.key_is_made else ''}"}
