"""Running operations in this process, each in one transaction."""

from __future__ import annotations

import os
from _thread import RLock
from collections.abc import Callable
from typing import Any

from nafuda.backend.base import Backend
from nafuda.backend.callers import identify
from nafuda.backend.context import Context
from nafuda.backend.operation import Operation
from nafuda.base.environment import CallerHints
from nafuda.base.errors import Error, NoProject
from nafuda.base.variables import getenv
from nafuda.git import project_keys
from nafuda.git.checkout import Checkout
from nafuda.store import projects
from nafuda.store.database import Database, NeedsWrite
from nafuda.store.opening import open_store, store_exists


class LocalBackend(Backend):
    def __init__(self, start: str, cwd: str, hints: CallerHints, timeout: float) -> None:
        super().__init__(start, cwd, hints)
        self._timeout = timeout
        self._open: list[Database] = []  # at most one; a list, so that copies of this link share it
        self._turn = RLock()  # threads take turns on the one connection
        self._root: str | None = None
        self._joins: str | None = None

    @property
    def db(self) -> Database:
        if not self._open:
            if not (self._joins or store_exists()):
                raise self._no_project()
            self._open.append(open_store(timeout=self._timeout))
        return self._open[0]

    @property
    def root(self) -> str:
        if self._root is None:
            with self._turn, self.db.transaction(write=False):
                self._root = self._locate()[0]
        return self._root

    def run(self, operation: Operation, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        with self._turn:
            return perform(self.db, self._context, operation, args, kwargs)

    def with_project(self, root: str, project: str) -> Backend:
        other = self.with_hints(self.hints)
        other.start, other._root, other._joins = root, root, project
        return other

    def close(self, *, exiting: bool = False) -> None:
        with self._turn:
            while self._open:
                self._open.pop().close(exiting=exiting)

    def _context(self) -> Context:
        self._root, project_id = (self.start, self._joins) if self._joins else self._locate()
        if self._joins and self.db.writing:
            self._join(self._joins)
        # A project that is only about to join is read as empty.
        project = projects.get(self.db, project_id) or projects.Project(project_id, "", "", {}, None)
        return Context(
            self.db, project, self.hints, Checkout(self._root), self.relative_folder(self._root), identify
        )

    def _join(self, project: str) -> None:
        if not projects.get(self.db, project):
            # Tells people apart in a store that they share.
            owner = getenv("NAFUDA_OWNER").strip() or self.db.person
            projects.create(self.db, project, os.path.basename(self.start), owner=owner)
        for key in project_keys.keys(self.start):
            projects.add_place(self.db, key, project)

    def _locate(self) -> tuple[str, str]:
        candidates = project_keys.candidates(self.start)
        known = projects.find_by_places(self.db, [place.key for place in candidates])
        for place in candidates:
            if place.key in known:
                return place.root, known[place.key]
        raise self._no_project()

    def _no_project(self) -> NoProject:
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


def perform(
    db: Database,
    context: Callable[[], Context],
    operation: Operation,
    args: tuple[Any, ...],
    kwargs: dict[str, Any],
) -> Any:
    """Run the operation, all or nothing. A reader that finds housekeeping to do starts again as a writer."""
    try:
        return attempt(db, context, operation.writes, lambda ctx: operation.perform(ctx, args, kwargs))
    except NeedsWrite:
        return attempt(db, context, True, lambda ctx: operation.perform(ctx, args, kwargs))


def attempt(db: Database, context: Callable[[], Context], write: bool, work: Callable[[Context], Any]) -> Any:
    """One transaction, and then whatever its work left for afterwards."""
    ctx = None
    try:
        with db.transaction(write=write):
            ctx = context()
            result = work(ctx)
    except Error:
        if ctx and ctx.after_rollback:
            with db.transaction(write=True):
                for step in ctx.after_rollback:
                    step()
        raise
    if ctx.invalidated:
        from nafuda.backend import briefing_cache

        briefing_cache.invalidate(ctx.invalidated)
    for step in ctx.after_commit:
        step()
    return result
