"""Stored agents, messages and plans as neutral records. Notes are in `conversion`."""

import re

from nafuda.agents import layout, passports
from nafuda.backend.context import Context
from nafuda.store.agents import Agent
from nafuda.store.messages import Message
from nafuda.store.plans import Plan
from nafuda.transfer.importer import import_state
from nafuda.transfer.records import AgentProfile, MessageEntry, PlanEntry, StepEntry


def to_profile(ctx: Context, agent: Agent, files: dict[str, str]) -> AgentProfile:
    """Return an agent's profile, given the approved files of .nafuda/."""
    path = layout.passport_path(agent.name)
    return AgentProfile(
        name=agent.name,
        role=agent.role,
        purpose=agent.purpose,
        principles=_principles(files[path], path) if path in files else "",
        rules=files.get(layout.rules_path(agent.name), ""),
        owns=tuple(agent.owns),
        skill_folders=tuple(ctx.settings_of(agent).items("skills.folders")),
        retired=bool(agent.retired_at),
        is_default=agent.name == ctx.project.settings.get("default_agent"),
        passport_file=files.get(path, ""),
        attributes=import_state.agent_attributes(ctx, agent),
    )


def _principles(passport_file: str, path: str) -> str:
    """Return a passport's two lists, then its body without comments.

    Unlike a briefing, it keeps blank lines.
    """
    passport = passports.parse(passport_file, path)
    lists = {"Do": passport.does, "Don't": passport.does_not}
    lines = [f"{label}: {' | '.join(items)}" for label, items in lists.items() if items]
    body = re.split(r"(?m)^---[ \t]*$", passport_file, maxsplit=2)[-1]
    return "\n".join([*lines, re.sub(r"(?s)<!--.*?-->\n?", "", body)]).strip()


def to_message_entry(message: Message) -> MessageEntry:
    return MessageEntry(
        id=message.id,
        sender=message.sender,
        to=message.to,
        subject=message.subject,
        text=message.text,
        kind=message.kind,
        thread=message.thread,
        sent_at=message.sent_at,
        read_at=message.read_at,
        sender_type=message.sender_type,
        wake=message.wake,
        once=message.once,
        cause=message.cause,
        hops=message.hops,
    )


def to_plan_entry(plan: Plan, agent: Agent) -> PlanEntry:
    return PlanEntry(
        id=plan.id,
        agent=agent.name,
        goal=plan.goal,
        steps=tuple(StepEntry(step.text, step.done) for step in plan.steps),
        closed=bool(plan.closed_at),
        created_at=plan.created_at,
        closed_at=plan.closed_at,
    )
