"""Assembling the briefing.

Ceilings were enforced when its parts were written, so no passport, rule or note is cut here.
"""

from typing import Any

from nafuda.agents.operations import teammates_line
from nafuda.backend.context import Context
from nafuda.base.authors import AGENT, Author
from nafuda.base.events import BRIEFING_HEADING
from nafuda.base.record import Record
from nafuda.base.text import clip, first_lines, size
from nafuda.mail import render
from nafuda.memory import journal, lifetimes, reading, scopes, shelves
from nafuda.store import links, plans
from nafuda.store.agents import Agent
from nafuda.store.notes import JOURNAL, LIVE, TURN, Note
from nafuda.store.plans import Plan

_RULES_HEADING = "# Rules\n"
_INSTRUCTIONS = (
    "# Memory\n"
    "Dated notes, not rules: check one before you rely on it. With nafuda's tools, remember what a later "
    "session will need and the code does not show: decisions, corrections, traps. "
    "Give a passing problem a ttl (--ttl 7d). recall finds older notes.\n"
)
# shelf: (section, heading), in the order shown
_SHELVES = {
    "journal": ("journal", "## Journal\n"),
    "facts": ("facts", "## Facts\n"),
    "branch": ("shared", "## This branch\n"),
    "project": ("shared", "## This project\n"),
    "global": ("shared", "## All projects\n"),
    "observations": ("observations", "## Observations\n"),
}
_LAPSING = "Notes marked ? are about to lapse; keep those that still hold"
_FRAME = "frame"


class Section(Record):
    """How full one part of a briefing is."""

    name: str
    bytes: int
    ceiling: int


class Briefing(Record):
    """What an agent is told when a session starts."""

    agent: str
    text: str
    bytes: int
    ceiling: int
    sections: list[Section]
    notes: list[str]  # the ids of the notes in it
    lapsing: list[str]  # and of those whose lease is about to lapse
    temporary: tuple[str, ...] = ()  # the keys of the notes that a ttl, a citation or a branch can end

    def as_json(self) -> dict[str, Any]:
        hidden = ("notes", "lapsing", "temporary")
        return {name: value for name, value in super().as_json().items() if name not in hidden}


def assemble(ctx: Context) -> Briefing:
    """Return the briefing of the caller's agent."""
    visible = _list_notes(ctx)
    lapsing = lifetimes.filter_lapsing(ctx, visible)
    parts = [
        ("identity", BRIEFING_HEADING, _identity(ctx)),
        ("rules", _RULES_HEADING, ctx.agent.rules),
        (_FRAME, "", _INSTRUCTIONS),
        *_shelves(ctx, visible, lapsing),
        (
            "plan",
            "# Plan\n",
            plan_text(plans.get_current(ctx.db, ctx.agent.id), ctx.settings.number("ceilings.plan")),
        ),
        ("mail", "# Mail\n", render.summarize_unread(ctx)),
    ]
    limits = ceilings(ctx)
    used = dict.fromkeys(limits, 0)
    for section, heading, body in parts:
        used[section] += size(body)
        used[_FRAME] += size(heading) if body else 0
    warning = _lease_warning(lapsing, limits[_FRAME] - used[_FRAME])
    used[_FRAME] += size(warning)
    parts.insert(3, (_FRAME, "", warning))
    return Briefing(
        agent=ctx.agent.name,
        text="".join(heading + body for _, heading, body in parts if body),
        bytes=sum(used.values()),
        ceiling=sum(limits.values()),
        sections=[Section(name, used[name], ceiling) for name, ceiling in limits.items()],
        notes=[note.id for note in visible],
        lapsing=[note.id for note in lapsing],
        temporary=_temporary_keys(ctx, visible),
    )


def ceilings(ctx: Context) -> dict[str, int]:
    """Return the ceiling of each section, in order."""
    names = ("identity", "rules", "journal", "facts", "shared", "observations", "plan", "mail", _FRAME)
    shared = sum(shelves.ceiling(ctx, address) for address in scopes.ADDRESSES[1:])
    return {name: shared if name == "shared" else ctx.settings.number(f"ceilings.{name}") for name in names}


def cacheable_text(briefing: Briefing) -> str:
    """Return the text without its temporary notes, which nothing would remove from a cached copy."""
    labels = tuple(f" [{key} " for key in briefing.temporary)
    return "".join(line for line in briefing.text.splitlines(True) if not line.startswith(labels, 1))


def for_subagent(ctx: Context) -> str:
    """Return a subagent's briefing: the identity and the rules, and no memory."""
    return BRIEFING_HEADING + _identity(ctx) + (ctx.agent.rules and _RULES_HEADING + ctx.agent.rules)


def without_notes(agent: Agent) -> str:
    """Return as much of an agent's briefing as its files decide."""
    return BRIEFING_HEADING + agent.passport + (agent.rules and _RULES_HEADING + agent.rules) + _INSTRUCTIONS


def plan_text(plan: Plan | None, ceiling: int) -> str:
    """Return the goal, and as many of the next open steps as fit."""
    if plan is None or not (text := clip(f"Goal: {plan.goal}", ceiling - 1)):
        return ""
    text += "\n"
    lines = [f"{step.number}. {step.text}\n" for step in plan.steps if not step.done]
    return text + first_lines(lines, len(lines), ceiling - size(text))


def _list_notes(ctx: Context) -> list[Note]:
    """Return the notes to show. One turn that does not hold here does not cost the rest of its journal entry."""
    shown = (
        note if note.state == LIVE else journal.salvage(ctx, note) if note.kind == JOURNAL else None
        for note in reading.list_shelved(ctx)
    )
    return [note for note in shown if note]


def _temporary_keys(ctx: Context, visible: list[Note]) -> tuple[str, ...]:
    """Return the keys of the notes that may end unseen, and of the journal entries that rest on such a note."""
    sources = links.list_sources(ctx.db, [note.id for note in visible if note.kind == JOURNAL])

    def may_end(note: Note) -> bool:
        return note.kind != TURN and bool(note.expires_at or note.citations or note.branch)

    return tuple(note.key for note in visible if any(map(may_end, (note, *sources.get(note.id, ())))))


def _identity(ctx: Context) -> str:
    budget = ctx.settings.number("ceilings.identity") - size(ctx.agent.passport)
    return ctx.agent.passport + teammates_line(ctx.agent, ctx.team, budget)


def _shelves(ctx: Context, visible: list[Note], lapsing: list[Note]) -> list[tuple[str, str, str]]:
    """Return the section, heading and body of each shelf."""
    me, marked = Author(AGENT, ctx.agent.name), {note.id for note in lapsing}
    bodies = dict.fromkeys(_SHELVES, "")
    for note in visible:
        # The mark takes the bullet's place, so a warning costs a full shelf nothing.
        bodies[shelves.name_of(note)] += shelves.line(note, me, "?" if note.id in marked else "-")
    return [(section, heading, bodies[shelf]) for shelf, (section, heading) in _SHELVES.items()]


def _lease_warning(lapsing: list[Note], budget: int) -> str:
    if not lapsing:
        return ""
    named = f"{_LAPSING}: {', '.join(note.key for note in lapsing)}\n"
    return named if size(named) <= budget else f"{_LAPSING}.\n"
