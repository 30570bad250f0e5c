"""The operations on notes. `name` is a key or a note id, and `at` an address."""

from nafuda.backend.context import Context
from nafuda.backend.operation import PERSON, operation
from nafuda.base.authors import AGENT, SERVICE
from nafuda.base.errors import BadInput, NotAllowed
from nafuda.base.record import Record
from nafuda.base.text import storable
from nafuda.memory import reading, render, scopes, writing
from nafuda.memory.lifetimes import expire_due
from nafuda.memory.turns import ErasedSession, log_search
from nafuda.memory.writing import Erased, NewNote, Written
from nafuda.store import indexing, notes, sessions
from nafuda.store.agents import Agent
from nafuda.store.notes import ARCHIVED, LIVE, TURN, VOID, Note

MAX_RESULTS = 1000
MAX_CHANGES = 500
_MAX_QUERY_CHARS = 64 * 1024


class Change(Record):
    """A note that has changed, with its position in the change feed."""

    cursor: int
    note: Note  # as stored: whether its citations hold is for each checkout to say


class Changes(Record):
    """One page of the change feed."""

    changes: list[Change]
    cursor: int  # to pass to the next call
    more: bool


@operation("notes.remember", writes=True, before=expire_due)
def remember(ctx: Context, new_note: NewNote) -> Written:
    """Write a note, or raise ShelfFull."""
    written = writing.write(ctx, new_note)
    indexing.catch_up(ctx.db)
    return written


@operation("notes.notes", before=expire_due)
def list_notes(ctx: Context, *, everything: bool = False) -> list[Note]:
    """Return the notes in the caller's briefing, or with `everything` those in every state."""
    if everything:
        return reading.mark_withheld(ctx, notes.list_in_scopes(ctx.db, scopes.with_all_branches(ctx)))
    return reading.list_visible(ctx)


@operation("notes.recall", before=expire_due)
def recall(
    ctx: Context,
    query: str,
    *,
    limit: int = 10,
    history: bool = False,
    turns: bool = False,
    team: bool = False,
    bounded: bool = True,
) -> list[Note]:
    """Search the notes, best first. `turns` adds turns, and `team` adds the teammates' of either.

    With `bounded`, an agent's results are cut to fit its recall ceiling.
    """
    from nafuda.memory.recall import ranking  # slow to import

    if not 1 <= limit <= MAX_RESULTS:
        raise BadInput(f"The limit is out of range. Give a number from 1 to {MAX_RESULTS:,}.")
    if not query.strip() or len(query) > _MAX_QUERY_CHARS:
        raise BadInput("A query takes 1 to 65,536 characters. Give a few words of what you are looking for.")
    agents = _readable_team(ctx) if team else scopes.own_agents(ctx)
    also = [*map(scopes.of_agent, agents), *(scopes.for_turns(ctx, agents) if turns else [])]
    # One more, in case the best match is the very prompt that the caller is answering.
    found = ranking.search(ctx, storable(query), limit + turns, history, also)
    session = sessions.get(ctx.db, ctx.project.id, ctx.caller.session or "")
    found = [
        note.replace(agent=owner.name)
        if (team or note.kind == TURN) and (owner := ranking.find_owner(ctx, note))
        else note
        for note in found
        if not (session and note.id == session.turn)
    ][:limit]
    if bounded and ctx.author.type == AGENT:
        found = render.fit_to_ceiling(found, query, ctx.settings.number("ceilings.recall"))
    log_search(ctx, found)
    return found


@operation("notes.history", before=expire_due)
def history(ctx: Context, name: str, *, at: str | None = None) -> list[Note]:
    """Return every version of a key, oldest first."""
    return reading.mark_withheld(ctx, reading.list_versions(ctx, name, at))


@operation("notes.forget", writes=True, before=expire_due)
def forget(ctx: Context, name: str, *, at: str | None = None) -> Note:
    """Make a note void. It stays in the key's history."""
    return writing.forget(ctx, reading.find(ctx, name, at))


@operation("notes.restore", writes=True, before=expire_due)
def restore(ctx: Context, name: str, *, at: str | None = None, may_replace: bool = True) -> Note:
    """Make a note live again. By key, that is the version that ended last, which undoes a forget or a rewrite."""
    versions = reading.list_versions(ctx, name, at, prefer=(VOID, ARCHIVED, LIVE))
    named = [note for note in versions if note.id == name]
    ended = sorted((note for note in versions if note.state != LIVE), key=lambda note: note.ended_at or "")
    note = (named or ended or versions)[-1]
    if not may_replace:
        writing.require_free_key(ctx, note, "Restoring this one replaces it.")
    return reading.mark_withheld(ctx, [writing.restore(ctx, note)])[0]


@operation("notes.erase", writes=True, who=PERSON, before=expire_due)
def erase(ctx: Context, name: str, *, at: str | None = None) -> Erased:
    """Erase every version of a key, or the one note that an id names."""
    from nafuda.memory import erasing  # slow to import

    versions = reading.list_versions(ctx, name, at)
    return erasing.erase(ctx, [note for note in versions if note.id == name] or versions)


@operation("sessions.erase", writes=True, who=PERSON, before=expire_due)
def erase_session(ctx: Context, session: str) -> ErasedSession:
    """Erase a session's turns and their traces. `session` is its id, or a unique prefix of that."""
    from nafuda.memory import erasing  # slow to import

    return erasing.erase_session(ctx, session)


@operation("changes.since", before=expire_due)
def list_changes(ctx: Context, cursor: int, *, limit: int = MAX_CHANGES) -> Changes:
    """Return the notes that the caller may read and that changed after `cursor`, each once, in its current state."""
    if not 1 <= limit <= MAX_CHANGES:
        raise BadInput(f"The limit is out of range. Give a number from 1 to {MAX_CHANGES}.")
    latest = notes.latest_change(ctx.db)
    if not 0 <= cursor <= latest:
        raise BadInput(
            "This store never gave that cursor; it may have been restored since. Begin again from 0."
        )
    readable = scopes.with_all_branches(ctx) if ctx.hints.chosen else scopes.accessible(ctx)
    found = [Change(*each) for each in notes.list_changes(ctx.db, readable, cursor, limit + 1)]
    if len(found) > limit:
        return Changes(found[:limit], found[limit - 1].cursor, more=True)
    cursor = max([cursor, *(change.cursor for change in found)])
    return Changes(found, notes.advance_cursor(ctx.db, cursor, latest), more=False)


def _readable_team(ctx: Context) -> list[Agent]:
    """Return the whole team, or raise NotAllowed if the caller's token is good only for its own notes."""
    from nafuda.backend.tokens import TokenContext, no_shelves_error  # slow to import

    if isinstance(ctx, TokenContext):
        if ctx.token.type == SERVICE:
            raise no_shelves_error(ctx.token)
        if ctx.token.type == AGENT and not ctx.settings.flag("recall.team"):
            raise NotAllowed(
                "An agent's token reads only that agent's notes. To search the team's, use a person's token, "
                "or ask the person to set recall.team = true."
            )
    return [agent for agent in ctx.agents if agent in (*ctx.team, ctx.caller.agent)]
