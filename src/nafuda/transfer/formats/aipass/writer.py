"""Writing an AIPass 2.8 project, as far as it holds agents' state."""

import re
from collections.abc import Iterator, Mapping
from itertools import count
from pathlib import Path
from typing import Any

from nafuda.base import clock
from nafuda.base.text import digest
from nafuda.transfer.formats.aipass import passport, plans
from nafuda.transfer.formats.common.envelope import own_attributes
from nafuda.transfer.formats.common.json_files import dump_json
from nafuda.transfer.formats.documents import as_object
from nafuda.transfer.formats.protocol import Export
from nafuda.transfer.records import AgentProfile, MessageEntry, NoteEntry, derive_id

HOLDS = frozenset({"kind", "agent"})
CARRIES = frozenset({"passports", "rules", "mail", "plans"})
_OWN_FOLDER = re.compile(r"((?:\w[\w.-]*/)+)\*\*")
# For each file of .trinity: its document type, version and schema version.
_DOCUMENTS = {
    "passport": ("branch_identity", "2.0.0", "2.0.0"),
    "local": ("session_history", "2.0.0", "3.0.0"),
    "observations": ("collaboration_patterns", "1.0.0", "3.0.0"),
}


def write(export: Export, path: Path) -> None:
    name = re.sub(r"\W+", "_", export.project).upper()
    registry_id, today = derive_id("aipass", export.project), clock.day(export.now)
    listings: list[dict[str, Any]] = []
    plan_numbers = count(1)
    for profile in export.profiles:
        folder = _folder(profile, taken=[listing["path"] for listing in listings])
        listings.append(_listing(profile, folder, today))
        documents = {"passport": _passport(profile, listings[-1], registry_id), **_memories(export, profile)}
        for plan in (plan for plan in export.plans() if plan.agent == profile.name):
            if plan.goal == plans.TODO_GOAL and not plan.closed:
                documents["local"]["todos"] = list(plans.to_todos(plan, today))[::-1]
            else:
                file, text = plans.to_file(plan, next(plan_numbers), folder, today)
                _save(path / folder / file, text)
        for kind, document in documents.items():
            _save(path / folder / f".trinity/{kind}.json", _stamped(document, kind, profile.name, today))
        _save(path / folder / ".aipass/aipass_local_prompt.md", profile.rules.strip() + "\n")
        _save(path / folder / ".ai_mail.local/inbox.json", _inbox(export, profile.name))
    metadata = {"id": registry_id, "name": name, "version": "1.0.0", "created": today, "last_updated": today}
    registry = {"metadata": metadata | {"total_branches": len(listings)}, "branches": listings}
    _save(path / f"{name}_REGISTRY.json", registry)
    _save(path / ".ai_mail.local/inbox.json", _inbox(export, "human"))
    if export.rules:
        _save(path / ".aipass/tier0_kernel.md", export.rules.strip() + "\n")


def _save(path: Path, content: str | dict[str, Any]) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(content if isinstance(content, str) else dump_json(content, indent=2), encoding="utf-8")


def _folder(profile: AgentProfile, taken: list[str]) -> str:
    owned = (match[1].rstrip("/") for pattern in profile.owns if (match := _OWN_FOLDER.fullmatch(pattern)))
    choices = (*owned, f"src/{profile.name}", f"src/{profile.name}_{len(taken)}")
    return next(folder for folder in choices if folder not in taken)


def _listing(profile: AgentProfile, folder: str, today: str) -> dict[str, Any]:
    return {
        "profile": "AIPass Workshop",
        "created": today,
        "last_active": today,
        "registry_id": derive_id("aipass", profile.name),
        **_part(profile.attributes, "aipass.listing"),
        "name": profile.name.upper(),
        "path": folder,
        "description": profile.purpose,
        "email": f"@{profile.name}",
        "status": "active",
    }


def _passport(profile: AgentProfile, listing: dict[str, Any], registry_id: str) -> dict[str, Any]:
    kept = _part(profile.attributes, passport.KEPT)
    place = {name: listing[name] for name in ("path", "email", "created")}
    citizenship = {"registered": True, "residency": "external", "communications": True, "memory": True}
    return {
        **{name: value for name, value in kept.items() if name not in ("principles", "traits")},
        "branch_info": {"module": profile.name, **_part(kept, "branch_info"), **place}
        | {"branch_name": profile.name},
        "citizenship": {**citizenship, **_part(kept, "citizenship")}
        | {"registry_id": registry_id, "citizen_id": listing["registry_id"]},
        "identity": passport.to_identity(profile, _part(kept, "identity")),
    }


def _part(document: Mapping[str, Any], name: str) -> dict[str, Any]:
    return as_object(document.get(name))


def _stamped(document: dict[str, Any], kind: str, agent: str, today: str) -> dict[str, Any]:
    metadata = {
        "document_name": f"{agent}.{kind.upper()}",
        "created": today,
        "tags": [],
        **_part(document, "document_metadata"),
        **dict(zip(("document_type", "version", "schema_version"), _DOCUMENTS[kind], strict=True)),
        "last_updated": today,
        "managed_by": agent,
    }
    return {"document_metadata": None, **document} | {"document_metadata": metadata}


def _memories(export: Export, profile: AgentProfile) -> dict[str, dict[str, Any]]:
    entries = [entry for entry in export.entries() if entry.agent in (None, profile.name)]

    def newest_first(kind: str) -> list[dict[str, Any]]:
        return list(_numbered([entry for entry in entries if entry.kind == kind], export.now))[::-1]

    lists = {"todos": [], "key_learnings": newest_first("fact"), "sessions": newest_first("journal")}
    return {
        "local": {**_part(profile.attributes, "aipass.local"), **lists},
        "observations": {
            **_part(profile.attributes, "aipass.observations"),
            "observations": newest_first("observation"),
        },
    }


def _numbered(entries: list[NoteEntry], now: str) -> Iterator[dict[str, Any]]:
    for number, entry in enumerate(entries, 1):
        kept = own_attributes(entry.attributes, "aipass.")
        fields = {
            "fact": {"key": entry.key, "value": entry.text},
            "journal": {"summary": entry.text, "status": kept.get("status", "completed")},
            "observation": {"note": entry.text, "tags": kept.get("tags", [])},
        }[entry.kind]
        yield {"number": number, "date": clock.day(entry.created_at or now), **kept, **fields}


def _inbox(export: Export, agent: str) -> dict[str, Any]:
    messages = [_message(letter, export.now) for letter in export.letters() if letter.to == agent][::-1]
    unread = sum(message["status"] == "new" for message in messages)
    return {"mailbox": "inbox", "total_messages": len(messages), "unread_count": unread, "messages": messages}


def _message(letter: MessageEntry, now: str) -> dict[str, Any]:
    return {
        "id": digest(letter.id)[:8],
        "timestamp": (letter.sent_at or now)[:19].replace("T", " "),
        "from": f"@{letter.sender}",
        "from_name": letter.sender.upper(),
        "subject": letter.subject,
        "message": letter.text,
        "status": "opened" if letter.read_at else "new",
        "auto_execute": False,
        "priority": "normal",
        "nafuda_id": letter.id,
    }
