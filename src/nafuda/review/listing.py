"""Listing shelves and notes for a person, who sees those of every agent and every branch."""

from collections import Counter, defaultdict

from nafuda.backend.context import Context
from nafuda.base.errors import BadInput, Conflict, NotFound
from nafuda.memory import reading, scopes, shelves
from nafuda.review.items import ListedNote, note_ref
from nafuda.store import notes
from nafuda.store.agents import Agent
from nafuda.store.notes import FACT, JOURNAL, LIVE, OBSERVATION, TURN, VOID, WITHHELD, Note


def list_shelves(ctx: Context, agent: Agent | None) -> list[tuple[str, str]]:
    """Return the scope and kind of each shelf that the agent reads or, with no agent, of every shelf."""
    own = map(scopes.of_agent, [agent] if agent else ctx.team)
    branches = {*notes.branch_markers(ctx.db, ctx.project.id), ctx.checkout.branch() or ""} - {""}
    shared = [scopes.of_branch(ctx, name) for name in sorted(branches)]
    shared += [scopes.resolve(ctx, scopes.PROJECT), scopes.resolve(ctx, scopes.GLOBAL)]
    return [
        *((scope, kind) for scope in own for kind in (FACT, OBSERVATION, JOURNAL)),
        *((scope, FACT) for scope in shared),
    ]


def list_scopes(ctx: Context, agent: Agent | None) -> list[str]:
    return list(dict.fromkeys(scope for scope, _ in list_shelves(ctx, agent)))


def to_entries(ctx: Context, found: list[Note]) -> list[ListedNote]:
    """Pair each note with its shelf, and mark it as withheld if a citation is dead."""
    owners = {scopes.of_agent(agent): agent.name for agent in ctx.agents}
    owners |= {scope: agent.name for agent in ctx.agents for scope in scopes.for_turns(ctx, [agent])}
    return [
        ListedNote(
            _check_citations(ctx, note),
            owners.get(note.scope),
            "turns" if note.kind == TURN else shelves.name_of(note),
        )
        for note in found
    ]


def mark_overridden(ctx: Context, entries: list[ListedNote], reader: Agent | None) -> list[ListedNote]:
    """Say of each note which agents get another with its key instead. For them, or if it is theirs, it is withheld."""
    live = notes.list_live(ctx.db, list_scopes(ctx, None))
    uses, shared = Counter(note.key for note in live), {note.key for note in live if note.at != scopes.AGENT}
    listed = {entry.note.id for entry in entries if entry.note.state == LIVE}
    contested = [note for note in live if note.id in listed and note.key in shared and uses[note.key] > 1]
    reasons: dict[str, dict[str, str | None]] = defaultdict(dict)
    for agent in ctx.team if contested else []:
        for note in reading.mark_withheld(ctx.with_caller(ctx.author, agent), contested):
            if note.state == WITHHELD:
                reasons[note.id][agent.name] = note.reason

    def mark(entry: ListedNote) -> ListedNote:
        by_agent = reasons[entry.note.id]
        if reason := by_agent.get(entry.agent or (reader.name if reader else "")):
            entry = entry.replace(note=entry.note.replace(state=WITHHELD, reason=reason))
        return entry.replace(withheld_from=tuple(by_agent))

    return list(map(mark, entries))


def dead_citations(ctx: Context, note: Note) -> list[str]:
    """Return the note's citations whose lines have changed or gone in this checkout."""
    if not note.citations or (note.branch and note.branch != ctx.checkout.branch()):
        return []  # this checkout says nothing about another branch's files
    return [str(citation) for citation in note.citations if not ctx.checkout.holds(citation)]


def _check_citations(ctx: Context, note: Note) -> Note:
    if note.state == LIVE and (dead := dead_citations(ctx, note)):
        return note.replace(state=WITHHELD, reason=f"the cited lines, {dead[0]}, have changed or gone")
    return note


def find_note(ctx: Context, ref: str, *, even_void: bool = False, even_turn: bool = False) -> Note:
    """Return the note that a ref names, or raise Conflict if it has changed. A bare id matches any version."""
    note_id, _, version = ref.partition("@")
    note = notes.get(ctx.db, note_id)
    if note is None or note.scope not in (*scopes.accessible(ctx), *scopes.for_turns(ctx, ctx.agents)):
        raise NotFound(
            f"There is no note {note_id[:80]!r}. It may have been erased; look at the queue again."
        )
    if note.kind == TURN and not even_turn:
        raise BadInput(
            f"{note.id} is a turn, a record of what was said, and can only be forgotten or restored. "
            "To keep what it says, add a note."
        )
    if (note.state == VOID and not even_void) or (version and ref != note_ref(note)):
        why = f" ({note.reason})" if note.reason else ""
        raise Conflict(f"The note {note.key!r} has changed since it was shown{why}. Look at it again.")
    return note


def find_live_note(ctx: Context, scope: str, key: str) -> Note | None:
    return next((note for note in notes.list_by_key(ctx.db, [scope], key) if note.state == LIVE), None)


def is_key_taken(ctx: Context, note: Note) -> bool:
    """Return whether another live note in this note's scope has its key."""
    return any(
        other.state == LIVE and other.id != note.id
        for other in notes.list_by_key(ctx.db, [note.scope], note.key)
    )
