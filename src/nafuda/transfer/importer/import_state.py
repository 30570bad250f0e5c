"""What imports remember of agents and files, so that one that was renamed, retired or removed stays so."""

import json
from typing import Any

from nafuda.backend import names
from nafuda.backend.context import Context
from nafuda.base.errors import Conflict
from nafuda.base.record import Record
from nafuda.base.text import digest, new_id
from nafuda.memory import turns
from nafuda.store import agents, key_values, projects
from nafuda.store.agents import Agent
from nafuda.transfer import sanitize
from nafuda.transfer.importer.transaction import ImportTransaction
from nafuda.transfer.records import AgentProfile, ProjectFile, ProjectRules

_AGENT_PREFIX = "imported.agent."
_TEXT_PREFIX = "imported.text."
_ATTRIBUTES_PREFIX = "imported.fields."


class ImportState(Record):
    """The project as an import finds it."""

    files: dict[str, str]  # the approved copies of .nafuda/
    retired: list[str]
    imported_agents: dict[str, str]  # from the name at the source to the current name
    imported_texts: list[str]  # the digests of rules, settings and skills
    keeps_turns: bool = True


def load(ctx: Context) -> ImportState:
    name_by_id = {agent.id: agent.name for agent in ctx.agents}
    imported = key_values.get_by_prefix(ctx.db, ctx.project.id, _AGENT_PREFIX)
    return ImportState(
        files=projects.approved_texts(ctx.db, ctx.project.id),
        retired=[agent.name for agent in ctx.agents if agent.retired_at],
        imported_agents={name: name_by_id[id] for name, id in imported.items() if id in name_by_id},
        imported_texts=list(key_values.get_by_prefix(ctx.db, ctx.project.id, _TEXT_PREFIX)),
        keeps_turns=turns.are_kept(ctx),
    )


def content_digest(item: ProjectRules | ProjectFile) -> str:
    """Return the digest by which `imported_texts` lists these rules or this file."""
    path = item.path if isinstance(item, ProjectFile) else ""
    return digest(f"{path} {item.text.strip()}")


def record_text(ctx: Context, item: ProjectRules | ProjectFile) -> None:
    key_values.put(ctx.db, ctx.project.id, _TEXT_PREFIX + content_digest(item), ctx.now)


def stage_agent(ctx: Context, transaction: ImportTransaction, profile: AgentProfile) -> Agent:
    """Return the agent, which will be remembered as imported."""
    agent = next((agent for agent in ctx.agents if agent.name == profile.name), None)
    if not agent:  # it arrives retired, or approving its passport would have created it
        role, purpose = sanitize.prose(profile.role), sanitize.prose(profile.purpose)
        name = names.validate(profile.name)
        agent = Agent(new_id("a"), name, role, purpose, [], None, None, "", "", retired_at=ctx.now)
        transaction.defer(add_agent, ctx, agent)
        ctx.agents = [*ctx.agents, agent]
    values = {_AGENT_PREFIX + agent.name: agent.id}
    if profile.attributes:
        values[_ATTRIBUTES_PREFIX + agent.id] = json.dumps(sanitize.attributes(profile.attributes))
    for name, value in values.items():
        transaction.defer(key_values.put, ctx.db, ctx.project.id, name, value)
    return agent


def add_agent(ctx: Context, agent: Agent) -> None:
    if any(other.name == agent.name for other in ctx.agents):
        raise Conflict(f"{agent.name} was added during the import, so nothing was imported. Import again.")
    agents.save(ctx.db, ctx.project.id, agent)
    ctx.agents = [*ctx.agents, agent]


def agent_attributes(ctx: Context, agent: Agent) -> dict[str, Any]:
    """Return the other tool's fields that came with the agent, for an export to give back."""
    return dict(json.loads(key_values.get(ctx.db, ctx.project.id, _ATTRIBUTES_PREFIX + agent.id) or "{}"))
