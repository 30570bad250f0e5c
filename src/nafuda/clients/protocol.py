"""What nafuda needs to know of a client, and the records in which a client's module answers."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, Protocol

from nafuda.base.events import Event, Reply
from nafuda.base.record import Record

SERVER = "nafuda"  # the name of the MCP server in every client's settings
HOOK_SECONDS = 10  # the client's own time limit for a hook, which gives up by itself well before


class Hookup(Record):
    """How one set of settings reaches nafuda."""

    program: tuple[str, ...]
    via: str  # project, user or run
    briefing_bytes: int
    shared: bool = False  # teammates get these settings too

    def hook(self, client: str, *options: str) -> str:
        """The hook as a line for the shell."""
        import shlex

        return shlex.join([*self.program, "hook", client, "--via", self.via, *options])

    def server(self) -> dict[str, Any]:
        return {"command": self.program[0], "args": [*self.program[1:], "mcp"]}


class SettingsFile(Record):
    path: str
    # What nafuda adds to a JSON or TOML file; or the whole text of a file that is nafuda's alone.
    entries: Callable[[Hookup], dict[str, Any] | str]
    personal: bool = False  # the client itself keeps it out of git


class Obstacle(Record):
    """Something in a client's settings that keeps wired hooks from running, with its fix."""

    message: str
    expected: bool = False  # a step that everyone takes on first use


class Job(Record):
    """A run that nobody watches."""

    folder: str  # where it starts, and all that it may edit
    prompt: str
    commands: tuple[str, ...] = ()  # it may run these, with any further arguments
    arguments: tuple[str, ...] = ()  # more for the client's command line


class Launch(Record):
    command: list[str]
    env: dict[str, str]
    stdin: str = ""


class Outcome(Record):
    """How a job ended. `text` is the last answer, or what went wrong."""

    succeeded: bool
    text: str
    session: str = ""
    tokens: int | None = None
    cost: float | None = None  # in US dollars
    rate_limited: bool = False
    blocked: bool = False  # a hook stopped the prompt, so no model saw it


Json = dict[str, Any]


class Client(Protocol):
    TITLE: str
    CONTEXT_LIMIT: int | None  # the bytes of one hook's context that reach the model whole
    SKIPS_HOOKS: tuple[str, ...]  # options with which the client would run without nafuda
    WIRED_PER_RUN: bool  # if not, a run needs settings files in the folder where it starts

    def read(self, payload: Json) -> Event | None:
        """The event in a hook's payload, if nafuda has a use for it. Edited paths are as given."""

    def write(self, payload: Json, event: Event, reply: Reply) -> Json:
        """The hook's output."""

    def sample(self, session: str, folder: str) -> Json:
        """A payload to which a working hook answers with the briefing."""

    def settings_files(self, root: str | None) -> list[SettingsFile]:
        """Those of the project at `root`, or with None the user's own."""

    def advice(self, root: str) -> list[str]:
        """What the person should know once it is wired: trust steps, and the client's own memory."""

    def obstacles(self, root: str) -> list[Obstacle]:
        """For `doctor`."""

    def launch(self, hookup: Hookup, arguments: list[str]) -> Launch:
        """The client for a person to use. `env` holds only what is to be added."""

    def wake(self, hookup: Hookup, job: Job) -> Launch:
        """The client with no person and the least privilege that the job needs."""

    def outcome(self, exit_code: int, stdout: str, stderr: str) -> Outcome:
        """Read what a woken client printed."""
