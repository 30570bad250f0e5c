"""Commands on mail."""

from typing import Any

import click

from nafuda.backend.base import Backend
from nafuda.base.text import clip
from nafuda.cli import output
from nafuda.cli.options import TAKES_TEXT, agent_names, text_argument, with_backend
from nafuda.mail import operations as mail
from nafuda.mail.messages import KINDS, NewMessage

_wake = click.option("--wake", is_flag=True, help="Have `nafuda up` start the recipient.")


@click.command(context_settings=TAKES_TEXT)
@click.argument("to", shell_complete=agent_names)
@click.argument("text")
@click.option("--subject", help="By default, the first line.")
@click.option("--kind", type=click.Choice(KINDS, case_sensitive=False), help="By default, task.")
@_wake
@click.option("--id", "once", metavar="KEY", help="Your own id for it. The same id sends once.")
@with_backend(agent=True)
def send(backend: Backend, text: str, **fields: Any) -> None:
    """Send mail to an agent, to human or to all. TEXT "-" reads standard input."""
    sent = mail.send(backend, NewMessage(text_argument(text), **fields))
    output.show(sent, str(sent))


@click.command(context_settings=TAKES_TEXT)
@click.argument("message_id", metavar="ID")
@click.argument("text")
@_wake
@with_backend(agent=True)
def reply(backend: Backend, message_id: str, text: str, wake: bool) -> None:
    """Answer a message in its thread, and mark it as read."""
    sent = mail.send(backend, NewMessage(text_argument(text), wake=wake, reply_to=message_id))
    output.show(sent, str(sent))


@click.command()
@click.option("--all", "everything", is_flag=True, help="The read ones too.")
@with_backend(agent=True)
def inbox(backend: Backend, everything: bool) -> None:
    """List the unread mail. Listing marks nothing."""
    messages = mail.inbox(backend, everything=everything)
    lines = (
        f"{' ' if m.read_at else '*'} {m.id}  {m.sent_at[:16].replace('T', ' ')} UTC  {m.kind:6}  "
        f"{m.author!s:16}  {clip(m.subject, 100)}"
        for m in messages
    )
    output.show(messages, "\n".join(lines) or f"No {'' if everything else 'unread '}mail.")


@click.command()
@click.argument("ids", metavar="ID...", nargs=-1, required=True)
@with_backend(agent=True)
def read(backend: Backend, ids: tuple[str, ...]) -> None:
    """Show messages, and mark them as read."""
    from nafuda.mail import render

    messages = mail.read(backend, list(ids))
    output.show(messages, "\n".join(map(render.format_message, messages)))
