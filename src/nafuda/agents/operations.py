"""Who the caller is, and who else is on the team.

The briefing's line about teammates is here with the bytes reserved for it, since approval needs the one and
sessions the other. Every hook imports this module, so it must stay light.
"""

from nafuda.backend.base import Backend
from nafuda.backend.context import Context
from nafuda.backend.operation import ANYONE, operation
from nafuda.base.authors import AGENT
from nafuda.base.record import Record
from nafuda.base.text import size
from nafuda.store.agents import Agent

_TEAMMATES_PREFIX = "Teammates (reach them with nafuda's send tool): "
# Kept free in every passport's ceiling, so that adding an agent can never overfill another's identity.
TEAMMATES_RESERVED_BYTES = 72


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
    """Return the project's active agents. A caller with no identity may ask, since it needs to choose one."""
    return ctx.team


def is_project_wide(backend: Backend) -> bool:
    """Return whether the caller acts for the whole project: it is no agent, and has chosen none with --agent."""
    return not backend.hints.chosen and whoami(backend).type != AGENT


def teammates_line(me: Agent, agents: list[Agent], max_bytes: int) -> str:
    """Return the briefing's line about teammates: with roles if they fit, or else as many names as do."""
    others = [agent for agent in agents if agent.id != me.id]
    if not others:
        return ""
    line = f"{_TEAMMATES_PREFIX}{', '.join(f'{agent.name} ({agent.role})' for agent in others)}\n"
    shown = len(others)
    while size(line) > max_bytes and shown >= 0:
        more = [f"{len(others) - shown} more"] if shown < len(others) else []
        line = f"{_TEAMMATES_PREFIX}{', '.join([agent.name for agent in others[:shown]] + more)}\n"
        shown -= 1
    return line
