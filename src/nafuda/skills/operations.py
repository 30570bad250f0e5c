"""The caller's skills."""

from nafuda.backend.base import Backend
from nafuda.backend.context import Context
from nafuda.backend.operation import operation
from nafuda.base.record import Record
from nafuda.skills.library import Library


def library(backend: Backend) -> Library:
    sources = skill_sources(backend)
    return Library(backend.root, sources.agent, sources.folders)


class SkillSources(Record):
    agent: str | None
    folders: list[str]


@operation("agents.skill_sources")
def skill_sources(ctx: Context) -> SkillSources:
    agent = ctx.caller.agent
    return SkillSources(agent.name if agent else None, ctx.settings.items("skills.folders"))
