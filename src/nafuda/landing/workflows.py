"""Landing one task.

Moving the base is the commit point. If the process dies before it, only a scratch worktree is left, and if
after, the task is on its base. `nafuda.tasks.syncing.sync` clears up both.
"""

import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress

from nafuda.agents import approvals
from nafuda.backend.base import Backend
from nafuda.base.errors import Conflict
from nafuda.base.record import Record
from nafuda.base.text import count, one_line, quote_lines
from nafuda.git.commands import CommandError
from nafuda.landing import checkouts, operations
from nafuda.landing.operations import Failure, Plan
from nafuda.landing.scratch import open_scratch
from nafuda.runs import processes
from nafuda.store.tasks import LANDED, Check
from nafuda.tasks import scope, states, worktrees
from nafuda.tasks.branches import LANDING_LOCK, Clone
from nafuda.tasks.operations import BranchState, describe_loss, record_branch
from nafuda.tasks.reports import TaskReport
from nafuda.tasks.syncing import LEFTOVERS, refresh, sync
from nafuda.tasks.worktrees import MergeConflict, Worktree

Review = Callable[[Plan], str]  # returns a reason not to land the task, or ""

NOT_APPROVED = "Landing a change to .nafuda/ approves nothing: `nafuda approve` does."
_MAX_ATTEMPTS = 10  # on a base that keeps moving
_LOCK_POLL_SECONDS = 0.1


class Landing(Record):
    """How an attempt to land a task ended."""

    task: TaskReport
    landed: bool
    message: str
    output: str = ""  # of the check that failed
    is_new: bool = False  # it was this attempt that landed it


class _Outcome(Record):
    landed: bool
    text: str
    output: str = ""


def land(backend: Backend, task_id: str, review: Review = lambda _: "") -> Landing:
    """Land a task for a person. `review` is shown it before anything is merged."""
    [landing] = land_each(backend, [task_id], review)
    return landing


def land_each(backend: Backend, task_ids: list[str], review: Review) -> Iterator[Landing]:
    """Land tasks in turn, and then remove their worktrees and branches."""
    approvals.confirm_person(backend)
    for task_id in task_ids:
        yield attempt(backend, task_id, review, threading.Event())
    sync(backend)


def attempt(backend: Backend, task_id: str, review: Review, stopping: threading.Event) -> Landing:
    """Land a task, or send it back, or leave it as it is and say why."""
    task_id = operations.plan(backend, task_id).task.id
    try:
        outcome = _land(backend, task_id, review, stopping)
    except (Conflict, CommandError, OSError) as error:
        outcome = _Outcome(False, str(error))
    report = operations.plan(backend, task_id).report
    if outcome.landed:
        return Landing(report, True, outcome.text, is_new=True)
    if report.state == LANDED:
        return Landing(report, True, f"Task {task_id} has already landed.")
    return Landing(report, False, f"Task {task_id} did not land. {outcome.text}", outcome.output)


def _land(backend: Backend, task_id: str, review: Review, stopping: threading.Event) -> _Outcome:
    if not (clone := Clone.find(backend.root)):
        raise Conflict("The project has no git commit, so its tasks have no branches.")
    plan = _refresh(backend, clone, task_id)
    if objection := _find_obstacle(clone, plan) or review(plan):  # a person may take long, so before the lock
        raise Conflict(objection)
    with _lock(clone, stopping) as lock:
        for _ in range(_MAX_ATTEMPTS):
            reviewed, plan = plan, _refresh(backend, clone, task_id)
            if obstacle := _find_obstacle(clone, plan):
                raise Conflict(obstacle)
            if plan.version != reviewed.version:
                raise Conflict(
                    f"It got new commits or more to do meanwhile. See `nafuda task show {task_id}`."
                )
            if outcome := _land_on_tip(backend, clone, plan, lock, stopping):
                return outcome
    raise Conflict(f"{plan.task.base} moved during each of {_MAX_ATTEMPTS} checks. Land it again later.")


@contextmanager
def _lock(clone: Clone, stopping: threading.Event) -> Iterator[int]:
    with ExitStack() as stack:
        while True:
            with suppress(BlockingIOError):
                descriptor = stack.enter_context(clone.lock(LANDING_LOCK, wait=False))
                break
            if stopping.wait(_LOCK_POLL_SECONDS):
                raise Conflict("It was stopped.")
        yield descriptor


def _refresh(backend: Backend, clone: Clone, task_id: str) -> Plan:
    """Commit what a person has left in the task's worktree, and return the task as it then is."""
    with clone.lock():
        plan, folder = operations.plan(backend, task_id), worktrees.task_folder(task_id)
        if plan.is_running or plan.task.ended_at:
            return plan
        if clone.tip(plan.task.branch) and (worktree := Worktree.find(clone.repo, folder, plan.task.branch)):
            try:
                worktree.commit(f"{LEFTOVERS}\n\nTask: {task_id}", "nafuda")
            except MergeConflict as conflict:
                raise Conflict(f"In {folder}, {conflict} Resolve it there, or retry the task.") from None
        refresh(backend, clone, plan.task)
    return operations.plan(backend, task_id)


def _find_obstacle(clone: Clone, plan: Plan) -> str:
    task = plan.task
    if task.ended_at:
        return f"It has ended ({task.state}), so there is nothing to land."
    if plan.is_running:
        return f"A run is working on it. Wait for that, or run `nafuda stop {task.id}`."
    if not task.files:
        return "It has changed nothing so far."
    if task.hold in states.MISSING_REFS:
        return describe_loss(task, task.hold)
    if task.clone != clone.id:
        return "Its branch is in another clone. Land it there."
    if not clone.tip(task.base):
        return f"It has no base branch here. Merge {task.branch} yourself."
    return processes.check_approved(plan.project, plan.commands) or ""


def _land_on_tip(
    backend: Backend, clone: Clone, plan: Plan, lock: int, stopping: threading.Event
) -> _Outcome | None:
    """Merge, check and land on the base as it is now. Return None if the base moved meanwhile."""
    task, base = plan.task, plan.task.base or ""
    tip = clone.tip(base)
    checks: tuple[Check, ...] = ()
    checkouts.require_movable(clone.repo, base, tip, tip)
    with open_scratch(clone, plan, tip) as scratch:
        if not (failure := scratch.merge()):
            checkouts.require_movable(clone.repo, base, tip, scratch.commit)
            checks = scratch.check(plan.commands, stopping)
    if checks and not checks[-1].passed:
        failure = _explain_failed_check(clone, plan, tip, checks, stopping)
    _refresh(backend, clone, task.id)
    if clone.tip(base) != tip:
        return None
    if failure:
        fate = operations.record_failure(backend, task.id, plan.version, failure)
        return _Outcome(False, f"{failure.summary} {fate}", failure.details)

    operations.record_pass(backend, task.id, plan.version, checks)
    try:
        checkouts.move(clone.repo, base, tip, scratch.commit, f"nafuda: land task {task.id}", lock)
    except Conflict:
        if clone.tip(base) != tip:
            return None
        raise
    if _refresh(backend, clone, task.id).version == plan.version:
        # The refresh does not see the task as merged if its commits were rebased onto a rewritten base.
        found = BranchState(base, task.fork, task.head, task.files)
        record_branch(backend, task.id, task.head, found, LANDED)
    return _Outcome(True, _describe_success(plan))


def _explain_failed_check(
    clone: Clone, plan: Plan, tip: str, checks: tuple[Check, ...], stopping: threading.Event
) -> Failure:
    """Run the same commands on the base alone, to find out whether the task is at fault."""
    with open_scratch(clone, plan, tip) as scratch:
        on_base = scratch.check([check.command for check in checks], stopping)[-1]
    base, failed = plan.task.base, checks[-1]
    if on_base.passed:
        summary = f"When it is merged with {base}, `{one_line(failed.command)}` fails."
        return Failure(summary, quote_lines(failed.output), checks=checks)
    summary = f"{base} fails `{one_line(on_base.command)}` even without it, so fix that and land it again."
    return Failure(summary, quote_lines(on_base.output), states.BASE_FAILS, checks)


def _describe_success(plan: Plan) -> str:
    task = plan.task
    checked = f"It passed {count(len(plan.checks), 'check')}."
    parts = [
        f"Task {task.id} landed on {task.base}: {one_line(task.title).rstrip('.')}.",
        checked if plan.checks else "Nothing was checked, since land.check names no command.",
        NOT_APPROVED if any(map(scope.is_nafudas_own, task.files)) else "",
    ]
    return " ".join(filter(None, parts))
