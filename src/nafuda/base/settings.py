"""Every setting of config.toml, with its default. A name's dot separates the table from the key."""

from typing import Any

from nafuda.base import clock

# name: (default, what it sets). An agent may have a value of its own, under [agents.NAME].
PER_AGENT: dict[str, tuple[Any, str]] = {
    "ceilings.identity": (1200, "bytes of the passport and the line on teammates"),
    "ceilings.rules": (1200, "bytes of the project's and the agent's rules"),
    "ceilings.journal": (1000, "bytes of journal entries"),
    "ceilings.facts": (2200, "bytes of the agent's own facts"),
    "ceilings.observations": (700, "bytes of observations"),
    "ceilings.plan": (600, "bytes of the current plan"),
    "ceilings.mail": (300, "bytes of the count and subjects of unread mail"),
    "ceilings.frame": (600, "bytes of headings, instructions and notices"),
    "ceilings.prompt": (2000, "bytes added to one prompt"),
    "ceilings.unasked": (4000, "bytes recalled unasked between two briefings of a session"),
    "ceilings.recall": (4000, "bytes of one answer of `recall` or `inbox` to an agent"),
    "ceilings.context": (
        24000,
        "bytes that a session starts with, whoever loads them; `context --check` fails above it",
    ),
    "when_full.journal": ("roll", "what a full journal does"),
    "when_full.facts": ("refuse", "what a full shelf of the agent's facts does"),
    "when_full.observations": ("refuse", "what a full shelf of observations does"),
    "lease.length": ("28d", "how long a note that no person wrote lasts unless it is kept"),
    "lease.warnings": (3, "sessions that must be warned before a lease lapses"),
    "journal.automatic": (True, "whether each session writes its own journal entry"),
    "recall.unasked": (True, "whether passages from the archive and earlier turns are added to prompts"),
    "reminder.every": (10, "prompts between reminders of name and role; 0 for none"),
    "reminder.tool_calls": (50, "tool calls between those reminders; 0 for none"),
    "rules.check_limit": ("5m", "how long a turn's `before_finish` checks may take together, up to 30m"),
    "skills.folders": ([], "more folders of skills, read in place"),
    "guard.scope": ("deny", "what happens to an edit of a path that another agent owns"),
    "wake.per_agent_hour": (12, "wake-ups of one agent in an hour"),
    "wake.run_limit": ("20m", "how long one run may take"),
    "wake.tries": (3, "runs that are tried for the same mail"),
    "wake.retry_after": ("30s", "the pause after a failed run; it grows with each try"),
    "wake.open_for": ("10m", "how long after its last hook a session counts as open"),
    "wake.worktree": (True, "whether a woken client works in a worktree and on a branch of its own"),
    "wake.allow": ([], "commands that a woken client may run, besides the audits and `land.check`"),
    "wake.client_args": ([], "more arguments for a woken client"),
}
PER_PROJECT: dict[str, tuple[Any, str]] = {
    "id": ("", "the project's id in the store; `init` sets it"),
    "default_agent": ("", "the agent of a session whose folder nobody owns"),
    "notify": ("", "a command that is run when the person gets mail"),
    "ceilings.branch": (400, "bytes of one branch's facts"),
    "ceilings.project": (800, "bytes of the project's facts"),
    "ceilings.global": (400, "bytes of the facts for all projects; the lowest that any project sets holds"),
    "when_full.branch": ("refuse", "what a full shelf of a branch does"),
    "when_full.project": ("refuse", "what the project's full shelf does"),
    "when_full.global": ("refuse", "what the full global shelf does"),
    "recall.semantic": (
        "auto",
        "whether `recall` also uses embeddings; auto means if the extra is installed",
    ),
    "recall.model": ("", "the embedding model's name on the model hub, or its folder"),
    "recall.team": (False, "whether an agent's token may search its teammates' notes and turns on a server"),
    "turns.keep": (
        "90d",
        "how long turns are kept; 0d stores none, as does a shared store unless this is set",
    ),
    "review.every": ("14d", "how long before a review is overdue"),
    "review.tellings": (5000, "how many briefings and additions are kept on record"),
    "wake.hops": (8, "wake-ups in one chain of messages"),
    "wake.per_project_day": (100, "wake-ups in the project in a day"),
    "wake.at_once": (2, "runs at the same time"),
    "wake.usd_per_day": (None, "US dollars that runs may cost in a day, as their clients report it"),
    "wake.usd_per_task": (None, "US dollars that one task's runs may cost"),
    "wake.setup": ("", "a command that prepares a task's worktree, such as `uv sync`"),
    "wake.copy": ([], "ignored files that a worktree needs, such as `.env`; they are never committed"),
    "land.check": ([], "commands that a task must pass to land; if it is not set, those of the audits"),
    "land.auto": (False, "whether `up` lands a ready task by itself, where that is safe"),
    "watch.quiet": ("1h", "how long an incident must stay away before it is reported again"),
    "watches": ([], "logs to follow"),
    "audits": ([], "checks to run"),
    "schedules": ([], "standing tasks"),
}
ALL = PER_PROJECT | PER_AGENT


class Settings:
    """The approved settings, as they apply to one agent or to the project."""

    def __init__(self, values: dict[str, Any], agent: str | None = None) -> None:
        self._values, self._prefix = values, f"agents.{agent}."

    def _get(self, name: str) -> Any:
        return self._values.get(self._prefix + name, self._values.get(name, ALL[name][0]))

    def number(self, name: str) -> int:
        return int(self._get(name))

    def dollars(self, name: str) -> float | None:
        value = self._get(name)
        return None if value is None else float(value)

    def checks(self) -> list[str]:
        """Return the commands that a task must pass to land."""
        return list(self._values.get("land.check", [audit["command"] for audit in self.items("audits")]))

    def text(self, name: str) -> str:
        return str(self._get(name))

    def flag(self, name: str) -> bool:
        return bool(self._get(name))

    def seconds(self, name: str) -> int:
        return clock.parse_duration(self._get(name), allow_zero=True)

    def items(self, name: str) -> list[Any]:
        return list(self._get(name))
