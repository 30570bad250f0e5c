"""Writing an AIPass 2.8 project: the registry, and each agent's passport, memories, plans and mail."""

import re
from collections.abc import Iterator
from itertools import count
from pathlib import Path
from typing import Any

from nafuda.base import clock
from nafuda.base.text import digest
from nafuda.transfer.formats.aipass import passport, plans
from nafuda.transfer.formats.common.fields import as_object, original_fields
from nafuda.transfer.formats.common.json_files import dump_json
from nafuda.transfer.records import AgentProfile, Export, MessageEntry, NoteEntry, derive_id

KEPT_FIELDS = frozenset({"kind", "agent"})
KEPT_PARTS = frozenset({"passports", "rules", "mail", "plans"})

_OWNED_FOLDER = re.compile(r"((?:\w[\w.-]*/)+)\*\*")
# What each file of .trinity/ says of itself.
_DOCUMENT_TYPES = {
    "passport": {"document_type": "branch_identity", "version": "2.0.0", "schema_version": "2.0.0"},
    "local": {"document_type": "session_history", "version": "2.0.0", "schema_version": "3.0.0"},
    "observations": {
        "document_type": "collaboration_patterns",
        "version": "1.0.0",
        "schema_version": "3.0.0",
    },
}


def write(export: Export, path: Path) -> None:
    name = re.sub(r"\W+", "_", export.project).upper()
    registry_id, today = derive_id("aipass", export.project), clock.utc_day(export.now)
    listings: list[dict[str, Any]] = []
    plan_numbers = count(1)  # AIPass numbers plans across the whole project
    for profile in export.profiles:
        folder = _choose_folder(profile, taken=[listing["path"] for listing in listings])
        home, listing = path / folder, _to_listing(profile, folder, today)
        listings.append(listing)
        documents = {"passport": _to_passport(profile, listing, registry_id), **_to_memories(export, profile)}
        for plan in (plan for plan in export.plans if plan.agent == profile.name):
            if plan.goal == plans.TODO_GOAL and not plan.closed:
                documents["local"]["todos"] = list(plans.to_todos(plan, today))[::-1]
            else:
                file, text = plans.to_file(plan, next(plan_numbers), folder, today)
                _save(home / file, text)
        for kind, document in documents.items():
            _save(home / f".trinity/{kind}.json", _with_metadata(document, kind, profile.name, today))
        _save(home / ".aipass/aipass_local_prompt.md", profile.rules.strip() + "\n")
        _save(home / ".ai_mail.local/inbox.json", _to_inbox(export, profile.name))

    metadata = {"id": registry_id, "name": name, "version": "1.0.0", "created": today, "last_updated": today}
    registry = {"metadata": metadata | {"total_branches": len(listings)}, "branches": listings}
    _save(path / f"{name}_REGISTRY.json", registry)
    _save(path / ".ai_mail.local/inbox.json", _to_inbox(export, "human"))
    if export.rules:
        _save(path / ".aipass/tier0_kernel.md", export.rules.strip() + "\n")


def _save(path: Path, content: str | dict[str, Any]) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(content if isinstance(content, str) else dump_json(content, indent=2), encoding="utf-8")


def _choose_folder(profile: AgentProfile, taken: list[str]) -> str:
    """Return the agent's home: a folder that it owns, or else one under src/."""
    owned = (match[1].rstrip("/") for pattern in profile.owns if (match := _OWNED_FOLDER.fullmatch(pattern)))
    candidates = (*owned, f"src/{profile.name}", f"src/{profile.name}_{len(taken)}")
    return next(folder for folder in candidates if folder not in taken)


def _to_listing(profile: AgentProfile, folder: str, today: str) -> dict[str, Any]:
    return {
        "profile": "AIPass Workshop",
        "created": today,
        "last_active": today,
        "registry_id": derive_id("aipass", profile.name),
        **as_object(profile.attributes.get("aipass.listing")),
        "name": profile.name.upper(),
        "path": folder,
        "description": profile.purpose,
        "email": f"@{profile.name}",
        "status": "active",
    }


def _to_passport(profile: AgentProfile, listing: dict[str, Any], registry_id: str) -> dict[str, Any]:
    original = as_object(profile.attributes.get(passport.ATTRIBUTE))
    return {
        **{name: value for name, value in original.items() if name not in ("principles", "traits")},
        "branch_info": {
            "module": profile.name,
            **as_object(original.get("branch_info")),
            **{name: listing[name] for name in ("path", "email", "created")},
            "branch_name": profile.name,
        },
        "citizenship": {
            "registered": True,
            "residency": "external",
            "communications": True,
            "memory": True,
            **as_object(original.get("citizenship")),
            "registry_id": registry_id,
            "citizen_id": listing["registry_id"],
        },
        "identity": passport.to_identity(profile, as_object(original.get("identity"))),
    }


def _with_metadata(document: dict[str, Any], kind: str, agent: str, today: str) -> dict[str, Any]:
    """Return the document with its metadata as its first field."""
    rest = dict(document)
    metadata = {
        "document_name": f"{agent}.{kind.upper()}",
        "created": today,
        "tags": [],
        **as_object(rest.pop("document_metadata", None)),
        **_DOCUMENT_TYPES[kind],
        "last_updated": today,
        "managed_by": agent,
    }
    return {"document_metadata": metadata, **rest}


def _to_memories(export: Export, profile: AgentProfile) -> dict[str, dict[str, Any]]:
    """Return local.json and observations.json, with the agent's notes and the shared ones."""
    entries = [entry for entry in export.entries() if entry.agent in (None, profile.name)]

    def newest_first(kind: str) -> list[dict[str, Any]]:
        return list(_to_records([entry for entry in entries if entry.kind == kind], export.now))[::-1]

    return {
        "local": {
            **as_object(profile.attributes.get("aipass.local")),
            "todos": [],
            "key_learnings": newest_first("fact"),
            "sessions": newest_first("journal"),
        },
        "observations": {
            **as_object(profile.attributes.get("aipass.observations")),
            "observations": newest_first("observation"),
        },
    }


def _to_records(entries: list[NoteEntry], now: str) -> Iterator[dict[str, Any]]:
    for number, entry in enumerate(entries, 1):
        original = original_fields(entry.attributes, "aipass.")
        fields = {
            "fact": {"key": entry.key, "value": entry.text},
            "journal": {"summary": entry.text, "status": original.get("status", "completed")},
            "observation": {"note": entry.text, "tags": original.get("tags", [])},
        }[entry.kind]
        yield {"number": number, "date": clock.utc_day(entry.created_at or now), **original, **fields}


def _to_inbox(export: Export, recipient: str) -> dict[str, Any]:
    messages = [_to_message(entry, export.now) for entry in export.messages() if entry.to == recipient][::-1]
    unread = sum(message["status"] == "new" for message in messages)
    return {"mailbox": "inbox", "total_messages": len(messages), "unread_count": unread, "messages": messages}


def _to_message(entry: MessageEntry, now: str) -> dict[str, Any]:
    return {
        "id": digest(entry.id)[:8],
        "timestamp": (entry.sent_at or now)[:19].replace("T", " "),
        "from": f"@{entry.sender}",
        "from_name": entry.sender.upper(),
        "subject": entry.subject,
        "message": entry.text,
        "status": "opened" if entry.read_at else "new",
        "auto_execute": False,
        "priority": "normal",
        "nafuda_id": entry.id,
    }
