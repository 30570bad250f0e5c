"""The fleet's shelves as a person sees them: every agent's, and those of every branch."""

from nafuda.backend.context import Context
from nafuda.base.errors import Conflict, NotFound
from nafuda.memory import scopes, shelves
from nafuda.review.items import Entry, ref_of
from nafuda.store import notes
from nafuda.store.agents import Agent
from nafuda.store.notes import FACT, JOURNAL, LIVE, OBSERVATION, VOID, WITHHELD, Note


def shelves_of(ctx: Context, agent: Agent | None) -> list[tuple[str, str]]:
    """The scope and kind of each shelf that the agent reads, or of all the fleet's."""
    own = map(scopes.of_agent, [agent] if agent else ctx.team)
    branches = {*notes.branch_markers(ctx.db, ctx.project.id), ctx.checkout.branch() or ""} - {""}
    shared = [scopes.of_branch(ctx, name) for name in sorted(branches)]
    shared += [scopes.resolve(ctx, scopes.PROJECT), scopes.resolve(ctx, scopes.GLOBAL)]
    return [
        *((scope, kind) for scope in own for kind in (FACT, OBSERVATION, JOURNAL)),
        *((scope, FACT) for scope in shared),
    ]


def scopes_of(ctx: Context, agent: Agent | None) -> list[str]:
    return list(dict(shelves_of(ctx, agent)))


def entries(ctx: Context, found: list[Note]) -> list[Entry]:
    owners = {scopes.of_agent(agent): agent.name for agent in ctx.agents}
    return [Entry(_checked(ctx, note), owners.get(note.scope), shelves.name_of(note)) for note in found]


def dead_citations(ctx: Context, note: Note) -> list[str]:
    """This checkout says nothing about what another branch's note cites."""
    if not note.citations or (note.branch and note.branch != ctx.checkout.branch()):
        return []
    return [str(citation) for citation in note.citations if not ctx.checkout.holds(citation)]


def _checked(ctx: Context, note: Note) -> Note:
    if note.state == LIVE and (dead := dead_citations(ctx, note)):
        return note.replace(state=WITHHELD, reason=f"the cited lines, {dead[0]}, have changed or gone")
    return note


def find(ctx: Context, ref: str, *, even_void: bool = False) -> Note:
    """The note that a ref names, if it is still as it was shown. A bare id takes the note as it is."""
    note_id, _, stamp = ref.partition("@")
    note = notes.get(ctx.db, note_id)
    if note is None or note.scope not in scopes.accessible(ctx):
        raise NotFound(
            f"There is no note {note_id[:80]!r}. It may have been erased; look at the queue again."
        )
    if (note.state == VOID and not even_void) or (stamp and ref != ref_of(note)):
        what = "" if note.state == LIVE else f" ({note.reason})"
        raise Conflict(f"The note {note.key!r} has changed since it was shown{what}. Look at it again.")
    return note
