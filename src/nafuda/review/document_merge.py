"""Applying an edited document: a three-way merge of the document as opened, as saved, and the store as it is.

Only what the person changed is applied, so whatever agents wrote meanwhile survives. If both changed one note,
nothing is applied and the conflict is reported. Once it has been reported, saving again lets the person win.
"""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from datetime import date

from nafuda.backend.context import Context
from nafuda.base import clock
from nafuda.base.errors import BadInput
from nafuda.base.record import Record
from nafuda.base.text import size
from nafuda.memory import keys, scopes, shelves, writing
from nafuda.review import actions, document, listing
from nafuda.review.document import ParsedNote, RenderedNote, ShelfDocument, text_fingerprint
from nafuda.review.editing import restore_untouched
from nafuda.review.items import ActionResult, format_place, note_ref
from nafuda.review.undo_log import UndoRecorder
from nafuda.store import notes
from nafuda.store.notes import LIVE, Note

_Shelves = dict[str, tuple[str, str]]  # the scope and kind of each shelf, by its place

_OUTCOMES = ("added", "rewritten", "moved", "given a lifetime", "forgotten")
# A parsed note is paired with the rendered one for which a function gives the same value. Surest first.
_MATCH_KEYS: tuple[Callable[[ParsedNote | RenderedNote, str], object], ...] = (
    lambda note, fingerprint: (note.key, note.place),  # in place
    lambda note, fingerprint: (note.key, fingerprint),  # moved
    lambda note, fingerprint: note.key and note.key.lower(),  # moved and rewritten
    lambda note, fingerprint: None if isinstance(note, ParsedNote) and note.key else fingerprint,  # no label
)
_DATE = re.compile(r"(\d{4})[-/.](\d\d?)[-/.](\d\d?)")


class EditConflict(Record):
    """A note that both the person and someone else have changed."""

    key: str
    theirs: Note | None  # the note that has the key now; None if it has left its shelf
    stamp: str  # sent back to overrule this conflict


class SaveResult(Record):
    done: ActionResult | None  # None if nothing was applied
    clashes: list[EditConflict]


class _Edit(Record):
    before: RenderedNote | None  # None for a new note
    after: ParsedNote | None  # None for a deleted one
    current: Note | None = None  # the note in the store that the edit applies to


def apply_edits(ctx: Context, opened: ShelfDocument, text: str, overruled: Sequence[str]) -> SaveResult:
    """Apply every difference between `opened` and `text` as one action, unless there is a new conflict."""
    by_place = _shelves_by_place(ctx)
    edits, conflicts = [], []
    for edit in _diff(opened, text):
        current, conflict = _find_current(ctx, edit, by_place)
        edits.append(edit.replace(current=current))
        if conflict and conflict.stamp not in overruled:
            conflicts.append(conflict)
    if conflicts:
        return SaveResult(None, conflicts)

    recorder = UndoRecorder(ctx)
    counts: Counter[str] = Counter()
    secrets: list[str] = []
    # A note whose key was changed comes as one deleted and one added.
    deleted = "\n".join(edit.current.text for edit in edits if edit.current and not edit.after)
    for edit in sorted(edits, key=_apply_order):
        if edit.after:
            typed = restore_untouched(edit.current.text if edit.current else deleted, edit.after.text)
            clean_text, masked = writing.clean_text(typed)
            secrets += masked
            counts[_apply(ctx, recorder, edit, edit.after.replace(text=clean_text), by_place)] += 1
        elif edit.current:
            actions.forget(ctx, recorder, edit.current)
            counts["forgotten"] += 1
    if not counts:
        return SaveResult(None, [])
    summary = ", ".join(f"{counts[outcome]} {outcome}" for outcome in _OUTCOMES if counts[outcome])
    return SaveResult(recorder.finish(f"Notes: {summary}.{actions.describe_masking(secrets)}"), [])


def _diff(opened: ShelfDocument, text: str) -> list[_Edit]:
    """Return an edit for each note that was deleted, added or changed."""
    parsed, headings = document.parse(text, opened.places)
    parsed = _deduplicate(parsed)
    matched, deleted = _match(opened.shown, parsed)
    edits = [_Edit(before, None) for before in deleted]
    for after in parsed:
        before = matched.get(after.number)
        if before is None:
            edits.append(_Edit(None, after.replace(place=after.place or opened.places[-1])))
            continue
        if after.key is None:
            after = after.replace(about=before.about, lifetime=before.lifetime)
        if not after.place or before.place not in headings:
            after = after.replace(place=before.place)  # losing its heading does not move a note
        if _is_rewritten(before, after) or (after.place, after.lifetime) != (before.place, before.lifetime):
            edits.append(_Edit(before, after))
    return edits


def _match(
    rendered: list[RenderedNote], parsed: list[ParsedNote]
) -> tuple[dict[int, RenderedNote], list[RenderedNote]]:
    """Return the rendered note that each parsed one came from, by line number, and those left over."""
    matched: dict[int, RenderedNote] = {}
    for match_key in _MATCH_KEYS:
        candidates: dict[object, list[RenderedNote]] = {}
        for before in rendered:
            candidates.setdefault(match_key(before, before.words), []).append(before)
        for after in parsed:
            if after.number in matched:
                continue
            if found := candidates.get(match_key(after, text_fingerprint(after.text))):
                matched[after.number] = found.pop(0)
        rendered = [before for group in candidates.values() for before in group]
    return matched, rendered


def _deduplicate(parsed: list[ParsedNote]) -> list[ParsedNote]:
    """Count a repeated note once, and reject two texts under one key and heading."""
    first: dict[object, ParsedNote] = {}
    for note in parsed:
        earlier = first.setdefault((note.place, note.key or text_fingerprint(note.text)), note)
        if text_fingerprint(earlier.text) != text_fingerprint(note.text):
            raise BadInput(
                f"Lines {earlier.number} and {note.number} both have the key {note.key!r} "
                "under one heading. Give one another key, or no label."
            )
    return list(first.values())


def _is_rewritten(before: RenderedNote, after: ParsedNote) -> bool:
    return (text_fingerprint(after.text), after.about) != (before.words, before.about)


def _shelves_by_place(ctx: Context) -> _Shelves:
    by_place = {}
    for scope, kind in listing.list_shelves(ctx, None):
        agent = scopes.agent_of(ctx, scope)
        name = shelves.load(ctx, scope, kind).name
        by_place[format_place(agent.name if agent else None, name, scopes.branch_of(scope))] = scope, kind
    return by_place


def _find_shelf(note: ParsedNote, by_place: _Shelves) -> tuple[str, str]:
    if note.place not in by_place:
        raise BadInput(
            f"Line {note.number}: the shelf {note.place} is gone. Put the note under another heading."
        )
    return by_place[note.place]


def _find_current(ctx: Context, edit: _Edit, by_place: _Shelves) -> tuple[Note | None, EditConflict | None]:
    """Return the live note that the edit applies to, and a conflict if it is not the one that was shown."""
    before, after = edit.before, edit.after
    if before:
        note = notes.get(ctx.db, before.ref.partition("@")[0])
        if note and note.scope not in scopes.accessible(ctx):
            note = None  # the document comes from the caller, and can name any id
        if note and note_ref(note) == before.ref:
            return note, None
        if note and note.state != LIVE:
            note = listing.find_live_note(ctx, note.scope, note.key)
        if not (note or after):
            return None, None  # both sides deleted it
        return note, EditConflict(before.key, note, note_ref(note) if note else before.ref)
    if after and after.key:
        scope, _ = _find_shelf(after, by_place)
        if note := listing.find_live_note(ctx, scope, keys.normalize(after.key)):
            return note, EditConflict(note.key, note, note_ref(note))
    return None, None


def _apply_order(edit: _Edit) -> tuple[int, int]:
    """Put edits that free bytes first, so that a shelf refuses only if it would end up too full."""
    if edit.after is None:
        return 0, 0
    if edit.before is None:
        return 3, edit.after.number
    growth = size(edit.after.text) - (size(edit.current.text) if edit.current else 0)
    return 1 if growth < 0 or edit.after.place != edit.before.place else 2, growth


def _apply(ctx: Context, recorder: UndoRecorder, edit: _Edit, after: ParsedNote, by_place: _Shelves) -> str:
    """Add or change one note, and return the outcome."""
    scope, kind = _find_shelf(after, by_place)
    before, note = edit.before, edit.current
    if note is None:
        actions.add(ctx, recorder, _make_note(ctx, after, scope, kind))
        return "added"
    same_lifetime = before and after.lifetime == before.lifetime
    expires_at = note.expires_at if same_lifetime else _parse_expiry(ctx, after)
    if not before or _is_rewritten(before, after):
        about = keys.clean(after.about) if after.about else None
        new = note.replace(text=after.text, scope=scope, kind=kind, about=about, expires_at=expires_at)
        actions.rewrite(ctx, recorder, [note], new)
        return "rewritten"
    if not same_lifetime:
        note = actions.set_lifetime(ctx, recorder, note, expires_at)
    if after.place == before.place or (scope, kind) == (note.scope, note.kind):
        return "given a lifetime"
    actions.move(ctx, recorder, note, scope, kind)
    return "moved"


def _make_note(ctx: Context, parsed: ParsedNote, scope: str, kind: str) -> Note:
    return Note(
        id="",
        project=ctx.project.id,
        scope=scope,
        kind=kind,
        key=keys.clean(parsed.key) if parsed.key else keys.from_text(parsed.text),
        key_given=bool(parsed.key),
        text=parsed.text,
        written_by=ctx.author,
        created_at=ctx.now,
        expires_at=_parse_expiry(ctx, parsed),
        about=keys.clean(parsed.about) if parsed.about else None,
    )


def _parse_expiry(ctx: Context, note: ParsedNote) -> str | None:
    """Return when the note's lifetime ends. A date lasts to the end of that day."""
    if not note.lifetime:
        return None
    try:
        if not (day := _DATE.fullmatch(note.lifetime)):
            return actions.expiry_after(ctx, note.lifetime)
        expires_at = clock.end_of(date(*map(int, day.groups())))
    except (BadInput, ValueError):
        expires_at = ""
    if expires_at <= ctx.now:
        raise BadInput(
            f"Line {note.number}: {note.lifetime[:40]!r} is not a lifetime. Write a span, as in "
            f"[key for 7d], or a day that has not passed, as in [key until {clock.day(ctx.now)}]."
        )
    return expires_at
