"""Recording what an action changes, and putting exactly that back.

An action says which shelves it is about to touch. When it is finished, the notes that changed are compared
with how they were, so whatever the core did on the way (rolling, superseding) is recorded as well. Undo
restores those fields, unless one of the notes has changed again, or its key or its bytes have been taken.
"""

from collections.abc import Iterable, Sequence
from typing import Any

from nafuda.backend.context import Context
from nafuda.base.authors import Author
from nafuda.base.errors import Conflict, NotFound
from nafuda.base.text import digest, new_id
from nafuda.git.citations import Citation
from nafuda.memory import lifetimes, scopes, shelves, writing
from nafuda.memory.recall import index
from nafuda.review.items import Done, FileChange
from nafuda.store import key_values, notes, reviews
from nafuda.store.notes import LIVE, VOID, Note


class Action:
    def __init__(self, ctx: Context) -> None:
        self._ctx = ctx
        self._last_change, self._last_note = reviews.high_water_marks(ctx.db)
        self._before: dict[str, Note] = {}
        self._seen_before: dict[str, list[str]] = {}
        self._scopes: set[str] = set()

    def may_change(self, found: Iterable[Note]) -> None:
        for note in found:
            self._before.setdefault(note.id, note)

    def may_shelve(self, scope: str, key: str) -> None:
        self.may_change(notes.list_by_key(self._ctx.db, [scope], key))
        if scope not in self._scopes:
            self._scopes.add(scope)
            self.may_change(notes.list_live(self._ctx.db, [scope]))

    def wave_through(self, subject: str, keys: Sequence[str]) -> None:
        db, project = self._ctx.db, self._ctx.project.id
        self._seen_before.setdefault(subject, reviews.get_seen(db, project, [subject]).get(subject, []))
        reviews.set_seen(db, project, subject, list(dict.fromkeys(keys)))

    def finish(self, summary: str, note: Note | None = None, files: Sequence[FileChange] = ()) -> Done:
        ctx, done = self._ctx, Done(new_id("u"), summary, note, list(files))
        changes = {
            "notes": [self._reversal(each) for each in reviews.list_changed_notes(ctx.db, self._last_change)],
            "seen": self._seen_before,
            "files": [change.fields() for change in files],
        }
        reviews.add_action(ctx.db, ctx.project.id, done.id, summary, changes)
        key_values.put(ctx.db, ctx.project.id, reviews.LAST_REVIEW, ctx.now)
        index.catch_up(ctx.db)
        return done

    def _reversal(self, note: Note) -> dict[str, Any]:
        before = None
        if note.seq <= self._last_note:
            now = _plain(note)
            before = {name: old for name, old in _plain(self._before[note.id]).items() if old != now[name]}
        return {"id": note.id, "after": _stamp(note), "before": before}


def look_up(ctx: Context, action: str | None) -> tuple[Done, dict[str, Any]]:
    if not (found := reviews.get_action(ctx.db, ctx.project.id, action)):
        raise NotFound("There is nothing to undo. `nafuda restore KEY` brings back an earlier note.")
    action, summary, changes = found
    return Done(action, summary, None, [FileChange(**change) for change in changes["files"]]), changes


def undo(ctx: Context, action: str | None) -> Done:
    done, changes = look_up(ctx, action)
    steps = [(_unchanged(ctx, change), change["before"]) for change in changes["notes"]]
    restored = None
    # Notes leave before others return, so that keys and bytes are free again.
    for note, before in sorted(steps, key=lambda step: step[0].state != LIVE):
        if before is None:
            if note.state != VOID:
                writing.void(ctx, note, "undone")
        else:
            restored = _put_back(ctx, note, _fields(before))
    for subject, keys in changes["seen"].items():
        reviews.set_seen(ctx.db, ctx.project.id, subject, keys)
    reviews.delete_action(ctx.db, done.id)
    index.catch_up(ctx.db)
    return done.replace(summary=f"Undone: {done.summary}", note=restored)


def _unchanged(ctx: Context, change: dict[str, Any]) -> Note:
    note = notes.get(ctx.db, change["id"])
    if note is None or _stamp(note) != change["after"]:
        raise cannot_undo(f"the note {note.key!r} has changed since" if note else "its note was erased")
    return note


def _put_back(ctx: Context, note: Note, fields: dict[str, Any]) -> Note:
    old = note.replace(**fields)
    if old.state == LIVE:
        if old.scope not in scopes.accessible(ctx):
            raise cannot_undo(f"the branch of {old.key!r} has ended")
        if any(n.state == LIVE and n.id != old.id for n in notes.list_by_key(ctx.db, [old.scope], old.key)):
            raise cannot_undo(f"another note has the key {old.key!r} now")
        shelf = shelves.load(ctx, old.scope, old.kind)
        excess = sum(shelf.size(n) for n in shelf.notes if n.id != old.id) + shelf.size(old) - shelf.ceiling
        if excess > 0:
            raise cannot_undo(f"the {shelf.name} shelf is now {excess:,} bytes short of room for {old.key!r}")
        lifetimes.track_branch(ctx, old.scope)
    return notes.update(ctx.db, note, **fields)


def cannot_undo(why: str) -> Conflict:
    return Conflict(f"That can no longer be undone: {why}. Nothing was changed; see `nafuda notes --all`.")


def _stamp(note: Note) -> str:
    # Sessions count warnings down by themselves.
    return digest(repr(_plain(note.replace(warnings_left=0))))


def _plain(note: Note) -> dict[str, Any]:
    citations = [citation.fields() for citation in note.citations]
    return note.fields() | {"written_by": note.written_by.fields(), "citations": citations}


def _fields(plain: dict[str, Any]) -> dict[str, Any]:
    fields = dict(plain)
    if "written_by" in plain:
        fields["written_by"] = Author(**plain["written_by"])
    if "citations" in plain:
        fields["citations"] = tuple(Citation(**citation) for citation in plain["citations"])
    return fields
