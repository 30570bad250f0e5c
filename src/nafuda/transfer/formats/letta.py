"""Letta's Agent File. Memory blocks become notes; tools, secrets, prompts and messages are left behind.

Going out, the live notes of a shelf are the lines of one block, whose metadata holds their envelopes.
"""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from nafuda.base.errors import BadInput
from nafuda.base.text import count, digest
from nafuda.transfer.formats.common import envelope, identifiers
from nafuda.transfer.formats.common.fields import Fields
from nafuda.transfer.formats.common.json_files import dump_json, parse_json
from nafuda.transfer.formats.common.source import Source
from nafuda.transfer.formats.documents import as_object, outline
from nafuda.transfer.formats.lookup import Lookup
from nafuda.transfer.formats.protocol import FIELDS, Export
from nafuda.transfer.records import AgentProfile, NoteEntry, Skipped, TransferItem

HOLDS = FIELDS - {"state"}
CARRIES = frozenset({"passports"})
_PREFIX = "letta."
_BLOCK_LISTS = ("blocks", "core_memory", "memory_blocks")
_SIGNS = {
    *("core_memory", "blocks.label", "memory_blocks.label", "memory.blocks", "agents.block_ids"),
    *(f"agents.{name}" for name in _BLOCK_LISTS),
}
_CODE, _SECRETS = "code is never imported", "secrets are never imported"
_LEFT_BEHIND = {
    "tools": _CODE,
    "skills": _CODE,
    "mcp_servers": _SECRETS,
    "secrets": _SECRETS,
    "tool_exec_environment_variables": _SECRETS,
    "system": "a system prompt is not a memory",
    "messages": "a conversation is not a memory",
    "files": "attached files are not memories",
}
_LETTA_LIMIT = 100_000


def detect(source: Source) -> bool:
    encoded_twice = re.match(r'"\{(\\n|\s)*\\"(agents|agent_type)\\"', source.head())
    found = outline(source)
    is_block_list = {"label", "value", "limit"} <= found and "external_id" not in found
    return (source.is_file and source.suffix == ".af") or bool(
        encoded_twice or found & _SIGNS or is_block_list
    )


def read(source: Source) -> Iterator[TransferItem]:
    file = _agent_file(source)
    if not any(map(file.has, ("agents", "memory", *_BLOCK_LISTS))):
        raise BadInput(
            f"{source.where} is not an Agent File: it has no `agents` or `blocks`. Check the format."
        )
    with Lookup() as keys:
        for holder in (file, *file.each("agents")):  # an older file is one agent, with its blocks inside
            for block in (block for name in _BLOCK_LISTS for block in holder.each(name)):
                yield from _block(block, keys)
            for block in holder.child("memory").each("blocks"):
                yield from _block(block, keys)
            yield from map(_passage, (*holder.each("archival_memory"), *holder.each("passages")))
            for name, why in _LEFT_BEHIND.items():
                if holder.peek(name):
                    yield Skipped(f"{holder.where}, {name}", why)


def _agent_file(source: Source) -> Fields:
    """Some are encoded twice, and Letta's API gives bare lists of blocks or of agents."""
    value = source.json()
    if isinstance(value, str):
        value = parse_json(value, source.where)
    if isinstance(value, list):
        value = {"blocks" if any("label" in as_object(item) for item in value) else "agents": value}
    return Fields(value, source.where)


def _block(block: Fields, keys: Lookup) -> Iterator[TransferItem]:
    value, metadata = (
        block.required("value"),
        block.child("metadata_" if block.has("metadata_") else "metadata"),
    )
    ours = metadata.child(envelope.KEY)
    if ours.take("passport") == digest(value):
        yield Skipped(block.where, "is a copy of a passport, which only a person's files can set")
        return
    # Letta may have edited the block since: a note that is gone stays gone, and what is new is one more note.
    rest = f"\n{value}\n"
    for note in ours.each("notes"):
        text = note.required("text")
        if (item := f"\n{_as_item(text)}\n") in rest:
            rest = rest.replace(item, "\n", 1)
            yield envelope.unseal(NoteEntry(text, note.where), note.take("envelope"))
    if ours.has("notes"):
        yield from [NoteEntry(rest.strip(), block.where)] if rest.strip() else []
        return
    block.drop("id")
    entry = NoteEntry(
        value.strip(), block.where, key=block.required("label"), created_at=block.time("created_at")
    )
    kept = block.rest() | {"label": entry.key, "metadata": metadata.rest()}
    attributes = {_PREFIX + name: found for name, found in kept.items() if found not in (None, False, [], {})}
    entry = entry.replace(attributes=attributes)
    if ours.has("envelope"):
        yield envelope.reopen(entry, ours.take("envelope"), _PREFIX, _own_block)
    else:
        yield identifiers.with_free_key(entry, value, keys)


def _passage(passage: Fields) -> NoteEntry:
    """Archival memory is searched, never injected, just as our archive is."""
    passage.drop("id", "embedding", "embedding_config")
    return NoteEntry(
        text=passage.first_text("text", "content") or "",
        where=passage.where,
        state="archived",
        reason="archived",
        created_at=passage.time("created_at"),
        attributes={f"{_PREFIX}passage": rest} if (rest := passage.rest()) else {},
    )


def write(export: Export, path: Path) -> None:
    shelves: dict[tuple[str | None, str], list[NoteEntry]] = {}
    blocks = [(profile.name, _persona(profile)) for profile in export.profiles]
    owned: list[tuple[str | None, dict[str, Any]]] = []
    for entry in export.entries():
        if f"{_PREFIX}label" in entry.attributes:
            owned.append((entry.agent, _own_block(entry, sealed=True)))
        else:
            shelves.setdefault((entry.agent, _label(entry)), []).append(entry)
    owned += [(agent, _shelf_block(label, entries)) for (agent, label), entries in shelves.items()]
    labels = {(agent, block["label"]) for agent, block in owned}
    owned += [(agent, block) for agent, block in blocks if (agent, block["label"]) not in labels]
    for number, (_, block) in enumerate(owned):
        block["id"] = f"block-{number}"
    agents = [
        {
            "id": f"agent-{number}",
            "name": re.sub(r"[^\w -]", "-", name),
            "block_ids": [block["id"] for agent, block in owned if agent in (name, None)],
        }
        for number, name in enumerate(sorted({agent for agent, _ in owned if agent}) or [export.project])
    ]
    unused: dict[str, Any] = {name: [] for name in ("groups", "files", "sources", "tools", "mcp_servers")}
    file = {"agents": agents, "blocks": [block for _, block in owned], **unused, "created_at": export.now}
    path.write_text(dump_json(file, indent=2), "utf-8")


def _label(entry: NoteEntry) -> str:
    shelf = {"fact": "facts", "observation": "observations"}.get(entry.kind, entry.kind)
    parts = [shelf] if entry.at == "agent" else [entry.at, entry.branch, shelf]
    return re.sub(r"\W", "_", "_".join(filter(None, parts)))


def _as_item(text: str) -> str:
    return "- " + text.replace("\n", "\n  ")


def _shelf_block(label: str, entries: list[NoteEntry]) -> dict[str, Any]:
    notes = [{"text": entry.text, "envelope": envelope.seal(entry)} for entry in entries]
    block = _new_block(label, "\n".join(_as_item(entry.text) for entry in entries), {"notes": notes})
    return block | {"description": f"{count(len(entries), 'note')} from nafuda."}


def _persona(profile: AgentProfile) -> dict[str, Any]:
    lines = (f"I am {profile.name}.", profile.role, profile.purpose, profile.principles)
    value = "\n".join(filter(None, lines))
    return _new_block("persona", value, {"passport": digest(value)}) | {"read_only": True}


def _new_block(label: str, value: str, ours: dict[str, Any]) -> dict[str, Any]:
    limit = max(_LETTA_LIMIT, len(value))
    return {"label": label, "value": value, "limit": limit, "metadata": {envelope.KEY: ours}}


def _own_block(entry: NoteEntry, sealed: bool = False) -> dict[str, Any]:
    """A note that came in as a block goes out as that block."""
    kept = envelope.own_attributes(entry.attributes, _PREFIX)
    ours = {envelope.KEY: {"envelope": envelope.seal(entry)}} if sealed else {}
    return kept | {
        "label": str(kept.get("label")),
        "value": entry.text,
        "metadata": {**as_object(kept.get("metadata")), **ours},
    }
