"""Running operations in this process, each in one transaction."""

import os
import threading
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any, TypeVar

from nafuda.backend import briefing_cache
from nafuda.backend.base import Backend
from nafuda.backend.callers import identify
from nafuda.backend.context import Context
from nafuda.backend.operation import Operation
from nafuda.base.environment import CallerHints
from nafuda.base.errors import Error, NoProject
from nafuda.base.variables import getenv
from nafuda.git import project_keys
from nafuda.git.checkout import Checkout
from nafuda.store import projects, sessions
from nafuda.store.connection_cache import ConnectionCache
from nafuda.store.database import Database, NeedsWrite, Restart
from nafuda.store.opening import open_store, store_exists

C = TypeVar("C", bound=Context)
R = TypeVar("R")


class LocalBackend(Backend):
    """The backend of a caller who opens the store itself. Threads may share it."""

    def __init__(
        self, start: str, cwd: str, hints: CallerHints, timeout: float, cache: ConnectionCache | None = None
    ) -> None:
        super().__init__(start, cwd, hints)
        self._timeout, self._cache = timeout, cache
        self._connections: list[Database] = []  # at most one; a list, so that copies of this backend share it
        self._lock = threading.RLock()  # threads take turns on the one connection
        self._root: str | None = None
        self._project: str | None = None  # set by `with_project`; otherwise it is found from the folder
        self._new_key = ""  # of the project's folder, for the next write to record

    @property
    def db(self) -> Database:
        """The connection to the store, which is opened on first use."""
        if not self._connections:
            if not (self._project or store_exists()):
                raise self._no_project_error()
            acquire = self._cache.acquire if self._cache else open_store
            self._connections.append(acquire(timeout=self._timeout))
        return self._connections[0]

    @property
    def root(self) -> str:
        if self._root is None:
            with self._lock, self.db.transaction(write=False):
                self._root = self._find_project()[0]
        return self._root

    def run(self, operation: Operation, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        def work(ctx: Context) -> Any:
            if self._new_key and ctx.db.writing and not self._project:
                projects.add_place(ctx.db, self._new_key, ctx.project.id)
            result = operation.perform(ctx, args, kwargs)
            self.before_commit()
            return result

        with self._lock:
            self.db.confine()
            can_restart = not operation.reads_stream(args, kwargs)
            attempt = partial(run_transaction, self.db, self._make_context, work, can_restart=can_restart)
            try:
                return attempt(write=operation.writes)
            except NeedsWrite:  # a reader has found housekeeping to do
                return attempt(write=True)

    def with_project(self, root: str, project: str) -> Backend:
        other = self.with_hints(self.hints)
        other.start, other._root, other._project = root, root, project
        return other

    def close(self, *, exiting: bool = False) -> None:
        with self._lock:
            while self._connections:
                if self._cache:
                    self._cache.release(self._connections.pop())
                else:
                    self._connections.pop().close(exiting=exiting)

    def _make_context(self) -> Context:
        self._root, project_id = (self.start, self._project) if self._project else self._find_project()
        if self._project and self.db.writing:
            self._register_checkout(self._project)
        # A project that is not in the store yet is read as empty.
        project = projects.get(self.db, project_id) or projects.Project(project_id, "", "", {}, None)
        return Context(
            self.db, project, self.hints, Checkout(self._root), self.relative_folder(self._root), identify
        )

    def _register_checkout(self, project: str) -> None:
        """Record this checkout as the project's, and create the project if the store lacks it."""
        if not projects.get(self.db, project):
            # Tells people apart in a store that they share.
            owner = getenv("NAFUDA_OWNER").strip() or self.db.person
            projects.create(self.db, project, os.path.basename(self.start), owner=owner)
        for key in (*project_keys.keys(self.start), project_keys.stamped_key(self.start)):
            projects.add_place(self.db, key, project)

    def _find_project(self) -> tuple[str, str]:
        """Return the root and the id of the project that the start folder is in."""
        look_up = partial(projects.find_by_places, self.db)
        if not (found := project_keys.find_project(self.start, look_up, self._has_session_in)):
            raise self._no_project_error()
        self._new_key = found.new_key
        return found.root, found.project

    def _has_session_in(self, project: str) -> bool:
        return any(sessions.get(self.db, project, session) for session in self.hints.sessions)

    def _no_project_error(self) -> NoProject:
        if getenv("NAFUDA_TOKEN"):  # as in a CI job that was given only one of its two secrets
            return NoProject(
                f"NAFUDA_TOKEN is set but NAFUDA_URL is not, and this machine's store does not know {self.start}. "
                "Set NAFUDA_URL to the server's address."
            )
        if root := project_keys.find_configured_root(self.start):
            return NoProject(
                f"The project in {root} has not joined this machine's store. Run `nafuda approve` there."
            )
        return NoProject(
            f"{self.start} is not in a nafuda project. Run `nafuda init` there, or give --project DIR."
        )


def run_transaction(
    db: Database, make_context: Callable[[], C], work: Callable[[C], R], *, write: bool, can_restart: bool
) -> R:
    """Do the work in one transaction, and then the steps that it left for after a commit or a rollback."""
    ctx: C | None = None

    def attempt() -> R:
        nonlocal ctx
        ctx = make_context()
        if db.confine(ctx.project.id, ctx.project.owner):
            ctx = make_context()
        return work(ctx)

    try:
        result = _transact(db, attempt, write=write, can_restart=can_restart)
    except Error:
        if steps := ctx.after_rollback if ctx else None:
            _transact(db, lambda: [step() for step in steps], write=True, can_restart=True)
        raise
    assert ctx
    run_after_commit(ctx)
    return result


def run_after_commit(ctx: Context) -> None:
    if ctx.invalidated:
        briefing_cache.invalidate(ctx.invalidated)
    for step in ctx.after_commit:
        step()


def _transact(db: Database, work: Callable[[], R], *, write: bool, can_restart: bool) -> R:
    with suppress(Restart), db.transaction(write=write):
        db.can_restart = can_restart
        return work()
    with db.transaction(write=True):
        return work()
