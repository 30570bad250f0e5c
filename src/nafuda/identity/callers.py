"""Deciding who is calling. When that is unclear the answer is a refusal, never a guess."""

from __future__ import annotations

from nafuda.base.authors import AGENT, CI, PERSON, Author
from nafuda.base.errors import IdentityUnclear, NotAllowed
from nafuda.base.record import Record
from nafuda.identity import names
from nafuda.store import sessions

TYPE_CHECKING = False
if TYPE_CHECKING:
    from nafuda.identity.context import Context
    from nafuda.store.agents import Agent

HOW_TO_GET_ONE = (
    "Start the client with `nafuda run AGENT`, with NAFUDA_AGENT set, or in a folder that an agent owns, "
    "or set default_agent in .nafuda/config.toml and run `nafuda approve`."
)


class Caller(Record):
    author: Author
    agent: Agent | None  # whose shelves are read and written
    session: str | None = None


def identify(ctx: Context) -> Caller:
    claim = ctx.claim
    known = [found for session in claim.sessions if (found := sessions.get(ctx.db, ctx.project.id, session))]
    session = known[0].id if known else None
    bound = [agent for agent in ctx.agents if any(agent.id == each.agent for each in known)]
    if claim.is_an_agents:
        me = _the_agent(ctx, bound)
        if claim.chosen is not None and names.spelled(claim.chosen) != me.name:
            raise NotAllowed(
                f"You are {me.name}, and may not act for {claim.chosen[:80]!r}. Send it mail instead."
            )
        return Caller(Author(AGENT, me.name), me, session)
    outsider = CI if claim.in_ci else PERSON
    if claim.chosen is None:  # an empty name, as from an unset variable, is an unknown one
        return Caller(outsider, agent_of_folder(ctx))
    chosen = names.find(ctx.agents, claim.chosen, IdentityUnclear)
    return Caller(Author(AGENT, chosen.name) if claim.acts_as_chosen else outsider, chosen)


def _the_agent(ctx: Context, bound: list[Agent]) -> Agent:
    candidates = {agent.name for agent in bound}
    if ctx.claim.named:
        candidates.add(named_agent(ctx, ctx.claim.named).name)
    if not candidates:
        raise IdentityUnclear(f"This session has no identity. {HOW_TO_GET_ONE}")
    if len(candidates) > 1:
        raise IdentityUnclear(
            f"This session began as {bound[0].name}, but its environment also names "
            f"{min(candidates - {bound[0].name})}. Start a new session with `nafuda run AGENT`."
        )
    return names.find(ctx.agents, candidates.pop(), IdentityUnclear, HOW_TO_GET_ONE)


def named_agent(ctx: Context, name: str) -> Agent:
    advice = "Correct NAFUDA_AGENT, or start the client with `nafuda run AGENT`."
    return names.find(ctx.agents, name, IdentityUnclear, advice)


def agent_of_folder(ctx: Context) -> Agent | None:
    """The owner of the folder that the caller started in, or else the default agent. A tie is nobody."""
    owners = names.owners(ctx.agents, ctx.folder, folder=True) if ctx.folder is not None else []
    default = ctx.project.settings.get("default_agent")
    if len(owners) == 1:
        return owners[0]
    return next((agent for agent in owners or ctx.team if agent.name == default), None)
