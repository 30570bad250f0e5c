"""Mail and plans, in and out. One that is here already is left as it is, since it may have moved on."""

from nafuda.base.authors import AGENT, HUMAN, PERSON, UNKNOWN
from nafuda.base.text import clip, digest, one_line, size
from nafuda.mail import messages as mail
from nafuda.store import messages, plans, transfer
from nafuda.store.messages import Message
from nafuda.store.plans import Plan, Step
from nafuda.transfer import records, sanitize
from nafuda.transfer.importer.context import KNOWN
from nafuda.transfer.importer.resolve import Intake
from nafuda.transfer.records import MessageEntry


def deliver(intake: Intake, letter: MessageEntry) -> None:
    ctx, message_id = intake.ctx, _message_id(intake, letter.id)
    if messages.get(ctx.db, ctx.project.id, message_id):
        return intake.tally.skip(letter.where, KNOWN)
    if letter.to != PERSON.name and letter.to not in intake.agents:
        return intake.tally.skip(letter.where, "is addressed to no agent of this project")
    if size(letter.text) > mail.MAX_MESSAGE_BYTES:
        return intake.tally.skip(letter.where, "is over the limit of 256 KiB for a message")
    sender, text = sanitize.key(letter.sender) or UNKNOWN, sanitize.prose(letter.text).strip()
    once = sanitize.label(letter.once, 200)
    usual_type = AGENT if sender in intake.agents else HUMAN if sender == PERSON.name else UNKNOWN
    message = Message(
        id=message_id,
        sender_type=letter.sender_type or usual_type,
        sender=sender,
        to=letter.to,
        kind=letter.kind if letter.kind in mail.KINDS else "task",
        subject=clip(one_line(sanitize.prose(letter.subject) or text.partition("\n")[0]), 200),
        text=text,
        thread=_message_id(intake, letter.thread or letter.id),
        sent_at=letter.sent_at or ctx.now,
        read_at=letter.read_at,
        wake=letter.wake,
        once=once,
        cause=letter.cause and _message_id(intake, letter.cause),
        hops=min(max(letter.hops, 0), 2**30),
    )
    if once and any(
        other.to == letter.to
        for other in messages.list_by_idempotency_key(ctx.db, ctx.project.id, sender, once)
    ):
        message = message.replace(once=None)
    messages.insert(ctx.db, ctx.project.id, message)
    intake.tally.counts.update(messages=1, masked=text != letter.text.strip())
    return None


def _message_id(intake: Intake, given: str) -> str:
    """The same at every import: the id itself if it is one of ours and no other project has it."""
    db, project = intake.ctx.db, intake.ctx.project.id
    is_usable = sanitize.OUR_ID.fullmatch(given) and (
        messages.get(db, project, given) or not transfer.has_id(db, "messages", given)
    )
    return given if is_usable else f"m{digest(f'{project} {given}')[:11]}"


def file_plan(intake: Intake, plan: records.PlanEntry) -> None:
    ctx, agent = intake.ctx, intake.agent(plan.agent)
    ids = [*filter(sanitize.OUR_ID.fullmatch, [plan.id]), f"p{digest(f'{agent.id} {plan.id}')[:11]}"]
    steps = (Step(n, one_line(sanitize.prose(step.text)), step.done) for n, step in enumerate(plan.steps, 1))
    stored = Plan(
        id=ids[-1] if transfer.has_id(ctx.db, "plans", ids[0]) else ids[0],
        goal=one_line(sanitize.prose(plan.goal)),
        steps=tuple(steps),
        created_at=plan.created_at or ctx.now,
        closed_at=(plan.closed_at or ctx.now) if plan.closed else None,
    )
    # A plan that went out to another tool and comes back has lost its id on the way.
    is_foreign = len(ids) == 1
    for other in plans.list_by_agent(ctx.db, agent.id):
        if other.id in ids or (is_foreign and other.goal == stored.goal and _texts(stored) <= _texts(other)):
            return intake.tally.skip(plan.where, KNOWN)
    plans.save(ctx.db, agent.id, stored)
    intake.tally.counts["plans"] += 1
    return None


def _texts(plan: Plan) -> set[str]:
    return {step.text for step in plan.steps}


def to_letter(message: Message) -> MessageEntry:
    return MessageEntry(
        **{name: value for name, value in message.fields().items() if name in MessageEntry._fields}
    )


def to_record(plan: Plan, agent: str) -> records.PlanEntry:
    steps = tuple(records.StepEntry(step.text, step.done) for step in plan.steps)
    times = {"created_at": plan.created_at, "closed_at": plan.closed_at}
    return records.PlanEntry(plan.id, agent, plan.goal, "", steps, bool(plan.closed_at), **times)
