"""What every command shares: --json, --project and --agent, and the link that they describe."""

import sys
from collections.abc import Callable
from functools import wraps
from typing import Any, TypeVar

import click

from nafuda.backend.base import Backend
from nafuda.backend.connection import connect
from nafuda.base.environment import caller_hints
from nafuda.base.errors import BadInput, Error, NotAllowed
from nafuda.base.files import decode
from nafuda.cli import output

F = TypeVar("F", bound=Callable[..., Any])
# For a command that takes prose, which may well begin with a dash.
TAKES_TEXT = {"ignore_unknown_options": True}
_MAX_INPUT = 1024 * 1024


def with_common_options(*, agent: bool) -> Callable[[F], F]:
    """They are accepted before the command's name as well as after it."""

    def note_down(ctx: click.Context, option: click.Parameter, value: str | None) -> None:
        if value is not None:
            ctx.meta[f"nafuda.{option.name}"] = value

    def decorate(function: F) -> F:
        noted: dict[str, Any] = {"expose_value": False, "callback": note_down}
        click.help_option(callback=_show_help)(function)
        click.option("--json", is_flag=True, expose_value=False, help="Print one JSON value.")(function)
        click.option("--project", metavar="DIR", help="The project, from outside it.", **noted)(function)
        if agent:
            about = "Work on this agent's notes and mail; for a person only."
            click.option("--agent", metavar="NAME", help=about, shell_complete=agent_names, **noted)(function)
        return function

    return decorate


def _show_help(ctx: click.Context, _option: click.Parameter, asked: bool) -> None:
    if asked and not ctx.resilient_parsing:
        output.show({"help": ctx.get_help()}, ctx.get_help())
        ctx.exit()


def with_backend(*, agent: bool = False) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    """Give a command the common options, and a link as its first argument. Put it just above the `def`."""

    def decorate(function: Callable[..., Any]) -> Callable[..., Any]:
        @with_common_options(agent=agent)
        @wraps(function)
        def with_link(**arguments: Any) -> Any:
            with current_link() as backend:
                return function(backend, **arguments)

        return with_link

    return decorate


def current_link() -> Backend:
    given = click.get_current_context().meta
    return connect(
        given.get("nafuda.project"), hints=caller_hints().replace(chosen=given.get("nafuda.agent"))
    )


def refuse_agents() -> None:
    """For a command that takes nafuda out, and so must work when the store does not."""
    if caller_hints().is_agent:
        raise NotAllowed("Only a person may do this. Ask the person to run it in their own terminal.")


def agent_names(_ctx: click.Context, _option: click.Parameter, typed: str) -> list[str]:
    from nafuda.agents import operations as agents

    try:
        with connect() as backend:
            return [agent.name for agent in agents.team(backend) if agent.name.startswith(typed)]
    except Error:
        return []


def text_argument(text: str) -> str:
    """The text itself, or standard input for "-"."""
    ctx = click.get_current_context()  # its object is the whole command line
    if text.startswith("--") and text[2:].replace("-", "").isalpha() and "--" not in (ctx.obj or ()):
        raise click.NoSuchOption(text, ctx=ctx)
    if any("\udc80" <= letter <= "\udcff" for letter in text):
        raise BadInput("The text is not UTF-8. Set the terminal to UTF-8, or convert the text.")
    if text != "-":
        return text
    try:
        data = sys.stdin.buffer.read(_MAX_INPUT + 1) if sys.stdin else b""
    except OSError as error:
        raise BadInput(
            f"Standard input cannot be read: {error.strerror}. Give the text as an argument."
        ) from None
    if len(data) > _MAX_INPUT:
        raise BadInput("Standard input is past the limit: a note takes 64 KiB, a message 256 KiB. Give less.")
    return decode(data, "Standard input")
