"""Operations that move a project's records in and out. They know records, and nothing of files or formats."""

from collections.abc import Iterable

from nafuda.agents import layout
from nafuda.agents.approvals import put_into_effect
from nafuda.backend.context import Context
from nafuda.backend.operation import PERSON, operation
from nafuda.base.record import Record
from nafuda.memory import scopes
from nafuda.memory.lifetimes import expire_due
from nafuda.memory.recall import index
from nafuda.store import plans, projects, transfer
from nafuda.store.agents import Agent
from nafuda.store.notes import ERASED
from nafuda.store.staging import Staging
from nafuda.transfer.formats.records import (
    Entry,
    Item,
    Letter,
    Plan,
    Profile,
    ProjectFile,
    Rules,
    Skipped,
    Tombstone,
)
from nafuda.transfer.importer import arrivals, conversion, post, roster, shelving
from nafuda.transfer.importer.arrivals import Intake
from nafuda.transfer.importer.report import Raised, Report
from nafuda.transfer.importer.roster import Roster

PAGE = 2000


class Terms(Record):
    """How an import is to be done."""

    files: dict[str, str]  # of .nafuda/, approved before anything else
    agent: str | None = None  # takes every agent's notes
    as_person: bool = False
    dry_run: bool = False


class Overview(Record):
    """All that an export holds besides notes and mail."""

    project: str
    profiles: list[Profile]
    rules: str
    config: str | None  # only for a person who exports every agent
    plans: list[Plan]


class Page(Record):
    items: list[Item]
    after: int | None  # where the next page starts; None after the last


@operation("transfer.survey", who=PERSON)
def survey(ctx: Context) -> Roster:
    return roster.read(ctx)


@operation("transfer.ceilings_needed", writes=True, who=PERSON, before=expire_due)
def ceilings_needed(ctx: Context, items: Iterable[Item], terms: Terms) -> list[Raised]:
    """The least ceilings under which the injected entries would all be live. It changes nothing."""
    with Staging() as staging:
        intake = _receive(ctx, staging, items, terms)
        needs = list(shelving.ceilings_needed(intake, shelving.store(intake)))
    transfer.roll_back(ctx.db)
    return needs


@operation("transfer.take_in", writes=True, who=PERSON, before=expire_due)
def take_in(ctx: Context, items: Iterable[Item], terms: Terms) -> Report:
    """Import the items, which are read once and never held in memory together."""
    with Staging() as staging:
        intake = _receive(ctx, staging, items, terms)
        shelving.fill(intake, shelving.store(intake))
    if terms.dry_run:
        transfer.roll_back(ctx.db)
    else:
        index.catch_up(ctx.db)
    return intake.tally.report().replace(dry_run=terms.dry_run)


def _receive(ctx: Context, staging: Staging, items: Iterable[Item], terms: Terms) -> Intake:
    refitted = put_into_effect(ctx, {**terms.files}).archived if terms.files else []
    intake = Intake(ctx, staging, terms.agent, terms.as_person)
    intake.tally.counts["refitted"] = len(refitted)
    for item in items:
        match item:
            case Entry():
                arrivals.receive(intake, item)
            case Tombstone():
                arrivals.receive_tombstone(intake, item)
            case Letter():
                post.deliver(intake, item)
            case Plan():
                post.file_plan(intake, item)
            case Profile():
                intake.agents[item.name] = roster.record_agent(ctx, item)
            case Rules() | ProjectFile():
                roster.record_text(ctx, item)
            case Skipped():
                intake.tally.skip(item.where, item.why)
    return intake


@operation("transfer.overview", before=expire_due)
def overview(ctx: Context) -> Overview:
    files = projects.approved_texts(ctx.db, ctx.project.id)
    agents = _exported(ctx)
    return Overview(
        project=ctx.project.name,
        profiles=[roster.to_profile(ctx, agent, files) for agent in agents],
        rules=files.get(layout.RULES, ""),
        config=files[layout.CONFIG] if _exports_everything(ctx) else None,
        plans=[
            post.to_record(plan, agent.name) for agent in agents for plan in plans.of_agent(ctx.db, agent.id)
        ],
    )


@operation("transfer.notes_page", before=expire_due)
def notes_page(ctx: Context, after: int) -> Page:
    """Entries in the order written, and a tombstone for each note that was erased."""
    shared = [scope for scope in scopes.with_every_branch(ctx) if not scopes.agent_of(ctx, scope)]
    found = transfer.notes_after(ctx.db, [*map(scopes.of_agent, _exported(ctx)), *shared], after, PAGE)
    items: list[Item] = [
        Tombstone(note.origin or note.id) if note.state == ERASED else conversion.to_entry(ctx, note)
        for note in found
    ]
    return Page(items, found[-1].seq if len(found) == PAGE else None)


@operation("transfer.mail_page")
def mail_page(ctx: Context, after: int) -> Page:
    party = None if _exports_everything(ctx) else ctx.agent.name
    found = transfer.messages_after(ctx.db, ctx.project.id, party, after, PAGE)
    return Page(list(map(post.to_letter, found)), found[-1].seq if len(found) == PAGE else None)


def _exports_everything(ctx: Context) -> bool:
    return ctx.author.is_person and not ctx.hints.chosen


def _exported(ctx: Context) -> list[Agent]:
    return ctx.agents if _exports_everything(ctx) else [ctx.agent]
