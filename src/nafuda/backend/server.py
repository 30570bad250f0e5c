"""Running operations on a server, for the holder of a token. Every route and tool of `nafuda serve` comes here.

The token is checked inside the operation's own transaction, so nothing is done for one that has been revoked.
"""

from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

from nafuda.backend import tokens, wire
from nafuda.backend.base import Backend
from nafuda.backend.briefing_cache import drop_cached_briefings
from nafuda.backend.context import Context
from nafuda.backend.local import attempt
from nafuda.backend.operation import Operation
from nafuda.backend.pool import Pool
from nafuda.backend.remote_checkout import RemoteCheckout
from nafuda.backend.tokens import TokenContext
from nafuda.backend.validation import Stream
from nafuda.base import jsonlite
from nafuda.base.authors import AGENT, SERVICE
from nafuda.base.environment import CallerHints
from nafuda.base.errors import BadInput, Conflict, Error, IdentityUnclear, NotAllowed
from nafuda.base.events import Event
from nafuda.base.text import digest
from nafuda.git.citations import Citation
from nafuda.store import notes, sessions
from nafuda.store import tokens as store_tokens
from nafuda.store.database import Database, NeedsWrite
from nafuda.store.tokens import Receipt

# These write only the record of the caller's own session, so a read-only token's hooks still brief.
SESSION_KEEPING = ("sessions.handle", "sessions.offer_skills")
MAX_KEY_CHARS = 200
_NO_FILES = (
    "Citations and skills are files in your checkout, which the server does not have. "
    "For them, use `nafuda mcp` or the command line there, with NAFUDA_URL and NAFUDA_TOKEN."
)


class ServerBackend(Backend):
    def __init__(
        self,
        pool: Pool,
        token: str,
        hints: CallerHints,
        *,
        checkout: RemoteCheckout | None = None,
        branch: str | None = None,
        folder: str | None = None,
        project: str | None = None,
        key: str | None = None,
    ) -> None:
        """A caller has a `checkout`, or at most names a `branch`. A write is done once for each `key`."""
        super().__init__("", "", hints)
        self._pool, self._token, self._key = pool, token, key
        self._checkout, self._branch, self._folder, self._project = checkout, branch, folder, project
        self.erased = False  # whether copies of briefings must now go
        self.invalidated: list[str] = []  # and what they must lose otherwise

    @property
    def root(self) -> str:
        raise BadInput(_NO_FILES)

    def pin(self, specs: Sequence[str]) -> tuple[Citation, ...]:
        if specs:
            raise BadInput(_NO_FILES)
        return ()

    def with_project(self, root: str, project: str) -> Backend:
        raise BadInput(_NO_FILES)

    def close(self, *, exiting: bool = False) -> None:
        """It holds a connection only while an operation runs."""

    def run(self, operation: Operation, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        given = [*args, *kwargs.values()]
        event = next((value for value in given if isinstance(value, Event)), None)

        def work(ctx: Any) -> Any:
            _require_rights(ctx, operation, event)
            request = self._fingerprint(operation, args, kwargs)
            return self._once(ctx, request, lambda: self._answered(ctx, operation, args, kwargs))

        def run_as(*, writer: bool) -> Any:
            with self._pool.borrow(write=writer) as db:
                return attempt(db, lambda: self._admit(db, event), writer, work)

        if not operation.writes:
            with suppress(NeedsWrite):
                return run_as(writer=False)
        return run_as(writer=True)

    def _admit(self, db: Database, event: Event | None) -> Context:
        token = tokens.authenticate(db, self._token)
        if self._project not in (None, token.project):
            raise NotAllowed(
                "NAFUDA_TOKEN is for another project than this checkout's. Use a token of this one."
            )
        if self._checkout:
            self._checkout.may_end_branches = not token.read_only
        checkout = self._checkout or _NoCheckout(db, token.project, self._branch)
        hints = self.hints.replace(sessions=(event.session,), in_client=True) if event else self.hints
        return TokenContext(db, token, hints, checkout, self._folder)

    def _answered(
        self, ctx: Context, operation: Operation, args: tuple[Any, ...], kwargs: dict[str, Any]
    ) -> Any:
        """Neither a result nor a refusal may rest on a guess about the checkout."""
        insist = self._checkout.insist if self._checkout else lambda: None
        try:
            result = operation.perform(ctx, args, kwargs)
        except Error:
            insist()
            if ctx.after_rollback:
                ctx.after_rollback.append(insist)
            raise
        insist()
        self.erased |= drop_cached_briefings in ctx.after_commit
        self.invalidated = ctx.invalidated
        return result

    def _fingerprint(self, operation: Operation, args: tuple[Any, ...], kwargs: dict[str, Any]) -> str | None:
        if not (self._key and operation.writes):
            return None
        whole = [value for value in (*args, *kwargs.values()) if not isinstance(value, Stream)]
        return digest(jsonlite.dumps(wire.encode([operation.name, self.hints, self._branch, *whole])))

    def _once(self, ctx: TokenContext, request: str | None, write: Callable[[], Any]) -> Any:
        if request is None or self._key is None:
            return write()
        if receipt := store_tokens.get_receipt(ctx.db, ctx.token.id, self._key):
            return _replayed(receipt, request)
        result = write()
        if ctx.db.writing:  # a dry run has rolled itself back
            answer = jsonlite.dumps(wire.encode(result))
            store_tokens.save_receipt(ctx.db, ctx.token.id, self._key, Receipt(request, answer), ctx.now)
        return result


def _replayed(receipt: Receipt, request: str) -> Any:
    if receipt.answer is None:
        raise Conflict(
            "This write was done already, and its answer has since been erased. Do not send it again."
        )
    if receipt.request != request:
        raise Conflict(
            "This idempotency key was used for a different request. Give each write a key of its own."
        )
    return wire.decode(jsonlite.loads(receipt.answer))


def _require_rights(ctx: TokenContext, operation: Operation, event: Event | None) -> None:
    token = ctx.token
    if (
        token.read_only
        and operation.writes
        and not (operation.session_only or operation.name in SESSION_KEEPING)
    ):
        raise NotAllowed(
            f"This token of {token.name} is read-only. To write, use one made without --read-only."
        )
    if token.type == SERVICE and event:
        raise tokens.no_shelves_error(token)
    if token.type == AGENT:
        # Checked here because operations that are open to anyone touch a session before they ask whose it is.
        found = (sessions.get(ctx.db, token.project, each) for each in ctx.hints.sessions)
        if any(session and session.agent not in (None, token.agent) for session in found):
            raise IdentityUnclear(
                f"This session began as another agent, and the token is for {token.name}. Start a new session."
            )


class _NoCheckout:
    """For a caller with no files: citations are taken to hold, and branches are left as they are."""

    def __init__(self, db: Database, project: str, branch: str | None) -> None:
        self._db, self._project, self._branch = db, project, branch

    def branch(self) -> str | None:
        return self._branch

    def mark_branch(self) -> str:
        return notes.branch_markers(self._db, self._project).get(self._branch or "", "")

    def branch_fate(self, name: str, mark: str) -> str:
        return "open"

    def holds(self, citation: Citation) -> bool:
        return True
