"""Commands that list, write and try rules on a trigger."""

import os

import click

from nafuda.agents import allowlist, approvals, layout
from nafuda.agents import operations as agents
from nafuda.agents.rule_files import Trigger
from nafuda.backend.base import Backend
from nafuda.base.errors import BadInput
from nafuda.base.events import ToolCall
from nafuda.base.files import read_lines
from nafuda.base.text import one_line
from nafuda.cli import output, tables
from nafuda.cli.options import TAKES_TEXT, read_text_argument, with_backend, with_common_options
from nafuda.rules import matching, operations, replies, workflows
from nafuda.store.rules import ACTIONS


@click.group()
@with_common_options(agent=True)
def rule() -> None:
    """Keep rules that fire on a path or a command."""


@rule.command("list")
@with_backend(agent=True)
def list_rules(backend: Backend) -> None:
    """List the rules in effect, and how often each has fired."""
    found = operations.report(backend)
    rows = [
        (
            each.name,
            each.agent or "all",
            "check" if each.before_finish else each.action,
            each.trigger,
            each.fired,
        )
        for each in found
    ]
    empty = "No rules on a trigger yet. Write one with `nafuda rule new`."
    output.show(found)
    tables.show(("name", "for", "action", "trigger", "fired"), rows, empty=empty)
    _warn_of_unapproved(backend)


@rule.command(context_settings=TAKES_TEXT)
@click.argument("name")
@click.argument("text", default="")
@click.option("--path", "paths", metavar="GLOB", multiple=True, help="Fire when such a file is edited.")
@click.option("--command", "commands", metavar="WORDS", multiple=True, help="Fire when this is run.")
@click.option("--matching", metavar="REGEX", default="", help="Fire when new text or a command matches this.")
@click.option(
    "--before-finish", metavar="COMMAND", default="", help="A check for the end of a turn with edits."
)
@click.option("--action", type=click.Choice(ACTIONS, case_sensitive=False), help='By default, "tell".')
@click.option("--from", "source", metavar="FILE:FIRST-LAST", help="Take the text from these lines of a file.")
@with_backend(agent=True)
def new(
    backend: Backend,
    name: str,
    text: str,
    paths: tuple[str, ...],
    commands: tuple[str, ...],
    matching: str,
    before_finish: str,
    action: str | None,
    source: str | None,
) -> None:
    """Write a rule, and put it into effect.

    TEXT is what the agent is told; "-" reads standard input. The rule is the project's, or with --agent one agent's.
    Only a person may do this.
    """
    approvals.confirm_person(backend)
    if not (paths or commands or matching or before_finish):
        raise BadInput("The rule needs a trigger. Give --path, --command, --matching or --before-finish.")
    if text and source:
        raise BadInput("Give the rule's text or --from, not both.")
    agent = agents.whoami(backend).agent if backend.hints.chosen else None
    trigger = Trigger(paths, commands, matching, before_finish, action or "")
    path = workflows.add(
        backend, name, agent, trigger, read_lines(source) if source else read_text_argument(text)
    )
    written = next(each for each in operations.report(backend) if each.path == path)
    output.show(written, f"Wrote {path}. It is in effect.")
    output.say(allowlist.shell_warning(before_finish), color="yellow")


@rule.command("test")
@click.option("--command", metavar="TEXT", default="", help="A shell command.")
@click.option("--path", metavar="FILE", help="A file that is edited.")
@click.option("--text", metavar="TEXT", default="", help="The edit's new text.")
@with_backend(agent=True)
def try_call(backend: Backend, command: str, path: str | None, text: str) -> None:
    """Show the rules that a command or an edit would fire. Nothing is run."""
    if not (command or path):
        raise BadInput("Say what to try, with --command TEXT or --path FILE.")
    call = ToolCall(command, edits=((path, text),) if path else ())
    folder = os.path.join(backend.root, backend.relative_folder(backend.root))
    fired, unchecked = matching.match(operations.list_own(backend), call, backend.root, folder)
    lines = [
        f"{each.name}: {f'runs {each.before_finish}' if each.before_finish else each.action}"
        for each in fired
    ]
    result = [{"name": each.name, "action": each.action} for each in fired if not each.before_finish]
    output.show(result, "\n".join(map(one_line, lines)) or "No rule fires.")
    if unchecked:
        output.warn(replies.unchecked(unchecked))
    _warn_of_unapproved(backend)


def _warn_of_unapproved(backend: Backend) -> None:
    changes = approvals.pending_changes(backend, layout.read_files(backend.root))
    if waiting := [layout.display_path(each.path) for each in changes if layout.parse_rule_path(each.path)]:
        output.say(f"Waiting for `nafuda approve`: {one_line(', '.join(waiting))}", color="yellow")
