"""What imports remember of agents and files, so that one that was renamed, retired or removed stays so."""

import json
import re

from nafuda.agents import layout, passports
from nafuda.backend import names
from nafuda.backend.context import Context
from nafuda.base.record import Record
from nafuda.base.text import digest, new_id
from nafuda.store import agents, key_values, projects
from nafuda.store.agents import Agent
from nafuda.transfer import sanitize
from nafuda.transfer.records import AgentProfile, ProjectFile, ProjectRules

_AGENT, _TEXT, _KEPT = "imported.agent.", "imported.text.", "imported.fields."


class Roster(Record):
    """The project as an import finds it."""

    files: dict[str, str]  # the approved copies
    retired: list[str]
    imported_agents: dict[str, str]  # the name at the source, and the name now
    imported_texts: list[str]  # the digests of rules, settings and skills


def read(ctx: Context) -> Roster:
    now = {agent.id: agent.name for agent in ctx.agents}
    imported = key_values.get_by_prefix(ctx.db, ctx.project.id, _AGENT)
    return Roster(
        files=projects.approved_texts(ctx.db, ctx.project.id),
        retired=[agent.name for agent in ctx.agents if agent.retired_at],
        imported_agents={name: now[agent_id] for name, agent_id in imported.items() if agent_id in now},
        imported_texts=list(key_values.get_by_prefix(ctx.db, ctx.project.id, _TEXT)),
    )


def digest_of(item: ProjectRules | ProjectFile) -> str:
    return digest(f"{getattr(item, 'path', '')} {item.text.strip()}")


def record_text(ctx: Context, item: ProjectRules | ProjectFile) -> None:
    key_values.put(ctx.db, ctx.project.id, _TEXT + digest_of(item), ctx.now)


def record_agent(ctx: Context, profile: AgentProfile) -> Agent:
    """The agent of this profile, whose passport is approved already unless it arrives retired."""
    agent = next((agent for agent in ctx.agents if agent.name == profile.name), None)
    if agent is None:
        role, purpose = sanitize.prose(profile.role), sanitize.prose(profile.purpose)
        agent = Agent(
            new_id("a"), names.validate(profile.name), role, purpose, [], None, None, "", "", ctx.now
        )
        agents.save(ctx.db, ctx.project.id, agent)
        ctx.agents = [*ctx.agents, agent]
    key_values.put(ctx.db, ctx.project.id, _AGENT + agent.name, agent.id)
    if profile.attributes:
        key_values.put(
            ctx.db, ctx.project.id, _KEPT + agent.id, json.dumps(sanitize.attributes(profile.attributes))
        )
    return agent


def to_profile(ctx: Context, agent: Agent, files: dict[str, str]) -> AgentProfile:
    path = layout.passport_path(agent.name)
    passport = passports.parse(files[path], path) if path in files else passports.Passport("", "")
    duties = {"Do": passport.does, "Don't": passport.does_not}
    lines = [f"{label}: {' | '.join(items)}" for label, items in duties.items() if items]
    return AgentProfile(
        name=agent.name,
        role=agent.role,
        purpose=agent.purpose,
        principles="\n".join([*lines, _body(files.get(path, ""))]).strip(),
        rules=files.get(layout.rules_path(agent.name), ""),
        owns=tuple(agent.owns),
        skill_folders=tuple(ctx.settings_of(agent).items("skills.folders")),
        retired=bool(agent.retired_at),
        is_default=agent.name == ctx.project.settings.get("default_agent"),
        passport_file=files.get(path, ""),
        attributes=json.loads(key_values.get(ctx.db, ctx.project.id, _KEPT + agent.id) or "{}"),
    )


def _body(passport_file: str) -> str:
    """The principles with their blank lines, which the briefing drops, and without comments."""
    return re.sub(
        r"<!--.*?-->\n?", "", re.split(r"(?m)^---[ \t]*$", passport_file, maxsplit=2)[-1], flags=re.S
    )
