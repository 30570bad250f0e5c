"""The first half of an import: finding each entry's address, and whether the store has met it before.

A note is known by its origin: the id that its source gave it, or else a digest of what it says. The origin
outlives forgetting and even erasing, which is why nothing that was ended here returns with a second import.
"""

from nafuda.backend import callers, names
from nafuda.backend.context import Context
from nafuda.base import clock
from nafuda.base.errors import BadInput, IdentityUnclear
from nafuda.base.record import Record
from nafuda.memory import scopes, writing
from nafuda.store import erasing, notes, transfer
from nafuda.store.agents import Agent
from nafuda.store.notes import ERASED, FACT, LIVE, VOID, Note
from nafuda.store.staging import StagedNote, Staging
from nafuda.transfer import conversion, sanitize
from nafuda.transfer.importer import tombstones
from nafuda.transfer.importer.context import KNOWN, Tally
from nafuda.transfer.records import NoteEntry, Tombstone

DELETED = "deleted at its source"


class Arrival(Record):
    note: Note
    changed_at: str  # at the source
    injected: bool


class Intake:
    """The state of one import."""

    def __init__(self, ctx: Context, staging: Staging, agent: str | None, as_person: bool) -> None:
        self.ctx, self.staging, self.as_person = ctx, staging, as_person
        self.tally = Tally()
        self.chosen = names.find(ctx.agents, agent, IdentityUnclear) if agent else None
        self.agents = {each.name: each for each in ctx.agents}
        self.before = notes.latest_seq(ctx.db)  # what is stored up to here was not imported just now
        self.shared = [scopes.resolve(ctx, scopes.PROJECT), scopes.resolve(ctx, scopes.GLOBAL)]
        self.occupied = [scope for scope in scopes.accessible(ctx) if transfer.has_notes(ctx.db, scope)]
        self._usual = self.chosen or callers.agent_of_folder(ctx)
        self._branch = ctx.checkout.branch()

    def agent(self, name: str | None) -> Agent:
        """Whose shelves take what the source had on those of `name`."""
        agent = self.chosen or self.agents.get(name or "") or self._usual
        return agent or self.ctx.acting(self.ctx.author, None).agent  # which says how to choose one

    def scope(self, entry: NoteEntry) -> str:
        if entry.at == scopes.AGENT or entry.kind != FACT:  # only facts are shared
            return scopes.of_agent(self.agent(entry.agent))
        if entry.at != scopes.BRANCH:
            return self.shared[entry.at == scopes.GLOBAL]
        if name := sanitize.label(entry.branch) or (entry.state == LIVE and self._branch):
            return scopes.of_branch(self.ctx, name)
        return self.shared[0] if entry.state == LIVE else scopes.of_ended_branches(self.ctx)

    def known_as(self, origin: str, scope: str | None = None) -> list[Note]:
        """The notes that an origin names. Each agent may have a copy of its own, but erasing holds for all."""
        return [
            note
            for note in transfer.list_by_origin(self.ctx.db, origin)
            if note.project == self.ctx.project.id or note.scope in self.shared
            if scope in (None, note.scope, *self.shared)
            or note.at != scopes.AGENT
            or note.state == ERASED
            or transfer.was_moved_from(self.ctx.db, note, str(scope))
        ]


def receive(intake: Intake, entry: NoteEntry) -> None:
    try:
        text, secrets = writing.clean_text(entry.text)
    except BadInput:
        is_empty = len(entry.text) < 1000 or entry.text.isspace()
        intake.tally.skip(
            entry.where, "has no text" if is_empty else "is over the limit of 64 KiB for a note"
        )
        return
    scope = intake.scope(entry)
    note = conversion.to_note(intake.ctx, entry, text, scope, as_person=intake.as_person)
    why_not = _met_before(intake, entry, note) if intake.occupied else None
    if not why_not:
        note = _with_own_names(intake, entry, note)
        why_not = None if _stage(intake, entry, note) else "repeats an earlier record"
    if why_not:
        intake.tally.skip(entry.where, why_not)
    intake.tally.counts["masked"] += bool(secrets and not why_not)
    for ended in map(conversion.origin_of, entry.supersedes):
        if ended != note.origin:
            intake.staging.end(ended, "superseded", None if why_not else note.id, is_news=not why_not)


def receive_tombstone(intake: Intake, tombstone: Tombstone) -> None:
    origin = conversion.origin_of(tombstone.id)
    is_news = all(note.state != ERASED for note in intake.known_as(origin))
    intake.staging.end(origin, DELETED, None, is_news=is_news)


def _met_before(intake: Intake, entry: NoteEntry, note: Note) -> str | None:
    earlier_names = filter(None, (entry.history.get("id"), entry.history.get("origin")))
    origins = {str(note.origin), *map(conversion.origin_of, earlier_names)}
    known = [other for origin in origins for other in intake.known_as(origin, note.scope)]
    if any(other.state == ERASED for other in known):
        return "was erased here, or ended at its source"
    same = [other for other in known if _says_the_same(other, note)]
    if entry.id and all(other.state != VOID for other in same):
        for other in same:
            if reason := tombstones.follow(intake.ctx, other, note):
                intake.staging.end(other.id, reason, None, is_news=True)
    if same:
        return KNOWN
    if any(other.ended_by for other in known):
        return "was changed or forgotten here"
    day = entry.created_at and clock.day(entry.created_at)
    # A format without addresses gives a shared note back as the agent's own.
    shared = (scope for scope in intake.occupied if not scope.startswith(scopes.AGENT))
    among = [note.scope, *(shared if note.at == scopes.AGENT else ())]
    is_twin = not known and transfer.has_duplicate(intake.ctx.db, note, among, day=day, up_to=intake.before)
    return KNOWN if is_twin else None


def _says_the_same(stored: Note, note: Note) -> bool:
    if str(note.origin).startswith(conversion.BY_CONTENT) or erasing.ERASED in stored.text:
        return True
    return notes.text_digest(stored.text) == notes.text_digest(note.text)


def _with_own_names(intake: Intake, entry: NoteEntry, note: Note) -> Note:
    """The note with the id that it had in another store, if that is free, and a key that is its own."""
    wanted = entry.history.get("id") or entry.id or ""
    if (
        sanitize.OUR_ID.fullmatch(wanted)
        and not transfer.has_id(intake.ctx.db, "notes", wanted)
        and intake.staging.claim("ids", wanted, note.id)
    ):
        note = note.replace(id=wanted)
    # Two agents' notes may end up on one shelf, and the source did not mean one to supersede the other.
    owner = sanitize.key(entry.agent) or ""
    if note.key_given and not intake.staging.claim(note.scope, note.key, owner):
        note = note.replace(key=f"{note.key[:500]}-{owner[:64] or 'imported'}")
    return note


def _stage(intake: Intake, entry: NoteEntry, note: Note) -> bool:
    changed_at = entry.updated_at or note.created_at
    waiting = StagedNote(
        id=note.id,
        scope=note.scope,
        origin=str(note.origin),
        digest=notes.text_digest(note.text),
        lineage=f"key {note.key}" if note.key_given else f"origin {note.origin}",
        created_at=note.created_at,
        rank=f"{note.written_by.is_person:d}{changed_at}",
        live=note.state == LIVE,
    )
    if origin := entry.history.get("origin"):
        note = note.replace(origin=conversion.origin_of(origin))
    elif note.origin == note.id:
        note = note.replace(origin=None)
    return intake.staging.add(waiting, Arrival(note, changed_at, entry.injected))
