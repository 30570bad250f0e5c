"""The Python API: the operations, as methods of one caller."""

import os
from collections.abc import Sequence
from datetime import timedelta
from typing import Self

from nafuda.base.arguments import checked
from nafuda.base.environment import claim_of_process
from nafuda.briefing.assembly import Briefing
from nafuda.fleet.mail import Letter
from nafuda.link import skills
from nafuda.link.connection import Link, connect
from nafuda.memory.writing import Draft
from nafuda.ops import agents, mail, notes, plans
from nafuda.ops.agents import Identity
from nafuda.skills.skill import Match
from nafuda.store.messages import Message
from nafuda.store.notes import Note
from nafuda.store.plans import Plan


@checked
def open(project: str | os.PathLike[str] | None = None, *, agent: str | None = None) -> "Nafuda":
    """Open the project in that folder, or the current one, acting as `agent` if one is given.

    Otherwise the caller is found as for the command line. An agent cannot open another.
    """
    claim = claim_of_process().replace(chosen=agent, acts_as_chosen=True)
    link = connect(None if project is None else os.fspath(project), claim=claim)
    try:
        agents.whoami(link)
    except BaseException:
        link.close()
        raise
    return Nafuda(link)


class Nafuda:
    """One caller in one project, made by `nafuda.open`. Threads may share it.

    Where a method takes a `key`, a note's id will do, and `at` settles a key that several addresses have.
    """

    def __init__(self, link: Link) -> None:
        self._link = link

    def whoami(self) -> Identity:
        return agents.whoami(self._link)

    def brief(self) -> Briefing:
        """What the agent is told at the start of a session."""
        return agents.brief(self._link)

    @checked
    def remember(
        self,
        text: str,
        *,
        key: str | None = None,
        kind: str | None = None,
        at: str | None = None,
        ttl: str | timedelta | None = None,
        cite: str | Sequence[str] | None = None,
        about: str | None = None,
        replaces: str | Sequence[str] | None = None,
        if_version: int | None = None,
    ) -> Note:
        """Write a note, or raise ShelfFull. With `if_version`, raise Conflict if its key has moved on."""
        ttl = f"{ttl.total_seconds():.0f}s" if isinstance(ttl, timedelta) else ttl
        citations = self._link.pin(_several(cite))
        draft = Draft(text, key, kind, at, ttl, about, citations, tuple(_several(replaces)), if_version)
        return notes.remember(self._link, draft).note

    @checked
    def notes(self, *, all: bool = False) -> list[Note]:
        """The live notes, or with `all`, those in every state and of every branch."""
        return notes.notes(self._link, everything=all)

    @checked
    def recall(self, query: str, *, limit: int = 10, history: bool = False) -> list[Note]:
        """Live and archived notes, best first; with `history`, void and withheld ones too."""
        return notes.recall(self._link, query, limit=limit, history=history, bounded=False)

    @checked
    def history(self, key: str, *, at: str | None = None) -> list[Note]:
        """Every version of a key, oldest first."""
        return notes.history(self._link, key, at=at)

    @checked
    def keep(self, key: str, *, at: str | None = None) -> Note:
        """Confirm that a note still holds, which renews its lease."""
        return notes.keep(self._link, key, at=at)

    @checked
    def forget(self, key: str, *, at: str | None = None) -> Note:
        """Make a note void. It can be restored."""
        return notes.forget(self._link, key, at=at)

    @checked
    def restore(self, key: str, *, at: str | None = None) -> Note:
        """Make an archived or void note live again, or raise ShelfFull."""
        return notes.restore(self._link, key, at=at)

    @checked
    def match_skills(self, prompt: str) -> list[Match]:
        """At most three skills that fit the prompt, best first."""
        return skills.library(self._link).match(prompt)

    @checked
    def send(
        self,
        to: str,
        text: str,
        *,
        subject: str | None = None,
        kind: str | None = None,
        wake: bool = False,
        id: str | None = None,
    ) -> Message:
        """Send to an agent, "human" or "all" (which gives the first copy). The same `id` sends once."""
        return mail.send(self._link, Letter(text, to, subject, kind, wake, id)).messages[0]

    @checked
    def reply(self, id: str, text: str, *, wake: bool = False) -> Message:
        """Answer a message in its thread, and mark it as read."""
        return mail.send(self._link, Letter(text, wake=wake, reply_to=id)).messages[0]

    @checked
    def inbox(self, *, all: bool = False) -> list[Message]:
        """The unread messages, oldest first. Listing marks nothing."""
        return mail.inbox(self._link, everything=all)

    @checked
    def read(self, *ids: str) -> list[Message]:
        """Give these messages and mark them as read."""
        return mail.read(self._link, list(ids))

    @checked
    def new_plan(self, goal: str, steps: Sequence[str] = ()) -> Plan:
        return plans.new(self._link, goal, _several(steps))

    def plans(self) -> list[Plan]:
        return plans.listing(self._link)

    @checked
    def add_steps(self, *steps: str, plan: str | None = None) -> Plan:
        return plans.step(self._link, list(steps), plan)

    @checked
    def finish_steps(self, *numbers: int, plan: str | None = None) -> Plan:
        return plans.done(self._link, list(numbers), plan)

    @checked
    def close_plan(self, outcome: str = "", *, plan: str | None = None) -> Plan:
        return plans.close(self._link, outcome, plan)

    def close(self) -> None:
        self._link.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def _several(value: str | Sequence[str] | None) -> list[str]:
    return [value] if isinstance(value, str) else list(value or ())
