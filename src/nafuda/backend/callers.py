"""Identifying the caller from its hints: NAFUDA_AGENT, a client's session, --agent and the current folder.

A wrong identity is worse than none. A caller inside a coding client is an agent or is refused, and is never
taken for the person. Hints that name different agents are an error.
"""

from nafuda.backend import names
from nafuda.backend.context import Caller, Context
from nafuda.base.authors import AGENT, CI, PERSON, Author
from nafuda.base.errors import IdentityUnclear, NotAllowed
from nafuda.store import sessions
from nafuda.store.agents import Agent

NO_IDENTITY_ADVICE = (
    "Start the client with `nafuda run AGENT`, with NAFUDA_AGENT set, or in a folder that an agent owns, "
    "or set default_agent in .nafuda/config.toml and run `nafuda approve`."
)


def identify(ctx: Context) -> Caller:
    """Return who is calling. Raise IdentityUnclear or NotAllowed if the hints do not settle it."""
    hints = ctx.hints
    known = [found for session in hints.sessions if (found := sessions.get(ctx.db, ctx.project.id, session))]
    session = known[0].id if known else None
    bound = [agent for agent in ctx.agents if any(agent.id == each.agent for each in known)]
    if hints.is_agent:
        me = _calling_agent(ctx, bound)
        if hints.chosen is not None and names.normalize(hints.chosen) != me.name:
            raise NotAllowed(
                f"You are {me.name}, and may not act for {hints.chosen[:80]!r}. Send it mail instead."
            )
        return Caller(Author(AGENT, me.name), me, session)
    operator = CI if hints.in_ci else PERSON
    if hints.chosen is None:  # an empty name, as from an unset variable, is an unknown one
        return Caller(operator, agent_of_folder(ctx))
    chosen = names.find(ctx.agents, hints.chosen, IdentityUnclear)
    return Caller(Author(AGENT, chosen.name) if hints.acts_as_chosen else operator, chosen)


def as_session(ctx: Context, session: sessions.Session) -> Context:
    """Return the context with a session as its caller, which need not be stored yet. Raise IdentityUnclear."""
    me = _calling_agent(ctx, [agent for agent in ctx.agents if agent.id == session.agent])
    return ctx.as_agent(me, session.id)


def _calling_agent(ctx: Context, bound: list[Agent]) -> Agent:
    """Return the one agent that NAFUDA_AGENT and the caller's sessions agree on."""
    candidates = {agent.name for agent in bound}
    if ctx.hints.named:
        candidates.add(named_agent(ctx, ctx.hints.named).name)
    if not candidates:
        raise IdentityUnclear(f"This session has no identity. {NO_IDENTITY_ADVICE}")
    if len(candidates) > 1:
        raise IdentityUnclear(
            f"This session began as {bound[0].name}, but its environment also names "
            f"{min(candidates - {bound[0].name})}. Start a new session with `nafuda run AGENT`."
        )
    return names.find(ctx.agents, candidates.pop(), IdentityUnclear, NO_IDENTITY_ADVICE)


def named_agent(ctx: Context, name: str) -> Agent:
    """Return the agent that NAFUDA_AGENT names."""
    advice = "Correct NAFUDA_AGENT, or start the client with `nafuda run AGENT`."
    return names.find(ctx.agents, name, IdentityUnclear, advice)


def agent_of_folder(ctx: Context) -> Agent | None:
    """Return the owner of the caller's folder, or else the default agent. Only the default wins a tie."""
    owners = names.find_owners(ctx.agents, ctx.folder, folder=True) if ctx.folder is not None else []
    default = ctx.project.settings.get("default_agent")
    if len(owners) == 1:
        return owners[0]
    return next((agent for agent in owners or ctx.team if agent.name == default), None)


def chosen_agent(ctx: Context, name: str | None) -> Agent | None:
    """Return the agent that `name` or --agent names. None means all agents, whatever the folder."""
    name = name or ctx.hints.chosen
    return names.find(ctx.agents, name) if name else None
