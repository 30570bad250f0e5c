"""The reasons that one note gives by itself."""

from collections import Counter
from collections.abc import Iterator

from nafuda.backend.context import Context
from nafuda.base import clock
from nafuda.base.text import clip, count
from nafuda.memory import lifetimes, scopes
from nafuda.review import items, passing
from nafuda.review.items import Entry, Reason, key_of
from nafuda.store.notes import ARCHIVED, WITHHELD

_SOUNDS_PASSING, _LONG_SHOT, _MAX_LONG_SHOTS = 0.45, 0.3, 3
_HABIT = 5  # notes with the same turn of phrase, past which it is more likely how they are written


def read_key(ref: str) -> str:
    """The key that all reasons share which a reading of the note answers."""
    return key_of("read", ref)


def reasons(ctx: Context, entries: list[Entry]) -> Iterator[tuple[Entry, Reason]]:
    old = clock.shift(ctx.now, -ctx.settings.seconds("review.every"))
    by_agent: dict[str | None, list[Entry]] = {}
    for entry in entries:
        by_agent.setdefault(entry.agent, []).append(entry)
    for agent in (None, *ctx.agents):
        held = by_agent.get(agent.name if agent else None, [])
        due = lifetimes.filter_lapsing(ctx.acting(ctx.author, agent), [entry.note for entry in held])
        lapsing = {note.id for note in due}
        for entry in held:
            for reason in _of_note(ctx, entry, entry.note.id in lapsing, old):
                yield entry, reason
    yield from _temporary(entries)


def _temporary(entries: list[Entry]) -> Iterator[tuple[Entry, Reason]]:
    endless = [entry for entry in entries if entry.note.state != ARCHIVED and not entry.note.expires_at]
    heard = [(entry, *passing.cues(entry.note.text)) for entry in endless]
    uses = Counter(words for _, _, words in heard)
    # A large store can afford a few long shots, the latest first; a small one none.
    doubtful = [each for each in heard if _LONG_SHOT <= each[1] < _SOUNDS_PASSING and uses[each[2]] <= _HABIT]
    doubtful.sort(key=lambda each: (-each[1], -each[0].note.seq))
    long_shots = {entry.note.id for entry, _, _ in doubtful[: min(_MAX_LONG_SHOTS, len(heard) // 60)]}
    for entry, sure, words in heard:
        if sure >= _SOUNDS_PASSING or entry.note.id in long_shots:
            weight = round(sure * (0.95 if uses[words] <= _HABIT else 0.55), 3)
            text = f"It sounds temporary (“{clip(words, 60)}”), and has no lifetime."
            yield entry, Reason(items.TEMPORARY, text, weight, read_key(entry.ref))


def _of_note(ctx: Context, entry: Entry, lapsing: bool, old: str) -> Iterator[Reason]:
    note, ref = entry.note, entry.ref
    read = read_key(ref)
    if note.state == ARCHIVED:
        text = "It was refused because the shelf was full, and is only in the archive."
        yield Reason(items.REFUSED, text, 0.35, read)
        return
    if note.state == WITHHELD:
        text = f"It is withheld, and still takes its bytes: {note.reason}."
        yield Reason(items.CITATION, text, 0.9, key_of(items.CITATION, ref))
    if lapsing and note.lease_ends_at and not note.expires_at:
        ends = "ran out" if note.lease_ends_at <= ctx.now else "runs out"
        text = f"Its lease {ends} on {clock.day(note.lease_ends_at)}. Unless kept, it goes to the archive."
        yield Reason(items.LAPSING, text, 0.3, key_of(items.LAPSING, ref, note.lease_ends_at))
    if note.written_by.is_person:
        return
    if note.at != scopes.AGENT:
        reach = "every agent of every project" if note.at == scopes.GLOBAL else "every agent"
        did = "changed" if note.version > 1 else "wrote"
        weight = 0.32 if note.at == scopes.GLOBAL else 0.28
        yield Reason(items.SHARED, f"{note.written_by} {did} it, and {reach} reads it.", weight, read)
    if note.created_at <= old:
        days = int(clock.seconds_between(note.created_at, ctx.now) // clock.DAY)
        text = f"No person has read it in the {count(days, 'day')} since it was written."
        yield Reason(items.UNREAD, text, round(0.1 + 0.1 * min(days, 365) / 365, 3), read)
