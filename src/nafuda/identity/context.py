"""What an operation works with: one transaction, one project, one caller, one moment."""

from __future__ import annotations

from nafuda.base import clock
from nafuda.base.errors import IdentityUnclear
from nafuda.base.settings import Settings
from nafuda.identity import callers
from nafuda.store import agents

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Protocol

    from nafuda.base.authors import Author
    from nafuda.base.environment import Claim
    from nafuda.checkout.citations import Citation
    from nafuda.identity.callers import Caller
    from nafuda.store.agents import Agent
    from nafuda.store.database import Database
    from nafuda.store.projects import Project

    class CheckoutView(Protocol):
        """All that an operation may ask about the caller's files, which can be on another machine."""

        def branch(self) -> str | None: ...
        def mark_branch(self) -> str: ...
        def branch_fate(self, name: str, mark: str) -> str: ...
        def holds(self, citation: Citation) -> bool: ...


class Context:
    def __init__(
        self,
        db: Database,
        project: Project,
        claim: Claim,
        checkout: CheckoutView,
        folder: str | None,
        caller: Caller | None = None,
    ) -> None:
        """`folder` is where the caller is, from the project's root. `caller` is for one already established."""
        self.db, self.project, self.claim, self.checkout, self.folder = db, project, claim, checkout, folder
        self.now = clock.now()
        self.agents = agents.of_project(db, project.id)
        self._caller = caller
        # Work for when this transaction is over: outside any after a commit, in a new one after a refusal.
        self.after_commit: list[Callable[[], object]] = []
        self.after_refusal: list[Callable[[], object]] = []
        self.struck: list[str] = []  # the labels of notes that cached briefings must lose after a commit

    @property
    def caller(self) -> Caller:
        """Raises IdentityUnclear or NotAllowed if there is no telling."""
        if self._caller is None:
            self._caller = callers.identify(self)
        return self._caller

    @property
    def author(self) -> Author:
        return self.caller.author

    @property
    def agent(self) -> Agent:
        """The agent whose shelves these are."""
        if self.caller.agent is None:
            names = (
                ", ".join(agent.name for agent in self.team) or "there is none yet; see `nafuda agent add`"
            )
            raise IdentityUnclear(f"No one agent owns this folder. Choose one with --agent NAME ({names}).")
        return self.caller.agent

    @property
    def team(self) -> list[Agent]:
        return [agent for agent in self.agents if not agent.retired_at]

    @property
    def settings(self) -> Settings:
        return self.settings_of(self.caller.agent)

    def settings_of(self, agent: Agent | None) -> Settings:
        return Settings(self.project.settings, agent.name if agent else None)

    def acting(self, author: Author, agent: Agent | None, checkout: CheckoutView | None = None) -> Context:
        """The same transaction under another name, for nafuda's own work and a person's view of an agent."""
        other = Context.__new__(Context)
        other.__dict__.update(
            self.__dict__, _caller=callers.Caller(author, agent), checkout=checkout or self.checkout
        )
        return other
