"""What a process's variables say about who started it, and which server it uses."""

from nafuda.base.record import Record
from nafuda.base.variables import environ, getenv

# Every client. The name is that of its program, and of its module in nafuda.clients.
# name: (variables that hold the id of its session, other variables that it sets for what it starts)
CLIENTS: dict[str, tuple[tuple[str, ...], tuple[str, ...]]] = {
    "claude": (("CLAUDE_CODE_SESSION_ID",), ("CLAUDECODE", "CLAUDE_CODE_SESSION_ATTENDED")),
    "codex": (("CODEX_SESSION_ID",), ("CODEX_THREAD_ID", "CODEX_SANDBOX")),
    "gemini": (("GEMINI_SESSION_ID",), ("GEMINI_CLI",)),
    "opencode": ((), ("OPENCODE",)),
}
# nafuda's hooks set the first where a client has none of its own.
SESSION_VARIABLES = ("NAFUDA_SESSION", *(name for ids, _ in CLIENTS.values() for name in ids))
CLIENT_VARIABLES = tuple(name for _, others in CLIENTS.values() for name in others)
# These also belong to one session, but do not show that there is one: people set the second themselves.
_OTHER_SESSION_VARIABLES = ("NAFUDA_WOKEN", "CLAUDE_PROJECT_DIR", "CLAUDE_JOB_DIR")


class CallerHints(Record):
    """What the environment and the arguments say about who is calling. The store decides."""

    named: str | None = None  # NAFUDA_AGENT
    sessions: tuple[str, ...] = ()  # more than one when a client was started from another's shell
    in_client: bool = False
    in_ci: bool = False
    chosen: str | None = None  # --agent: whose shelves
    acts_as_chosen: bool = False  # nafuda.open(agent=...) also writes in that agent's name

    @property
    def is_agent(self) -> bool:
        """Whether the caller is an agent. If so, it is never taken for the person."""
        return bool(self.named or self.in_client)


def caller_hints() -> CallerHints:
    """Read the hints from the caller's variables."""
    sessions = tuple(dict.fromkeys(filter(None, map(getenv, SESSION_VARIABLES))))
    return CallerHints(
        named=getenv("NAFUDA_AGENT").strip() or None,
        sessions=sessions,
        in_client=bool(sessions) or any(map(getenv, CLIENT_VARIABLES)),
        in_ci=getenv("CI").lower() not in ("", "0", "false"),
    )


def server_url() -> str:
    """Return NAFUDA_URL, which is empty except in remote mode."""
    return getenv("NAFUDA_URL").strip()


def agent_environment(name: str) -> dict[str, str]:
    """Return the variables for a program started as this agent, without those of the session that starts it."""
    inherited = (*SESSION_VARIABLES, *CLIENT_VARIABLES, *_OTHER_SESSION_VARIABLES)
    return {key: value for key, value in environ().items() if key not in inherited} | {"NAFUDA_AGENT": name}
