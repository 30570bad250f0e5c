"""Which notes a caller sees in its checkout, and finding the note that a key or an id names.

A live note is shown as withheld if its citations do not hold here, or if a note with its key overrides it: a
person's overrides an agent's, and otherwise the narrower address wins. A turn or a journal entry follows its
sources (`store/links.py`): it is void or withheld if one of them is. All that is worked out per read, never stored.
"""

from nafuda.backend.context import Context
from nafuda.base.errors import BadInput, NotFound
from nafuda.base.text import did_you_mean
from nafuda.memory import keys, scopes
from nafuda.store import links, notes
from nafuda.store.notes import ARCHIVED, ERASED, JOURNAL, LIVE, TURN, VOID, WITHHELD, Note


def list_shelved(ctx: Context) -> list[Note]:
    """Return the notes on the caller's shelves, oldest first, each live or withheld."""
    stored = notes.list_live(ctx.db, scopes.for_briefing(ctx))
    checked = [_check_citations(ctx, note) for note in stored]
    winners: dict[str, Note] = {}
    for note in sorted(checked, key=_precedence):
        if note.state == LIVE and (note.key_given or note.written_by.is_person):
            winners.setdefault(note.key, note)
    shelved = {note.id: _apply_override(winners.get(note.key), note) for note in checked}
    return _check_sources(ctx, list(shelved.values()), shelved)


def list_visible(ctx: Context) -> list[Note]:
    """Return exactly the notes of the caller's briefing."""
    return [note for note in list_shelved(ctx) if note.state == LIVE]


def mark_withheld(ctx: Context, found: list[Note]) -> list[Note]:
    """Return the notes, with those that do not hold for this caller marked as withheld."""
    needs_shelves = any(note.state == LIVE or note.kind in (JOURNAL, TURN) for note in found)
    shelved = {note.id: note for note in list_shelved(ctx)} if needs_shelves else {}
    checked = [shelved.get(n.id, n) if n.state != ARCHIVED else _check_citations(ctx, n) for n in found]
    return _check_sources(ctx, checked, shelved)


def list_versions(
    ctx: Context, name: str, at: str | None, prefer: tuple[str, ...] = (LIVE, ARCHIVED, VOID)
) -> list[Note]:
    """Return every version of a key, oldest first. `name` is the key, or the id of one version.

    Where several addresses have the key, the one with a note in the earliest state of `prefer` is meant.
    """
    accessible = scopes.accessible(ctx)
    if (note := notes.get(ctx.db, name)) and note.scope in accessible:
        return notes.list_by_key(ctx.db, [note.scope], note.key)
    if note and note.scope in scopes.for_turns(
        ctx, ctx.agents if ctx.author.is_person else scopes.own_agents(ctx)
    ):
        return [note]
    key = keys.normalize(name)
    if not notes.has_key(ctx.db, accessible, key):
        name = keys.mask_secrets(name)[0]  # as it was when the note was written
        key = keys.normalize(name)
    widest = scopes.with_all_branches(ctx) if ctx.hints.chosen else accessible
    for candidates in (scopes.for_briefing(ctx), widest):
        found = [
            n
            for n in notes.list_by_key(ctx.db, candidates, key)
            if at is None or n.at == scopes.parse_address(at)
        ]
        for state in prefer:
            if matches := [note for note in found if note.state == state]:
                _refuse_ambiguous(key, matches)
                return [note for note in found if note.scope == matches[0].scope]
    known = [note.key for note in notes.list_live(ctx.db, scopes.for_briefing(ctx))]
    where = f" at {at}" if at else ""
    raise NotFound(
        f"There is no note {name[:80]!r}{where}.{did_you_mean(key, known)} See `nafuda notes --all`."
    )


def find(ctx: Context, name: str, at: str | None, prefer: tuple[str, ...] = (LIVE, ARCHIVED, VOID)) -> Note:
    """Return the note with this id, or the newest with this key in the earliest state of `prefer`."""
    found = list_versions(ctx, name, at, prefer)[::-1]
    named = [note for note in found if note.id == name]
    return (named or [note for state in prefer for note in found if note.state == state])[0]


def _check_citations(ctx: Context, note: Note) -> Note:
    for citation in note.citations:
        if not ctx.checkout.holds(citation):
            return note.replace(state=WITHHELD, reason=f"the cited lines, {citation}, have changed or gone")
    return note


def _check_sources(ctx: Context, found: list[Note], shelved: dict[str, Note]) -> list[Note]:
    """Return the notes, with each turn and journal entry in the state of its first source that does not hold."""
    dependents = [n.id for n in found if n.kind in (JOURNAL, TURN) and n.state in (LIVE, ARCHIVED)]
    changes = {}
    for dependent, sources in links.list_sources(ctx.db, dependents).items():
        for source in sources:
            if source.state in (VOID, ERASED):
                changes[dependent] = {"state": VOID, "reason": f"with {source.id}, {source.reason or ERASED}"}
                break
            if (seen := shelved.get(source.id) or _check_citations(ctx, source)).state == WITHHELD:
                changes[dependent] = {"state": WITHHELD, "reason": f"with {source.id}, {seen.reason}"}
    return [note.replace(**changes[note.id]) if note.id in changes else note for note in found]


def _precedence(note: Note) -> tuple[bool, int]:
    return not note.written_by.is_person, scopes.ADDRESSES.index(note.at)


def _apply_override(winner: Note | None, note: Note) -> Note:
    if (
        winner is None
        or note.state != LIVE
        or winner.at == note.at
        or not (winner.key_given or note.key_given)  # generated keys are the same only by chance
        or _precedence(note) < _precedence(winner)
    ):
        return note
    return note.replace(state=WITHHELD, reason=f"overridden by {winner.written_by}'s note at {winner.at}")


def _refuse_ambiguous(key: str, matches: list[Note]) -> None:
    latest = {note.scope: note for note in matches}
    if len(latest) > 1:
        places = ", ".join(f"{note.id} at {note.at}" for note in latest.values())
        raise BadInput(
            f"The key {key!r} names several notes: {places}. Give the id, or the address with --at."
        )
