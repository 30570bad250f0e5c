"""Running an agent's program, which is its command or its client, and recording how the run ended.

`execute` and `recover` block, so each call has a background thread to itself.
"""

import os
import shlex
import shutil
import threading
from collections.abc import Callable
from contextlib import suppress
from typing import TypeVar

from nafuda.agents import allowlist, layout
from nafuda.base import environment, events, log
from nafuda.base.errors import Error, StoreBusy, StoreError
from nafuda.base.secrets import mask_and_elide
from nafuda.base.text import one_line, quote_lines
from nafuda.clients import common, launching
from nafuda.clients.protocol import Job, Launch
from nafuda.mail import wakeups
from nafuda.runs import processes, supervisor, waker_operations, workspaces
from nafuda.runs.agent_lock import AgentLock
from nafuda.runs.lifecycle import RunResult
from nafuda.runs.processes import ProcessResult
from nafuda.runs.progress import Progress, lease_of
from nafuda.runs.service import DaemonContext
from nafuda.runs.waker_operations import ClaimedRun, WakeTarget
from nafuda.runs.workspaces import Unprepared, Workspace
from nafuda.store.runs import FAILED, RATE_LIMITED, STOPPED, SUCCEEDED, TIMED_OUT, UNAVAILABLE, Run
from nafuda.tasks import states

R = TypeVar("R")

_MAX_SETUP_OUTPUT_CHARS = 4000
_MAX_TRIES_UNTIL_IDLE = 20  # to reach a store that is down; a busy one is waited for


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
    privileges = [*target.allow, shlex.join(target.client_args), target.setup if target.worktree else ""]
    if problem := processes.check_approved(target.project, filter(None, privileges)):
        return problem
    if target.worktree and not shutil.which("git"):
        return (
            "It works in a git worktree, and `git` is not on the PATH of `nafuda up`. Install git; or, to let it "
            "edit your own files, set `worktree = false` under [wake] in config.toml and approve that."
        )
    return None


def execute(
    context: DaemonContext,
    target: WakeTarget,
    lock: AgentLock,
    claimed: ClaimedRun,
    stopping: threading.Event,
) -> None:
    """Run the agent's program until it ends or `stopping` is set, record the result, and release the lock."""
    with lock:
        context.say(f"{target.name} is woken ({claimed.run}). Its task is {claimed.task.id}.")
        if target.client and claimed.max_cost is not None and not launching.reports_cost(target.client):
            context.say_once(f"{target.client} reports no cost, so no budget in money counts its runs.")
        try:
            result = _Execution(context, target, claimed, lock.create_group_lock(), stopping).run()
        except Unprepared as error:
            _save(context, waker_operations.cancel, claimed.run, error.hold, str(error))
            context.say(f"{target.name} was not started, and task {claimed.task.id} needs you. {error}")
            return
        except (Error, OSError) as error:
            result = RunResult(STOPPED if stopping.is_set() else FAILED, str(error))
        run = _save(context, waker_operations.finish, claimed.run, result.sanitize())
        _report_outcome(context, target, run)


def recover(context: DaemonContext, target: WakeTarget, lock: AgentLock) -> None:
    """End the processes of a run whose waker died, record the run as lost, and release the lock."""
    with lock:
        lock.kill_orphans()
        if run := waker_operations.mark_lost(context.backend, target.id, wakeups.machine_id()):
            _report_outcome(context, target, run)


class _Execution:
    """One run, from preparing its workspace to collecting its changes."""

    def __init__(
        self,
        context: DaemonContext,
        target: WakeTarget,
        claimed: ClaimedRun,
        group_lock: int,
        stopping: threading.Event,
    ) -> None:
        self._context, self._target, self._claimed = context, target, claimed
        self._group_lock, self._stopping = group_lock, stopping
        self._progress = Progress(context, claimed.run, stopping)
        self._lease = lease_of(context, claimed.run)

    def run(self) -> RunResult:
        context, claimed = self._context, self._claimed
        with (
            self._progress,
            workspaces.open_workspace(self._target, claimed, context.root, self._set_up) as workspace,
        ):
            if workspace.needs_registering:  # any write from the folder registers it with the project
                backend = context.backend.with_project(workspace.folder, context.project)
                _save(context, lambda _: waker_operations.heartbeat(backend, wakeups.machine_id()))
            result = self._run_program(workspace, claimed.session)
            if claimed.session and result.outcome == FAILED and not (result.tokens or result.cost):
                result = self._run_program(workspace, None)  # the client no longer has that session
            result = workspace.collect_changes(result)
            return result.replace(output=workspace.notice + result.output)

    def _set_up(self, folder: str) -> None:
        command = self._target.setup
        self._progress.add(f"sets up with {command}")
        env = processes.child_environment(environment.agent_environment(self._target.name))
        process = self._supervise(Launch(shlex.split(command), env), folder, self._progress.add)
        if process.status == supervisor.STOPPED or self._stopping.is_set():
            raise Error("It was stopped before it began.")
        if process.code:
            is_late = process.status == supervisor.TIMED_OUT
            ending = "It ran out of time." if is_late else process.describe_exit()
            reason = f"wake.setup failed: `{one_line(command)}`. {ending}"
            if output := _join_output(process.stdout, process.stderr):
                reason += f"\n{quote_lines(mask_and_elide(output, _MAX_SETUP_OUTPUT_CHARS))}"
            raise Unprepared(states.UNPREPARED, reason)

    def _run_program(self, workspace: Workspace, session: str | None) -> RunResult:
        launch = self._build_launch(workspace, session)
        on_line: Callable[[str], None] = self._progress.add
        if client := self._target.client:
            on_line = self._progress.describe_with(launching.read_progress(client, workspace.folder).describe)
        # Making a worktree can take longer than a lease lasts.
        if self._stopping.is_set() or (self._lease and not self._lease.renew()):
            return RunResult(STOPPED, "It was stopped before it began.")
        process = self._supervise(launch, workspace.folder, on_line)
        result = _parse_result(self._target, process, is_stopping=self._context.stopping.is_set())
        denied = result.denied.replace(f"{workspace.folder}/", "").splitlines()  # a path comes in both forms
        return result.replace(denied="\n".join(dict.fromkeys(denied)))

    def _build_launch(self, workspace: Workspace, session: str | None) -> Launch:
        """Return the command line, environment and input that start the program."""
        target, claimed = self._target, self._claimed
        prompt = claimed.mail + workspace.instructions + workspace.notice
        if target.client:
            checks = [check for check in target.checks if allowlist.is_allowed(target.project, check)]
            commands = tuple(dict.fromkeys([*checks, *target.allow]))
            logs = tuple(os.path.join(self._context.root, os.path.expanduser(log)) for log in claimed.logs)
            prompt += "".join(f"You may run `{one_line(command)}`.\n" for command in commands)
            prompt += "".join(f"The log is at {one_line(log)}, which you may read.\n" for log in logs)
            job = Job(
                workspace.folder,
                prompt,
                commands,
                arguments=tuple(target.client_args),
                readable=logs,
                resume=session,
                max_cost=claimed.max_cost,
            )
            launch = launching.prepare_job(target.client, claimed.briefing, job)
        else:
            env = environment.agent_environment(target.name) | {events.WOKEN_VARIABLE: "1"}
            stdin = claimed.briefing.text + events.WAKE_HEADING + prompt
            launch = Launch(shlex.split(target.command or ""), env, stdin)
        with suppress(Error):  # the run does not depend on this record
            waker_operations.record_prompt(self._context.backend, claimed.run, prompt)
        return launch.replace(env=processes.child_environment(launch.env) | {"NAFUDA_RUN": claimed.run})

    def _supervise(self, launch: Launch, folder: str, on_line: Callable[[str], None]) -> ProcessResult:
        return processes.run(
            launch.command,
            cwd=folder,
            env=launch.env,
            stdin=launch.stdin,
            timeout=self._target.run_limit,
            stopping=self._stopping,
            group_lock=self._group_lock,
            lease=self._lease,
            on_line=on_line,
            interrupt_seconds=supervisor.INTERRUPT_SECONDS if self._target.client else 0,
        )


def _parse_result(target: WakeTarget, process: ProcessResult, *, is_stopping: bool) -> RunResult:
    if process.status == supervisor.NOT_STARTED:
        result = RunResult(FAILED, f"{process.stderr} Correct it in the passport, and approve that.")
    elif target.client:
        result = _parse_client_result(target.client, process)
    else:
        result = _parse_command_result(process)
    was_retrying = target.client and result.outcome in (RATE_LIMITED, UNAVAILABLE)
    if process.status == supervisor.TIMED_OUT and not was_retrying:
        return result.replace(outcome=TIMED_OUT, summary=processes.describe_timeout(target.run_limit))
    # A service manager signals the program together with the waker, which would look like a failure.
    if process.status == supervisor.STOPPED or (is_stopping and result.outcome != SUCCEEDED):
        return result.replace(outcome=STOPPED, summary="Its waker stopped, or lost touch with the store.")
    return result


def _parse_client_result(client: str, process: ProcessResult) -> RunResult:
    outcome = launching.parse_outcome(client, process.code, process.stdout, process.stderr)
    failure = RATE_LIMITED if outcome.rate_limited else UNAVAILABLE if outcome.unavailable else FAILED
    return RunResult(
        SUCCEEDED if outcome.succeeded else failure,
        summary=f"Its prompt was blocked. {outcome.text}" if outcome.blocked else outcome.text,
        output=_join_output(outcome.text, process.stderr),
        session=outcome.session or None,
        tokens=outcome.tokens,
        cost=outcome.cost,
        answer=outcome.text if outcome.succeeded else "",
        denied="\n".join(map(one_line, outcome.denied)),
        over_budget=outcome.over_budget,
    )


def _parse_command_result(process: ProcessResult) -> RunResult:
    output = _join_output(process.stdout, process.stderr)
    if process.code == 0:
        return RunResult(SUCCEEDED, _last_line(process.stdout), output, answer=_last_line(process.stdout))
    last_line = _last_line(output)
    # A quoted line is only the agent's mail, printed back.
    mentions_limit = not last_line.startswith(">") and common.is_rate_limit_error(last_line)
    outcome = RATE_LIMITED if process.code == os.EX_TEMPFAIL or mentions_limit else FAILED
    return RunResult(outcome, f"{process.describe_exit()} {last_line}", output)


def _join_output(*texts: str) -> str:
    return "\n".join(text.rstrip() for text in texts if text.strip())


def _last_line(text: str) -> str:
    return text.rstrip().rpartition("\n")[2]


def _save(context: DaemonContext, record: Callable[..., R], *arguments: object) -> R:
    """Record a step of a run, retrying until the store takes it: a run with no recorded end would be repeated."""
    tries = 0
    while True:
        try:
            return record(context.backend, *arguments)
        except StoreError as error:
            context.report_error(error)
            tries += not isinstance(error, StoreBusy)
            if (context.until_idle and tries == _MAX_TRIES_UNTIL_IDLE) or context.stopping.wait(1):
                raise


def _report_outcome(context: DaemonContext, target: WakeTarget, run: Run) -> None:
    context.outcomes[run.outcome] += 1
    text = f"{target.name}: {run.outcome.replace('_', ' ')} ({run.id}). {run.summary}".strip()
    context.say(text)
    if run.outcome not in (SUCCEEDED, STOPPED):
        log.warn(context.root, f"Run of {text}", "info")  # the person is mailed if the tries run out
