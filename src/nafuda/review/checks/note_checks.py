"""The checks that read only a note's state, author and age."""

from collections import defaultdict
from collections.abc import Iterator

from nafuda.base import clock
from nafuda.base.text import count
from nafuda.memory import lifetimes, scopes
from nafuda.review import items
from nafuda.review.checks import Batch, Flag
from nafuda.review.items import ListedNote, Reason, read_key, reason_key
from nafuda.store.notes import ARCHIVED, WITHHELD


def check_refused(batch: Batch) -> Iterator[Flag]:
    """Flag writes that a full shelf refused."""
    for entry in batch.entries:
        if entry.note.state == ARCHIVED:
            text = "It was refused because the shelf was full, and is only in the archive."
            yield Flag(entry, Reason(items.REFUSED, text, 0.35, read_key(entry.note)))


def check_withheld(batch: Batch) -> Iterator[Flag]:
    """Flag notes whose cited lines have changed."""
    for entry in batch.entries:
        if entry.note.state == WITHHELD:
            text = f"It is withheld, and still takes its bytes: {entry.note.reason}."
            yield Flag(entry, Reason(items.CITATION, text, 0.9, reason_key(items.CITATION, entry.ref)))


def check_lapsing(batch: Batch) -> Iterator[Flag]:
    """Flag notes whose lease is about to run out."""
    ctx = batch.ctx
    by_owner: dict[str | None, dict[str, ListedNote]] = defaultdict(dict)
    for entry in batch.shelved:
        by_owner[entry.agent][entry.note.id] = entry
    for agent in (None, *ctx.agents):  # each agent has its own lease setting
        owned = by_owner[agent.name if agent else None]
        notes = [entry.note for entry in owned.values()]
        for note in lifetimes.filter_lapsing(ctx.with_caller(ctx.author, agent), notes):
            if (ends_at := note.lease_ends_at) and not note.expires_at:
                entry = owned[note.id]
                verb = "ran out" if ends_at <= ctx.now else "runs out"
                text = f"Its lease {verb} on {clock.day(ends_at)}. Unless kept, it goes to the archive."
                key = reason_key(items.LAPSING, entry.ref, ends_at)
                yield Flag(entry, Reason(items.LAPSING, text, 0.3, key))


def check_shared(batch: Batch) -> Iterator[Flag]:
    """Flag notes that an agent or a service wrote for others to read."""
    for entry in batch.shelved:
        note = entry.note
        if note.at != scopes.AGENT and not note.written_by.is_person:
            is_global = note.at == scopes.GLOBAL
            readers = "every agent of every project" if is_global else "every agent"
            verb = "changed" if note.version > 1 else "wrote"
            text = f"{note.written_by} {verb} it, and {readers} reads it."
            yield Flag(entry, Reason(items.SHARED, text, 0.32 if is_global else 0.28, read_key(note)))


def check_unread(batch: Batch) -> Iterator[Flag]:
    """Flag notes that are older than the setting review.every, unless a person wrote them."""
    ctx = batch.ctx
    cutoff = clock.shift(ctx.now, -ctx.settings.seconds("review.every"))
    for entry in batch.shelved:
        note = entry.note
        if note.created_at <= cutoff and not note.written_by.is_person:
            days = int(clock.seconds_between(note.created_at, ctx.now) // clock.DAY)
            text = f"No person has read it in the {count(days, 'day')} since it was written."
            weight = round(0.1 + 0.1 * min(days, 365) / 365, 3)
            yield Flag(entry, Reason(items.UNREAD, text, weight, read_key(note)))
