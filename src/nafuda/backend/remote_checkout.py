"""Querying the caller's checkout from a server.

An operation on the server notes each query that the request did not answer, goes on with a harmless guess, and
is then rolled back. The client answers from its own files and calls again. It also caches the queries, and
answers them afresh in its next request, so that a call usually takes one round trip.

A query is the JSON text of an array: its kind, then its arguments. Answers are keyed by its digest.
"""

import json
from collections.abc import Iterable
from typing import Any

from nafuda.backend import wire
from nafuda.backend.briefing_cache import BRIEFINGS
from nafuda.base.text import digest
from nafuda.git.checkout import Checkout
from nafuda.git.citations import Citation

_MAX_CACHED_QUERIES = 200


class UnresolvedQueries(Exception):
    """The operation has been rolled back, and needs the answers to these queries."""

    def __init__(self, queries: list[str]) -> None:
        self.queries = queries


class RemoteCheckout:
    """A server's CheckoutView: the caller's branch, and the answers that came with the request."""

    def __init__(self, branch: str | None, answers: dict[str, str | bool]) -> None:
        self._branch = branch
        self._answers = answers
        self.queries: dict[str, bool] = {}  # each one made so far, and whether it had an answer
        self.may_end_branches = True

    def branch(self) -> str | None:
        return self._branch

    def base_branch(self, *, prefer_current: bool) -> str | None:
        return None  # the sender's branches need not be in the clone where a task runs

    def mark_branch(self) -> str:
        return str(self._query("mark_branch", guess=""))

    def branch_fate(self, name: str, mark: str) -> str:
        if not self.may_end_branches:
            return "open"
        fate = str(self._query("branch_fate", name, mark, guess="open"))
        match fate.split(" "):
            case ["merged" | "deleted"]:
                return fate
            case ["renamed", new_name] if new_name:
                return fate
        return "open"

    def holds(self, citation: Citation) -> bool:
        return bool(self._query("holds", *citation.fields().values(), guess=True))

    def raise_if_unresolved(self) -> None:
        """Raise UnresolvedQueries if anything so far rests on a guess."""
        if unresolved := [query for query, answered in self.queries.items() if not answered]:
            raise UnresolvedQueries(unresolved)

    def _query(self, *parts: object, guess: str | bool) -> str | bool:
        query = wire.dumps(parts)
        self.queries[query] = digest(query) in self._answers
        return self._answers.get(digest(query), guess)


def answer(checkout: Checkout, queries: Iterable[str]) -> dict[str, str | bool]:
    """Answer a server's queries from the caller's files. Raise ValueError for one that is malformed."""
    return {digest(query): _answer_one(checkout, json.loads(query)) for query in queries}


def _answer_one(checkout: Checkout, query: Any) -> str | bool:
    match query:
        case ["mark_branch"]:
            return checkout.mark_branch()
        case ["branch_fate", str(name), str(mark)]:
            return checkout.branch_fate(name, mark)
        case ["holds", str(path), int(first), int(last), str(fingerprint)]:
            return checkout.holds(Citation(path, first, last, fingerprint))
    raise ValueError("not a query about a checkout")


def load_queries(name: str) -> list[str]:
    """Return the queries that the last call of this name made."""
    return BRIEFINGS.read_text(f"{name}-questions").splitlines()


def save_queries(name: str, queries: list[str]) -> None:
    # A query quotes a citation, so it is kept with the briefings, which erasing a note removes.
    BRIEFINGS.write(f"{name}-questions", "\n".join(queries[:_MAX_CACHED_QUERIES]))
