"""The memory tools of LoreKit's local server, with its arguments and results: JSON in a text block."""

import json
from collections.abc import Sequence
from typing import Any

from nafuda.adapters.lorekit import operations as lorekit
from nafuda.adapters.lorekit.operations import LoreKitEntry, NewEntry
from nafuda.backend.base import Backend
from nafuda.base.errors import Error
from nafuda.base.text import size
from nafuda.mcp.toolbox import ADDS, DESTROYS, FLAG, NUMBER, READS, TEXT, TEXTS, Toolbox, enum_schema
from nafuda.memory import render
from nafuda.memory.shelves import ShelfFull

_MAX_PREVIEW_CHARS = 200
_SCOPE = {**TEXT, "description": "global, project::NAME, repo::OWNER/REPO or branch::OWNER/REPO::BRANCH"}
_ENTRY_ID = {"scope": _SCOPE, "key": TEXT}
_KIND = enum_schema("lesson", "bus", "signal")
_LIMIT = {**NUMBER, "minimum": 1}


def _result(ok: bool = True, **fields: Any) -> str:
    return json.dumps({"ok": ok, **fields}, ensure_ascii=False, separators=(",", ":"))


def _format_error(error: Error) -> str:
    shelf = {"shelf": render.lines(error.notes).splitlines()} if isinstance(error, ShelfFull) else {}
    return _result(False, code=error.code, error=str(error), **shelf)


# The local server ignores what only the hosted one uses, such as `org`, `cursor` and `order`.
TOOLBOX = Toolbox(prefix="memory.", explain=_format_error, lenient=True)
tool = TOOLBOX.tool


@tool(
    DESTROYS,
    "Keep a short lesson under a scope and a key. The same key is rewritten.",
    *("scope", "key", "value"),
    scope=_SCOPE,
    key=TEXT,
    value=TEXT,
    tags=TEXTS,
    source_agent=TEXT,
    trigger=TEXT,
    kind=_KIND,
    host=TEXT,
    created_at=TEXT,
    ttl_days=NUMBER,
    clear_ttl=FLAG,
    origin_repo=TEXT,
    origin_branch=TEXT,
    origin_commit=TEXT,
    origin_pr=NUMBER,
)
def write(
    backend: Backend, scope: str, key: str, value: str, tags: Sequence[str] = (), **details: Any
) -> str:
    timing = {name: details.pop(name) for name in ("created_at", "ttl_days", "clear_ttl") if name in details}
    return _result(entry=lorekit.write(backend, NewEntry(scope, key, value, list(tags), details, **timing)))


@tool(READS, "Give one entry, or null.", *_ENTRY_ID, **_ENTRY_ID)
def read(backend: Backend, scope: str, key: str) -> str:
    entry = lorekit.read(backend, scope, key)
    return _result(entry=entry and _with_aliases(entry))


@tool(
    READS,
    "Give a scope's entries, newest first.",
    "scope",
    scope=_SCOPE,
    tags=TEXTS,
    limit=_LIMIT,
    kind=_KIND,
    host=TEXT,
    view=enum_schema("full", "summary"),
)
def list_(
    backend: Backend, scope: str, tags: Sequence[str] = (), limit: int = 0, view: str = "full", **classes: str
) -> str:
    found = [_with_aliases(entry) for entry in lorekit.entries(backend, [scope], list(tags), classes)]
    return _result(entries=_limit(list(map(_summarize, found)) if view == "summary" else found, limit))


@tool(
    READS,
    "Find entries whose key, tags or value contain q.",
    "q",
    q=TEXT,
    scopes=TEXTS,
    tags=TEXTS,
    limit=_LIMIT,
)
def search(
    backend: Backend, q: str, scopes: Sequence[str] = (), tags: Sequence[str] = (), limit: int = 0
) -> str:
    found = [
        _with_aliases(entry)
        for entry in lorekit.entries(backend, list(scopes), list(tags))
        if q.lower() in "\n".join([entry["key"], " ".join(entry["tags"]), entry["value"]]).lower()
    ]
    return _result(entries=_limit(found, limit))


@tool(DESTROYS, "Archive an entry, or with force, forget it.", *_ENTRY_ID, **_ENTRY_ID, force=FLAG)
def delete(backend: Backend, scope: str, key: str, force: bool = False) -> str:
    if force:
        return _result(deleted=lorekit.forget(backend, scope, key))
    entry = lorekit.archive(backend, scope, key)
    return _result(archived=True, entry=entry) if entry else _result(deleted=False)


@tool(ADDS, "Hide an entry, which frees its room. It can be restored.", *_ENTRY_ID, **_ENTRY_ID)
def archive(backend: Backend, scope: str, key: str) -> str:
    entry = lorekit.archive(backend, scope, key)
    return _result(archived=True, entry=entry) if entry else _result(archived=False)


@tool(ADDS, "Bring an archived entry back.", *_ENTRY_ID, **_ENTRY_ID)
def restore(backend: Backend, scope: str, key: str) -> str:
    entry = lorekit.restore(backend, scope, key)
    return _result(archived=False, entry=entry) if entry else _result(archived=False)


@tool(READS, "Give every scope that has entries, with their number.")
def scopes(backend: Backend) -> str:
    return _result(
        scopes=[{"scope": scope, "count": count} for scope, count in lorekit.counts(backend).items()]
    )


def _with_aliases(entry: LoreKitEntry) -> LoreKitEntry:
    """Add the two fields that LoreKit repeats in camel case when it reads an entry."""
    return {**entry, "seenCount": entry["seen_count"], "updatedAt": entry["updated"]}


def _summarize(entry: LoreKitEntry) -> LoreKitEntry:
    rest = {name: value for name, value in entry.items() if name != "value"}
    return {**rest, "value_bytes": size(entry["value"]), "preview": entry["value"][:_MAX_PREVIEW_CHARS]}


def _limit(entries: list[LoreKitEntry], limit: int) -> list[LoreKitEntry]:
    return entries[: int(limit) or None]
