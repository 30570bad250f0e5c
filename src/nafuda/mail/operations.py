"""Operations on mail."""

from nafuda.backend.context import Context
from nafuda.backend.operation import operation
from nafuda.mail import messages
from nafuda.mail.messages import NewMessage, Sent
from nafuda.store.messages import Message


@operation("mail.send", writes=True)
def send(ctx: Context, letter: NewMessage) -> Sent:
    return messages.send(ctx, letter)


@operation("mail.inbox")
def inbox(ctx: Context, *, everything: bool = False) -> list[Message]:
    return messages.inbox(ctx, everything=everything)


@operation("mail.inbox_text")
def inbox_text(ctx: Context, message_id: str | None = None) -> str:
    """For an agent to read: its unread mail within its ceiling, or one message whole."""
    from nafuda.mail import render

    if message_id:
        return render.whole(messages.find(ctx, message_id))
    unread = messages.inbox(ctx, everything=False)
    return render.fitting(unread, len(unread), ctx.settings.number("ceilings.recall"))[0]


@operation("mail.read", writes=True)
def read(ctx: Context, ids: list[str]) -> list[Message]:
    return messages.read(ctx, ids)
