"""Applying an edited sheet: a three-way merge of the sheet as shown, the sheet as saved, and the store as it is.

Only what the person changed is applied, so whatever agents wrote meanwhile survives. Where both changed one
note, nothing at all is applied, and the clash is reported. A clash that was reported is then the person's to win.
"""

import re
from collections.abc import Callable, Sequence
from datetime import date

from nafuda.backend.context import Context
from nafuda.base import clock
from nafuda.base.errors import BadInput
from nafuda.base.record import Record
from nafuda.base.text import size
from nafuda.memory import keys, scopes, shelves, writing
from nafuda.review import actions, holdings
from nafuda.review.items import Done, place, ref_of
from nafuda.review.sheet import Line, Sheet, Shown, parse, words_of
from nafuda.review.undoing import Action
from nafuda.store import notes
from nafuda.store.notes import LIVE, Note

_VERBS = ("added", "rewritten", "moved", "given a lifetime", "forgotten")
# From the surest to the loosest: in place, moved, moved and rewritten, stripped of its label.
_WAYS_TO_MATCH: tuple[Callable[[Line | Shown, str], object], ...] = (
    lambda each, words: (each.key, each.place),
    lambda each, words: (each.key, words),
    lambda each, words: each.key and each.key.lower(),
    lambda each, words: words if each.key is None or isinstance(each, Shown) else None,
)


class Clash(Record):
    key: str
    theirs: Note | None  # what has the key now; None if the note has left its shelf
    stamp: str  # by which the person, once told, overrules it


class Saved(Record):
    done: Done | None  # None if nothing was applied
    clashes: list[Clash]


class _Change(Record):
    shown: Shown | None  # None for a new note
    line: Line | None  # None for one that was deleted
    present: Note | None = None


def save(ctx: Context, sheet: Sheet, text: str, overruled: Sequence[str]) -> Saved:
    where = _shelves_by_place(ctx)
    changes, clashes = [], []
    for change in _changes(sheet, text):
        present, clash = _present(ctx, change, where)
        changes.append(change.replace(present=present))
        clashes += [clash] if clash and clash.stamp not in overruled else []
    if clashes:
        return Saved(None, clashes)
    action, counts, secrets = Action(ctx), dict.fromkeys(_VERBS, 0), list[str]()
    # What frees bytes goes first, so that a shelf is refused only if it would end up too full.
    for change in sorted(changes, key=_growth):
        if change.line:
            typed, masked = writing.clean_text(change.line.text)
            secrets += masked
            counts[_apply(ctx, action, change, change.line.replace(text=typed), where)] += 1
        elif change.present:
            actions.forget(ctx, action, change.present)
            counts["forgotten"] += 1
    if not (summary := ", ".join(f"{number} {verb}" for verb, number in counts.items() if number)):
        return Saved(None, [])
    return Saved(action.finish(f"Notes: {summary}.{actions.masked(secrets)}"), [])


def _changes(sheet: Sheet, text: str) -> list[_Change]:
    """Match each line to the note that it was, and keep those that differ."""
    lines, headed = parse(text, sheet.places)
    lines = _without_repeats(lines)
    matched: dict[int, Shown] = {}
    waiting = list(sheet.shown)
    for mark in _WAYS_TO_MATCH:
        candidates: dict[object, list[Shown]] = {}
        for shown in waiting:
            candidates.setdefault(mark(shown, shown.words), []).append(shown)
        for line in lines:
            if line.number not in matched and (found := candidates.get(mark(line, words_of(line.text)))):
                matched[line.number] = found.pop(0)
        waiting = [shown for group in candidates.values() for shown in group]
    changes = [_Change(shown, None) for shown in waiting]
    for line in lines:
        was = matched.get(line.number)
        if was is None:
            changes.append(_Change(None, line.replace(place=line.place or sheet.places[-1])))
            continue
        if line.key is None:
            line = line.replace(about=was.about, lifetime=was.lifetime)
        # A note is not moved by the loss of its heading.
        line = line.replace(place=line.place if line.place and was.place in headed else was.place)
        if _is_rewritten(was, line) or (line.place, line.lifetime) != (was.place, was.lifetime):
            changes.append(_Change(was, line))
    return changes


def _without_repeats(lines: list[Line]) -> list[Line]:
    """A line that is there twice counts once. Two texts under one key and heading are a mistake."""
    first: dict[object, Line] = {}
    for line in lines:
        earlier = first.setdefault((line.place, line.key or words_of(line.text)), line)
        if words_of(earlier.text) != words_of(line.text):
            raise BadInput(
                f"Lines {earlier.number} and {line.number} both have the key {line.key!r} under one heading. "
                "Give one another key, or no label."
            )
    return list(first.values())


def _is_rewritten(shown: Shown, line: Line) -> bool:
    return (words_of(line.text), line.about) != (shown.words, shown.about)


def _shelves_by_place(ctx: Context) -> dict[str, tuple[str, str]]:
    found = {}
    for scope, kind in holdings.shelves_of(ctx, None):
        agent = scopes.agent_of(ctx, scope)
        name = shelves.load(ctx, scope, kind).name
        found[place(agent.name if agent else None, name, scopes.branch_of(scope))] = scope, kind
    return found


def _shelf(line: Line, where: dict[str, tuple[str, str]]) -> tuple[str, str]:
    if line.place not in where:
        raise BadInput(
            f"Line {line.number}: the shelf {line.place} is gone. Put the note under another heading."
        )
    return where[line.place]


def _present(
    ctx: Context, change: _Change, where: dict[str, tuple[str, str]]
) -> tuple[Note | None, Clash | None]:
    """The live note that the change would now be made to, and the clash if that is not the one shown."""
    shown, line = change.shown, change.line
    if shown:
        note = notes.get(ctx.db, shown.ref.partition("@")[0])
        if note and note.scope not in scopes.accessible(ctx):
            note = None  # the sheet comes from the caller, and can name any id
        if note and ref_of(note) == shown.ref:
            return note, None
        theirs = note if not note or note.state == LIVE else _live(ctx, note.scope, note.key)
        if not (theirs or line):
            return None, None  # both took it away
        return theirs, Clash(shown.key, theirs, ref_of(theirs) if theirs else shown.ref)
    if line and line.key and (theirs := _live(ctx, _shelf(line, where)[0], keys.normalize(line.key))):
        return theirs, Clash(theirs.key, theirs, ref_of(theirs))
    return None, None


def _live(ctx: Context, scope: str, key: str) -> Note | None:
    return next((note for note in notes.list_by_key(ctx.db, [scope], key) if note.state == LIVE), None)


def _growth(change: _Change) -> tuple[int, int]:
    before, after = (size(each.text) if each else 0 for each in (change.present, change.line))
    if change.line is None or change.shown is None:
        return (0, 0) if change.line is None else (3, change.line.number)
    return 1 if after < before or change.line.place != change.shown.place else 2, after - before


def _apply(
    ctx: Context, action: Action, change: _Change, line: Line, where: dict[str, tuple[str, str]]
) -> str:
    scope, kind = _shelf(line, where)
    shown, note = change.shown, change.present
    if note is None:
        _add(ctx, action, line, scope, kind)
        return "added"
    same_lifetime = shown and line.lifetime == shown.lifetime
    expires_at = note.expires_at if same_lifetime else _expiry(ctx, line)
    if not shown or _is_rewritten(shown, line):
        about = keys.clean(line.about) if line.about else None
        new = note.replace(text=line.text, scope=scope, kind=kind, about=about, expires_at=expires_at)
        actions.rewrite(ctx, action, [note], new)
        return "rewritten"
    note = actions.set_lifetime(ctx, action, note, expires_at)
    if line.place == shown.place or (scope, kind) == (note.scope, note.kind):
        return "given a lifetime"
    actions.move(ctx, action, note, scope, kind)
    return "moved"


def _add(ctx: Context, action: Action, line: Line, scope: str, kind: str) -> None:
    actions.add(
        ctx,
        action,
        Note(
            id="",
            project=ctx.project.id,
            scope=scope,
            kind=kind,
            key=keys.clean(line.key) if line.key else keys.from_text(line.text),
            key_given=bool(line.key),
            text=line.text,
            written_by=ctx.author,
            created_at=ctx.now,
            expires_at=_expiry(ctx, line),
            about=keys.clean(line.about) if line.about else None,
        ),
    )


def _expiry(ctx: Context, line: Line) -> str | None:
    """A date lasts to its end, in UTC."""
    if not line.lifetime:
        return None
    try:
        if not (day := re.fullmatch(r"(\d{4})[-/.](\d\d?)[-/.](\d\d?)", line.lifetime)):
            return actions.expiry(ctx, line.lifetime)
        ends = f"{date(*map(int, day.groups()))}T23:59:59.999Z"
    except (BadInput, ValueError):
        ends = ""
    if ends <= ctx.now:
        raise BadInput(
            f"Line {line.number}: {line.lifetime[:40]!r} is not a lifetime. Write a span, as in [key for 7d], "
            f"or a day that has not passed, as in [key until {clock.day(ctx.now)}]."
        )
    return ends
