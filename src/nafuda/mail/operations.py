"""Operations that send, list and read mail."""

from nafuda.backend.context import Context
from nafuda.backend.operation import operation
from nafuda.base.authors import AGENT
from nafuda.mail import messages, render, unread
from nafuda.mail.messages import NewMessage, SendResult
from nafuda.store import messages as stored
from nafuda.store.messages import Message

_MAX_LISTED = 500


@operation("mail.send", writes=True)
def send(ctx: Context, message: NewMessage) -> SendResult:
    """Send a message from the caller."""
    return messages.send(ctx, message)


@operation("mail.inbox")
def inbox(ctx: Context, *, everything: bool = False) -> list[Message]:
    """Return the unread messages in the caller's mailbox, or all of them."""
    select = stored.list_received if everything else stored.list_unread
    return select(ctx.db, ctx.project.id, messages.mailbox(ctx))


@operation("mail.inbox_text")
def inbox_text(ctx: Context, message_id: str | None = None) -> str:
    """Return text for an agent to read: one whole message, or as much unread mail as fits its ceiling."""
    if message_id:
        return render.format_message(messages.find(ctx, message_id))
    mail = stored.list_envelopes(ctx.db, ctx.project.id, messages.mailbox(ctx))
    if ctx.author.type == AGENT:
        mail = unread.filter_visible(ctx, mail)
    first = stored.open_envelopes(ctx.db, mail[:_MAX_LISTED])
    text, _ = render.fit_messages(first, len(mail), ctx.settings.number("ceilings.recall"))
    return text


@operation("mail.read", writes=True)
def read(ctx: Context, ids: list[str]) -> list[Message]:
    """Return these messages, after marking as read those that are addressed to the caller."""
    found = [messages.find(ctx, message_id) for message_id in ids]
    own = [message.id for message in found if message.to == messages.mailbox(ctx)]
    stored.mark_read(ctx.db, own, ctx.now)
    return [messages.find(ctx, message_id) for message_id in ids]
