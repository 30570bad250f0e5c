"""Recording what an action changes, and reversing exactly that.

An action declares the notes and shelves that it is about to touch. When it finishes, the notes that changed are
compared with how they were, so side effects (rolling, superseding) are recorded too. Undo restores those fields,
unless one of the notes has changed again, or another note has taken its key or its room.
"""

from collections.abc import Iterable, Sequence
from typing import Any

from nafuda.backend.context import Context
from nafuda.base.authors import Author
from nafuda.base.errors import Conflict, NotFound
from nafuda.base.text import digest, new_id
from nafuda.git.citations import Citation
from nafuda.memory import journal, lifetimes, scopes, shelves, writing
from nafuda.review import listing
from nafuda.review.items import ActionResult, FileChange
from nafuda.store import indexing, key_values, notes, reviews
from nafuda.store.notes import JOURNAL, LIVE, VOID, Note


class UndoRecorder:
    """Collects the undo record of one action. Create it before anything is changed."""

    def __init__(self, ctx: Context) -> None:
        self._ctx = ctx
        self._last_change, self._last_note = reviews.high_water_marks(ctx.db)
        self._notes_before: dict[str, Note] = {}
        self._waivers_before: dict[str, list[str]] = {}
        self._tracked_scopes: set[str] = set()

    def track(self, found: Iterable[Note]) -> None:
        """Snapshot notes that the action may change."""
        for note in found:
            self._notes_before.setdefault(note.id, note)

    def track_shelf(self, scope: str, key: str) -> None:
        """Snapshot every note that shelving a note with this scope and key may displace."""
        self.track(notes.list_by_key(self._ctx.db, [scope], key))
        if scope not in self._tracked_scopes:
            self._tracked_scopes.add(scope)
            self.track(notes.list_live(self._ctx.db, [scope]))

    def waive(self, subject: str, keys: Sequence[str]) -> None:
        """Set the reasons that are waived for a note's id or a skill's path."""
        db, project = self._ctx.db, self._ctx.project.id
        self._waivers_before.setdefault(subject, reviews.get_seen(db, project, [subject]).get(subject, []))
        reviews.set_seen(db, project, subject, keys)

    def finish(
        self, summary: str, note: Note | None = None, files: Sequence[FileChange] = ()
    ) -> ActionResult:
        """Store the undo record, and return the action's result."""
        ctx, result = self._ctx, ActionResult(new_id("u"), summary, note, list(files))
        changed = notes.list_changed(ctx.db, self._last_change)
        changes = {
            "notes": [self._diff(each) for each in changed if not self._only_follows(each)],
            "seen": self._waivers_before,
            "files": [change.fields() for change in files],
        }
        reviews.add_action(ctx.db, ctx.project.id, result.id, summary, changes)
        key_values.put(ctx.db, ctx.project.id, reviews.LAST_REVIEW, ctx.now)
        indexing.catch_up(ctx.db)
        return result

    def _only_follows(self, note: Note) -> bool:
        """Whether this is a journal entry that was written again because its source ended. Undo does likewise."""
        return note.kind == JOURNAL and note.seq <= self._last_note and note.id not in self._notes_before

    def _diff(self, note: Note) -> dict[str, Any]:
        """Return the old values of the note's changed fields as "before", which is None for a new note."""
        before = None
        if note.seq <= self._last_note:
            old, new = _encode_fields(self._notes_before[note.id]), _encode_fields(note)
            before = {name: value for name, value in old.items() if value != new[name]}
        return {"id": note.id, "after": _fingerprint(note), "before": before}


def find_action(ctx: Context, action_id: str | None) -> tuple[ActionResult, dict[str, Any]]:
    """Return the result and the undo record of this action, or of the latest one."""
    if not (found := reviews.get_action(ctx.db, ctx.project.id, action_id)):
        raise NotFound("There is nothing to undo. `nafuda restore KEY` brings back an earlier note.")
    action_id, summary, changes = found
    files = [FileChange(**change) for change in changes["files"]]
    return ActionResult(action_id, summary, None, files), changes


def undo(ctx: Context, action_id: str | None) -> ActionResult:
    """Reverse an action's changes to notes and waivers. Its files are left to the caller."""
    result, changes = find_action(ctx, action_id)
    steps = [(_require_unchanged(ctx, change), change["before"]) for change in changes["notes"]]
    restored = None
    # Notes leave before others return, so that keys and bytes are free again.
    for note, before in sorted(steps, key=lambda step: step[0].state != LIVE):
        if before is not None:
            restored = _restore_fields(ctx, note, _decode_fields(before))
            journal.rewrite_dependents(ctx, restored)
        elif note.state != VOID:
            writing.void(ctx, note, "undone")
    for subject, keys in changes["seen"].items():
        reviews.set_seen(ctx.db, ctx.project.id, subject, keys)
    reviews.delete_action(ctx.db, result.id)
    indexing.catch_up(ctx.db)
    return result.replace(summary=f"Undone: {result.summary}", note=restored)


def cannot_undo(why: str) -> Conflict:
    return Conflict(
        f"That can no longer be undone: {why}. Nothing was changed. Skip it to reach earlier actions."
    )


def _require_unchanged(ctx: Context, change: dict[str, Any]) -> Note:
    note = notes.get(ctx.db, change["id"])
    if note is None or _fingerprint(note) != change["after"]:
        raise cannot_undo(f"the note {note.key!r} has changed since" if note else "its note was erased")
    return note


def _restore_fields(ctx: Context, note: Note, fields: dict[str, Any]) -> Note:
    old = note.replace(**fields)
    if old.state == LIVE:
        if old.scope not in scopes.accessible(ctx):
            raise cannot_undo(f"the branch of {old.key!r} has ended")
        if listing.is_key_taken(ctx, old):
            raise cannot_undo(f"another note has the key {old.key!r} now")
        shelf = shelves.load(ctx, old.scope, old.kind)
        used = sum(shelf.size(other) for other in shelf.notes if other.id != old.id)
        if (excess := used + shelf.size(old) - shelf.ceiling) > 0:
            raise cannot_undo(f"the {shelf.name} shelf is now {excess:,} bytes short of room for {old.key!r}")
        lifetimes.track_branch(ctx, old.scope)
    return notes.update(ctx.db, note, **fields)


def _fingerprint(note: Note) -> str:
    # Sessions count warnings down by themselves, which must not block an undo.
    return digest(repr(_encode_fields(note.replace(warnings_left=0))))


def _encode_fields(note: Note) -> dict[str, Any]:
    citations = [citation.fields() for citation in note.citations]
    return note.fields() | {"written_by": note.written_by.fields(), "citations": citations}


def _decode_fields(encoded: dict[str, Any]) -> dict[str, Any]:
    fields = dict(encoded)
    if "written_by" in encoded:
        fields["written_by"] = Author(**encoded["written_by"])
    if "citations" in encoded:
        fields["citations"] = tuple(Citation(**citation) for citation in encoded["citations"])
    return fields
