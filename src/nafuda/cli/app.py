"""The table of commands, and the one place where a failure becomes a message and an exit code."""

import os
import sys
from importlib import import_module

import click

from nafuda import __version__
from nafuda.base import log
from nafuda.base.errors import BadInput, Error
from nafuda.base.text import did_you_mean
from nafuda.cli import output
from nafuda.cli.options import with_common_options

# For each heading of the help: its commands, each with the module of this package that defines it and the first
# sentence of its docstring. That is repeated here so that `nafuda --help` need not import every command.
SECTIONS = {
    "Set up": {
        "init": ("projects", "Create a project with one agent, and install nafuda in the clients."),
        "adopt": (
            "adoption",
            "Take over the subagents, skills, memory and sessions that the clients have here.",
        ),
        "agent": ("agents", "Add, list, edit, rename and retire agents."),
        "approve": ("approving", "Put changed passports, rules and settings into effect."),
        "rule": ("rules", "Keep rules that fire on a path or a command."),
        "run": ("clients", "Open a client as this agent."),
        "whoami": ("agents", "Show the identity that nafuda sees you as."),
        "doctor": ("clients", "Check the installation, and say how to fix each problem."),
        "uninstall": ("clients", "Remove nafuda from the clients' settings."),
        "demo": ("demo", "Watch scripted agents fix a bug."),
        "completion": ("projects", "Print a script that completes commands and agents' names."),
    },
    "Memory": {
        "brief": ("sessions", "Show an agent's briefing, and how full each part is."),
        "context": ("context", "Count all that a session starts with, and find what could go."),
        "remember": ("memory", "Write a note."),
        "notes": ("memory", "List the live notes."),
        "recall": ("memory", "Search the shelves, the archive and earlier turns."),
        "keep": ("memory", "Confirm that a note still holds, which renews its lease."),
        "forget": ("memory", "Take a note or a turn out of the briefing and of recall."),
        "restore": ("memory", "Make an archived or forgotten note live again."),
        "history": ("memory", "Show each version of a key: who wrote it, and why it left."),
        "skill": ("skills", "Keep procedures that load only when a prompt needs them."),
    },
    "Mail and work": {
        "send": ("mail", "Send mail to an agent, to human or to all."),
        "inbox": ("mail", "List the unread mail."),
        "read": ("mail", "Show messages, and mark them as read."),
        "reply": ("mail", "Answer a message in its thread, and mark it as read."),
        "plan": ("plans", "Keep a goal and its steps."),
        "task": ("tasks", "List, show, retry and drop the work that wake-ups began."),
        "land": ("landing", "Merge tasks into their base, if the result passes the checks."),
        "up": ("runs", "Wake agents, follow logs and run schedules."),
        "status": ("runs", "Show what needs you, and every agent's state, mail and budget."),
        "runs": ("runs", "List the runs, or show one's chain, output and diff."),
        "stop": ("runs", "End a run, or hold a task, and nothing else."),
        "pause": ("runs", "Stop waking one agent, or all."),
        "resume": ("runs", "Resume waking one agent, or all, with their retries reset."),
        "watch": ("watch", "Follow logs, and mail each error to its owner."),
        "audit": ("watch", "Run the checks, and mail new findings to their owners."),
    },
    "Review": {
        "review": ("review", "Go through the notes that need a person's attention."),
        "edit": ("review", "Open the shelves as one Markdown file in $EDITOR."),
        "sessions": ("sessions", "List past sessions, or show one's turns and what it was told."),
    },
    "Move in and out": {
        "import": (
            "transfer",
            "Import notes, transcripts or whole agents, from a file, a folder or an archive.",
        ),
        "export": ("transfer", "Write notes, or the whole project, in nafuda's format or another tool's."),
        "adapter": ("adapters", "Make nafuda another program's memory."),
        "conformance": ("adapters", "Test a memory store, in a throwaway folder."),
        "backup": ("transfer", "Copy the whole store to a file, while agents go on working."),
        "store": ("transfer", "Restore the store, or move it to another database."),
    },
    "Serve": {
        "serve": ("serve", "Serve this machine's store to holders of tokens."),
        "token": ("serve", "Create, list and revoke the tokens for `nafuda serve`."),
        "mcp": ("protocols", "Serve the agents' tools by MCP, over standard input and output."),
        "hook": ("protocols", "Answer a client's hook, whose payload is on standard input."),
        "statusline": ("statusline", "Print one line for Claude Code's status bar."),
    },
}
_MODULES = {name: module for section in SECTIONS.values() for name, (module, _) in section.items()}


class _LazyGroup(click.Group):
    """Imports a command's module only when the command is used."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_MODULES)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _MODULES:
            return None
        members = vars(import_module(f"nafuda.cli.{_MODULES[cmd_name]}")).values()
        commands = {member.name: member for member in members if isinstance(member, click.Command)}
        return commands[cmd_name]

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        if args[0] not in _MODULES and not ctx.resilient_parsing:
            ctx.fail(f"There is no command {args[0][:40]!r}.{did_you_mean(args[0], list(_MODULES))}")
        return super().resolve_command(ctx, args)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        for heading, commands in SECTIONS.items():
            with formatter.section(heading):
                formatter.write_dl([(f"{name:11}", summary) for name, (_, summary) in commands.items()])


def _show_version(ctx: click.Context, _option: click.Parameter, given: bool) -> None:
    if given and not ctx.resilient_parsing:
        output.show({"version": __version__}, f"nafuda {__version__}")
        ctx.exit()


@click.group(cls=_LazyGroup, invoke_without_command=True, context_settings={"max_content_width": 100})
@click.option(
    "--version",
    is_flag=True,
    is_eager=True,
    expose_value=False,
    callback=_show_version,
    help="Show the version.",
)
@with_common_options(agent=True)
def nafuda() -> None:
    """Identity, bounded memory and mail for persistent coding agents. Begin with `nafuda init`."""
    if (ctx := click.get_current_context()).invoked_subcommand is None:
        if output.wants_json():
            ctx.fail("Give a command.")
        click.echo(ctx.get_help())


def run(arguments: list[str]) -> int:
    """Run a command line, and return its exit code."""
    arguments = [_as_utf8(argument) for argument in arguments]
    # --json is found before parsing, so that a usage error is JSON too.
    options = arguments[: arguments.index("--")] if "--" in arguments else arguments
    output.configure(as_json="--json" in options)
    try:
        code = _invoke(arguments)
        sys.stdout.flush()
        return code
    except OSError as error:
        # What is still buffered would fail again at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        if not isinstance(error, BrokenPipeError):
            output.warn(f"nafuda: The output could not be written: {error.strerror}. Send it elsewhere.")
        return 1


def _invoke(arguments: list[str]) -> int:
    try:
        code = nafuda.main(arguments, "nafuda", standalone_mode=False, obj=arguments)
        return code if isinstance(code, int) else 0
    except Error as error:
        return output.report_error(error)
    except click.ClickException as error:
        return output.report_error(_to_bad_input(error))
    except click.Abort:
        output.report_error(Error("Stopped."))
        return 130
    except BrokenPipeError:
        raise
    except OSError as error:
        cause = f"{error.filename or 'A file'}: {error.strerror or error}"
        advice = "Check its path, its permissions and the space on its disk."
        return output.report_error(Error(f"{cause}. {advice}"))
    except Exception as error:
        return output.report_error(_log_internal_error(error))


def _log_internal_error(error: Exception) -> Error:
    """Log where the exception was raised, but not its message, which may quote a note or a secret."""
    import traceback  # slow, and only a bug needs it

    frames = traceback.extract_tb(error.__traceback__)[::-1]
    places = ", from ".join(
        f"{frame.filename.rpartition('/nafuda/')[2]}:{frame.lineno}" for frame in frames[:8]
    )
    log.warn("", f"{type(error).__name__} at {places}", "error")
    return Error(
        f"This is a fault in nafuda ({type(error).__name__}). Please report it, with the last line of {log.path()}."
    )


def _to_bad_input(error: click.ClickException) -> BadInput:
    ctx = getattr(error, "ctx", None)
    if isinstance(error, click.exceptions.NoArgsIsHelpError):
        return BadInput(f"Give a command.\n\n{error.format_message()}")
    return BadInput(f"{error.format_message()} See `{ctx.command_path if ctx else 'nafuda'} --help`.")


def _as_utf8(argument: str) -> str:
    """Read an argument as UTF-8 if it is, whatever the locale says."""
    try:
        return os.fsencode(argument).decode()
    except UnicodeError:
        return argument
