"""The second half of an import: storing what arrived, oldest first, and filling the shelves.

Every note that may be true goes into the archive first. Each shelf remembers only the newest that could fit
under its ceiling, so memory stays flat, and at the end those are made live as far as there is room.
"""

from collections import deque
from collections.abc import Iterator
from itertools import chain, filterfalse
from operator import itemgetter

from nafuda.base.authors import NAFUDA
from nafuda.base.text import new_id
from nafuda.memory import keys, lifetimes, scopes, shelves
from nafuda.memory.shelves import Shelf
from nafuda.store import notes, transfer
from nafuda.store.notes import ARCHIVED, ERASED, FACT, LIVE, VOID, Note
from nafuda.transfer import sanitize
from nafuda.transfer.importer import tombstones
from nafuda.transfer.importer.context import Raised
from nafuda.transfer.importer.resolve import DELETED, Arrival, Intake

NO_ROOM = "too much for an import"


class Queue:
    """The newest notes that an empty shelf would hold, oldest first."""

    def __init__(self, shelf: Shelf) -> None:
        self.shelf = shelf
        self._newest: deque[tuple[Note, int]] = deque()
        self._bytes = 0
        self.injected: list[Note] = []

    def add(self, note: Note, size: int, injected: bool) -> None:
        if injected:
            self.injected.append(note)
            return
        self._newest.append((note, size))
        self._bytes += size
        while self._bytes > self.shelf.ceiling:
            self._bytes -= self._newest.popleft()[1]

    def candidates(self) -> list[Note]:
        return [*(note for note, _ in self._newest), *self.injected]


Queues = dict[tuple[str, str], Queue]


def store(intake: Intake) -> Queues:
    ctx, counts = intake.ctx, intake.tally.counts
    queues: Queues = {}
    for arrival in _arrivals(intake):
        note, place = arrival.note, (arrival.note.scope, arrival.note.kind)
        if place not in queues:
            queues[place] = Queue(shelves.load(ctx, *place))
            _follow_branch(intake, note.scope)
        queue = queues[place]
        size = queue.shelf.size(note)
        could_fit = arrival.injected or size <= queue.shelf.ceiling
        if note.scope in intake.occupied:
            note = _among_earlier(intake, arrival, may_supersede=could_fit)
        if note.state == LIVE:
            note = note.replace(state=ARCHIVED, reason=NO_ROOM, ended_at=ctx.now)
            counts["no room"] += 1
            if could_fit:
                queue.add(note, size, arrival.injected)
        notes.insert(ctx.db, note)
        counts[note.state] += 1
    _end_earlier(intake)
    return queues


def _arrivals(intake: Intake) -> Iterator[Arrival]:
    """Each with its key, and void if the source's other records or the clock say so."""
    for arrival, version, reason, successor in intake.staging.oldest_first():
        note: Note = arrival.note
        tombstones.record(intake.ctx, note)
        changes = {"version": note.version or version, "superseded_by": successor}
        if not note.key_given:
            changes["key"] = _free_key(intake, note)
        if note.state != VOID and (reason or successor):
            changes |= {"state": VOID, "reason": reason or "superseded", "ended_at": intake.ctx.now}
        elif note.state != VOID and note.expires_at and note.expires_at <= intake.ctx.now:
            changes |= {"state": VOID, "reason": "expired", "ended_at": note.expires_at}
        yield Arrival(note.replace(**changes), arrival.changed_at, arrival.injected)


def _free_key(intake: Intake, note: Note) -> str:
    """A made key supersedes nothing, so it must differ from those of this import and those stored."""
    base = note.key or keys.from_text(note.text)
    neighbours = [s for s in intake.occupied if s in (note.scope, *intake.shared) or note.at != scopes.AGENT]
    for key in (base, *(f"{base}-{note.id[-length:]}" for length in range(3, len(note.id)))):
        is_stored = neighbours and notes.has_key(intake.ctx.db, neighbours, key)
        if not is_stored and intake.staging.claim(note.scope, key, note.id):
            break
    return key


def _follow_branch(intake: Intake, scope: str) -> None:
    ctx, name = intake.ctx, scopes.branch_of(scope)
    if name and name not in notes.branch_markers(ctx.db, ctx.project.id):
        notes.set_branch_marker(ctx.db, ctx.project.id, name, "")  # no clone can end it before it has had it
        lifetimes.track_branch(ctx, scope)


def _among_earlier(intake: Intake, arrival: Arrival, *, may_supersede: bool) -> Note:
    """Settle which holds: the note, or those stored already under its key or its origin."""
    note, now = arrival.note, intake.ctx.now
    found = transfer.list_by_key(intake.ctx.db, note.scope, note.key, up_to=intake.before)
    found += [
        other for other in intake.known_as(note.origin or note.id, note.scope) if other.seq <= intake.before
    ]
    earlier = list({other.id: other for other in found}.values())
    note = note.replace(version=note.version + max((other.version for other in earlier), default=0))
    if note.state != LIVE:
        return note
    standing = [other for other in earlier if other.state != VOID]
    if any(max(o.created_at, (o.ended_by and o.ended_at) or "") > arrival.changed_at for o in earlier):
        return note.replace(state=VOID, reason="superseded by a later change here", ended_at=now)
    if not note.written_by.is_person and any(other.written_by.is_person for other in standing):
        return note.replace(state=ARCHIVED, reason="a person's note has its key", ended_at=now)
    for other in standing if may_supersede else ():
        _end(intake, other, "superseded", note.id)
    return note


def _end_earlier(intake: Intake) -> None:
    """End the stored notes that the source has ended, and keep out any that it may send again."""
    ctx = intake.ctx
    # Successors first: a note may be ended twice, and only one of the two says by what.
    news = intake.staging.list_new_endings
    for origin, reason, successor in chain(filter(itemgetter(2), news()), filterfalse(itemgetter(2), news())):
        known = intake.known_as(origin)
        for note in known:
            if note.state in (LIVE, ARCHIVED) and note.seq <= intake.before:
                _end(intake, note, reason, successor)
        if reason == DELETED or not (known or sanitize.OUR_ID.fullmatch(origin)):
            blank = Note(new_id("n"), ctx.project.id, intake.shared[0], FACT, "", "", NAFUDA, ctx.now)
            notes.insert(ctx.db, blank.replace(state=ERASED, origin=origin))


def _end(intake: Intake, note: Note, reason: str, successor: str | None) -> None:
    ending = {"reason": reason, "ended_at": intake.ctx.now, "superseded_by": successor}
    notes.update(intake.ctx.db, note, state=VOID, **ending)
    intake.tally.counts["ended"] += 1


def ceilings_needed(intake: Intake, queues: Queues) -> Iterator[Raised]:
    """One for each shelf that is too small for what the old system injected."""
    for (scope, kind), queue in queues.items():
        shelf = shelves.load(intake.ctx, scope, kind)
        if queue.injected and (needed := shelf.bytes + sum(map(shelf.size, queue.injected))) > shelf.ceiling:
            agent = scopes.agent_of(intake.ctx, scope)
            yield Raised(agent.name if agent else None, shelf.name, shelf.ceiling, needed)


def fill_shelves(intake: Intake, queues: Queues) -> None:
    for (scope, kind), queue in queues.items():
        for note in _fitting(intake, shelves.load(intake.ctx, scope, kind), queue.candidates()):
            lease = lifetimes.new_lease(intake.ctx, note)
            notes.update(intake.ctx.db, note, state=LIVE, reason=None, ended_at=None, **lease)
            intake.tally.counts.update({LIVE: 1, ARCHIVED: -1, "no room": -1})


def _fitting(intake: Intake, shelf: Shelf, candidates: list[Note]) -> Iterator[Note]:
    """From the last candidate backwards. On a shelf that rolls, what is older makes way."""
    room = shelf.ceiling - shelf.bytes
    for note in reversed(candidates):
        if shelf.size(note) > room and shelf.rolls:
            older = [other for other in shelf.notes if other.created_at <= note.created_at]
            part = shelf.replace(notes=older, ceiling=room + sum(map(shelf.size, older)))
            if older and shelves.make_room(intake.ctx, part, note):
                shelf = shelves.load(intake.ctx, note.scope, note.kind)
                room = shelf.ceiling - shelf.bytes
        if shelf.size(note) <= room:
            room -= shelf.size(note)
            yield note
