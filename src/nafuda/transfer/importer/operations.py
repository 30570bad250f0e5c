"""The store's side of an import. These operations see only records, never files or formats."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import partial

from nafuda.agents.approvals import apply_changes
from nafuda.backend.context import Context
from nafuda.backend.operation import PERSON, operation
from nafuda.base.record import Record
from nafuda.memory.lifetimes import expire_due
from nafuda.store import imports, transfer
from nafuda.store.staging import Staging
from nafuda.transfer.importer import import_state, mail, notes, tombstones, turns
from nafuda.transfer.importer.context import ImportContext, ImportReport, RaisedCeiling
from nafuda.transfer.importer.import_state import ImportState
from nafuda.transfer.importer.shelf_queue import ShelfQueues
from nafuda.transfer.importer.transaction import ImportTransaction, begin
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
    """Return the project's approved files, and what earlier imports brought. Delete what killed ones left."""
    ctx.after_commit.append(partial(imports.delete_abandoned, ctx.db))
    return import_state.load(ctx)


@operation("transfer.ceilings_needed", writes=True, who=PERSON, before=expire_due)
def ceilings_needed(
    ctx: Context, items: Iterable[TransferItem], options: ImportOptions
) -> list[RaisedCeiling]:
    """Return the lowest ceilings under which the injected entries would all be live, and change nothing."""
    with _import(ctx, items, options) as (importing, queues):
        return list(notes.required_ceilings(importing, queues))


@operation("transfer.take_in", writes=True, who=PERSON, before=expire_due)
def import_items(ctx: Context, items: Iterable[TransferItem], options: ImportOptions) -> ImportReport:
    """Import the items, which are read once and never held in memory together.

    Raises Conflict, with nothing imported, if another import or an erasure gets in its way.
    """
    with _import(ctx, items, options) as (importing, queues):
        notes.fill_shelves(importing, queues)
        if not options.dry_run:
            importing.transaction.keep()
    return importing.tally.report().replace(dry_run=options.dry_run)


@contextmanager
def _import(
    ctx: Context, items: Iterable[TransferItem], options: ImportOptions
) -> Iterator[tuple[ImportContext, ShelfQueues]]:
    """Do all of an import but fill the shelves, and run the block in its last transaction."""
    ctx.db.require_own_transaction()
    with begin(ctx) as transaction, Staging() as staging, Spool() as turn_spool, Spool() as mail_spool:
        displaced = _approve_later(ctx, transaction, options.files) if options.files else 0
        importing = ImportContext(ctx, transaction, staging, options.agent, options.as_person)
        importing.tally.counts["displaced"] = displaced
        for item in items:
            transaction.pause(write=False)
            _stage_item(importing, item, turn_spool, mail_spool)
        transaction.reserve(staging.count() + turn_spool.count)
        queues = notes.insert_staged(importing)
        if turn_spool.count:
            turns.import_turns(importing, turn_spool)
        notes.give_way(importing, transaction.finish())
        mail.store_staged(importing, mail_spool)
        yield importing, queues


def _approve_later(ctx: Context, transaction: ImportTransaction, files: dict[str, str]) -> int:
    """Give the context the agents and settings that the files will bring, and count the notes that they displace."""
    known = {agent.id for agent in ctx.agents}
    with transfer.rolled_back(ctx.db):
        displaced = apply_changes(ctx, {**files}).archived
    for agent in ctx.agents:
        if agent.id not in known:
            transaction.defer(import_state.add_agent, ctx, agent)  # under the id that its notes have
    transaction.defer(apply_changes, ctx, files)
    return len(displaced)


def _stage_item(importing: ImportContext, item: TransferItem, turn_spool: Spool, mail_spool: Spool) -> None:
    """Work out what to do with an item, and write nothing. Turns wait for the notes, since they are linked to them."""
    match item:
        case NoteEntry():
            notes.stage_entry(importing, item)
        case Tombstone():
            tombstones.stage_tombstone(importing, item)
        case TurnEntry() | SessionTombstone():
            turn_spool.add(item)
        case MessageEntry():
            mail.stage_message(importing, item, mail_spool)
        case PlanEntry():
            importing.transaction.defer(mail.import_plan, importing, item)
        case AgentProfile():
            importing.agents[item.name] = import_state.stage_agent(importing.ctx, importing.transaction, item)
        case ProjectRules() | ProjectFile():
            importing.transaction.defer(import_state.record_text, importing.ctx, item)
        case Skipped():
            importing.tally.skip(item.where, item.why)
