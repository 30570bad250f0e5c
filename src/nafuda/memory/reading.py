"""Which notes a caller sees in its checkout, and finding the note that a key or an id names.

A live note is shown as withheld if its citations do not hold here, or if a note with its key overrides it: a
person's overrides an agent's, and otherwise the narrower address wins. A turn or a journal entry follows its
sources, and is void or withheld if one of them is. Its sources are what it is linked to (`store/links.py`), and the
notes that it repeats (`repeats.py`). All that is worked out per read, never stored.
"""

from collections.abc import Sequence

from nafuda.backend.context import Context
from nafuda.base import clock
from nafuda.base.errors import BadInput, NotFound
from nafuda.base.text import did_you_mean
from nafuda.memory import keys, scopes
from nafuda.store import links, notes, sessions, turns
from nafuda.store.notes import ARCHIVED, ERASED, JOURNAL, LIVE, TURN, VOID, WITHHELD, Note

_LIVE_FIRST = (LIVE, ARCHIVED, VOID)


def list_shelved(ctx: Context) -> list[Note]:
    """Return the notes on the caller's shelves, oldest first, each live or withheld."""
    shelved = _load_shelves(ctx)
    return _check_sources(ctx, list(shelved.values()), shelved)


def list_visible(ctx: Context) -> list[Note]:
    """Return exactly the notes of the caller's briefing."""
    return [note for note in list_shelved(ctx) if note.state == LIVE]


def mark_withheld(ctx: Context, found: list[Note]) -> list[Note]:
    """Return the notes, with those that do not hold for this caller marked as withheld."""
    needs_shelves = any(note.state == LIVE or note.kind in (JOURNAL, TURN) for note in found)
    shelved = _load_shelves(ctx) if needs_shelves else {}
    checked = [shelved.get(n.id, n) if n.state != ARCHIVED else _check_holds(ctx, n) for n in found]
    return _check_sources(ctx, _check_retention(ctx, checked), shelved)


def retention_cutoff(ctx: Context) -> str:
    """Return the moment at or before which a stored turn is due to be deleted."""
    return clock.shift(ctx.now, -ctx.settings_of(None).seconds("turns.keep"))


def list_versions(ctx: Context, name: str, at: str | None, prefer: Sequence[str] = _LIVE_FIRST) -> list[Note]:
    """Return every version of a key, oldest first. `name` is the key, or the id of one version.

    Where several addresses have the key, the one with a note in the earliest state of `prefer` is meant.
    """
    accessible = scopes.accessible(ctx)
    if (note := notes.get(ctx.db, name)) and note.scope in accessible:
        return notes.list_by_key(ctx.db, [note.scope], note.key)
    agents = ctx.agents if ctx.author.is_person else scopes.own_agents(ctx)
    if note and note.scope in scopes.for_turns(ctx, agents):
        return [note]
    key = keys.normalize(name)
    if not notes.has_key(ctx.db, accessible, key):
        name = keys.mask_secrets(name)[0]  # as it was when the note was written
        key = keys.normalize(name)
    widest = scopes.with_all_branches(ctx) if ctx.hints.chosen else accessible
    for candidates in (scopes.for_briefing(ctx), widest):
        with_key = notes.list_by_key(ctx.db, candidates, key)
        found = [note for note in with_key if at is None or note.at == scopes.parse_address(at)]
        for state in prefer:
            if matches := [note for note in found if note.state == state]:
                _refuse_ambiguous(key, matches)
                return [note for note in found if note.scope == matches[0].scope]
    known = [note.key for note in notes.list_live(ctx.db, scopes.for_briefing(ctx))]
    where = f" at {at}" if at else ""
    raise NotFound(
        f"There is no note {name[:80]!r}{where}.{did_you_mean(key, known)} See `nafuda notes --all`."
    )


def find(ctx: Context, name: str, at: str | None) -> Note:
    """Return the note with this id, or the newest with this key: live if there is one, else archived, else void."""
    found = list_versions(ctx, name, at)[::-1]
    named = [note for note in found if note.id == name]
    return (named or [note for state in _LIVE_FIRST for note in found if note.state == state])[0]


def _load_shelves(ctx: Context) -> dict[str, Note]:
    """Return the caller's live notes by id, with those that are overridden or have a stale citation as withheld."""
    checked = [_check_holds(ctx, note) for note in notes.list_live(ctx.db, scopes.for_briefing(ctx))]
    winners: dict[str, Note] = {}
    for note in sorted(checked, key=_precedence):
        if note.state == LIVE and (note.key_given or note.written_by.is_person):
            winners.setdefault(note.key, note)
    return {note.id: _apply_override(winners.get(note.key), note) for note in checked}


def _check_holds(ctx: Context, note: Note) -> Note:
    if note.id in ctx.overdue:
        return note.replace(state=ctx.overdue[note.id], reason="it has ended")
    for citation in note.citations:
        if not ctx.checkout.holds(citation):
            return note.replace(state=WITHHELD, reason=f"the cited lines, {citation}, have changed or gone")
    return note


def _check_retention(ctx: Context, found: list[Note]) -> list[Note]:
    """Return the notes, with expired turns void and empty. They are deleted in batches, so some may still be stored."""
    turn_ids = [note.id for note in found if note.kind == TURN]
    overdue = turns.filter_stored_before(ctx.db, turn_ids, retention_cutoff(ctx))
    return [
        n.replace(state=VOID, reason="older than turns.keep", text="") if n.id in overdue else n
        for n in found
    ]


def _check_sources(ctx: Context, found: list[Note], shelved: dict[str, Note]) -> list[Note]:
    """Return the notes, with each turn and journal entry in the state of a source that does not hold."""
    dependents = [note for note in found if note.kind in (JOURNAL, TURN) and note.state in (LIVE, ARCHIVED)]
    if not dependents:
        return found
    linked = links.list_sources(ctx.db, [note.id for note in dependents])
    # An entry is judged by the turns that it quotes, or where those are not kept, by its own words.
    quoted = {n.id: [each for each in linked[n.id] if each.kind == TURN] for n in dependents}
    judged = {n.id: (quoted[n.id] if n.kind == JOURNAL else []) or [n] for n in dependents}
    repeated = _list_repeated(ctx, [each for group in judged.values() for each in group], shelved)
    changes = {}
    for note in dependents:
        own = {source.id for source in linked[note.id]}  # a turn that replaced a note may well quote it
        others = (
            n for each in judged[note.id] for n in repeated.get(each.id, ()) if n.superseded_by not in own
        )
        for source in (*linked[note.id], *others):
            if source.state in (VOID, ERASED):
                changes[note.id] = {"state": VOID, "reason": f"with {source.id}, {source.reason or ERASED}"}
                break
            if (seen := shelved.get(source.id) or _check_holds(ctx, source)).state == WITHHELD:
                changes[note.id] = {"state": WITHHELD, "reason": f"with {source.id}, {seen.reason}"}
    return [note.replace(**changes[note.id]) if note.id in changes else note for note in found]


def _list_repeated(ctx: Context, judged: list[Note], shelved: dict[str, Note]) -> dict[str, list[Note]]:
    """Return the notes that each turn or entry repeats, of those that have ended or may be withheld.

    A note that ended before a session began is no source of its turns, since the session was never given it.
    """
    starts = sessions.start_times(ctx.db, ctx.project.id, list({n.session for n in judged if n.session}))
    began = {n.id: min(n.created_at, starts.get(n.session, n.created_at)) for n in judged if n.session}
    if not began:
        return {}
    agents = {scopes.without_turns(note.scope) for note in judged}
    candidates = links.list_ended_or_citing(
        ctx.db, [*{*scopes.for_search(ctx), *agents}], min(began.values())
    )
    candidates |= {
        note.id: None for note in shelved.values() if note.state == WITHHELD and note.kind != JOURNAL
    }
    holding = [note for note in shelved.values() if note.state == LIVE and note.kind != JOURNAL]
    for note in holding:
        candidates.pop(note.id, None)
    if not candidates:
        return {}
    from nafuda.memory import repeats  # most session starts need no comparison

    matches = repeats.match(ctx.db, [n for n in judged if n.id in began], candidates, holding)
    return {
        turn: [note for note in found if note.state != VOID or (note.ended_at or "") >= began[turn]]
        for turn, found in matches.items()
    }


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
