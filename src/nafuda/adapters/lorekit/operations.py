"""Notes as LoreKit's entries. Its scopes map to the shared ones: `repo` and `project` are both the project.

A shared note that was written some other way has no LoreKit scope, so it is found under any that maps to its own.
"""

from collections import Counter
from datetime import datetime
from typing import Any

from nafuda.adapters import records
from nafuda.backend.context import Context
from nafuda.backend.operation import operation
from nafuda.base import clock
from nafuda.base.authors import AGENT
from nafuda.base.errors import BadInput
from nafuda.base.record import Record
from nafuda.memory import overflow, scopes, shelves, writing
from nafuda.memory.lifetimes import expire_due
from nafuda.store import notes
from nafuda.store.notes import ARCHIVED, LIVE, Note
from nafuda.transfer import sanitize

_SCOPE = "lorekit.scope"
_KEY = "lorekit.key"
_TAGS = "lorekit.tags"
_CREATED = "lorekit.created"
_SEEN = "lorekit.seen_count"
# The attribute for each of LoreKit's fields. A write that omits one of the first group clears it, whereas the
# others keep their last value.
_PER_WRITE = {name: f"lorekit.{name}" for name in ("source_agent", "trigger")}
_ORIGIN = {
    "origin_repo": "lorekit.origin_repo",
    "origin_branch": "lorekit.origin_branch",
    "origin_commit": "vcs.commit",
    "origin_pr": "vcs.pr",
}
_CLASSIFIERS = {name: f"lorekit.{name}" for name in ("kind", "host")}
_ADVICE = "Shorten it, or first archive or delete entries of this scope that matter less."

LoreKitEntry = dict[str, Any]


class NewEntry(Record):
    """The arguments of LoreKit's `memory.write`."""

    scope: str
    key: str
    value: str
    tags: list[str]
    details: dict[str, str | int]  # who wrote it, why, from where
    created_at: str | None = None
    ttl_days: int | None = None
    clear_ttl: bool = False


@operation("lore.write", writes=True, before=expire_due)
def write(ctx: Context, entry: NewEntry) -> LoreKitEntry:
    """Create the entry, or rewrite the one that has its scope and key."""
    changes, scope = records.ChangeSet(ctx, _ADVICE), _to_nafuda_scope(ctx, entry.scope)
    old, text = _find(ctx, entry.scope, entry.key, LIVE), records.clean_text(entry.value)
    if not entry.key.strip():
        raise BadInput("The key is empty. Give a short one, such as db-port.")
    name = {_SCOPE: records.validate_name(entry.scope), _KEY: records.validate_name(entry.key)}
    details = {
        attribute: entry.details.get(field)
        for field, attribute in (_PER_WRITE | _ORIGIN | _CLASSIFIERS).items()
        if field in _PER_WRITE or field in entry.details
    }
    attributes = sanitize.attributes({_TAGS: entry.tags, **details})
    expires_at = _expiry(ctx, entry, old)
    if old:
        attributes |= {_CREATED: _created_at(old), _SEEN: _seen_count(old) + 1}
        note = changes.rewrite(old, text, name | attributes, expires_at=expires_at)
    else:
        created_at = _creation_time(ctx, entry.created_at)
        fields: dict[str, Any] = {"scope": scope, "created_at": created_at, "expires_at": expires_at}
        note = changes.add(text, name, attributes, key=entry.key, owner=entry.scope, **fields)
    branch = scopes.branch_of(scope)
    if branch and branch not in notes.branch_markers(ctx.db, ctx.project.id):
        # With an empty marker, no clone can end the branch before it has had it.
        notes.set_branch_marker(ctx.db, ctx.project.id, branch, "")
    changes.commit()
    return _to_entry(note, entry.scope)


@operation("lore.read", before=expire_due)
def read(ctx: Context, scope: str, key: str) -> LoreKitEntry | None:
    """Return the live entry, if there is one."""
    note = _find(ctx, scope, key, LIVE)
    return _to_entry(note, scope) if note else None


@operation("lore.entries", before=expire_due)
def entries(
    ctx: Context, within: list[str] | None, tags: list[str], classes: dict[str, str] | None = None
) -> list[LoreKitEntry]:
    """Return the entries that have all the tags and `classes` (kind, host), scope by scope, newest first."""
    wanted = {_CLASSIFIERS.get(name, name): value for name, value in (classes or {}).items()}
    found: dict[str, LoreKitEntry] = {}
    for scope in _expand_wildcards(ctx, within):
        live = records.list_live(ctx, [_to_nafuda_scope(ctx, scope)])
        for note in sorted(live, key=lambda note: (records.updated_at(note), note.seq), reverse=True):
            is_wanted = all(records.attribute(note, name) == value for name, value in wanted.items())
            if is_wanted and _is_in_scope(note, scope) and all(tag in _tags(note) for tag in tags):
                found.setdefault(note.id, _to_entry(note, scope))
    return list(found.values())


@operation("lore.counts", before=expire_due)
def counts(ctx: Context) -> dict[str, int]:
    """Return the number of entries in each scope, the largest first."""
    return _count_by_scope(ctx)


@operation("lore.archive", writes=True, before=expire_due)
def archive(ctx: Context, scope: str, key: str) -> LoreKitEntry | None:
    """Archive the entry and return it. One that is archived already is returned as it is."""
    if note := _find(ctx, scope, key, LIVE):
        writing.require_may_change(ctx, note)
        overflow.reset_refusal_count(ctx)
        return _to_entry(shelves.archive(ctx, note, f"archived by {ctx.author}"), scope)
    note = _find(ctx, scope, key, ARCHIVED)
    return _to_entry(note, scope) if note else None


@operation("lore.restore", writes=True, before=expire_due)
def restore(ctx: Context, scope: str, key: str) -> LoreKitEntry | None:
    """Restore the entry and return it. One that is live already is returned as it is."""
    note = _find(ctx, scope, key, LIVE)
    if not note and (archived := _find(ctx, scope, key, ARCHIVED)):
        note = records.ChangeSet(ctx, _ADVICE).restore(archived)
    return _to_entry(note, scope) if note else None


@operation("lore.forget", writes=True, before=expire_due)
def forget(ctx: Context, scope: str, key: str) -> bool:
    """Forget the entry, whether live or archived, and return whether there was one."""
    found = [note for state in (LIVE, ARCHIVED) if (note := _find(ctx, scope, key, state))]
    for note in found:
        writing.forget(ctx, note)
    return bool(found)


def _to_nafuda_scope(ctx: Context, scope: str) -> str:
    match scope.split("::", 2):
        case ["global"]:
            return scopes.resolve(ctx, scopes.GLOBAL)
        case ["project" | "repo", name] if name:
            return scopes.resolve(ctx, scopes.PROJECT)
        case ["branch", repository, branch] if repository and branch.isprintable() and branch.strip():
            return scopes.of_branch(ctx, branch)
    raise BadInput(
        f"{scope[:80]!r} is not a scope. "
        "Give global, project::NAME, repo::OWNER/REPO or branch::OWNER/REPO::BRANCH."
    )


def _to_lorekit_scope(ctx: Context, note: Note) -> str:
    project = ctx.project.name.lower().replace(":", "-") or "project"
    usual = {scopes.PROJECT: f"project::{project}", scopes.BRANCH: f"branch::local/{project}::{note.branch}"}
    return records.attribute(note, _SCOPE, str) or usual.get(note.at, note.at)


def _count_by_scope(ctx: Context) -> dict[str, int]:
    shared = [scope for scope in scopes.with_all_branches(ctx) if not scopes.agent_of(ctx, scope)]
    counted = Counter(_to_lorekit_scope(ctx, note) for note in records.list_live(ctx, shared))
    return dict(sorted(counted.items(), key=lambda pair: (-pair[1], pair[0])))


def _expand_wildcards(ctx: Context, within: list[str] | None) -> list[str]:
    """Replace each scope that ends in * by those that begin so."""
    expanded: list[str] = []
    for scope in dict.fromkeys(within or ["*"]):
        if scope.endswith("*"):
            expanded += [known for known in _count_by_scope(ctx) if known.startswith(scope[:-1])]
        else:
            expanded.append(scope)
    return expanded


def _is_in_scope(note: Note, scope: str) -> bool:
    return (records.attribute(note, _SCOPE, str) or scope).lower() == scope.lower()


def _find(ctx: Context, scope: str, key: str, state: str) -> Note | None:
    within = [_to_nafuda_scope(ctx, scope)]
    if state == LIVE:
        candidates = records.list_live(ctx, within)
    else:  # an archive can be large, so it is asked by key
        keys = (records.key_for(key), records.key_for(key, scope))
        candidates = [note for each in keys for note in notes.list_by_key(ctx.db, within, each)]
    found = [
        note for note in candidates if note.state == state and _is_in_scope(note, scope) and _key(note) == key
    ]
    return max(found, key=lambda note: (bool(records.attribute(note, _SCOPE)), note.seq), default=None)


def _expiry(ctx: Context, entry: NewEntry, old: Note | None) -> str | None:
    if entry.clear_ttl:
        return None
    if entry.ttl_days is None:
        return old.expires_at if old else None
    if not 1 <= entry.ttl_days <= 365:
        raise BadInput("ttl_days is out of range. Give a number from 1 to 365.")
    return clock.shift(ctx.now, entry.ttl_days * clock.DAY)


def _creation_time(ctx: Context, given: str | None) -> str:
    try:
        stamp = clock.stamp(datetime.fromisoformat(given)) if given else ctx.now
    except (ValueError, OverflowError):
        raise BadInput("created_at is not a time. Give one such as 2026-09-01T09:00:00Z.") from None
    if stamp > ctx.now:
        raise BadInput("created_at is in the future. Give the time of the first writing, or none.")
    return stamp


def _key(note: Note) -> str:
    return records.attribute(note, _KEY, str) or note.key


def _tags(note: Note) -> list[str]:
    return list(map(str, records.attribute(note, _TAGS, list) or ()))


def _created_at(note: Note) -> str:
    return records.attribute(note, _CREATED, str) or note.created_at


def _seen_count(note: Note) -> int:
    return records.attribute(note, _SEEN, int) or 1


def _to_entry(note: Note, scope: str) -> LoreKitEntry:
    details = {field: records.attribute(note, name) for field, name in (_PER_WRITE | _ORIGIN).items()}
    if not records.attribute(note, _SCOPE) or (note.origin and note.written_by.type == AGENT):
        details["source_agent"] = details["source_agent"] or note.written_by.name or None
    archived_at = note.ended_at if note.state == ARCHIVED else None
    return {
        "scope": records.attribute(note, _SCOPE, str) or scope,
        "key": _key(note),
        "tags": _tags(note),
        **details,
        "created": _created_at(note),
        "updated": archived_at or records.updated_at(note),
        "archived_at": archived_at,
        "expires_at": note.expires_at,
        "seen_count": _seen_count(note),
        "value": records.text_of(note),
    }
