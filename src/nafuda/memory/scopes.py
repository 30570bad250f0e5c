"""Addresses. A scope is an address spelled out, such as `agent:ID` or `branch:PROJECT:NAME`."""

from __future__ import annotations

from nafuda.backend.context import Context
from nafuda.base.errors import BadInput
from nafuda.store import notes
from nafuda.store.agents import Agent

AGENT, BRANCH, PROJECT, GLOBAL = ADDRESSES = ("agent", "branch", "project", "global")  # narrowest first


def of_agent(agent: Agent) -> str:
    return f"{AGENT}:{agent.id}"


def of_branch(ctx: Context, name: str) -> str:
    return f"{BRANCH}:{ctx.project.id}:{name}"


def of_ended_branches(ctx: Context) -> str:
    """Where a branch's notes go when it ends, so that recall finds them and a new branch starts clean."""
    return of_branch(ctx, "")


def parse_address(spelling: str) -> str:
    if spelling.strip().lower() not in ADDRESSES:
        raise BadInput(f"{spelling[:40]!r} is not an address. Choose one of {', '.join(ADDRESSES)}.")
    return spelling.strip().lower()


def resolve(ctx: Context, spelling: str) -> str:
    """The scope that an address means for this caller."""
    level = parse_address(spelling)
    if level == AGENT:
        return of_agent(ctx.agent)
    if level == BRANCH:
        if name := ctx.checkout.branch():
            return of_branch(ctx, name)
        raise BadInput("No git branch is checked out here. Check one out, or write the note at project.")
    return f"{level}:{ctx.project.id if level == PROJECT else ctx.project.owner}"


def branch_of(scope: str) -> str | None:
    return scope.split(":", 2)[2] if scope.startswith(f"{BRANCH}:") else None


def agent_of(ctx: Context, scope: str) -> Agent | None:
    return next((agent for agent in ctx.agents if of_agent(agent) == scope), None)


def for_briefing(ctx: Context) -> list[str]:
    """The scopes whose live notes the caller sees. A person who has chosen no agent sees every agent's."""
    own = [ctx.caller.agent] if ctx.caller.agent else ctx.team if ctx.author.is_person else []
    branch = ctx.checkout.branch()
    return [
        *map(of_agent, own),
        *([of_branch(ctx, branch)] if branch else []),
        resolve(ctx, PROJECT),
        resolve(ctx, GLOBAL),
    ]


def for_search(ctx: Context) -> list[str]:
    return [*for_briefing(ctx), of_ended_branches(ctx)]


def with_all_branches(ctx: Context) -> list[str]:
    branches = (of_branch(ctx, name) for name in notes.branch_markers(ctx.db, ctx.project.id))
    return list(dict.fromkeys([*for_search(ctx), *branches]))


def accessible(ctx: Context) -> list[str]:
    """Every scope in which the caller may name a note: for a person, other agents' too."""
    others = map(of_agent, ctx.agents if ctx.author.is_person else [])
    return list(dict.fromkeys([*with_all_branches(ctx), *others]))
