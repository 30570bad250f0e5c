"""What every command shares: --json, --project and --agent, and the backend that they select."""

import re
import sys
from collections.abc import Callable
from functools import wraps
from typing import Any, TypeVar

import click

from nafuda.agents import operations as agents
from nafuda.backend.connection import connect
from nafuda.base.environment import caller_hints
from nafuda.base.errors import BadInput, Error, NotAllowed
from nafuda.base.files import decode
from nafuda.cli import output
from nafuda.sessions import deferring

F = TypeVar("F", bound=Callable[..., Any])
# The context settings of a command that takes prose, which may well begin with a dash.
TAKES_TEXT = {"ignore_unknown_options": True}
MAX_STDIN_BYTES = 1024 * 1024


def with_common_options(*, agent: bool) -> Callable[[F], F]:
    """Add --json, --project and perhaps --agent, which are accepted before the command's name or after it."""

    def store_in_context(ctx: click.Context, option: click.Parameter, value: str | None) -> None:
        if value is not None:
            ctx.meta[f"nafuda.{option.name}"] = value

    def decorate(function: F) -> F:
        stored: dict[str, Any] = {"expose_value": False, "callback": store_in_context}
        click.help_option(callback=_show_help)(function)
        click.option("--json", is_flag=True, expose_value=False, help="Print one JSON value.")(function)
        click.option("--project", metavar="DIR", help="The project, from outside it.", **stored)(function)
        if agent:
            about = "The agent to work on; for a person only."
            stored["shell_complete"] = complete_agent_names
            click.option("--agent", metavar="NAME", help=about, **stored)(function)
        return function

    return decorate


def _show_help(ctx: click.Context, _option: click.Parameter, given: bool) -> None:
    if given and not ctx.resilient_parsing:
        output.show({"help": ctx.get_help()}, ctx.get_help())
        ctx.exit()


def with_backend(*, agent: bool = False) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    """Give a command the common options, and a backend as its first argument. Put it just above the `def`."""

    def decorate(function: Callable[..., Any]) -> Callable[..., Any]:
        @with_common_options(agent=agent)
        @wraps(function)
        def wrapper(**arguments: Any) -> Any:
            agent_option = click.get_current_context().meta.get("nafuda.agent")
            with connect(project_option(), hints=caller_hints().replace(chosen=agent_option)) as backend:
                backend.prepare = deferring.catch_up
                return function(backend, **arguments)

        return wrapper

    return decorate


def project_option() -> str | None:
    """Return the value of --project, wherever on the command line it was given."""
    return click.get_current_context().meta.get("nafuda.project")


def refuse_agents() -> None:
    """Raise NotAllowed for an agent, without opening the store: uninstalling must work when it is broken."""
    if caller_hints().is_agent:
        raise NotAllowed("Only a person may do this. Ask the person to run it in their own terminal.")


def complete_agent_names(_ctx: click.Context, _option: click.Parameter, prefix: str) -> list[str]:
    try:
        with connect() as backend:
            return [agent.name for agent in agents.team(backend) if agent.name.startswith(prefix)]
    except Error:
        return []


def read_text_argument(text: str) -> str:
    """Return the argument itself or, for "-", standard input. What looks like an unknown option is refused."""
    ctx = click.get_current_context()  # its object is the whole command line
    if text.startswith("--") and text[2:].replace("-", "").isalpha() and "--" not in (ctx.obj or ()):
        raise click.NoSuchOption(text, ctx=ctx)
    if re.search("[\udc80-\udcff]", text):  # how Python escapes bytes that are not UTF-8
        raise BadInput("The text is not UTF-8. Set the terminal to UTF-8, or convert the text.")
    if text != "-":
        return text
    try:
        data = sys.stdin.buffer.read(MAX_STDIN_BYTES + 1) if sys.stdin else b""
    except OSError as error:
        raise BadInput(
            f"Standard input cannot be read: {error.strerror}. Give the text as an argument."
        ) from None
    if len(data) > MAX_STDIN_BYTES:
        raise BadInput("Standard input is past the limit: a note takes 64 KiB, a message 256 KiB. Give less.")
    return decode(data, "Standard input")
