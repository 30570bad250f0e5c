"""Letta's Agent File. Memory blocks become notes; tools, secrets, prompts and messages are not imported.

On export, the live notes of a shelf are the lines of one block, whose metadata holds their envelopes.
"""

import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from nafuda.base.errors import BadInput
from nafuda.base.text import count, digest
from nafuda.store.disk_index import DiskIndex
from nafuda.transfer.formats.common import envelope
from nafuda.transfer.formats.common.fields import Fields, as_object, original_fields
from nafuda.transfer.formats.common.identifiers import with_unique_key
from nafuda.transfer.formats.common.json_files import dump_json, parse_json, peek_field_names, read_json
from nafuda.transfer.formats.common.source import Source
from nafuda.transfer.records import NOTE_FIELDS, AgentProfile, Export, NoteEntry, Skipped, TransferItem

KEPT_FIELDS = NOTE_FIELDS - {"state"}
KEPT_PARTS = frozenset({"passports"})

_PREFIX = "letta."
_DEFAULT_BLOCK_LIMIT = 100_000
_BLOCK_LISTS = ("blocks", "core_memory", "memory_blocks")
_SIGNATURE_FIELDS = {
    *("core_memory", "blocks.label", "memory_blocks.label", "memory.blocks", "agents.block_ids"),
    *(f"agents.{name}" for name in _BLOCK_LISTS),
}
_ENCODED_TWICE = re.compile(r'"\{(\\n|\s)*\\"(agents|agent_type)\\"')
_NOT_IMPORTED = {
    "tools": "code is never imported",
    "skills": "code is never imported",
    "mcp_servers": "secrets are never imported",
    "secrets": "secrets are never imported",
    "tool_exec_environment_variables": "secrets are never imported",
    "system": "a system prompt is not a memory",
    "messages": "a conversation is not a memory",
    "files": "attached files are not memories",
}


def detect(source: Source) -> bool:
    if (source.is_file and source.suffix == ".af") or _ENCODED_TWICE.match(source.head()):
        return True
    names = peek_field_names(source)
    is_block_list = {"label", "value", "limit"} <= names and "external_id" not in names
    return is_block_list or not names.isdisjoint(_SIGNATURE_FIELDS)


def read(source: Source) -> Iterator[TransferItem]:
    file = _read_agent_file(source)
    if not any(map(file.has, ("agents", "memory", *_BLOCK_LISTS))):
        raise BadInput(
            f"{source.where} is not an Agent File: it has no `agents` or `blocks`. Check the format."
        )
    with DiskIndex() as keys:
        for owner in (file, *file.each("agents")):  # an older file is one agent, with its blocks inside
            for block in _blocks(owner):
                yield from _read_block(block, keys)
            yield from map(_read_passage, (*owner.each("archival_memory"), *owner.each("passages")))
            for name, why in _NOT_IMPORTED.items():
                if owner.peek(name):
                    yield Skipped(f"{owner.where}, {name}", why)


def _read_agent_file(source: Source) -> Fields:
    value = read_json(source)
    if isinstance(value, str):  # some files are encoded twice
        value = parse_json(value, source.where)
    if isinstance(value, list):  # Letta's API gives bare lists of blocks or of agents
        value = {"blocks" if any("label" in as_object(item) for item in value) else "agents": value}
    return Fields(value, source.where)


def _blocks(owner: Fields) -> Iterator[Fields]:
    for name in _BLOCK_LISTS:
        yield from owner.each(name)
    yield from owner.child("memory").each("blocks")


def _read_block(block: Fields, keys: DiskIndex) -> Iterator[TransferItem]:
    value = block.required("value")
    metadata = block.child("metadata_" if block.has("metadata_") else "metadata")
    saved = metadata.child(envelope.KEY)
    if saved.take("passport") == digest(value):
        yield Skipped(block.where, "is a copy of a passport, which only a person's files can set")
        return
    if saved.has("notes"):
        yield from _read_shelf_block(value, block.where, saved.each("notes"))
        return

    block.drop("id")
    label, created_at = block.required("label"), block.time("created_at")
    original = block.rest() | {"label": label, "metadata": metadata.rest()}
    kept = {_PREFIX + name: field for name, field in original.items() if field not in (None, False, [], {})}
    entry = NoteEntry(value.strip(), block.where, key=label, created_at=created_at, attributes=kept)
    if saved.has("envelope"):
        yield envelope.restore_with_edits(entry, saved.take("envelope"), _PREFIX, _to_original_block)
    else:
        yield with_unique_key(entry, value, keys)


def _read_shelf_block(value: str, where: str, notes: Iterator[Fields]) -> Iterator[NoteEntry]:
    """Read an exported shelf that Letta may have edited: removed lines are dropped, and new text is one note."""
    remaining = f"\n{value}\n"
    for note in notes:
        text = note.required("text")
        item = f"\n{_to_list_item(text)}\n"
        if item in remaining:
            remaining = remaining.replace(item, "\n", 1)
            yield envelope.restore(NoteEntry(text, note.where), note.take("envelope"))
    if remaining.strip():
        yield NoteEntry(remaining.strip(), where)


def _read_passage(passage: Fields) -> NoteEntry:
    """Read a passage of archival memory, which like our archive is searched and never injected."""
    passage.drop("id", "embedding", "embedding_config")
    entry = NoteEntry(
        text=passage.first_text("text", "content") or "",
        where=passage.where,
        created_at=passage.time("created_at"),
        attributes={f"{_PREFIX}passage": rest} if (rest := passage.rest()) else {},
    )
    return entry.archived()


def write(export: Export, path: Path) -> None:
    blocks = _to_blocks(export)
    for number, (_, block) in enumerate(blocks):
        block["id"] = f"block-{number}"
    names = sorted({agent for agent, _ in blocks if agent}) or [export.project]
    agents = [
        {
            "id": f"agent-{number}",
            "name": re.sub(r"[^\w -]", "-", name),
            "block_ids": [block["id"] for agent, block in blocks if agent in (name, None)],
        }
        for number, name in enumerate(names)
    ]
    file = {
        "agents": agents,
        "blocks": [block for _, block in blocks],
        **{unused: [] for unused in ("groups", "files", "sources", "tools", "mcp_servers")},
        "created_at": export.now,
    }
    path.write_text(dump_json(file, indent=2), "utf-8")


def _to_blocks(export: Export) -> list[tuple[str | None, dict[str, Any]]]:
    """Return each block with its agent, or with None if every agent shares it."""
    blocks: list[tuple[str | None, dict[str, Any]]] = []
    shelves: dict[tuple[str | None, str], list[NoteEntry]] = defaultdict(list)
    for entry in export.entries():
        if f"{_PREFIX}label" in entry.attributes:
            block = _to_original_block(entry)
            block["metadata"][envelope.KEY] = {"envelope": envelope.build(entry)}
            blocks.append((entry.agent, block))
        else:
            shelves[entry.agent, _shelf_label(entry)].append(entry)
    blocks += [(agent, _to_shelf_block(label, entries)) for (agent, label), entries in shelves.items()]
    has_persona = {agent for agent, block in blocks if block["label"] == "persona"}
    personas = [
        (each.name, _to_persona_block(each)) for each in export.profiles if each.name not in has_persona
    ]
    return blocks + personas


def _to_original_block(entry: NoteEntry) -> dict[str, Any]:
    """Return a note that came in as a block as that block."""
    original = original_fields(entry.attributes, _PREFIX)
    metadata = dict(as_object(original.get("metadata")))
    return original | {"label": str(original.get("label")), "value": entry.text, "metadata": metadata}


def _shelf_label(entry: NoteEntry) -> str:
    shelf = {"fact": "facts", "observation": "observations"}.get(entry.kind, entry.kind)
    parts = [shelf] if entry.at == "agent" else [entry.at, entry.branch, shelf]
    return re.sub(r"\W", "_", "_".join(filter(None, parts)))


def _to_list_item(text: str) -> str:
    return "- " + text.replace("\n", "\n  ")


def _to_shelf_block(label: str, entries: list[NoteEntry]) -> dict[str, Any]:
    notes = [{"text": entry.text, "envelope": envelope.build(entry)} for entry in entries]
    block = _new_block(label, "\n".join(_to_list_item(entry.text) for entry in entries), {"notes": notes})
    return block | {"description": f"{count(len(entries), 'note')} from nafuda."}


def _to_persona_block(profile: AgentProfile) -> dict[str, Any]:
    lines = (f"I am {profile.name}.", profile.role, profile.purpose, profile.principles)
    value = "\n".join(filter(None, lines))
    return _new_block("persona", value, {"passport": digest(value)}) | {"read_only": True}


def _new_block(label: str, value: str, saved: dict[str, Any]) -> dict[str, Any]:
    limit = max(_DEFAULT_BLOCK_LIMIT, len(value))
    return {"label": label, "value": value, "limit": limit, "metadata": {envelope.KEY: saved}}
