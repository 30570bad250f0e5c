"""Formatting mail for an agent. Every line of a message is quoted, so it cannot pass for anything else."""

from nafuda.backend.context import Context
from nafuda.base import clock
from nafuda.base.labels import escape_labels
from nafuda.base.text import clip, first_lines, one_line, quote_lines, size
from nafuda.mail import unread
from nafuda.store import messages
from nafuda.store.messages import Message

_MAX_SUBJECT_BYTES = 70
_MIN_LINE_BYTES = 30  # bounds how many messages are worth fetching


def summarize_unread(ctx: Context) -> str:
    """Return the briefing's mail section: the number of unread messages, and some subjects.

    The person's come first, and the newest before the older.
    """
    ceiling = ctx.settings.number("ceilings.mail")
    mail = sorted(unread.list_visible(ctx), key=lambda each: (not each.is_from_person, -each.seq))
    total = len(mail)
    opening = f"{total} unread; the inbox tool reads them.\n"
    if not total or size(opening) > ceiling:
        return ""
    lines = [
        f"- [from {message.author}] {escape_labels(clip(message.subject, _MAX_SUBJECT_BYTES))}\n"
        for message in messages.open_envelopes(ctx.db, mail[: ceiling // _MIN_LINE_BYTES])
    ]
    return opening + first_lines(lines, total, ceiling - size(opening))


def format_message(message: Message, *, with_recipient: bool = False) -> str:
    """Return a whole message: a heading, then its subject and text as a quotation."""
    first_line = one_line(message.text.partition("\n")[0])
    opens_with_subject = first_line.startswith(message.subject.removesuffix("…"))
    text = message.text if opens_with_subject else f"{message.subject}\n{message.text}"
    to = f" to {message.to}" if with_recipient else ""
    heading = f"[{message.id} {message.kind} from {message.author}{to}, {clock.day(message.sent_at)}]"
    return f"{heading}\n{quote_lines(text)}\n"


def fit_messages(mail: list[Message], total: int, max_bytes: int) -> tuple[str, list[Message]]:
    """Format the first messages that fit, and count the rest of `total`. Return the text and those included.

    A first message that is too long by itself is cut short, so that it cannot hold up the others.
    """
    budget = max_bytes - size(_format_remainder(total))
    text, included = "", 0
    for block in map(format_message, mail):
        if size(text + block) > budget:
            break
        text += block
        included += 1
    if mail and not included:
        pointer = f"\n(cut short; the inbox tool gives it whole with id={mail[0].id})\n"
        if budget < size(pointer) * 3:
            return "", []
        text, included = clip(format_message(mail[0]), budget - size(pointer)) + pointer, 1
    return text + _format_remainder(total - included), mail[:included]


def _format_remainder(count: int) -> str:
    return f"({count} more unread; the inbox tool reads them)\n" if count else ""
