"""Importing messages and plans. One that is already here is left as it is, since it may have changed."""

from itertools import islice

from nafuda.backend.context import Context
from nafuda.base.authors import AGENT, HUMAN, PERSON, UNKNOWN
from nafuda.base.text import clip, digest, one_line, size
from nafuda.mail import messages as mail
from nafuda.store import messages, plans, transfer
from nafuda.store.messages import Message
from nafuda.store.plans import Plan, Step
from nafuda.transfer import sanitize
from nafuda.transfer.conversion import MAX_COUNTER, NATIVE_ID
from nafuda.transfer.importer.context import ALREADY_HERE, ImportContext
from nafuda.transfer.records import MessageEntry, PlanEntry
from nafuda.transfer.spool import Spool

_BATCH_SIZE = 200


def stage_message(importing: ImportContext, entry: MessageEntry, later: Spool) -> None:
    """Put the message in the spool as it will be stored, or count it as skipped."""
    ctx, tally = importing.ctx, importing.tally
    message_id = _message_id(ctx, entry.id)
    if messages.get(ctx.db, ctx.project.id, message_id) or importing.staging.is_claimed(
        "messages", message_id
    ):
        tally.skip(entry.where, ALREADY_HERE)
    elif entry.to != PERSON.name and entry.to not in importing.agents:
        tally.skip(entry.where, "is addressed to no agent of this project")
    elif size(entry.text) > mail.MAX_MESSAGE_BYTES:
        tally.skip(entry.where, "is over the limit of 256 KiB for a message")
    else:
        message = _to_message(importing, entry)
        importing.staging.claim("messages", message_id, "")
        later.add(message)
        tally.counts.update(messages=1, masked=message.text != entry.text.strip())


def store_staged(importing: ImportContext, later: Spool) -> None:
    staged = later.of_type(Message)
    while batch := list(islice(staged, _BATCH_SIZE)):
        messages.load(importing.ctx.db, importing.ctx.project.id, batch)


def _to_message(importing: ImportContext, entry: MessageEntry) -> Message:
    ctx = importing.ctx
    sender, text = sanitize.key(entry.sender) or UNKNOWN, sanitize.prose(entry.text).strip()
    inferred_type = AGENT if sender in importing.agents else HUMAN if sender == PERSON.name else UNKNOWN
    once = sanitize.label(entry.once, 200)
    if once and (
        any(
            sent.to == entry.to
            for sent in messages.list_by_idempotency_key(ctx.db, ctx.project.id, sender, once)
        )
        or not importing.staging.claim("once", f"{sender} {entry.to} {once}", entry.id)
    ):
        once = None  # another message has used this idempotency key
    return Message(
        id=_message_id(ctx, entry.id),
        sender_type=entry.sender_type or inferred_type,
        sender=sender,
        to=entry.to,
        kind=entry.kind if entry.kind in mail.KINDS else "task",
        subject=clip(one_line(sanitize.prose(entry.subject) or text.partition("\n")[0]), 200),
        text=text,
        thread=_message_id(ctx, entry.thread or entry.id),
        sent_at=entry.sent_at or ctx.now,
        read_at=entry.read_at,
        wake=entry.wake,
        once=once,
        cause=entry.cause and _message_id(ctx, entry.cause),
        hops=min(max(entry.hops, 0), MAX_COUNTER),
    )


def _message_id(ctx: Context, source_id: str) -> str:
    """Return an id that is the same at every import: the source's, if it is native and no other project's."""
    is_usable = NATIVE_ID.fullmatch(source_id) and (
        messages.get(ctx.db, ctx.project.id, source_id) or not transfer.has_id(ctx.db, "messages", source_id)
    )
    return source_id if is_usable else f"m{digest(f'{ctx.project.id} {source_id}')[:11]}"


def import_plan(importing: ImportContext, entry: PlanEntry) -> None:
    """Store the plan, or count it as skipped."""
    ctx, agent = importing.ctx, importing.agent_for(entry.agent)
    native_id = entry.id if NATIVE_ID.fullmatch(entry.id) else None
    derived_id = f"p{digest(f'{agent.id} {entry.id}')[:11]}"
    plan = Plan(
        id=native_id if native_id and not transfer.has_id(ctx.db, "plans", native_id) else derived_id,
        goal=one_line(sanitize.prose(entry.goal)),
        steps=tuple(
            Step(number, one_line(sanitize.prose(step.text)), step.done)
            for number, step in enumerate(entry.steps, 1)
        ),
        created_at=entry.created_at or ctx.now,
        closed_at=(entry.closed_at or ctx.now) if entry.closed else None,
    )
    # A plan that went out to another tool and comes back has lost its id on the way.
    if any(
        stored.id in (native_id, derived_id) or (not native_id and _covers(stored, plan))
        for stored in plans.list_by_agent(ctx.db, agent.id)
    ):
        importing.tally.skip(entry.where, ALREADY_HERE)
    else:
        plans.save(ctx.db, agent.id, plan)
        importing.tally.counts["plans"] += 1


def _covers(stored: Plan, plan: Plan) -> bool:
    """Return whether a stored plan has this one's goal and all of its steps."""
    stored_steps = {step.text for step in stored.steps}
    return stored.goal == plan.goal and all(step.text in stored_steps for step in plan.steps)
