"""The store's side of an export: agents, notes, mail and plans as neutral records."""

import re
from itertools import starmap

from nafuda.agents import layout, passports
from nafuda.backend.context import Context
from nafuda.backend.operation import operation
from nafuda.base import clock
from nafuda.base.record import Record
from nafuda.memory import scopes
from nafuda.memory.lifetimes import expire_due
from nafuda.store import key_values, plans, projects, sessions, transfer, turns
from nafuda.store.agents import Agent
from nafuda.store.messages import Message
from nafuda.store.notes import ERASED, Note
from nafuda.store.plans import Plan
from nafuda.transfer import conversion
from nafuda.transfer.importer import import_state
from nafuda.transfer.records import (
    AgentProfile,
    MessageEntry,
    PlanEntry,
    ProjectFile,
    SessionTombstone,
    StepEntry,
    Tombstone,
    TransferItem,
    TurnEntry,
)

PAGE_SIZE = 2000
TURNS_PAGE_SIZE = 200


class ExportOverview(Record):
    """All that an export holds besides notes, mail and turns, which come in pages."""

    project: str
    profiles: list[AgentProfile]
    rules: str
    config: str | None  # only for a person who exports every agent
    plans: list[PlanEntry]
    has_turns: bool = False
    erased_sessions: tuple[SessionTombstone, ...] = ()
    rule_files: tuple[ProjectFile, ...] = ()  # of the rules on a trigger


class ExportPage(Record):
    items: list[TransferItem]
    after: int | None  # where the next page starts; None after the last


@operation("transfer.overview", before=expire_due)
def export_overview(ctx: Context) -> ExportOverview:
    """Return the agents, rules, settings and plans that the caller may export."""
    files = projects.approved_texts(ctx.db, ctx.project.id)
    agents = _exported_agents(ctx)
    erased_sessions = key_values.get_by_prefix(ctx.db, ctx.project.id, turns.ERASED_SESSION)
    owners = {None, *(agent.name for agent in agents)}
    rule_paths = (path for path in files if (rule := layout.parse_rule_path(path)) and rule[1] in owners)
    return ExportOverview(
        project=ctx.project.name,
        profiles=[_to_profile(ctx, agent, files) for agent in agents],
        rules=files.get(layout.RULES, ""),
        config=files[layout.CONFIG] if _exports_everything(ctx) else None,
        plans=[
            _to_plan_entry(plan, agent) for agent in agents for plan in plans.list_by_agent(ctx.db, agent.id)
        ],
        has_turns=transfer.has_turns(ctx.db, scopes.for_turns(ctx, agents)),
        erased_sessions=tuple(starmap(SessionTombstone, sorted(erased_sessions.items()))),
        rule_files=tuple(ProjectFile(path, files[path]) for path in sorted(rule_paths)),
    )


@operation("transfer.notes_page", before=expire_due)
def export_notes(ctx: Context, after: int) -> ExportPage:
    """Return a page of notes in the order written, with a tombstone for each that was erased."""
    own = [scopes.of_agent(agent) for agent in _exported_agents(ctx)]
    shared = [scope for scope in scopes.with_all_branches(ctx) if not scopes.agent_of(ctx, scope)]
    page = transfer.notes_after(ctx.db, own + shared, after, PAGE_SIZE)
    items: list[TransferItem] = [
        Tombstone(note.origin or note.id) if note.state == ERASED else conversion.to_entry(ctx, note)
        for note in page
    ]
    return ExportPage(items, page[-1].seq if len(page) == PAGE_SIZE else None)


@operation("transfer.mail_page")
def export_mail(ctx: Context, after: int) -> ExportPage:
    """Return a page of the project's mail, or of one agent's."""
    party = None if _exports_everything(ctx) else ctx.agent.name
    page = transfer.messages_after(ctx.db, ctx.project.id, party, after, PAGE_SIZE)
    return ExportPage(list(map(_to_message_entry, page)), page[-1].seq if len(page) == PAGE_SIZE else None)


@operation("transfer.turns_page", before=expire_due)
def export_turns(ctx: Context, after: int) -> ExportPage:
    """Return a page of the turns that the caller may read, ended and erased ones too, in the order stored."""
    page = transfer.notes_after(ctx.db, scopes.for_turns(ctx, _exported_agents(ctx)), after, TURNS_PAGE_SIZE)
    cutoff = clock.shift(ctx.now, -ctx.settings_of(None).seconds("turns.keep"))
    overdue = turns.filter_stored_before(ctx.db, [note.id for note in page], cutoff)  # and not yet deleted
    items: list[TransferItem] = [_to_turn_entry(ctx, note) for note in page if note.id not in overdue]
    return ExportPage(items, page[-1].seq if len(page) == TURNS_PAGE_SIZE else None)


def _exports_everything(ctx: Context) -> bool:
    return ctx.author.is_person and not ctx.hints.chosen


def _exported_agents(ctx: Context) -> list[Agent]:
    return ctx.agents if _exports_everything(ctx) else [ctx.agent]


def _to_profile(ctx: Context, agent: Agent, files: dict[str, str]) -> AgentProfile:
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
    """Return a passport's two lists, then its body without comments but with its blank lines."""
    passport = passports.parse(passport_file, path)
    lists = {"Do": passport.does, "Don't": passport.does_not}
    lines = [f"{label}: {' | '.join(items)}" for label, items in lists.items() if items]
    body = re.split(r"(?m)^---[ \t]*$", passport_file, maxsplit=2)[-1]
    return "\n".join([*lines, re.sub(r"(?s)<!--.*?-->\n?", "", body)]).strip()


def _to_message_entry(message: Message) -> MessageEntry:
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


def _to_turn_entry(ctx: Context, note: Note) -> TurnEntry:
    agent = scopes.agent_of(ctx, scopes.without_turns(note.scope))
    session = sessions.get(ctx.db, ctx.project.id, note.session or "")
    entry = TurnEntry(
        session=note.session or "",
        created_at=note.created_at,
        speaker_type=note.written_by.type,
        speaker=note.written_by.name,
        client=session.client if session else "",
        is_woken=agent is not None and note.scope == scopes.of_turns(agent, None),
        id=note.id,
        agent=agent.name if agent else None,
        digest=transfer.digest_of(ctx.db, note.id) if note.state == ERASED else None,
        **{
            name: getattr(note, name)
            for name in ("state", "reason", "ended_at", "ended_by", "origin", "branch")
        },
    )
    if note.state == ERASED:
        return entry
    [turn] = turns.from_notes(ctx.db, [note])
    sources, dependents = transfer.list_linked(ctx.db, note.id)
    own = {
        name: getattr(turn, name)
        for name in ("prompt", "answer", "files", "is_summary", "run", "branch_marker")
    }
    return entry.replace(sources=sources, dependents=dependents, **own)


def _to_plan_entry(plan: Plan, agent: Agent) -> PlanEntry:
    return PlanEntry(
        id=plan.id,
        agent=agent.name,
        goal=plan.goal,
        steps=tuple(StepEntry(step.text, step.done) for step in plan.steps),
        closed=bool(plan.closed_at),
        created_at=plan.created_at,
        closed_at=plan.closed_at,
    )
