"""The Python API: the operations, as methods of one caller."""

import os
from collections.abc import Sequence
from datetime import timedelta
from typing import Self

from nafuda.agents import operations as agents
from nafuda.agents.operations import Identity
from nafuda.backend.base import Backend
from nafuda.backend.connection import connect
from nafuda.base.arguments import check_arguments
from nafuda.base.environment import caller_hints
from nafuda.mail import operations as mail
from nafuda.mail.messages import NewMessage
from nafuda.memory import operations as memory
from nafuda.memory import plans
from nafuda.memory.writing import NewNote
from nafuda.review import operations as review
from nafuda.sessions import deferring
from nafuda.sessions import operations as sessions
from nafuda.sessions.briefing import Briefing
from nafuda.skills import operations as skills
from nafuda.skills.skill import Match
from nafuda.store.messages import Message
from nafuda.store.notes import Note
from nafuda.store.plans import Plan


@check_arguments
def open(project: str | os.PathLike[str] | None = None, *, agent: str | None = None) -> "Nafuda":
    """Open the project in that folder, or the current one, acting as `agent` if one is given.

    Otherwise the caller is found as for the command line. An agent cannot open another.
    """
    hints = caller_hints().replace(chosen=agent, acts_as_chosen=True)
    backend = connect(None if project is None else os.fspath(project), hints=hints)
    backend.prepare = deferring.catch_up
    try:
        agents.whoami(backend)
    except BaseException:
        backend.close()
        raise
    return Nafuda(backend)


class Nafuda:
    """One caller in one project, made by `nafuda.open`. Threads may share it.

    Where a method takes a `key`, a note's id will do, and `at` settles a key that several addresses have.
    """

    def __init__(self, backend: Backend) -> None:
        self._backend = backend

    def whoami(self) -> Identity:
        return agents.whoami(self._backend)

    def brief(self) -> Briefing:
        """Return what the agent is told at the start of a session."""
        return sessions.brief(self._backend)

    @check_arguments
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
        archive: str | Sequence[str] | None = None,
        if_version: int | None = None,
    ) -> Note:
        """Write a note, or raise ShelfFull. With `if_version`, raise Conflict if its key has another version."""
        ttl = f"{ttl.total_seconds():.0f}s" if isinstance(ttl, timedelta) else ttl
        citations = self._backend.pin(_as_list(cite))
        note = NewNote(text, key, kind, at, ttl, about, citations, _as_list(replaces), if_version)
        return memory.remember(self._backend, note.replace(archive=_as_list(archive))).note

    @check_arguments
    def notes(self, *, all: bool = False) -> list[Note]:
        """Return the live notes, or with `all`, those in every state and of every branch."""
        return memory.list_notes(self._backend, everything=all)

    @check_arguments
    def recall(
        self, query: str, *, limit: int = 10, history: bool = False, turns: bool = False, team: bool = False
    ) -> list[Note]:
        """Search the live and archived notes, best first.

        `history` adds void and withheld notes, `turns` adds turns, and `team` searches the teammates' as well.
        """
        return memory.recall(
            self._backend, query, limit=limit, history=history, turns=turns, team=team, bounded=False
        )

    @check_arguments
    def history(self, key: str, *, at: str | None = None) -> list[Note]:
        """Return every version of a key, oldest first."""
        return memory.history(self._backend, key, at=at)

    @check_arguments
    def keep(self, key: str, *, at: str | None = None) -> Note:
        """Confirm that a note still holds, which renews its lease."""
        return review.keep_note(self._backend, key, at=at)

    @check_arguments
    def forget(self, key: str, *, at: str | None = None) -> Note:
        """Make a note void. It can be restored."""
        return memory.forget(self._backend, key, at=at)

    @check_arguments
    def restore(self, key: str, *, at: str | None = None) -> Note:
        """Make an archived or void note live again, or raise ShelfFull."""
        return memory.restore(self._backend, key, at=at)

    @check_arguments
    def match_skills(self, prompt: str) -> list[Match]:
        """Return at most three skills that fit the prompt, best first."""
        return skills.library(self._backend).match(prompt)

    @check_arguments
    def send(
        self,
        to: str,
        text: str,
        *,
        subject: str | None = None,
        kind: str | None = None,
        wake: bool = False,
        id: str | None = None,
        after: Sequence[str] = (),
    ) -> Message:
        """Send to an agent, "human" or "all" (which returns the first copy). The same `id` sends once.

        With `wake` it opens a task, which first waits for the tasks in `after`.
        """
        new = NewMessage(text, to, subject, kind, wake, id, after=tuple(after))
        return mail.send(self._backend, new).messages[0]

    @check_arguments
    def reply(self, id: str, text: str, *, wake: bool = False) -> Message:
        """Answer a message in its thread, and mark it as read."""
        return mail.send(self._backend, NewMessage(text, wake=wake, reply_to=id)).messages[0]

    @check_arguments
    def inbox(self, *, all: bool = False) -> list[Message]:
        """Return the unread messages, oldest first. Listing marks nothing."""
        return mail.inbox(self._backend, everything=all)

    @check_arguments
    def read(self, *ids: str) -> list[Message]:
        """Return these messages and mark them as read."""
        return mail.read(self._backend, list(ids))

    @check_arguments
    def new_plan(self, goal: str, steps: Sequence[str] = ()) -> Plan:
        return plans.create(self._backend, goal, _as_list(steps))

    def plans(self) -> list[Plan]:
        return plans.list_all(self._backend)

    @check_arguments
    def add_steps(self, *steps: str, plan: str | None = None) -> Plan:
        return plans.add_steps(self._backend, list(steps), plan)

    @check_arguments
    def finish_steps(self, *numbers: int, plan: str | None = None) -> Plan:
        return plans.finish_steps(self._backend, list(numbers), plan)

    @check_arguments
    def close_plan(self, outcome: str = "", *, plan: str | None = None) -> Plan:
        return plans.close(self._backend, outcome, plan)

    def close(self) -> None:
        self._backend.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def _as_list(value: str | Sequence[str] | None) -> list[str]:
    return [value] if isinstance(value, str) else list(value or ())
