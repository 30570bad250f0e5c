"""Notes as LoreKit's entries. Its scopes are our shared addresses: `repo` and `project` are both the project.

A shared note that came by another door has no LoreKit scope, so it is found under any scope of its address.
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
from nafuda.memory import lifecycle, overflow, scopes, shelves, writing
from nafuda.memory.lifetimes import expire_due
from nafuda.store import notes
from nafuda.store.notes import ARCHIVED, LIVE, Note
from nafuda.transfer import sanitize

_SCOPE, _KEY, _TAGS, _CREATED, _SEEN = (
    f"lorekit.{name}" for name in ("scope", "key", "tags", "created", "seen_count")
)
# field: its attribute. A write that leaves out one of the first clears it; the others keep their last value.
_GIVEN_AFRESH = {name: f"lorekit.{name}" for name in ("source_agent", "trigger")}
_ORIGIN = {
    "origin_repo": "lorekit.origin_repo",
    "origin_branch": "lorekit.origin_branch",
    "origin_commit": "vcs.commit",
    "origin_pr": "vcs.pr",
}
_CLASSES = {name: f"lorekit.{name}" for name in ("kind", "host")}
_ADVICE = "Shorten it, or first archive or delete entries of this scope that matter less."

Entry = dict[str, Any]


class Writing(Record):
    scope: str
    key: str
    value: str
    tags: list[str]
    details: dict[str, str | int]  # who wrote it, why, from where
    created_at: str | None = None
    ttl_days: int | None = None
    clear_ttl: bool = False


@operation("lore.write", writes=True, before=expire_due)
def write(ctx: Context, given: Writing) -> Entry:
    changes, ours = records.Changes(ctx, _ADVICE), _our_scope(ctx, given.scope)
    old, text = _find(ctx, given.scope, given.key, LIVE), records.cleaned(given.value)
    if not given.key.strip():
        raise BadInput("The key is empty. Give a short one, such as db-port.")
    name = {_SCOPE: records.checked_name(given.scope), _KEY: records.checked_name(given.key)}
    kept = {
        ours: given.details[theirs]
        for theirs, ours in (_ORIGIN | _CLASSES).items()
        if theirs in given.details
    }
    afresh = {ours: given.details.get(theirs) for theirs, ours in _GIVEN_AFRESH.items()}
    attributes = sanitize.attributes({_TAGS: given.tags, **afresh, **kept})
    expires_at = _expiry(ctx, given, old)
    if old:
        attributes |= {_CREATED: _created(old), _SEEN: _seen(old) + 1}
        note = changes.rewrite(old, text, name | attributes, expires_at=expires_at)
    else:
        dates: dict[str, Any] = {"created_at": _past(ctx, given.created_at), "expires_at": expires_at}
        note = changes.add(text, name, attributes, key=given.key, owner=given.scope, scope=ours, **dates)
    branch = scopes.branch_of(ours)
    if branch and branch not in notes.branch_markers(ctx.db, ctx.project.id):
        notes.set_branch_marker(
            ctx.db, ctx.project.id, branch, ""
        )  # no clone can end it before it has had it
    changes.commit()
    return _entry(note, given.scope)


@operation("lore.read", before=expire_due)
def read(ctx: Context, scope: str, key: str) -> Entry | None:
    note = _find(ctx, scope, key, LIVE)
    return _entry(note, scope) if note else None


@operation("lore.entries", before=expire_due)
def entries(
    ctx: Context, within: list[str] | None, tags: list[str], classes: dict[str, str] | None = None
) -> list[Entry]:
    """Scope by scope, newest first: those with all the tags, and of this kind and host if either is given."""
    wanted = {_CLASSES.get(name, name): value for name, value in (classes or {}).items()}
    found: dict[str, Entry] = {}
    for scope in _expanded(ctx, within):
        held = [note for note in records.live(ctx, [_our_scope(ctx, scope)]) if _is_in(note, scope)]
        for note in sorted(held, key=lambda note: (records.updated_at(note), note.seq), reverse=True):
            is_wanted = all(records.attribute(note, name) == value for name, value in wanted.items())
            if is_wanted and all(tag in _tags(note) for tag in tags):
                found.setdefault(note.id, _entry(note, scope))
    return list(found.values())


@operation("lore.counts", before=expire_due)
def counts(ctx: Context) -> dict[str, int]:
    return _counts(ctx)


@operation("lore.archive", writes=True, before=expire_due)
def archive(ctx: Context, scope: str, key: str) -> Entry | None:
    if note := _find(ctx, scope, key, LIVE):
        writing.require_may_change(ctx, note)
        overflow.reset_refusal_count(ctx)
        return _entry(shelves.archive(ctx, note, f"archived by {ctx.author}"), scope)
    note = _find(ctx, scope, key, ARCHIVED)
    return _entry(note, scope) if note else None


@operation("lore.restore", writes=True, before=expire_due)
def restore(ctx: Context, scope: str, key: str) -> Entry | None:
    note = _find(ctx, scope, key, LIVE)
    if not note and (archived := _find(ctx, scope, key, ARCHIVED)):
        note = records.Changes(ctx, _ADVICE).restore(archived)
    return _entry(note, scope) if note else None


@operation("lore.forget", writes=True, before=expire_due)
def forget(ctx: Context, scope: str, key: str) -> bool:
    found = [note for state in (LIVE, ARCHIVED) if (note := _find(ctx, scope, key, state))]
    for note in found:
        lifecycle.forget(ctx, note)
    return bool(found)


def _our_scope(ctx: Context, scope: str) -> str:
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


def _their_scope(ctx: Context, note: Note) -> str:
    project = ctx.project.name.lower().replace(":", "-") or "project"
    usual = {scopes.PROJECT: f"project::{project}", scopes.BRANCH: f"branch::local/{project}::{note.branch}"}
    return records.attribute(note, _SCOPE, str) or usual.get(note.at, note.at)


def _counts(ctx: Context) -> dict[str, int]:
    shared = [scope for scope in scopes.with_all_branches(ctx) if not scopes.agent_of(ctx, scope)]
    counted = Counter(_their_scope(ctx, note) for note in records.live(ctx, shared))
    return dict(sorted(counted.items(), key=lambda pair: (-pair[1], pair[0])))


def _expanded(ctx: Context, within: list[str] | None) -> list[str]:
    """With each scope that ends in * replaced by those that begin so."""
    expanded: list[str] = []
    for scope in dict.fromkeys(within or ["*"]):
        expanded += [s for s in _counts(ctx) if s.startswith(scope[:-1])] if scope.endswith("*") else [scope]
    return expanded


def _is_in(note: Note, scope: str) -> bool:
    return (records.attribute(note, _SCOPE, str) or scope).lower() == scope.lower()


def _find(ctx: Context, scope: str, key: str, state: str) -> Note | None:
    ours = [_our_scope(ctx, scope)]
    if state == LIVE:
        candidates = records.live(ctx, ours)
    else:  # an archive can be large, so it is asked by key
        spellings = (records.key_for(key), records.key_for(key, scope))
        candidates = [note for spelling in spellings for note in notes.list_by_key(ctx.db, ours, spelling)]
    found = [note for note in candidates if note.state == state and _is_in(note, scope) and _key(note) == key]
    return max(found, key=lambda note: (bool(records.attribute(note, _SCOPE)), note.seq), default=None)


def _expiry(ctx: Context, given: Writing, old: Note | None) -> str | None:
    if given.clear_ttl:
        return None
    if given.ttl_days is None:
        return old.expires_at if old else None
    if not 1 <= given.ttl_days <= 365:
        raise BadInput("ttl_days is out of range. Give a number from 1 to 365.")
    return clock.shift(ctx.now, given.ttl_days * clock.DAY)


def _past(ctx: Context, moment: str | None) -> str:
    try:
        stamp = clock.stamp(datetime.fromisoformat(moment)) if moment else ctx.now
    except (ValueError, OverflowError):
        raise BadInput("created_at is not a time. Give one such as 2026-09-01T09:00:00Z.") from None
    if stamp > ctx.now:
        raise BadInput("created_at is in the future. Give the time of the first writing, or none.")
    return stamp


def _key(note: Note) -> str:
    return records.attribute(note, _KEY, str) or note.key


def _tags(note: Note) -> list[str]:
    return list(map(str, records.attribute(note, _TAGS, list) or ()))


def _created(note: Note) -> str:
    return records.attribute(note, _CREATED, str) or note.created_at


def _seen(note: Note) -> int:
    return records.attribute(note, _SEEN, int) or 1


def _entry(note: Note, scope: str) -> Entry:
    details = {theirs: records.attribute(note, ours) for theirs, ours in (_GIVEN_AFRESH | _ORIGIN).items()}
    if not records.attribute(note, _SCOPE) or (note.origin and note.written_by.type == AGENT):
        details["source_agent"] = details["source_agent"] or note.written_by.name or None
    archived_at = note.ended_at if note.state == ARCHIVED else None
    return {
        "scope": records.attribute(note, _SCOPE, str) or scope,
        "key": _key(note),
        "tags": _tags(note),
        **details,
        "created": _created(note),
        "updated": archived_at or records.updated_at(note),
        "archived_at": archived_at,
        "expires_at": note.expires_at,
        "seen_count": _seen(note),
        "value": records.text_of(note),
    }
