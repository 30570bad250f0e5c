"""Finding the caller's skills. The store knows only where to look; the files are in the caller's checkout."""

from nafuda.backend.base import Backend
from nafuda.backend.context import Context
from nafuda.backend.operation import operation
from nafuda.base.record import Record
from nafuda.skills.library import Library


class SkillSources(Record):
    agent: str | None
    folders: list[str]


@operation("agents.skill_sources")
def skill_sources(ctx: Context) -> SkillSources:
    """Return the caller's agent, and the extra folders that its settings name."""
    agent = ctx.caller.agent
    return SkillSources(agent.name if agent else None, ctx.settings.items("skills.folders"))


def library(backend: Backend) -> Library:
    """Return the library of the caller's skills."""
    sources = skill_sources(backend)
    return Library(backend.root, sources.agent, sources.folders)
