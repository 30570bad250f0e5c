"""Asking about the caller's checkout from a server.

An operation on the server notes each question that the request did not answer, goes on with a harmless guess,
and is then rolled back. The client answers from its own files and calls again. It also remembers the questions,
and answers them afresh in its next request, so that a call usually takes one round trip.

A question is a method of the checkout and its arguments, as JSON text. Answers are filed under its digest.
"""

from __future__ import annotations

import os
from collections.abc import Iterable
from typing import Any

from nafuda.base import jsonlite
from nafuda.base.home import home, private_folder
from nafuda.base.text import digest
from nafuda.git.checkout import Checkout
from nafuda.git.citations import Citation

_MAX_REMEMBERED = 200
_FOLDER = ("cache", "briefings")  # which erasing a note removes: a question quotes a citation


class UnresolvedQueries(Exception):
    """The operation has been rolled back, and needs the answers to these."""

    def __init__(self, questions: list[str]) -> None:
        self.questions = questions


class RemoteCheckout:
    """The server's view of a checkout: its branch, and the answers that came with the request."""

    def __init__(self, branch: str | None, answers: dict[str, Any]) -> None:
        self._branch, self._answers = branch, answers
        self.asked: dict[str, bool] = {}  # whether each was answered
        self.may_end_branches = True

    def branch(self) -> str | None:
        return self._branch

    def mark_branch(self) -> str:
        return str(self._ask("", "mark_branch"))

    def branch_fate(self, name: str, mark: str) -> str:
        fate = self._ask("open", "branch_fate", name, mark) if self.may_end_branches else "open"
        is_rename = isinstance(fate, str) and fate.startswith("renamed ") and len(fate.split(" ")) == 2
        return fate if fate in ("merged", "deleted") or (is_rename and fate != "renamed ") else "open"

    def holds(self, citation: Citation) -> bool:
        return bool(self._ask(True, "holds", *citation.fields().values()))

    def insist(self) -> None:
        """Raise Unanswered if anything so far rests on a guess."""
        if not all(self.asked.values()):
            raise UnresolvedQueries([question for question, answered in self.asked.items() if not answered])

    def _ask(self, guess: Any, *parts: object) -> Any:
        question = jsonlite.dumps(parts)
        self.asked[question] = digest(question) in self._answers
        return self._answers.get(digest(question), guess)


def answer(checkout: Checkout, questions: Iterable[str]) -> dict[str, Any]:
    """Raises ValueError for a question that is not one."""
    return {digest(question): _answer(checkout, jsonlite.loads(question)) for question in questions}


def _answer(checkout: Checkout, question: Any) -> str | bool:
    match question:
        case ["mark_branch"]:
            return checkout.mark_branch()
        case ["branch_fate", str(name), str(mark)]:
            return checkout.branch_fate(name, mark)
        case ["holds", str(path), int(first), int(last), str(fingerprint)]:
            from nafuda.git.citations import Citation

            return checkout.holds(Citation(path, first, last, fingerprint))
    raise ValueError("not a question about a checkout")


def remembered(name: str) -> list[str]:
    try:
        with open(os.path.join(home(), *_FOLDER, f"{name}-questions"), "rb") as file:
            return file.read().decode("ascii", "replace").splitlines()
    except OSError:
        return []


def remember(name: str, questions: list[str]) -> None:
    from nafuda.base.files import write_atomically

    try:
        path = os.path.join(private_folder(*_FOLDER), f"{name}-questions")
        write_atomically(path, "\n".join(questions[:_MAX_REMEMBERED]))
    except OSError:
        pass  # it only saves a round trip
