"""What an operation works with: one transaction, one project, one caller, one moment."""

from __future__ import annotations

from collections.abc import Callable
from typing import Protocol

from nafuda.backend import names
from nafuda.base import clock
from nafuda.base.authors import AGENT, CI, PERSON, Author
from nafuda.base.environment import CallerHints
from nafuda.base.errors import IdentityUnclear, NotAllowed
from nafuda.base.record import Record
from nafuda.base.settings import Settings
from nafuda.git.citations import Citation
from nafuda.store import agents, sessions
from nafuda.store.agents import Agent
from nafuda.store.database import Database
from nafuda.store.projects import Project

HOW_TO_GET_ONE = (
    "Start the client with `nafuda run AGENT`, with NAFUDA_AGENT set, or in a folder that an agent owns, "
    "or set default_agent in .nafuda/config.toml and run `nafuda approve`."
)


class Caller(Record):
    author: Author
    agent: Agent | None  # whose shelves are read and written
    session: str | None = None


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
        hints: CallerHints,
        checkout: CheckoutView,
        folder: str | None,
        caller: Caller | None = None,
    ) -> None:
        """`folder` is where the caller is, from the project's root. `caller` is for one already established."""
        self.db, self.project, self.hints, self.checkout, self.folder = db, project, hints, checkout, folder
        self.now = clock.now()
        self.agents = agents.list_by_project(db, project.id)
        self._caller = caller
        # Work for when this transaction is over: outside any after a commit, in a new one after a refusal.
        self.after_commit: list[Callable[[], object]] = []
        self.after_refusal: list[Callable[[], object]] = []
        self.invalidated: list[str] = []  # the labels of notes that cached briefings must lose after a commit

    @property
    def caller(self) -> Caller:
        """Raises IdentityUnclear or NotAllowed if there is no telling."""
        if self._caller is None:
            self._caller = identify(self)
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
            self.__dict__, _caller=Caller(author, agent), checkout=checkout or self.checkout
        )
        return other


def identify(ctx: Context) -> Caller:
    hints = ctx.hints
    known = [found for session in hints.sessions if (found := sessions.get(ctx.db, ctx.project.id, session))]
    session = known[0].id if known else None
    bound = [agent for agent in ctx.agents if any(agent.id == each.agent for each in known)]
    if hints.is_agent:
        me = _the_agent(ctx, bound)
        if hints.chosen is not None and names.spelled(hints.chosen) != me.name:
            raise NotAllowed(
                f"You are {me.name}, and may not act for {hints.chosen[:80]!r}. Send it mail instead."
            )
        return Caller(Author(AGENT, me.name), me, session)
    outsider = CI if hints.in_ci else PERSON
    if hints.chosen is None:  # an empty name, as from an unset variable, is an unknown one
        return Caller(outsider, agent_of_folder(ctx))
    chosen = names.find(ctx.agents, hints.chosen, IdentityUnclear)
    return Caller(Author(AGENT, chosen.name) if hints.acts_as_chosen else outsider, chosen)


def _the_agent(ctx: Context, bound: list[Agent]) -> Agent:
    candidates = {agent.name for agent in bound}
    if ctx.hints.named:
        candidates.add(named_agent(ctx, ctx.hints.named).name)
    if not candidates:
        raise IdentityUnclear(f"This session has no identity. {HOW_TO_GET_ONE}")
    if len(candidates) > 1:
        raise IdentityUnclear(
            f"This session began as {bound[0].name}, but its environment also names "
            f"{min(candidates - {bound[0].name})}. Start a new session with `nafuda run AGENT`."
        )
    return names.find(ctx.agents, candidates.pop(), IdentityUnclear, HOW_TO_GET_ONE)


def named_agent(ctx: Context, name: str) -> Agent:
    advice = "Correct NAFUDA_AGENT, or start the client with `nafuda run AGENT`."
    return names.find(ctx.agents, name, IdentityUnclear, advice)


def agent_of_folder(ctx: Context) -> Agent | None:
    """The owner of the folder that the caller started in, or else the default agent. A tie is nobody."""
    owners = names.owners(ctx.agents, ctx.folder, folder=True) if ctx.folder is not None else []
    default = ctx.project.settings.get("default_agent")
    if len(owners) == 1:
        return owners[0]
    return next((agent for agent in owners or ctx.team if agent.name == default), None)


def chosen_agent(ctx: Context, name: str | None) -> Agent | None:
    """The agent that is named here or by --agent. None is the whole fleet, whatever the folder."""
    name = name or ctx.hints.chosen
    return names.find(ctx.agents, name) if name else None
