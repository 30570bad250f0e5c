"""Operations that move a project's records in and out. They know records, and nothing of files or formats."""

from collections.abc import Iterable

from nafuda.agents import layout
from nafuda.agents.approvals import apply_changes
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
from nafuda.transfer import conversion
from nafuda.transfer.importer import import_state, insert, mail, resolve
from nafuda.transfer.importer.context import ImportReport, Raised
from nafuda.transfer.importer.import_state import Roster
from nafuda.transfer.importer.resolve import Intake
from nafuda.transfer.records import (
    AgentProfile,
    MessageEntry,
    NoteEntry,
    PlanEntry,
    ProjectFile,
    ProjectRules,
    Skipped,
    Tombstone,
    TransferItem,
)

PAGE_SIZE = 2000


class ImportOptions(Record):
    """How an import is to be done."""

    files: dict[str, str]  # of .nafuda/, approved before anything else
    agent: str | None = None  # takes every agent's notes
    as_person: bool = False
    dry_run: bool = False


class Overview(Record):
    """All that an export holds besides notes and mail."""

    project: str
    profiles: list[AgentProfile]
    rules: str
    config: str | None  # only for a person who exports every agent
    plans: list[PlanEntry]


class Page(Record):
    items: list[TransferItem]
    after: int | None  # where the next page starts; None after the last


@operation("transfer.survey", who=PERSON)
def get_import_state(ctx: Context) -> Roster:
    return import_state.read(ctx)


@operation("transfer.ceilings_needed", writes=True, who=PERSON, before=expire_due)
def ceilings_needed(ctx: Context, items: Iterable[TransferItem], terms: ImportOptions) -> list[Raised]:
    """The least ceilings under which the injected entries would all be live. It changes nothing."""
    with Staging() as staging:
        intake = _receive(ctx, staging, items, terms)
        needs = list(insert.ceilings_needed(intake, insert.store(intake)))
    transfer.roll_back(ctx.db)
    return needs


@operation("transfer.take_in", writes=True, who=PERSON, before=expire_due)
def import_items(ctx: Context, items: Iterable[TransferItem], terms: ImportOptions) -> ImportReport:
    """Import the items, which are read once and never held in memory together."""
    with Staging() as staging:
        intake = _receive(ctx, staging, items, terms)
        insert.fill_shelves(intake, insert.store(intake))
    if terms.dry_run:
        transfer.roll_back(ctx.db)
    else:
        index.catch_up(ctx.db)
    return intake.tally.report().replace(dry_run=terms.dry_run)


def _receive(ctx: Context, staging: Staging, items: Iterable[TransferItem], terms: ImportOptions) -> Intake:
    refitted = apply_changes(ctx, {**terms.files}).archived if terms.files else []
    intake = Intake(ctx, staging, terms.agent, terms.as_person)
    intake.tally.counts["refitted"] = len(refitted)
    for item in items:
        match item:
            case NoteEntry():
                resolve.receive(intake, item)
            case Tombstone():
                resolve.receive_tombstone(intake, item)
            case MessageEntry():
                mail.deliver(intake, item)
            case PlanEntry():
                mail.file_plan(intake, item)
            case AgentProfile():
                intake.agents[item.name] = import_state.record_agent(ctx, item)
            case ProjectRules() | ProjectFile():
                import_state.record_text(ctx, item)
            case Skipped():
                intake.tally.skip(item.where, item.why)
    return intake


@operation("transfer.overview", before=expire_due)
def overview(ctx: Context) -> Overview:
    files = projects.approved_texts(ctx.db, ctx.project.id)
    agents = _exported(ctx)
    return Overview(
        project=ctx.project.name,
        profiles=[import_state.to_profile(ctx, agent, files) for agent in agents],
        rules=files.get(layout.RULES, ""),
        config=files[layout.CONFIG] if _exports_everything(ctx) else None,
        plans=[
            mail.to_record(plan, agent.name)
            for agent in agents
            for plan in plans.list_by_agent(ctx.db, agent.id)
        ],
    )


@operation("transfer.notes_page", before=expire_due)
def notes_page(ctx: Context, after: int) -> Page:
    """Entries in the order written, and a tombstone for each note that was erased."""
    shared = [scope for scope in scopes.with_all_branches(ctx) if not scopes.agent_of(ctx, scope)]
    found = transfer.notes_after(ctx.db, [*map(scopes.of_agent, _exported(ctx)), *shared], after, PAGE_SIZE)
    items: list[TransferItem] = [
        Tombstone(note.origin or note.id) if note.state == ERASED else conversion.to_entry(ctx, note)
        for note in found
    ]
    return Page(items, found[-1].seq if len(found) == PAGE_SIZE else None)


@operation("transfer.mail_page")
def mail_page(ctx: Context, after: int) -> Page:
    party = None if _exports_everything(ctx) else ctx.agent.name
    found = transfer.messages_after(ctx.db, ctx.project.id, party, after, PAGE_SIZE)
    return Page(list(map(mail.to_letter, found)), found[-1].seq if len(found) == PAGE_SIZE else None)


def _exports_everything(ctx: Context) -> bool:
    return ctx.author.is_person and not ctx.hints.chosen


def _exported(ctx: Context) -> list[Agent]:
    return ctx.agents if _exports_everything(ctx) else [ctx.agent]
