"""The store's side of import and export. These operations see only records, never files or formats."""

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
from nafuda.transfer.exporter import entries
from nafuda.transfer.importer import import_state, insert, mail, resolve, tombstones
from nafuda.transfer.importer.context import ImportContext, ImportReport, RaisedCeiling
from nafuda.transfer.importer.import_state import ImportState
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
    files: dict[str, str]  # files of .nafuda/ to approve before anything else
    agent: str | None = None  # receives every agent's notes
    as_person: bool = False
    dry_run: bool = False


class ExportOverview(Record):
    """All that an export holds besides notes and mail, which come in pages."""

    project: str
    profiles: list[AgentProfile]
    rules: str
    config: str | None  # only for a person who exports every agent
    plans: list[PlanEntry]


class ExportPage(Record):
    items: list[TransferItem]
    after: int | None  # where the next page starts; None after the last


@operation("transfer.survey", who=PERSON)
def get_import_state(ctx: Context) -> ImportState:
    """Return the project's approved files, and what earlier imports brought."""
    return import_state.load(ctx)


@operation("transfer.ceilings_needed", writes=True, who=PERSON, before=expire_due)
def ceilings_needed(
    ctx: Context, items: Iterable[TransferItem], options: ImportOptions
) -> list[RaisedCeiling]:
    """Return the lowest ceilings under which the injected entries would all be live, and change nothing."""
    with Staging() as staging:
        importing = _stage_items(ctx, staging, items, options)
        needed = list(insert.required_ceilings(importing, insert.insert_staged(importing)))
    transfer.roll_back(ctx.db)
    return needed


@operation("transfer.take_in", writes=True, who=PERSON, before=expire_due)
def import_items(ctx: Context, items: Iterable[TransferItem], options: ImportOptions) -> ImportReport:
    """Import the items, which are read once and never held in memory together."""
    with Staging() as staging:
        importing = _stage_items(ctx, staging, items, options)
        insert.fill_shelves(importing, insert.insert_staged(importing))
    if options.dry_run:
        transfer.roll_back(ctx.db)
    else:
        index.catch_up(ctx.db)
    return importing.tally.report().replace(dry_run=options.dry_run)


def _stage_items(
    ctx: Context, staging: Staging, items: Iterable[TransferItem], options: ImportOptions
) -> ImportContext:
    """Stage notes and tombstones, which depend on each other, and store everything else at once."""
    displaced = apply_changes(ctx, {**options.files}).archived if options.files else []
    importing = ImportContext(ctx, staging, options.agent, options.as_person)
    importing.tally.counts["displaced"] = len(displaced)
    for item in items:
        match item:
            case NoteEntry():
                resolve.stage_entry(importing, item)
            case Tombstone():
                tombstones.stage_tombstone(importing, item)
            case MessageEntry():
                mail.import_message(importing, item)
            case PlanEntry():
                mail.import_plan(importing, item)
            case AgentProfile():
                importing.agents[item.name] = import_state.record_agent(ctx, item)
            case ProjectRules() | ProjectFile():
                import_state.record_text(ctx, item)
            case Skipped():
                importing.tally.skip(item.where, item.why)
    return importing


@operation("transfer.overview", before=expire_due)
def export_overview(ctx: Context) -> ExportOverview:
    """Return the agents, rules, settings and plans that the caller may export."""
    files = projects.approved_texts(ctx.db, ctx.project.id)
    agents = _exported_agents(ctx)
    return ExportOverview(
        project=ctx.project.name,
        profiles=[entries.to_profile(ctx, agent, files) for agent in agents],
        rules=files.get(layout.RULES, ""),
        config=files[layout.CONFIG] if _exports_everything(ctx) else None,
        plans=[
            entries.to_plan_entry(plan, agent)
            for agent in agents
            for plan in plans.list_by_agent(ctx.db, agent.id)
        ],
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
    return ExportPage(
        list(map(entries.to_message_entry, page)), page[-1].seq if len(page) == PAGE_SIZE else None
    )


def _exports_everything(ctx: Context) -> bool:
    return ctx.author.is_person and not ctx.hints.chosen


def _exported_agents(ctx: Context) -> list[Agent]:
    return ctx.agents if _exports_everything(ctx) else [ctx.agent]
