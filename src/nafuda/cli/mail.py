"""Commands that send and read mail."""

from typing import Any

import click

from nafuda.backend.base import Backend
from nafuda.base.text import clip
from nafuda.cli import output
from nafuda.cli.options import TAKES_TEXT, complete_agent_names, read_text_argument, with_backend
from nafuda.mail import operations as mail
from nafuda.mail import render
from nafuda.mail.messages import KINDS, NewMessage
from nafuda.store.messages import Message
from nafuda.tasks import operations as tasks

_wake_option = click.option("--wake", is_flag=True, help="Have `nafuda up` start the recipient.")


@click.command(context_settings=TAKES_TEXT)
@click.argument("to", shell_complete=complete_agent_names)
@click.argument("text")
@click.option("--subject", help="By default, the first line.")
@click.option("--kind", type=click.Choice(KINDS, case_sensitive=False), help="By default, task.")
@_wake_option
@click.option(
    "--id", "idempotency_key", metavar="KEY", help="An idempotency key: the same one sends only once."
)
@click.option(
    "--after", metavar="TASK", multiple=True, help="Start only once this task has landed or is done."
)
@with_backend(agent=True)
def send(backend: Backend, text: str, **fields: Any) -> None:
    """Send mail to an agent, to human or to all. TEXT "-" reads standard input."""
    sent = mail.send(backend, NewMessage(read_text_argument(text), **fields))
    output.show(sent, str(sent))


@click.command(context_settings=TAKES_TEXT)
@click.argument("message_id", metavar="ID")
@click.argument("text")
@_wake_option
@with_backend(agent=True)
def reply(backend: Backend, message_id: str, text: str, wake: bool) -> None:
    """Answer a message in its thread, and mark it as read.

    Your reply to a task's message goes on with that task, and needs no --wake. ID may also be the task's own.
    """
    if message_id.strip().startswith("t"):
        sent = tasks.reply(backend, message_id, read_text_argument(text))
    else:
        sent = mail.send(backend, NewMessage(read_text_argument(text), wake=wake, reply_to=message_id))
    output.show(sent, str(sent))


@click.command()
@click.option("--all", "everything", is_flag=True, help="The read ones too.")
@with_backend(agent=True)
def inbox(backend: Backend, everything: bool) -> None:
    """List the unread mail. Listing marks nothing."""
    messages = mail.inbox(backend, everything=everything)
    output.show(
        messages, "\n".join(map(_inbox_line, messages)) or f"No {'' if everything else 'unread '}mail."
    )


def _inbox_line(message: Message) -> str:
    task = f"  (task {message.task})" if message.task and message.task not in message.subject else ""
    return (
        f"{' ' if message.read_at else '*'} {message.id}  {output.format_minute(message.sent_at)} UTC  "
        f"{message.kind:6}  {message.author!s:16}  {clip(message.subject, 100)}{task}"
    )


@click.command()
@click.argument("ids", metavar="ID...", nargs=-1, required=True)
@with_backend(agent=True)
def read(backend: Backend, ids: tuple[str, ...]) -> None:
    """Show messages, and mark them as read."""
    messages = mail.read(backend, list(ids))
    output.show(messages, "\n".join(map(render.format_message, messages)))
