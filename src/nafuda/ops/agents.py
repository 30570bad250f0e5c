"""Operations that say who the caller and the agents are."""

from nafuda.base.authors import AGENT, NAFUDA
from nafuda.base.record import Record
from nafuda.briefing import assembly
from nafuda.briefing.assembly import Briefing
from nafuda.identity.context import Context
from nafuda.memory import lifetimes, reading
from nafuda.ops import ANYONE, operation
from nafuda.store.agents import Agent


class Identity(Record):
    """Who is calling."""

    type: str
    name: str
    agent: str | None  # whose shelves the caller works on
    role: str | None
    project: str
    session: str | None


class SkillSources(Record):
    agent: str | None
    folders: list[str]


@operation(settles=False)
def whoami(ctx: Context) -> Identity:
    agent = ctx.caller.agent
    name, role = (agent.name, agent.role) if agent else (None, None)
    return Identity(ctx.author.type, ctx.author.name, name, role, ctx.project.id, ctx.caller.session)


@operation(who=ANYONE, settles=False)
def team(ctx: Context) -> list[Agent]:
    """Open to a caller with no identity, who needs it to choose one."""
    return ctx.team


@operation()
def brief(ctx: Context) -> Briefing:
    briefing = assembly.assemble(ctx)
    if briefing.lapsing and ctx.author.type == AGENT and not ctx.caller.session:
        lifetimes.count_day_of_warning(ctx, reading.visible(ctx))
    return briefing


@operation(who=ANYONE, settles=False)
def largest_briefing(ctx: Context) -> int:
    return max((sum(assembly.ceilings(ctx.acting(NAFUDA, agent)).values()) for agent in ctx.team), default=0)


@operation(settles=False)
def skill_sources(ctx: Context) -> SkillSources:
    agent = ctx.caller.agent
    return SkillSources(agent.name if agent else None, ctx.settings.items("skills.folders"))
