"""Operations on mail."""

from nafuda.fleet import mail
from nafuda.fleet.mail import Letter, Sent
from nafuda.identity.context import Context
from nafuda.ops import operation
from nafuda.store.messages import Message


@operation(writes=True, settles=False)
def send(ctx: Context, letter: Letter) -> Sent:
    return mail.send(ctx, letter)


@operation(settles=False)
def inbox(ctx: Context, *, everything: bool = False) -> list[Message]:
    return mail.inbox(ctx, everything=everything)


@operation(settles=False)
def inbox_text(ctx: Context, message_id: str | None = None) -> str:
    """For an agent to read: its unread mail within its ceiling, or one message whole."""
    from nafuda.briefing import mail_text

    if message_id:
        return mail_text.whole(mail.find(ctx, message_id))
    unread = mail.inbox(ctx, everything=False)
    return mail_text.fitting(unread, len(unread), ctx.settings.number("ceilings.recall"))[0]


@operation(writes=True, settles=False)
def read(ctx: Context, ids: list[str]) -> list[Message]:
    return mail.read(ctx, ids)
