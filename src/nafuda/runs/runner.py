"""Running an agent's program, which is its command or its client, and recording how the run ended.

`execute` and `recover` block, so each call has a background thread to itself.
"""

import math
import os
import shlex
import shutil
from functools import partial

from nafuda.agents import allowlist, layout
from nafuda.base import environment, events, log
from nafuda.base.errors import Error, StoreError
from nafuda.base.text import count
from nafuda.clients import common, launching
from nafuda.clients.protocol import Job, Launch
from nafuda.mail import wakeups
from nafuda.runs import processes, supervisor, waker_operations, worktrees
from nafuda.runs.lifecycle import RunResult
from nafuda.runs.processes import AgentLock, ProcessResult, RunLease
from nafuda.runs.service import DaemonContext
from nafuda.runs.waker_operations import ClaimedRun, WakeTarget
from nafuda.store.opening import database_url
from nafuda.store.runs import FAILED, RATE_LIMITED, STOPPED, SUCCEEDED, TIMED_OUT, Run


def find_problem(target: WakeTarget) -> str | None:
    """Return what keeps this machine from waking the agent, and how to fix it."""
    if target.command:
        return processes.check_approved(target.project, [target.command])
    if not target.client:
        passport = layout.display_path(layout.passport_path(target.name))
        return (
            f"It has no client or command. Add a line such as `client: claude` to {passport}, and approve it."
        )
    if not shutil.which(target.client):
        return f"`{target.client}` is not on the PATH of `nafuda up`. Install it, or correct that PATH."
    privileges = filter(None, [*target.allow, shlex.join(target.client_args)])
    if problem := processes.check_approved(target.project, privileges):
        return problem
    if target.worktree and not shutil.which("git"):
        return (
            "It works in a git worktree, and `git` is not on the PATH of `nafuda up`. Install git; or, to let it "
            "edit your own files, set `worktree = false` under [wake] in config.toml and approve that."
        )
    return None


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
        if run := waker_operations.mark_lost(context.backend, target.id, wakeups.machine_id()):
            _report_outcome(context, target, run)


def is_store_shared() -> bool:
    """Return whether wakers on other machines may be using the same store."""
    return bool(database_url() or environment.server_url())


def _run_program(
    context: DaemonContext, target: WakeTarget, lock: AgentLock, claimed: ClaimedRun
) -> RunResult:
    group_lock = lock.create_group_lock()
    with worktrees.open_workspace(target, context.root) as workspace:
        if workspace.needs_registering:  # any write from the folder registers it with the project
            backend = context.backend.with_project(workspace.folder, context.project)
            waker_operations.heartbeat(backend, wakeups.machine_id(), claimed.run)
        claimed = claimed.replace(mail=claimed.mail + workspace.notice)
        launch = _build_launch(target, claimed, workspace.folder)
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
        result = _parse_result(context, target, process)
        diff = workspace.collect_changes(claimed.run)
        return result.replace(output=workspace.notice + result.output, diff=diff, branch=workspace.branch)


def _build_launch(target: WakeTarget, claimed: ClaimedRun, folder: str) -> Launch:
    """Return the command line, environment and input that start a run in `folder`."""
    if target.client:
        audits = [audit for audit in target.audits if allowlist.is_allowed(target.project, audit)]
        job = Job(folder, claimed.mail, (*audits, *target.allow), tuple(target.client_args))
        launch = launching.prepare_job(target.client, claimed.briefing, job)
    else:
        env = environment.agent_environment(target.name) | {events.WOKEN_VARIABLE: "1"}
        stdin = claimed.briefing.text + events.WAKE_HEADING + claimed.mail
        launch = Launch(shlex.split(target.command or ""), env, stdin)
    return launch.replace(env=processes.child_environment(launch.env) | {"NAFUDA_RUN": claimed.run})


def _parse_result(context: DaemonContext, target: WakeTarget, process: ProcessResult) -> RunResult:
    if process.status == supervisor.NOT_STARTED:
        result = RunResult(FAILED, f"{process.stderr} Correct it in the passport, and approve that.")
    elif target.client:
        result = _parse_client_result(target.client, process)
    else:
        result = _parse_command_result(process)
    if process.status == supervisor.TIMED_OUT:
        summary = f"It was ended at its limit of {count(target.run_limit, 'second')} (wake.run_limit)."
        return result.replace(outcome=TIMED_OUT, summary=summary)
    # A service manager signals the program together with the waker, which would look like a failure.
    if process.status == supervisor.STOPPED or (context.stopping.is_set() and result.outcome != SUCCEEDED):
        return result.replace(outcome=STOPPED, summary="Its waker stopped, or lost touch with the store.")
    return result


def _parse_client_result(client: str, process: ProcessResult) -> RunResult:
    outcome = launching.parse_outcome(client, process.code, process.stdout, process.stderr)
    failure = RATE_LIMITED if outcome.rate_limited else FAILED
    return RunResult(
        SUCCEEDED if outcome.succeeded else failure,
        summary=f"Its prompt was blocked. {outcome.text}" if outcome.blocked else outcome.text,
        output=_join_output(outcome.text, process.stderr),
        session=outcome.session or None,
        tokens=outcome.tokens,
        cost=outcome.cost,
    )


def _parse_command_result(process: ProcessResult) -> RunResult:
    output = _join_output(process.stdout, process.stderr)
    if process.code == 0:
        return RunResult(SUCCEEDED, _last_line(process.stdout), output)
    last_line = _last_line(output)
    # A quoted line is only the agent's mail, printed back.
    mentions_limit = not last_line.startswith(">") and common.is_rate_limit_error(last_line)
    outcome = RATE_LIMITED if process.code == os.EX_TEMPFAIL or mentions_limit else FAILED
    return RunResult(outcome, f"{process.describe_exit()} {last_line}", output)


def _join_output(*texts: str) -> str:
    return "\n".join(text.rstrip() for text in texts if text.strip())


def _last_line(text: str) -> str:
    return text.rstrip().rpartition("\n")[2]


def _make_lease(context: DaemonContext, run_id: str) -> RunLease:
    # Cut off from a shared store, a run must end before a waker elsewhere marks it as lost and starts another.
    margin = wakeups.HEARTBEAT_SECONDS + 2 * supervisor.GRACE_SECONDS
    return RunLease(
        renew=partial(_renew_lease, context, run_id),
        interval=wakeups.HEARTBEAT_SECONDS,
        duration=wakeups.LEASE_SECONDS - margin if is_store_shared() else math.inf,
    )


def _renew_lease(context: DaemonContext, run_id: str) -> bool | None:
    try:
        return waker_operations.heartbeat(context.backend, wakeups.machine_id(), run_id)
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
