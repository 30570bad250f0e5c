"""Mail as an agent reads it. A message's every line is quoted, so it can pass for nothing but a message."""

from __future__ import annotations

from nafuda.backend.context import Context
from nafuda.base import clock
from nafuda.base.text import clip, escape_labels, first_lines, one_line, quote_lines, size
from nafuda.store import messages
from nafuda.store.messages import Message

_SUBJECT_BYTES = 70
_MIN_LINE = 30  # bytes; tells how many messages could possibly fit


def summary(ctx: Context) -> str:
    """For the briefing: how many are unread, and the first subjects."""
    ceiling = ctx.settings.number("ceilings.mail")
    total = messages.count_unread(ctx.db, ctx.project.id, ctx.agent.name)
    opening = f"{total} unread; the inbox tool reads them.\n"
    if not total or size(opening) > ceiling:
        return ""
    first = messages.unread(ctx.db, ctx.project.id, ctx.agent.name, limit=ceiling // _MIN_LINE)
    lines = [
        f"- [from {message.author}] {escape_labels(clip(message.subject, _SUBJECT_BYTES))}\n"
        for message in first
    ]
    return opening + first_lines(lines, total, ceiling - size(opening))


def whole(message: Message) -> str:
    first_line = one_line(message.text.partition("\n")[0])
    opens_with_subject = first_line.startswith(message.subject.removesuffix("…"))
    text = message.text if opens_with_subject else f"{message.subject}\n{message.text}"
    heading = f"[{message.id} {message.kind} from {message.author}, {clock.day(message.sent_at)}]"
    return f"{heading}\n{quote_lines(text)}\n"


def fitting(mail: list[Message], total: int, room: int) -> tuple[str, list[Message]]:
    """The first messages that fit in `room` bytes and a count of the rest of `total`; and which were given.

    A first message that is too long by itself is cut short, so that it cannot hold up the others.
    """
    room -= size(_rest(total))
    text, given = "", 0
    for message in mail:
        if size(text + (block := whole(message))) > room:
            break
        text, given = text + block, given + 1
    if mail and not given:
        pointer = f"\n(cut short; the inbox tool gives it whole with id={mail[0].id})\n"
        if room < size(pointer) * 3:
            return "", []
        text, given = clip(whole(mail[0]), room - size(pointer)) + pointer, 1
    return text + _rest(total - given), mail[:given]


def _rest(count: int) -> str:
    return f"({count} more unread; the inbox tool reads them)\n" if count else ""
