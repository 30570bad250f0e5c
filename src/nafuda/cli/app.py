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

# For each heading of the help: its commands, and the module of this package that defines each.
SECTIONS = {
    "Set up": {
        "init": "projects", "agent": "agents", "approve": "projects", "run": "clients", "whoami": "agents",
        "doctor": "clients", "uninstall": "clients", "demo": "demo", "completion": "projects",
    },
    "Memory": {
        "brief": "sessions", "remember": "memory", "notes": "memory", "recall": "memory", "keep": "memory",
        "forget": "memory", "restore": "memory", "history": "memory", "skill": "skills",
    },
    "Mail and work": {
        "send": "mail", "inbox": "mail", "read": "mail", "reply": "mail", "plan": "plans", "up": "runs",
        "status": "runs", "runs": "runs", "pause": "runs", "resume": "runs", "watch": "watch", "audit": "watch",
    },
    "Review": {"review": "review", "edit": "review", "sessions": "sessions"},
    "Move in and out": {
        "import": "transfer", "export": "transfer", "adapter": "adapters", "conformance": "adapters",
        "backup": "transfer", "store": "transfer",
    },
    "Serve": {"serve": "serve", "token": "serve", "mcp": "protocols", "hook": "protocols"},
}  # fmt: skip
_MODULES = {command: module for section in SECTIONS.values() for command, module in section.items()}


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
        for heading, names in SECTIONS.items():
            commands = filter(None, (self.get_command(ctx, name) for name in names))
            with formatter.section(heading):
                formatter.write_dl([(f"{each.name:11}", each.get_short_help_str(80)) for each in commands])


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
