"""An agent's program, which is its command or its client: checking it, launching it and reading its result."""

import os
import shlex
import shutil
import sys
from collections.abc import Iterable, Mapping

from nafuda.agents import allowlist, layout
from nafuda.base import environment, events
from nafuda.base.errors import Error
from nafuda.base.home import home
from nafuda.clients import common, launching
from nafuda.clients.protocol import Job, Launch
from nafuda.runs import supervisor
from nafuda.runs.lifecycle import RunResult
from nafuda.runs.processes import ProcessResult
from nafuda.runs.waker_operations import ClaimedRun, WakeTarget
from nafuda.store.runs import FAILED, RATE_LIMITED, SUCCEEDED


def find_problem(target: WakeTarget) -> str | None:
    """Return what keeps this machine from waking the agent, and how to fix it."""
    if target.command:
        return check_approved(target.project, [target.command])
    if not target.client:
        passport = layout.display_path(layout.passport_path(target.name))
        return (
            f"It has no client or command. Add a line such as `client: claude` to {passport}, and approve it."
        )
    if not shutil.which(target.client):
        return f"`{target.client}` is not on the PATH of `nafuda up`. Install it, or correct that PATH."
    privileges = filter(None, [*target.allow, shlex.join(target.client_args)])
    if problem := check_approved(target.project, privileges):
        return problem
    if target.worktree and not shutil.which("git"):
        return (
            "It works in a git worktree, and `git` is not on the PATH of `nafuda up`. Install git; or, to let it "
            "edit your own files, set `worktree = false` under [wake] in config.toml and approve that."
        )
    return None


def check_approved(project: str, needed: Iterable[str]) -> str | None:
    """Return the refusal for the first of these commands that is not approved on this machine, if any."""
    try:
        for command in needed:
            allowlist.require(project, command)
    except Error as error:
        return str(error)
    return None


def build_launch(target: WakeTarget, claimed: ClaimedRun, folder: str) -> Launch:
    """Return the command line, environment and input that start a run in `folder`."""
    if target.client:
        audits = [audit for audit in target.audits if allowlist.is_allowed(target.project, audit)]
        job = Job(folder, claimed.mail, (*audits, *target.allow), tuple(target.client_args))
        launch = launching.prepare_job(target.client, claimed.briefing, job)
    else:
        env = environment.agent_environment(target.name) | {events.WOKEN_VARIABLE: "1"}
        stdin = claimed.briefing.text + events.WAKE_HEADING + claimed.mail
        launch = Launch(shlex.split(target.command or ""), env, stdin)
    return launch.replace(env=child_environment(launch.env) | {"NAFUDA_RUN": claimed.run})


def child_environment(env: Mapping[str, str]) -> dict[str, str]:
    """Return `env` for a program that should find its project from its own folder, and be able to run `nafuda`."""
    child = dict(env)
    child.pop("NAFUDA_PROJECT", None)
    child["PATH"] = os.pathsep.join([env.get("PATH") or os.defpath, os.path.dirname(sys.executable)])
    child["NAFUDA_HOME"] = home()
    return child


def parse_result(target: WakeTarget, process: ProcessResult) -> RunResult:
    """Return the outcome that the program's exit code and output show."""
    if process.status == supervisor.NOT_STARTED:
        return RunResult(FAILED, f"{process.stderr} Correct it in the passport, and approve that.")
    return _parse_client_result(target.client, process) if target.client else _parse_command_result(process)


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
