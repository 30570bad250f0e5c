"""Executing one claimed run and recording its end. Each call here has a background thread to itself."""

import math
from functools import partial

from nafuda.base import log
from nafuda.base.environment import server_url
from nafuda.base.errors import Error, StoreError
from nafuda.base.text import count
from nafuda.mail import wake_signal
from nafuda.runs import processes, programs, supervisor, waker_operations, worktrees
from nafuda.runs.lifecycle import RunResult
from nafuda.runs.processes import AgentLock, ProcessResult, RunLease
from nafuda.runs.service import DaemonContext
from nafuda.runs.waker_operations import ClaimedRun, WakeTarget
from nafuda.store.opening import database_url
from nafuda.store.runs import FAILED, STOPPED, SUCCEEDED, TIMED_OUT, Run


def execute(context: DaemonContext, target: WakeTarget, lock: AgentLock, claimed: ClaimedRun) -> Run:
    """Run the agent's program, record the result, and release the lock."""
    with lock:
        context.say(f"{target.name} is woken ({claimed.run}).")
        try:
            result = _run_program(context, target, lock, claimed)
        except (Error, OSError) as error:
            result = RunResult(STOPPED if context.stopping.is_set() else FAILED, str(error))
        run = _save_result(context, claimed.run, result.sanitize())
        _report_outcome(context, target, run)
        return run


def recover(context: DaemonContext, target: WakeTarget, lock: AgentLock) -> None:
    """End the processes of a run whose waker died, record the run as lost, and release the lock."""
    with lock:
        lock.kill_orphans()
        if run := waker_operations.mark_lost(context.backend, target.id, wake_signal.machine_id()):
            _report_outcome(context, target, run)


def is_store_shared() -> bool:
    """Return whether wakers on other machines may be using the same store."""
    return bool(database_url() or server_url())


def _run_program(
    context: DaemonContext, target: WakeTarget, lock: AgentLock, claimed: ClaimedRun
) -> RunResult:
    group_lock = lock.create_group_lock()
    with worktrees.open_workspace(target, context.root) as workspace:
        if workspace.needs_registering:  # any write from the folder registers it with the project
            backend = context.backend.with_project(workspace.folder, context.project)
            waker_operations.heartbeat(backend, wake_signal.machine_id(), claimed.run)
        claimed = claimed.replace(mail=claimed.mail + workspace.notice)
        launch = programs.build_launch(target, claimed, workspace.folder)
        lease = _make_lease(context, claimed.run)
        # Making a worktree can take longer than a lease lasts.
        if context.stopping.is_set() or (is_store_shared() and not lease.renew()):
            return RunResult(STOPPED, "It was stopped before it began.")
        process = processes.run(
            launch.command,
            cwd=workspace.folder,
            env=launch.env,
            stdin=launch.stdin,
            timeout=target.run_limit,
            stopping=context.stopping,
            group_lock=group_lock,
            lease=lease,
        )
        result = _interpret(context, target, process)
        diff = workspace.collect_changes(claimed.run)
        return result.replace(output=workspace.notice + result.output, diff=diff, branch=workspace.branch)


def _interpret(context: DaemonContext, target: WakeTarget, process: ProcessResult) -> RunResult:
    result = programs.parse_result(target, process)
    if process.status == supervisor.TIMED_OUT:
        summary = f"It was ended at its limit of {count(target.run_limit, 'second')} (wake.run_limit)."
        return result.replace(outcome=TIMED_OUT, summary=summary)
    # A service manager signals the program together with the waker, which would look like a failure.
    if process.status == supervisor.STOPPED or (context.stopping.is_set() and result.outcome != SUCCEEDED):
        return result.replace(outcome=STOPPED, summary="Its waker stopped, or lost touch with the store.")
    return result


def _make_lease(context: DaemonContext, run_id: str) -> RunLease:
    # Cut off from a shared store, a run must end before a waker elsewhere marks it as lost and starts another.
    margin = wake_signal.HEARTBEAT_SECONDS + 2 * supervisor.GRACE_SECONDS
    return RunLease(
        renew=partial(_renew_lease, context, run_id),
        interval=wake_signal.HEARTBEAT_SECONDS,
        duration=wake_signal.LEASE_SECONDS - margin if is_store_shared() else math.inf,
    )


def _renew_lease(context: DaemonContext, run_id: str) -> bool | None:
    try:
        return waker_operations.heartbeat(context.backend, wake_signal.machine_id(), run_id)
    except Error:
        return None


def _save_result(context: DaemonContext, run_id: str, result: RunResult) -> Run:
    """Record the result, retrying until the store answers: a run with no recorded end would be repeated."""
    while True:
        try:
            return waker_operations.finish(context.backend, run_id, result)
        except StoreError as error:
            context.report_error(error)
            if context.until_idle or context.stopping.wait(1):
                raise


def _report_outcome(context: DaemonContext, target: WakeTarget, run: Run) -> None:
    context.outcomes[run.outcome] += 1
    text = f"{target.name}: {run.outcome.replace('_', ' ')} ({run.id}). {run.summary}".strip()
    context.say(f"{text} Its work is on the branch {run.branch}." if run.diff and run.branch else text)
    if run.outcome not in (SUCCEEDED, STOPPED):
        log.warn(context.root, f"Run of {text}", "info")  # the person is mailed if the tries run out
