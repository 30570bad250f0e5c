"""Addresses and scopes.

An address is what a caller writes: agent, branch, project or global. A scope is what it resolves to and what is
stored, such as `agent:ID` or `branch:PROJECT:NAME`.
"""

from nafuda.backend.context import Context
from nafuda.base.errors import BadInput
from nafuda.store import notes, sessions
from nafuda.store.agents import Agent

AGENT, BRANCH, PROJECT, GLOBAL = ADDRESSES = ("agent", "branch", "project", "global")  # narrowest first


def of_agent(agent: Agent) -> str:
    return f"{AGENT}:{agent.id}"


def of_turns(agent: Agent, person: str | None) -> str:
    """Return the scope of the agent's turns with one person, or with None, of those in which mail woke it."""
    return f"{of_agent(agent)}:turns" + ("" if person is None else f":{person}")


def without_turns(scope: str) -> str:
    """Return the scope of the agent whose turns are in this one."""
    return scope.partition(":turns")[0]


def of_branch(ctx: Context, name: str) -> str:
    return f"{BRANCH}:{ctx.project.id}:{name}"


def of_ended_branches(ctx: Context) -> str:
    """Return the scope for the notes of ended branches, where recall finds them and no new branch inherits them."""
    return of_branch(ctx, "")


def parse_address(address: str) -> str:
    """Return the address in its normal form, or raise BadInput."""
    if address.strip().lower() not in ADDRESSES:
        raise BadInput(f"{address[:40]!r} is not an address. Choose one of {', '.join(ADDRESSES)}.")
    return address.strip().lower()


def resolve(ctx: Context, address: str) -> str:
    """Return the scope that an address means for this caller."""
    level = parse_address(address)
    if level == AGENT:
        return of_agent(ctx.agent)
    if level == BRANCH:
        if name := ctx.checkout.branch():
            return of_branch(ctx, name)
        raise BadInput("No git branch is checked out here. Check one out, or write the note at project.")
    return f"{level}:{ctx.project.id if level == PROJECT else ctx.project.owner}"


def branch_of(scope: str) -> str | None:
    """Return the name of the branch that a scope belongs to, if any."""
    return scope.split(":", 2)[2] if scope.startswith(f"{BRANCH}:") else None


def agent_of(ctx: Context, scope: str) -> Agent | None:
    """Return the agent that a scope belongs to, if any."""
    return next((agent for agent in ctx.agents if of_agent(agent) == scope), None)


def own_agents(ctx: Context) -> list[Agent]:
    """Return the caller's agent. For a person who has chosen none, return them all."""
    return [ctx.caller.agent] if ctx.caller.agent else ctx.team if ctx.author.is_person else []


def for_turns(ctx: Context, agents: list[Agent]) -> list[str]:
    """Return the scopes of these agents' turns that the caller may read, which leaves out other people's."""
    people = (None,) if ctx.is_shared and _is_in_run(ctx) else (ctx.person, None)
    return [of_turns(agent, person) for agent in agents for person in people]


def for_briefing(ctx: Context) -> list[str]:
    """Return the scopes whose live notes the caller sees."""
    branch = ctx.checkout.branch()
    return [
        *map(of_agent, own_agents(ctx)),
        *([of_branch(ctx, branch)] if branch else []),
        resolve(ctx, PROJECT),
        resolve(ctx, GLOBAL),
    ]


def for_search(ctx: Context) -> list[str]:
    """Return the scopes that recall searches for the caller."""
    return [*for_briefing(ctx), of_ended_branches(ctx)]


def with_all_branches(ctx: Context) -> list[str]:
    """Like `for_search`, with the branches that are not checked out."""
    branches = (of_branch(ctx, name) for name in notes.branch_markers(ctx.db, ctx.project.id))
    return list(dict.fromkeys([*for_search(ctx), *branches]))


def accessible(ctx: Context) -> list[str]:
    """Return every scope in which the caller may name a note. For a person, that includes other agents'."""
    others = map(of_agent, ctx.agents if ctx.author.is_person else [])
    return list(dict.fromkeys([*with_all_branches(ctx), *others]))


def _is_in_run(ctx: Context) -> bool:
    """Whether the caller is an agent that mail has woken. Anyone may have sent that, and will read the answer."""
    from nafuda.store import runs  # only a shared store needs it

    if ctx.author.is_person or not ctx.caller.agent:
        return False
    session = sessions.get(ctx.db, ctx.project.id, ctx.caller.session or "")
    return not (session and session.attended) and bool(runs.get_running(ctx.db, ctx.project.id, ctx.agent.id))
