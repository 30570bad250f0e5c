"""`land.auto`: the daemon's service that lands ready tasks, and the rule that says which ones it may land."""

import os
import re
import shlex
from fnmatch import fnmatchcase
from functools import partial

from nafuda.base import globs
from nafuda.base.errors import StoreError
from nafuda.base.text import one_line
from nafuda.git.commands import list_paths
from nafuda.landing import operations, workflows
from nafuda.landing.operations import Plan
from nafuda.runs.service import DaemonContext, Service, TickResult
from nafuda.store.tasks import READY
from nafuda.tasks.branches import Clone

_POLL_SECONDS = 3.0


class LandService(Service):
    """Lands ready tasks one at a time. One that stays ready is tried again only once it or its base has changed."""

    def __init__(self, context: DaemonContext) -> None:
        super().__init__(context)
        self._tried: dict[str, object] = {}  # how each ready task stood when it was last tried

    def tick(self) -> TickResult:
        was_busy = bool(self.running)  # the other services have yet to see what it did
        self.collect_finished()
        if not self.running:
            self._start_next()
        return TickResult(_POLL_SECONDS, busy=was_busy or bool(self.running))

    def _start_next(self) -> None:
        plans = operations.plan_automatic(self.context.backend)
        self._tried = {plan.task.id: self._tried.get(plan.task.id) for plan in plans}
        if not (plans and (clone := Clone.find(self.context.root))):
            return
        for plan in plans:
            state = (plan.version, plan.commands, plan.owns, clone.tip(plan.task.base))
            if plan.task.clone == clone.id and self._tried[plan.task.id] != state:
                self._tried[plan.task.id] = state
                self.submit(plan.task.id, self._land, clone, plan)
                return

    def _land(self, clone: Clone, plan: Plan) -> None:
        backend, stopping, task_id = self.context.backend, self.context.stopping, plan.task.id
        try:
            landing = workflows.attempt(backend, task_id, partial(find_objection, clone), stopping)
            if landing.is_new:
                operations.report_landed(backend, task_id, landing.message)
            elif not stopping.is_set():
                operations.report_left(backend, task_id, plan.version, landing.message)
        except StoreError:
            self._tried.pop(task_id, None)
            raise
        self.context.say_once(landing.message)


def find_objection(clone: Clone, plan: Plan) -> str:
    """Return why a task must wait for a person to land it, or ""."""
    task = plan.task
    if task.state != READY or not plan.checks:
        return "land.auto takes only a ready task, and only with a check."
    if plan.report.warnings:
        return "land.auto leaves it to you, since it has edits that you should look at."
    deleted = ("-r", "--name-only", "--no-renames", "--diff-filter=D", f"{task.fork}", f"{task.head}")
    reasons = [
        *(f"It deletes {path}." for path in list_paths(clone.repo, "diff-tree", *deleted)),
        *(f"None of its agents owns {path}." for path in task.files if not _is_owned(path, plan.owns)),
        *(f"A check names {path}." for path in _list_named(task.files, plan.checks, clone.root)),
    ]
    return f"land.auto leaves it to you. {one_line(reasons[0])}" if reasons else ""


def _is_owned(path: str, owns: list[str]) -> bool:
    return not path.startswith("../") and any(globs.matches(glob, path) for glob in owns)


def _list_named(paths: tuple[str, ...], commands: list[str], root: str) -> list[str]:
    """Return the paths that a command names: as a file, a folder, a glob or a Python module, also inside `sh -c`."""
    arguments = [word for command in commands for word in shlex.split(command)]
    words = {*arguments, *(part for word in arguments for part in re.split(r"""[\s'"=:,;&|()<>]""", word))}
    names = {os.path.relpath(os.path.join(root, word), root) for word in words}
    names |= {word.replace(".", "/") + suffix for word in words for suffix in ("", ".py")}
    return [
        path
        for path in paths
        if any(path == name or path.startswith(f"{name}/") or fnmatchcase(path, name) for name in names)
    ]
