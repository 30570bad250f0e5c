"""Mail between agents, services and the person. The sender is the caller; it is never an argument."""

from __future__ import annotations

from typing import Any

from nafuda.backend import names
from nafuda.backend.context import Context
from nafuda.base.authors import AGENT, NAFUDA, PERSON
from nafuda.base.errors import BadInput, Conflict, NotAllowed, NotFound
from nafuda.base.record import Record
from nafuda.base.text import clip, new_id, one_line, size, storable
from nafuda.mail import chains, pauses, wake_signal
from nafuda.store import jobs, messages
from nafuda.store.messages import Message

KINDS = ("task", "status", "bug")
EVERYONE = "all"
LARGEST_MESSAGE = 256 * 1024
_SUBJECT_BYTES = 200


class NewMessage(Record):
    """A message as its sender gives it."""

    text: str
    to: str | None = None  # a reply needs none
    subject: str | None = None
    kind: str | None = None
    wake: bool = False
    once: str | None = None
    reply_to: str | None = None


class Sent(Record):
    messages: list[Message]  # one for each recipient
    notices: list[str]

    def __str__(self) -> str:
        delivered = ", ".join(f"{message.to} ({message.id})" for message in self.messages)
        return " ".join([f"Sent to {delivered}.", *self.notices])

    def as_json(self) -> dict[str, Any]:
        delivered = {message.to: message.id for message in self.messages}
        return {**self.messages[0].as_json(), "delivered": delivered, "notices": self.notices}


def send(ctx: Context, letter: NewMessage, place: tuple[str | None, int] | None = None) -> Sent:
    """A service gives `place`, the cause and the hops, for news that a run may have brought about."""
    text, secrets = _checked_text(letter.text)
    original = find(ctx, letter.reply_to) if letter.reply_to else None
    recipients = _recipients(ctx, letter.to or (_answer_to(ctx, original) if original else ""))
    if earlier := _sent_before(ctx, letter):
        return Sent(earlier, ["It was sent before under this id, and is not sent again."])
    first_id, (cause, hops) = new_id("m"), place or chains.place(ctx)
    first = Message(
        id=first_id,
        sender_type=ctx.author.type,
        sender=ctx.author.name,
        to=recipients[0],
        kind=_checked_kind(letter.kind or ("status" if original else "task")),
        subject=_subject(letter, text),
        text=text,
        thread=original.thread if original else first_id,
        sent_at=ctx.now,
        wake=letter.wake,
        once=letter.once or None,
        cause=cause,
        hops=hops,
    )
    copies = [first, *(first.replace(id=new_id("m"), to=name) for name in recipients[1:])]
    for message in copies:
        messages.insert(ctx.db, ctx.project.id, message)
    for agent in ctx.team:
        if first.wake and agent.name in recipients:
            jobs.queue(ctx.db, agent.id)
    if original and original.to == address(ctx):
        messages.mark_read(ctx.db, [original.id], ctx.now)
    if first.wake or first.to == PERSON.name:
        ctx.after_commit.append(lambda: wake_signal.ring(ctx.project.id))
    masked = [f"A secret ({', '.join(secrets)}) was masked."] if secrets else []
    return Sent(
        copies, masked + (_about_waking(ctx, copies) if first.wake and first.to != PERSON.name else [])
    )


def _about_waking(ctx: Context, copies: list[Message]) -> list[str]:
    """For the sender: why the wake-up that it asked for is not coming, if that is known already."""
    if copies[0].hops >= ctx.settings_of(None).number("wake.hops"):
        chain = chains.leading_to(ctx, copies[0].id)
        # A chain may branch, and the person hears of it once. Copies of one message differ only in their ids.
        once = f"chain {chain[0].thread} {chain[0].sent_at}"
        send(
            ctx.acting(NAFUDA, None),
            NewMessage(chains.account(chain), to=PERSON.name, kind="status", once=once),
        )
        return [
            "It wakes nobody: this chain of wake-ups has reached its limit, and the person has been told."
        ]
    recipients = {message.to for message in copies}
    paused = [agent.name for agent in ctx.team if agent.name in recipients and pauses.is_paused(ctx, agent)]
    notices = [f"Wake-ups are paused for {', '.join(paused)} until `nafuda resume`."] if paused else []
    if not wake_signal.is_answered(ctx):
        notices.append("No waker is running, so nobody is woken until `nafuda up` is started.")
    return notices


def address(ctx: Context) -> str:
    """Whose mailbox the caller reads: its own, or that of the agent that a person chose."""
    own = PERSON if ctx.author.is_person else ctx.author  # people with tokens have names, and one mailbox
    return ctx.agent.name if ctx.hints.chosen else own.name


def inbox(ctx: Context, *, everything: bool) -> list[Message]:
    listing = messages.received if everything else messages.unread
    return listing(ctx.db, ctx.project.id, address(ctx))


def read(ctx: Context, ids: list[str]) -> list[Message]:
    """Give these messages, and mark as read those that are addressed to the caller."""
    mine = [message.id for message in (find(ctx, each) for each in ids) if message.to == address(ctx)]
    messages.mark_read(ctx.db, mine, ctx.now)
    return [find(ctx, each) for each in ids]


def find(ctx: Context, message_id: str) -> Message:
    message = messages.by_id(ctx.db, ctx.project.id, storable(message_id).strip())
    if message is None:
        raise NotFound(f"There is no message {message_id[:80]!r}. `nafuda inbox --all` lists the ids.")
    if not (ctx.author.is_person or message.to == address(ctx) or message.author == ctx.author):
        raise NotAllowed(f"The message {message.id} is for {message.to}. Ask them for what you need of it.")
    return message


def _answer_to(ctx: Context, original: Message) -> str:
    """A service reads no mail, so the answer to its report goes to the person."""
    if original.author == ctx.author:
        return original.to
    return original.sender if original.sender_type == AGENT else PERSON.name


def _recipients(ctx: Context, to: str) -> list[str]:
    wanted = to.strip().removeprefix("@").lower()
    if not wanted:
        raise BadInput("The message has no recipient. Name an agent, human or all, or a message to answer.")
    if wanted == PERSON.name:
        return [wanted]
    if wanted != EVERYONE:
        return [names.find(ctx.agents, to, advice="Send to one of them, to human, or to all.").name]
    if others := [
        agent.name for agent in ctx.team if (AGENT, agent.name) != (ctx.author.type, ctx.author.name)
    ]:
        return others
    raise BadInput("There is no other agent to send to. Send it to human, or add an agent.")


def _sent_before(ctx: Context, letter: NewMessage) -> list[Message]:
    if not letter.once:
        return []
    if size(letter.once) > _SUBJECT_BYTES or not letter.once.isprintable():
        raise BadInput(
            f"A message's own id is plain text of at most {_SUBJECT_BYTES} bytes. Give a shorter one."
        )
    earlier = messages.sent_once(ctx.db, ctx.project.id, ctx.author.name, letter.once)
    if earlier and earlier[0].author != ctx.author:
        raise Conflict(f"Another sender has used the id {letter.once!r}. Choose a different one.")
    return earlier


def _checked_text(text: str) -> tuple[str, list[str]]:
    from nafuda.base.secrets import mask

    if len(text) > LARGEST_MESSAGE or size(text) > LARGEST_MESSAGE:
        raise BadInput("A message may have at most 256 KiB. Put the text in a file, and send its path.")
    if not (text := storable(text).replace("\r\n", "\n").strip()):
        raise BadInput("The message is empty. Give its text.")
    return mask(text)


def _checked_kind(kind: str) -> str:
    if kind.lower() not in KINDS:
        raise BadInput(f"{kind[:40]!r} is not a kind of message. Choose one of {', '.join(KINDS)}.")
    return kind.lower()


def _subject(letter: NewMessage, text: str) -> str:
    if letter.subject and letter.subject.strip():
        text = one_line(_checked_text(letter.subject)[0])
    return clip(one_line(text.partition("\n")[0]), _SUBJECT_BYTES)
