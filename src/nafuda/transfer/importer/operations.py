"""The store's side of an import. These operations see only records, never files or formats."""

from collections.abc import Iterable, Iterator

from nafuda.agents.approvals import apply_changes
from nafuda.backend.context import Context
from nafuda.backend.operation import PERSON, operation
from nafuda.base.record import Record
from nafuda.memory.lifetimes import expire_due
from nafuda.store import indexing, transfer
from nafuda.store.staging import Staging
from nafuda.transfer.importer import import_state, mail, notes, tombstones, turns
from nafuda.transfer.importer.context import ImportContext, ImportReport, RaisedCeiling
from nafuda.transfer.importer.import_state import ImportState
from nafuda.transfer.records import (
    AgentProfile,
    MessageEntry,
    NoteEntry,
    PlanEntry,
    ProjectFile,
    ProjectRules,
    SessionTombstone,
    Skipped,
    Tombstone,
    TransferItem,
    TurnEntry,
)
from nafuda.transfer.spool import Spool


class ImportOptions(Record):
    files: dict[str, str]  # files of .nafuda/ to approve before anything else
    agent: str | None = None  # receives every agent's notes
    as_person: bool = False
    dry_run: bool = False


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
        needed = list(notes.required_ceilings(importing, notes.insert_staged(importing)))
    transfer.roll_back(ctx.db)
    return needed


@operation("transfer.take_in", writes=True, who=PERSON, before=expire_due)
def import_items(ctx: Context, items: Iterable[TransferItem], options: ImportOptions) -> ImportReport:
    """Import the items, which are read once and never held in memory together."""
    with Staging() as staging, Spool() as turn_spool:
        importing = _stage_items(ctx, staging, _set_turns_aside(items, turn_spool), options)
        notes.fill_shelves(importing, notes.insert_staged(importing))
        if turn_spool.count:
            turns.import_turns(importing, turn_spool)
    if options.dry_run:
        transfer.roll_back(ctx.db)
    else:
        indexing.catch_up(ctx.db)
    return importing.tally.report().replace(dry_run=options.dry_run)


def _set_turns_aside(items: Iterable[TransferItem], spool: Spool) -> Iterator[TransferItem]:
    """Yield the other items. Turns come last, because they are linked to notes."""
    for item in items:
        if isinstance(item, TurnEntry | SessionTombstone):
            spool.add(item)
        else:
            yield item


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
                notes.stage_entry(importing, item)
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
