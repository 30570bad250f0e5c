"""The interface that each client's module implements, and the records that it takes and returns."""

import shlex
from collections.abc import Callable, Iterator
from typing import Any, Literal, Protocol

from nafuda.base.events import Event, Reply
from nafuda.base.record import Record

Json = dict[str, Any]

SERVER = "nafuda"  # the name of the MCP server in every client's settings
COMMENTS, BYTE_ORDER_MARK = "comments", "a byte order mark"
STATUS_LINE = "statusLine"  # Claude Code's setting
HOOK_TIMEOUT_SECONDS = 10  # the client's own limit; the hook gives up by itself well before
# The jobs of hooks that stand beside an event's main one: adding mail and rules to any tool call, waiting for answers,
# and running a turn's checks.
MAIL_JOB, WAIT_JOB, FINISH_JOB = "mail", "wait", "finish"
WAIT_TIMEOUT_SECONDS, FINISH_TIMEOUT_SECONDS = 86_400, 31 * 60


class InstallSpec(Record):
    """What to install in one set of settings: how the client is to start nafuda's hook and MCP server."""

    program: tuple[str, ...]  # the command that starts nafuda
    via: str  # project, user or run
    briefing_bytes: int
    shared: bool = False  # teammates get these settings too
    status_line: bool = False  # in a client that has a status bar
    variables: dict[str, str] | None = None  # of a run: those that say who its session is

    def hook_command(self, client: str, *options: str, job: str = "") -> str:
        """Return the hook's command line, for a shell.

        A job is part of the wiring's name, since a teammate's older nafuda would refuse a new option.
        """
        via = f"{self.via}:{job}" if job else self.via
        return shlex.join([*self.program, "hook", client, "--via", via, *options])

    def server_entry(self) -> Json:
        """Return the MCP server's command, as clients' settings spell it."""
        return {"command": self.program[0], "args": [*self.program[1:], "mcp"]}


class SettingsFile(Record):
    """A file of a client's settings that nafuda adds to."""

    path: str
    # What nafuda adds to a JSON or TOML file; or the whole text of a file that is nafuda's alone.
    entries: Callable[[InstallSpec], Json | str]
    personal: bool = False  # the client itself keeps it out of git
    unreadable_with: tuple[str, ...] = ()  # COMMENTS or BYTE_ORDER_MARK, if the client takes none


class ClientProblem(Record):
    """Something in a client's settings that keeps installed hooks from running. The message gives the fix."""

    message: str
    expected: bool = False  # a step that everyone takes on first use


class Job(Record):
    """A task for a client to do with no person present."""

    folder: str  # where it starts, and all that it may edit
    prompt: str
    commands: tuple[str, ...] = ()  # it may run these, with any further arguments
    arguments: tuple[str, ...] = ()  # more for the client's command line
    readable: tuple[str, ...] = ()  # files outside the folder that it may read, by their absolute paths
    resume: str | None = None  # the id of a session of this client to go on with
    max_cost: float | None = None  # in US dollars, for a client that can enforce it


class Launch(Record):
    """A client's process, ready to be started."""

    command: list[str]
    env: dict[str, str]
    stdin: str = ""


class Outcome(Record):
    """How a job ended. `text` is the last answer, or what went wrong. Tokens and cost are this run's alone."""

    succeeded: bool
    text: str
    session: str = ""
    tokens: int | None = None
    cost: float | None = None  # in US dollars
    rate_limited: bool = False
    unavailable: bool = False  # the model's server failed, or could not be reached
    blocked: bool = False  # a hook stopped the prompt, so no model saw it
    over_budget: bool = False  # the client ended the job at its limit of money
    denied: tuple[str, ...] = ()  # the calls that it refused, such as "Bash: npm install"


class Activity(Record):
    """Something that a job's output shows. `words` are a piece of a message, and a denial has its call's id."""

    kind: Literal["message", "words", "call", "denial", "error"]
    text: str = ""
    id: str = ""
    tool: str = ""
    arguments: Json | None = None


class Client(Protocol):
    """A coding client: its hook protocol, its settings files, and how to start it."""

    TITLE: str
    TESTED_VERSION: str  # the release that the tests run
    CONTEXT_LIMIT: int | None  # the bytes of one hook's context that reach the model whole
    HOOKLESS_OPTIONS: tuple[str, ...]  # options and subcommands with which it would run without nafuda
    SETTINGS_PER_RUN: bool  # if not, a run needs settings files in the folder where it starts
    # What an earlier release did not wire, and what each is for: hooks as EVENT[:JOB], and the server's options.
    ADDED_HOOKS: dict[str, str]
    ADDED_OPTIONS: dict[str, str]
    # What starts a turn in an idle {session} with a {prompt}. Without it, the waiter's exit code does, if anything.
    QUEUE_COMMAND: tuple[str, ...]

    def parse_event(self, payload: Json) -> Event | None:
        """Return the event in a hook's payload, if nafuda has a use for it. Its text and paths are as given."""

    def render_reply(self, payload: Json, event: Event, reply: Reply) -> Json:
        """Return the reply as the hook's output."""

    def sample_payload(self, session: str, folder: str) -> Json:
        """Return a payload that a working hook answers with the briefing."""

    def settings_files(self, root: str | None) -> list[SettingsFile]:
        """Return the settings files of the project at `root`, or with None the user's own. The hooks' is first."""

    def advice(self, root: str) -> list[str]:
        """Return what the person should know after installing: trust steps, and the client's own memory."""

    def find_problems(self, root: str) -> list[ClientProblem]:
        """Return whatever would keep nafuda's hooks from running in this project."""

    def interactive_launch(self, spec: InstallSpec, arguments: list[str]) -> Launch:
        """Return how to start the client for a person. `env` holds only the variables to add.

        The session must get `spec.variables`. Raises BadInput if the arguments' settings would turn hooks off.
        """


class HeadlessClient(Protocol):
    """A coding client with no person present: how to start it on a job, and how to read its output."""

    REPORTS_COST: bool  # in money

    def job_launch(self, spec: InstallSpec, job: Job) -> Launch:
        """Return how to start the client with no person, and the least privilege that the job needs."""

    def parse_outcome(self, exit_code: int, stdout: str, stderr: str) -> Outcome:
        """Return how a job ended, from what the client printed."""

    def parse_activities(self, line: Json) -> Iterator[Activity]:
        """Yield what one line of a job's output shows."""
