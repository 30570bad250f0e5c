"""Sending and reading mail. The sender is always the caller, never an argument.

Messages form chains of wake-ups. Whatever an agent sends during a run, reply or not, is one hop further along
than the message that woke it. The store knows which agents are running, so senders pass nothing on, and a chain
that reaches `wake.hops` wakes nobody else.
"""

import json
from typing import Any

from nafuda.backend import names
from nafuda.backend.context import Context
from nafuda.base import clock
from nafuda.base.authors import AGENT, NAFUDA, PERSON
from nafuda.base.errors import BadInput, Conflict, NotAllowed, NotFound
from nafuda.base.record import Record
from nafuda.base.secrets import mask
from nafuda.base.text import clip, digest, new_id, one_line, size, storable
from nafuda.mail import wakeups
from nafuda.store import jobs, key_values, messages, runs
from nafuda.store.messages import Message

KINDS = ("task", "status", "bug")
EVERYONE = "all"
MAX_MESSAGE_BYTES = 256 * 1024
_MAX_SUBJECT_BYTES = 200
_MAX_KEY_BYTES = 200


class NewMessage(Record):
    """A message as its sender gives it."""

    text: str
    to: str | None = None  # a reply needs none
    subject: str | None = None
    kind: str | None = None
    wake: bool = False
    idempotency_key: str | None = None  # a second message with the same one is not sent
    reply_to: str | None = None


class SendResult(Record):
    """The stored copies of a message, one for each recipient, and what its sender should know."""

    messages: list[Message]
    notices: list[str]

    def __str__(self) -> str:
        delivered = ", ".join(f"{message.to} ({message.id})" for message in self.messages)
        return " ".join([f"Sent to {delivered}.", *self.notices])

    def as_json(self) -> dict[str, Any]:
        delivered = {message.to: message.id for message in self.messages}
        return {**self.messages[0].as_json(), "delivered": delivered, "notices": self.notices}


class ChainPosition(Record):
    """Where a message stands in a chain of wake-ups. The default starts a new chain."""

    cause: str | None = None  # the id of the message before it
    hops: int = 0


def send(ctx: Context, new: NewMessage, chain_position: ChainPosition | None = None) -> SendResult:
    """Store a copy of the message for each recipient, and signal the waker if it has work to do.

    A service passes `chain_position` when it reports something that a run may have caused.
    """
    text, secrets = _clean_text(new.text)
    original = find(ctx, new.reply_to) if new.reply_to else None
    recipients = _resolve_recipients(ctx, new.to or (_reply_address(ctx, original) if original else ""))
    if new.idempotency_key and (earlier := _find_by_key(ctx, new.idempotency_key)):
        return SendResult(earlier, ["It was sent before under this id, and is not sent again."])

    first_id = new_id("m")
    position = chain_position or _current_chain_position(ctx)
    first = Message(
        id=first_id,
        sender_type=ctx.author.type,
        sender=ctx.author.name,
        to=recipients[0],
        kind=_validate_kind(new.kind or ("status" if original else "task")),
        subject=_make_subject(new.subject, text),
        text=text,
        thread=original.thread if original else first_id,
        sent_at=ctx.now,
        wake=new.wake,
        once=new.idempotency_key or None,
        cause=position.cause,
        hops=position.hops,
    )
    copies = [first, *(first.replace(id=new_id("m"), to=name) for name in recipients[1:])]
    for message in copies:
        messages.insert(ctx.db, ctx.project.id, message)
    for agent in ctx.team:
        if new.wake and agent.name in recipients:
            jobs.enqueue(ctx.db, agent.id)
    if original and original.to == mailbox(ctx):
        messages.mark_read(ctx.db, [original.id], ctx.now)
    if new.wake or first.to == PERSON.name:  # the waker also runs the person's notify command
        ctx.after_commit.append(lambda: wakeups.notify(ctx.project.id))

    notices = [f"A secret ({', '.join(secrets)}) was masked."] if secrets else []
    if new.wake and first.to != PERSON.name:
        notices += _explain_wake(ctx, copies)
    return SendResult(copies, notices)


def _clean_text(text: str) -> tuple[str, list[str]]:
    """Return the text with its secrets masked, and the kinds of secret that it had."""
    if len(text) > MAX_MESSAGE_BYTES or size(text) > MAX_MESSAGE_BYTES:
        raise BadInput("A message may have at most 256 KiB. Put the text in a file, and send its path.")
    if not (text := storable(text).replace("\r\n", "\n").strip()):
        raise BadInput("The message is empty. Give its text.")
    return mask(text)


def _validate_kind(kind: str) -> str:
    if kind.lower() not in KINDS:
        raise BadInput(f"{kind[:40]!r} is not a kind of message. Choose one of {', '.join(KINDS)}.")
    return kind.lower()


def _make_subject(subject: str | None, text: str) -> str:
    if subject and subject.strip():
        text = one_line(_clean_text(subject)[0])
    return clip(one_line(text.partition("\n")[0]), _MAX_SUBJECT_BYTES)


def _reply_address(ctx: Context, original: Message) -> str:
    """Return who gets a reply. Services read no mail, so a reply to one goes to the person."""
    if original.author == ctx.author:
        return original.to
    return original.sender if original.sender_type == AGENT else PERSON.name


def _resolve_recipients(ctx: Context, to: str) -> list[str]:
    wanted = to.strip().removeprefix("@").lower()
    if not wanted:
        raise BadInput("The message has no recipient. Name an agent, human or all, or a message to answer.")
    if wanted == PERSON.name:
        return [wanted]
    if wanted != EVERYONE:
        return [names.find(ctx.agents, to, advice="Send to one of them, to human, or to all.").name]
    sender = ctx.author.name if ctx.author.type == AGENT else None
    if others := [agent.name for agent in ctx.team if agent.name != sender]:
        return others
    raise BadInput("There is no other agent to send to. Send it to human, or add an agent.")


def _find_by_key(ctx: Context, idempotency_key: str) -> list[Message]:
    """Return the copies of the message that the caller has already sent under this key, if any."""
    if size(idempotency_key) > _MAX_KEY_BYTES or not idempotency_key.isprintable():
        raise BadInput(
            f"A message's own id is plain text of at most {_MAX_KEY_BYTES} bytes. Give a shorter one."
        )
    earlier = messages.list_by_idempotency_key(ctx.db, ctx.project.id, ctx.author.name, idempotency_key)
    if earlier and earlier[0].author != ctx.author:
        raise Conflict(f"Another sender has used the id {idempotency_key!r}. Choose a different one.")
    return earlier


def _explain_wake(ctx: Context, copies: list[Message]) -> list[str]:
    """Return any known reasons why the wake-up will not come. A stopped chain is also reported to the person."""
    if copies[0].hops >= ctx.settings_of(None).number("wake.hops"):
        _report_stopped_chain(ctx, trace_chain(ctx, copies[0].id))
        return [
            "It wakes nobody: this chain of wake-ups has reached its limit, and the person has been told."
        ]
    recipients = {message.to for message in copies}
    paused = [agent.name for agent in ctx.team if agent.name in recipients and wakeups.is_paused(ctx, agent)]
    notices = [f"Wake-ups are paused for {', '.join(paused)} until `nafuda resume`."] if paused else []
    if not wakeups.is_waker_running(ctx):
        notices.append("No waker is running, so nobody is woken until `nafuda up` is started.")
    return notices


def mailbox(ctx: Context) -> str:
    """Return the name of the mailbox that the caller reads: its own, or that of the agent a person chose."""
    if ctx.hints.chosen:
        return ctx.agent.name
    # People with tokens have names of their own, but share one mailbox.
    return PERSON.name if ctx.author.is_person else ctx.author.name


def find(ctx: Context, message_id: str) -> Message:
    """Return a message. Only its sender, its recipient and the person may see it."""
    message = messages.get(ctx.db, ctx.project.id, storable(message_id).strip())
    if message is None:
        raise NotFound(f"There is no message {message_id[:80]!r}. `nafuda inbox --all` lists the ids.")
    if not (ctx.author.is_person or message.to == mailbox(ctx) or message.author == ctx.author):
        raise NotAllowed(f"The message {message.id} is for {message.to}. Ask them for what you need of it.")
    return message


def trace_chain(ctx: Context, message_id: str | None) -> list[Message]:
    """Return the messages of a chain, from the one that began it to this one."""
    chain = []
    while message_id and (message := messages.get(ctx.db, ctx.project.id, message_id)):
        chain.append(message)
        message_id = message.cause
    return chain[::-1]


def _current_chain_position(ctx: Context) -> ChainPosition:
    if ctx.author.type == AGENT:
        for run in runs.list_running(ctx.db, ctx.project.id):
            if run.agent == ctx.agent.id:
                return ChainPosition(run.cause, run.hops + 1)
    return ChainPosition()


def _report_stopped_chain(ctx: Context, chain: list[Message]) -> None:
    first, last = chain[0], chain[-1]
    route = " → ".join([first.sender, *(message.to for message in chain)])
    steps = "\n".join(f"{m.id}  {m.sender} → {m.to}: {clip(m.subject, 80)}" for m in chain[-50:])
    text = (
        f"A chain of wake-ups was stopped after {last.hops} hops (wake.hops): {clip(route, 1000)}\n\n{steps}\n\n"
        f'The last message is kept. To go on, run `nafuda send {last.to} "Go on" --wake`.'
    )
    # A chain may branch, and is reported once. The key has no id, since each copy of a message has its own.
    notify_person(ctx, text, idempotency_key=f"chain {first.thread} {first.sent_at}")


def notify_person(ctx: Context, text: str, idempotency_key: str | None = None) -> None:
    """Send the person a status message from nafuda itself."""
    send(
        ctx.with_caller(NAFUDA, None),
        NewMessage(text, to=PERSON.name, kind="status", idempotency_key=idempotency_key),
    )


def notify_once(
    ctx: Context, topic: str, text: str, *, key: str = "", repeat_after: int | None = None
) -> None:
    """Notify the person once for each topic and key, or at most once in `repeat_after` seconds."""
    sent_at = json.loads(key_values.get(ctx.db, ctx.project.id, f"told.{topic}") or "{}")
    last = sent_at.get(digest(key))
    if last and (repeat_after is None or clock.seconds_between(last, ctx.now) < repeat_after):
        return
    sent_at[digest(key)] = ctx.now
    key_values.put(ctx.db, ctx.project.id, f"told.{topic}", json.dumps(sent_at, separators=(",", ":")))
    notify_person(ctx, text)


def clear_notice(ctx: Context, topic: str) -> None:
    """Forget that the person was notified of a problem, so that they are told if it comes back."""
    key_values.delete(ctx.db, ctx.project.id, f"told.{topic}")
