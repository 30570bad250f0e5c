"""Running operations on a server, for the holder of a token. Every route and tool of `nafuda serve` comes here.

The token is checked inside the operation's own transaction, so nothing is done for one that has been revoked.
"""

from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from typing import Any

from nafuda.backend import receipts, tokens
from nafuda.backend.base import Backend
from nafuda.backend.briefing_cache import drop_cached_briefings
from nafuda.backend.context import Context
from nafuda.backend.local import run_transaction
from nafuda.backend.operation import Operation
from nafuda.backend.pool import Pool
from nafuda.backend.remote_checkout import RemoteCheckout
from nafuda.backend.tokens import Bearer, TokenContext
from nafuda.base.authors import AGENT, SERVICE
from nafuda.base.environment import CallerHints
from nafuda.base.errors import BadInput, Error, IdentityUnclear, NotAllowed
from nafuda.base.events import Event
from nafuda.git.citations import Citation
from nafuda.store import notes, sessions
from nafuda.store.database import Database, NeedsWrite

_NO_FILES = (
    "Citations and skills are files in your checkout, which the server does not have. "
    "For them, use `nafuda mcp` or the command line there, with NAFUDA_URL and NAFUDA_TOKEN."
)


class ServerBackend(Backend):
    """The backend of one HTTP request."""

    def __init__(
        self,
        pool: Pool,
        bearer: Bearer,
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
        self._pool = pool
        self._bearer = bearer
        self._checkout = checkout
        self._branch = branch
        self._folder = folder
        self._project = project
        self._key = key
        self.erased = False  # whether the client must drop its cached briefings
        self.invalidated: list[str] = []  # or else, the labels of the notes that they must lose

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
        """Do nothing: a connection is held only while an operation runs."""

    def run(self, operation: Operation, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        arguments = operation.name_arguments(args, kwargs)
        is_streamed = operation.reads_stream(args, kwargs)
        event = next((value for value in arguments.values() if isinstance(value, Event)), None)

        def work(ctx: TokenContext) -> Any:
            _authorize(ctx, operation, event)
            perform = partial(self._perform, ctx, operation, arguments)
            if not (self._key and operation.writes):
                return perform()
            write = receipts.Write(operation, arguments, self.hints, self._branch)
            return receipts.run_once(ctx, self._key, write, perform)

        def run_alone(db: Database, *, write: bool = True) -> Any:
            make_context = partial(self._make_context, db, event)
            return run_transaction(db, make_context, work, write=write, can_restart=not is_streamed)

        def run_in_group(db: Database) -> tuple[Context, Any]:
            return (ctx := self._make_context(db, event)), work(ctx)

        project, owner = self._bearer.token.project, self._bearer.owner
        # A stream is stored in many transactions, between which the other writers need their connection.
        if is_streamed or not operation.writes:
            with suppress(NeedsWrite), self._pool.borrow(write=False, project=project, owner=owner) as db:
                return run_alone(db, write=operation.writes)
        return self._pool.write(project, owner, run_in_group, run_alone)

    def _make_context(self, db: Database, event: Event | None) -> TokenContext:
        token = tokens.authenticate(db, self._bearer.text)
        if self._project not in (None, token.project):
            raise NotAllowed(
                "NAFUDA_TOKEN is for another project than this checkout's. Use a token of this one."
            )
        if self._checkout:
            self._checkout.may_end_branches = not token.read_only
        checkout = self._checkout or _NoCheckout(db, token.project, self._branch)
        hints = self.hints.replace(sessions=(event.session,), in_client=True) if event else self.hints
        return TokenContext(db, token, hints, checkout, self._folder)

    def _perform(self, ctx: Context, operation: Operation, arguments: dict[str, Any]) -> Any:
        """Run the operation. Neither its result nor its error may rest on a guess about the checkout."""
        try:
            result = operation.perform(ctx, (), arguments)
        except Error:
            self._raise_if_unresolved()
            if ctx.after_rollback:
                ctx.after_rollback.append(self._raise_if_unresolved)
            raise
        self._raise_if_unresolved()
        self.erased |= drop_cached_briefings in ctx.after_commit
        self.invalidated = ctx.invalidated
        return result

    def _raise_if_unresolved(self) -> None:
        if self._checkout:
            self._checkout.raise_if_unresolved()


def _authorize(ctx: TokenContext, operation: Operation, event: Event | None) -> None:
    """Refuse what the token does not allow. The operation's own `who` is checked when it is performed."""
    token = ctx.token
    if token.read_only and operation.writes and not operation.session_only:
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
    """The CheckoutView of a caller with no files: citations are taken to hold, and branches to be open."""

    def __init__(self, db: Database, project: str, branch: str | None) -> None:
        self._db = db
        self._project = project
        self._branch = branch

    def branch(self) -> str | None:
        return self._branch

    def base_branch(self, *, prefer_current: bool) -> str | None:
        return None

    def mark_branch(self) -> str:
        return notes.branch_markers(self._db, self._project).get(self._branch or "", "")

    def branch_fate(self, name: str, mark: str) -> str:
        return "open"

    def holds(self, citation: Citation) -> bool:
        return True
