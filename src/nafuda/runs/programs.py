"""What is started for an agent, its command or its client, and how the way that ended is read."""

import os
import shlex
import shutil
import sys

from nafuda.agents import allowlist, layout
from nafuda.base import environment, events
from nafuda.base.errors import Error
from nafuda.base.home import home
from nafuda.clients import common, launching
from nafuda.clients.protocol import Job, Launch
from nafuda.runs import supervisor, worktrees
from nafuda.runs.lifecycle import Ending
from nafuda.runs.processes import Finished
from nafuda.runs.wakes import Assignment, Sleeper
from nafuda.store.runs import FAILED, RATE_LIMITED, SUCCEEDED


def obstacle(sleeper: Sleeper) -> str:
    """What keeps this machine from waking the agent, and how to remove it; or nothing."""
    if sleeper.command:
        return _unapproved(sleeper, [sleeper.command])
    if not sleeper.client:
        passport = layout.display_path(layout.passport_path(sleeper.name))
        return (
            f"It has no client or command. Add a line such as `client: claude` to {passport}, and approve it."
        )
    if not shutil.which(sleeper.client):
        return f"`{sleeper.client}` is not on the PATH of `nafuda up`. Install it, or correct that PATH."
    privileges = filter(None, [*sleeper.allow, shlex.join(sleeper.client_args)])
    return _unapproved(sleeper, list(privileges)) or (worktrees.obstacle() if sleeper.worktree else "")


def _unapproved(sleeper: Sleeper, needed: list[str]) -> str:
    try:
        for command in needed:
            allowlist.require(sleeper.project, command)
    except Error as error:
        return str(error)
    return ""


def launch(sleeper: Sleeper, assignment: Assignment, folder: str) -> Launch:
    if sleeper.client:
        audits = [audit for audit in sleeper.audits if allowlist.is_allowed(sleeper.project, audit)]
        job = Job(folder, assignment.mail, (*audits, *sleeper.allow), tuple(sleeper.client_args))
        started = launching.prepare_job(sleeper.client, assignment.briefing, job)
    else:
        env = environment.agent_environment(sleeper.name) | {events.WOKEN_VARIABLE: "1"}
        started = Launch(
            shlex.split(sleeper.command or ""),
            env,
            assignment.briefing.text + events.WAKE_HEADING + assignment.mail,
        )
    return started.replace(env=portable(started.env) | {"NAFUDA_RUN": assignment.run})


def portable(env: dict[str, str]) -> dict[str, str]:
    """The environment for a program in another folder: its project is where it is, and it can run `nafuda`."""
    path = os.pathsep.join([env.get("PATH") or os.defpath, os.path.dirname(sys.executable)])
    return {name: value for name, value in env.items() if name != "NAFUDA_PROJECT"} | {
        "PATH": path,
        "NAFUDA_HOME": home(),
    }


def ending(sleeper: Sleeper, finished: Finished) -> Ending:
    if finished.how == supervisor.UNSTARTED:
        return Ending(FAILED, f"{finished.stderr} Correct it in the passport, and approve that.")
    return _of_client(sleeper.client, finished) if sleeper.client else _of_command(finished)


def _of_client(client: str, finished: Finished) -> Ending:
    told = launching.parse_outcome(client, finished.code, finished.stdout, finished.stderr)
    return Ending(
        SUCCEEDED if told.succeeded else RATE_LIMITED if told.rate_limited else FAILED,
        summary=f"Its prompt was blocked. {told.text}" if told.blocked else told.text,
        output=_joined(told.text, finished.stderr),
        session=told.session or None,
        tokens=told.tokens,
        cost=told.cost,
    )


def _of_command(finished: Finished) -> Ending:
    output = _joined(finished.stdout, finished.stderr)
    if finished.code == 0:
        return Ending(SUCCEEDED, _last_line(finished.stdout), output)
    last_words = _last_line(output)
    # A quoted line is its mail, printed back.
    told_of_limit = not last_words.startswith(">") and common.is_rate_limit_error(last_words)
    how = (
        f"exited with status {finished.code}"
        if finished.code > 0
        else f"was killed by signal {-finished.code}"
    )
    outcome = RATE_LIMITED if finished.code == os.EX_TEMPFAIL or told_of_limit else FAILED
    return Ending(outcome, f"It {how}. {last_words}", output)


def _joined(*texts: str) -> str:
    return "\n".join(text.rstrip() for text in texts if text.strip())


def _last_line(text: str) -> str:
    return text.rstrip().rpartition("\n")[2]
