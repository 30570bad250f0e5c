"""Sending and reading mail. The sender is always the caller, never an argument."""

import json
from typing import Any

from nafuda.backend import names
from nafuda.backend.context import Context
from nafuda.base import clock
from nafuda.base.authors import AGENT, NAFUDA, PERSON, SERVICE, Author
from nafuda.base.errors import BadInput, Conflict, NotAllowed, NotFound
from nafuda.base.record import Record
from nafuda.base.secrets import mask
from nafuda.base.text import clip, digest, new_id, one_line, size, storable
from nafuda.mail import chains, wakeups
from nafuda.mail.chains import ChainPosition
from nafuda.store import jobs, key_values, messages, tasks
from nafuda.store.agents import Agent
from nafuda.store.messages import Message

KINDS = ("task", "status", "bug")
EVERYONE = "all"
MAX_MESSAGE_BYTES = 256 * 1024
_MAX_SUBJECT_BYTES = 200
_MAX_KEY_BYTES = 200
_NEW_CHAIN = ChainPosition()


class NewMessage(Record):
    """A message as its sender gives it."""

    text: str
    to: str | None = None  # a reply needs none
    subject: str | None = None
    kind: str | None = None
    wake: bool = False
    idempotency_key: str | None = None  # a second message with the same one is not sent
    reply_to: str | None = None
    after: tuple[str, ...] = ()  # the tasks that must end before the one that this opens may start


class SendResult(Record):
    """The stored copies of a message, one for each recipient, and what its sender should know."""

    messages: list[Message]
    notices: list[str]
    is_duplicate: bool = False  # nothing was sent, and `messages` are those sent before under the same key

    def __str__(self) -> str:
        delivered = ", ".join(f"{message.to} ({message.id})" for message in self.messages)
        if self.is_duplicate:
            return " ".join([*self.notices, f"The earlier copy went to {delivered}."])
        task = self.messages[0].task
        return " ".join([f"Sent to {delivered}{f', in task {task}' if task else ''}.", *self.notices])

    def as_json(self) -> dict[str, Any]:
        delivered = {message.to: message.id for message in self.messages}
        outcome = {"delivered": delivered, "notices": self.notices, "duplicate": self.is_duplicate}
        return self.messages[0].as_json() | outcome


def send(ctx: Context, new: NewMessage, position: ChainPosition = _NEW_CHAIN) -> SendResult:
    """Store a copy of the message for each recipient, and signal the waker if it has work to do.

    A service passes `position` when it reports something that a run may have caused.
    """
    text, secrets = _clean_text(new.text)
    original = find(ctx, new.reply_to) if new.reply_to else None
    recipients = _resolve_recipients(ctx, new.to or (reply_address(ctx, original) if original else ""))
    if new.idempotency_key and (earlier := _find_by_key(ctx, new.idempotency_key)):
        return _report_duplicate(earlier, recipients, text)

    first = _compose(ctx, ctx.author, recipients[0], text, original.thread if original else None).replace(
        kind=_validate_kind(new.kind or ("status" if original else "task")),
        subject=_make_subject(new.subject, text),
        wake=new.wake,
        once=new.idempotency_key or None,
        session=ctx.caller.session,
        **position.fields(),
    )
    first = chains.assign(ctx, first, original, new.after)
    copies = [first, *(first.replace(id=new_id("m"), to=name) for name in recipients[1:])]
    for message in copies:
        _deliver(ctx, message)
    if original and original.to == mailbox(ctx):
        messages.mark_read(ctx.db, [original.id], ctx.now)

    notices = [f"A secret ({', '.join(secrets)}) was masked."] if secrets else []
    if first.wake and first.to != PERSON.name:
        notices += _explain_wake(ctx, copies)
    elif original and original.task and not first.task and ctx.author.is_person:
        notices.append(
            f"Task {original.task} has ended, so nobody is woken. With --wake, a reply opens a new one."
        )
    return SendResult(copies, notices)


def post(ctx: Context, author: Author, to: str, text: str, **fields: Any) -> Message:
    """Send what nafuda itself has written or passes on.

    `fields` are those of a Message. In a task, its thread is by default the one that opened the task.
    """
    task = tasks.get(ctx.db, ctx.project.id, fields.get("task"))
    first = messages.get(ctx.db, ctx.project.id, task.message) if task else None
    message = _compose(ctx, author, to, _clean_text(text)[0], first.thread if first else None)
    message = message.replace(**fields)
    _deliver(ctx, message)
    return message


def _compose(ctx: Context, author: Author, to: str, text: str, thread: str | None) -> Message:
    message_id, subject = new_id("m"), _make_subject(None, text)
    return Message(
        message_id, author.type, author.name, to, "status", subject, text, thread or message_id, ctx.now
    )


def _deliver(ctx: Context, message: Message) -> None:
    messages.insert(ctx.db, ctx.project.id, message)
    woken = [agent.id for agent in ctx.team if message.wake and agent.name == message.to]
    for agent_id in woken:
        jobs.enqueue(ctx.db, agent_id)
    if task := tasks.get(ctx.db, ctx.project.id, message.task):
        agents = tuple(dict.fromkeys([*task.agents, *woken]))
        tasks.save(ctx.db, ctx.project.id, task.replace(agents=agents, is_stale=True))
    if woken or task or message.to == PERSON.name:  # the waker also runs the person's notify command
        wakeups.notify_after_commit(ctx)


def _report_duplicate(earlier: list[Message], recipients: list[str], text: str) -> SendResult:
    first, sent_to = earlier[0], [message.to for message in earlier]
    notice = "It was sent before under this id, and is not sent again."
    if (sent_to, first.text) != (recipients, text):
        notice = (
            f"This was not sent. Its id was used for another message, to {', '.join(sent_to)}: "
            f'"{first.subject}". Give this one a new id.'
        )
    return SendResult(earlier, [notice], is_duplicate=True)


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


def reply_address(ctx: Context, original: Message) -> str:
    """Return who gets a reply. Services read no mail, so a reply to one goes to the person.

    The person's reply to a notice about an agent, or to what a service asked of one, goes to that agent.
    """
    if about := next((agent for agent in ctx.agents if agent.id == original.about), None):
        return about.name
    is_about_services_request = ctx.author.is_person and original.task and original.sender_type == SERVICE
    if original.author == ctx.author or is_about_services_request:
        return original.to
    return original.sender if original.sender_type == AGENT else PERSON.name


def _resolve_recipients(ctx: Context, to: str) -> list[str]:
    wanted = names.normalize(to)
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
        if not chains.involves_client(ctx, tasks.get(ctx.db, ctx.project.id, copies[0].task)):
            _report_stopped_chain(ctx, chains.trace_chain(ctx, copies[0].id))  # or else the task reports it
        return [
            "It wakes nobody: this chain of wake-ups has reached its limit, and the person has been told."
        ]
    recipients = {message.to for message in copies}
    paused = [agent.name for agent in ctx.team if agent.name in recipients and wakeups.is_paused(ctx, agent)]
    command = f"nafuda resume {paused[0] if len(paused) == 1 else 'AGENT'}"
    notices = [f"Wake-ups are paused for {', '.join(paused)} until `{command}`."] if paused else []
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


def _report_stopped_chain(ctx: Context, chain: list[Message]) -> None:
    first, last = chain[0], chain[-1]
    route = " → ".join([first.sender, *(message.to for message in chain)])
    steps = "\n".join(f"{m.id}  {m.sender} → {m.to}: {clip(m.subject, 80)}" for m in chain[-50:])
    text = (
        f"A chain of wake-ups was stopped after {last.hops} hops (wake.hops): {clip(route, 1000)}\n\n{steps}\n\n"
        f'The last message is kept. To go on, run `nafuda send {last.to} "Go on" --wake`.'
    )
    # A chain may branch, and is reported once. The key has no id, since each copy of a message has its own.
    about = next((agent for agent in ctx.team if agent.name == last.to), None)
    notify_person(ctx, text, f"chain {first.thread} {first.sent_at}", about=about, task=last.task)


def notify_person(
    ctx: Context,
    text: str,
    idempotency_key: str | None = None,
    *,
    about: Agent | None = None,
    task: str | None = None,
) -> None:
    """Send the person a status message from nafuda itself. A reply goes to the agent that it is `about`."""
    if not (idempotency_key and _find_by_key(ctx.with_caller(NAFUDA, None), idempotency_key)):
        post(ctx, NAFUDA, PERSON.name, text, once=idempotency_key, about=about and about.id, task=task)


def notify_once(
    ctx: Context,
    topic: str,
    text: str,
    *,
    key: str = "",
    repeat_after: int | None = None,
    about: Agent | None = None,
    task: str | None = None,
) -> None:
    """Notify the person once for each topic and key, or at most once in `repeat_after` seconds."""
    sent_at = json.loads(key_values.get(ctx.db, ctx.project.id, f"told.{topic}") or "{}")
    last = sent_at.get(digest(key))
    if last and (repeat_after is None or clock.age(last, ctx.now) < repeat_after):
        return
    sent_at[digest(key)] = ctx.now
    key_values.put(ctx.db, ctx.project.id, f"told.{topic}", json.dumps(sent_at, separators=(",", ":")))
    notify_person(ctx, text, about=about, task=task)


def clear_notice(ctx: Context, topic: str) -> None:
    """Forget that the person was notified of a problem, so that they are told if it comes back."""
    key_values.delete(ctx.db, ctx.project.id, f"told.{topic}")
