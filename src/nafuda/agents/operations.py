"""Operations that say who the caller and the agents are."""

from nafuda.backend.context import Context
from nafuda.backend.operation import ANYONE, operation
from nafuda.base.record import Record
from nafuda.store.agents import Agent


class Identity(Record):
    """Who is calling."""

    type: str
    name: str
    agent: str | None  # whose shelves the caller works on
    role: str | None
    project: str
    session: str | None


@operation("agents.whoami")
def whoami(ctx: Context) -> Identity:
    agent = ctx.caller.agent
    name, role = (agent.name, agent.role) if agent else (None, None)
    return Identity(ctx.author.type, ctx.author.name, name, role, ctx.project.id, ctx.caller.session)


@operation("agents.team", who=ANYONE)
def team(ctx: Context) -> list[Agent]:
    """Open to a caller with no identity, who needs it to choose one."""
    return ctx.team
