"""What an operation works with: one transaction, one project, one caller and one moment."""

from collections.abc import Callable
from typing import Protocol

from nafuda.base import clock
from nafuda.base.authors import AGENT, NAFUDA, Author
from nafuda.base.environment import CallerHints
from nafuda.base.errors import IdentityUnclear
from nafuda.base.record import Record
from nafuda.base.settings import Settings
from nafuda.base.variables import getenv
from nafuda.git.citations import Citation
from nafuda.store import agents, projects
from nafuda.store.agents import Agent
from nafuda.store.database import Database
from nafuda.store.projects import Project


class Caller(Record):
    """An identified caller."""

    author: Author
    agent: Agent | None  # whose shelves are read and written
    session: str | None = None


class CheckoutView(Protocol):
    """All that an operation may ask about the caller's files, which can be on another machine."""

    def branch(self) -> str | None: ...
    def base_branch(self, *, prefer_current: bool) -> str | None: ...
    def mark_branch(self) -> str: ...
    def branch_fate(self, name: str, mark: str) -> str: ...
    def holds(self, citation: Citation) -> bool: ...


class Context:
    """The first argument of every operation."""

    is_read_only = False  # the caller's token allows no more than keeping track of its sessions

    def __init__(
        self,
        db: Database,
        project: Project,
        hints: CallerHints,
        checkout: CheckoutView,
        folder: str | None,
        caller: "Caller | Callable[[Context], Caller]",
    ) -> None:
        """`caller` may be a function that identifies one. It is called only if the operation needs to know."""
        self.db = db
        self.project = project
        self.hints = hints
        self.checkout = checkout
        self.folder = folder  # where the caller is, from the project's root
        self.now = clock.now()
        self.agents = agents.list_by_project(db, project.id)  # retired ones too
        self._caller = caller
        self.after_commit: list[Callable[[], object]] = []  # run outside any transaction
        self.after_rollback: list[Callable[[], object]] = []  # run in a new one, if an Error ended this one
        self.overdue: dict[str, str] = {}  # by note id: the state that a pending expiry will give it
        self.invalidated: list[str] = []  # labels of notes to drop from cached briefings after a commit

    @property
    def caller(self) -> Caller:
        """The caller. Raises IdentityUnclear or NotAllowed if it cannot be identified."""
        if not isinstance(self._caller, Caller):
            self._caller = self._caller(self)
        return self._caller

    @property
    def author(self) -> Author:
        return self.caller.author

    @property
    def agent(self) -> Agent:
        """The agent whose shelves the caller works on. Raises IdentityUnclear if there is none."""
        if self.caller.agent is None:
            names = ", ".join(agent.name for agent in self.team)
            choices = names or "there is none yet; see `nafuda agent add`"
            raise IdentityUnclear(f"No one agent owns this folder. Choose one with --agent NAME ({choices}).")
        return self.caller.agent

    @property
    def is_shared(self) -> bool:
        """Whether other people may use this store."""
        return self.db.dialect != "sqlite"

    @property
    def person(self) -> str:
        """Who the caller is, or works for, among the people who share the store. Empty if it is not shared."""
        return getenv("NAFUDA_OWNER").strip() or self.db.person if self.is_shared else ""

    @property
    def team(self) -> list[Agent]:
        """The agents that are not retired."""
        return [agent for agent in self.agents if not agent.retired_at]

    @property
    def settings(self) -> Settings:
        return self.settings_of(self.caller.agent)

    def settings_of(self, agent: Agent | None) -> Settings:
        return Settings(self.project.settings, agent.name if agent else None)

    def with_caller(self, author: Author, agent: Agent | None, session: str | None = None) -> "Context":
        """Return this context with another caller, for nafuda's own work or a person's view of an agent."""
        other = object.__new__(type(self))  # a token's context stays one, with its person and its limits
        vars(other).update(vars(self), _caller=Caller(author, agent, session))
        return other

    def as_agent(self, agent: Agent, session: str | None = None) -> "Context":
        """Return this context with the agent as its caller."""
        return self.with_caller(Author(AGENT, agent.name), agent, session)

    def in_project(self, project_id: str) -> "Context":
        """Return the context for a project: this one, or for another project, one with nafuda as the caller."""
        if project_id == self.project.id or not (project := projects.get(self.db, project_id)):
            return self
        self.db.require_owner_lock(project_id)
        other = self.with_caller(NAFUDA, None)
        other.project, other.agents = project, agents.list_by_project(self.db, project_id)
        return other
