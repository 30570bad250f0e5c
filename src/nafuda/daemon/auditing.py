"""Running an audit's check, and the duty of keeping the schedules."""

import os
import shlex
import threading
from functools import partial

from nafuda.base import clock
from nafuda.base.errors import NotAllowed
from nafuda.base.text import clip, count, one_line
from nafuda.daemon import keeper, processes, programs
from nafuda.daemon.duty import Duty, Errand, Turn
from nafuda.fleet import findings, schedules
from nafuda.fleet.audits import Audit, Result
from nafuda.fleet.schedules import Job
from nafuda.identity import commands
from nafuda.link.connection import Link
from nafuda.ops import approvals, audits

_POLL = 5.0


def run(link: Link, audit: Audit, stopping: threading.Event) -> Result:
    """Run the check in the caller's checkout, and have its findings assessed."""
    if obstacle := _obstacle(approvals.project_id(link), audit):
        return Result(audit.name, [], problem=obstacle)
    limit = audits.time_limit(link)
    # A check runs code that agents wrote, which must not pass for the person: with CI set it is the service ci.
    # pytest cuts its summary to the width of the terminal.
    env = programs.portable(dict(os.environ)) | {"CI": "true", "NO_COLOR": "1", "COLUMNS": "250"}
    done = processes.run(shlex.split(audit.command), cwd=link.root, env=env, limit=limit, stopping=stopping)
    if done.how == keeper.STOPPED or stopping.is_set():
        return Result(audit.name, [], problem="It was stopped.")
    output = f"{done.stdout}\n{done.stderr}"
    problem = {
        keeper.UNSTARTED: f"{done.stderr} Install it, or correct the command in config.toml.",
        keeper.TIMED_OUT: f"It was ended at its limit of {count(limit, 'second')} (wake.run_limit).",
    }.get(done.how)
    found = [] if problem else findings.read(output, link.root)
    if problem or (done.code and not found):
        ending = f"exited with status {done.code}" if done.code > 0 else f"was killed by signal {-done.code}"
        found = [findings.failure(problem or f"It {ending}.", "" if done.how == keeper.UNSTARTED else output)]
    return audits.assess(link, audit, found).replace(problem=problem)


def summary(result: Result) -> str:
    if result.problem:
        return f"{result.name}: {result.problem}"
    new = sum(finding.new for finding in result.findings)
    parts = [
        f"{count(len(result.findings), 'finding')}, {new:,} new" if result.findings else "no findings",
        f"{result.fixed:,} fixed" * bool(result.fixed),
        f"mailed to {', '.join(result.mailed)}" * bool(result.mailed),
    ]
    return f"{result.name}: {'; '.join(filter(None, parts))}."


def _obstacle(project: str, audit: Audit) -> str:
    try:
        commands.require(project, audit.command)
    except NotAllowed as error:
        return str(error)
    return ""


class Schedules(Duty):
    _errand: Errand | None = None  # audits take turns, since they share one checkout

    def step(self) -> Turn:
        if self._errand and self._errand.is_done():
            self._errand = None
        wait = _POLL
        for job in audits.jobs(self.shift.link):
            if not (slot := schedules.next_slot(job.cron, job.last)):
                continue
            if (left := clock.seconds_between(clock.now(), slot)) > 0:
                wait = min(wait, left)
            elif job.task and audits.take(self.shift.link, job):
                self.shift.say(
                    f"Scheduled for {job.task.agent}: {clip(one_line(job.task.name or job.task.task), 80)}"
                )
            elif job.audit and not self._errand:
                self._begin(job, job.audit)
        return Turn(wait, busy=bool(self._errand))

    def _begin(self, job: Job, audit: Audit) -> None:
        """An audit that this machine may not run stays due, for another machine or for after approval."""
        if obstacle := _obstacle(self.shift.project, audit):
            if self.shift.say_once(text := f"The audit {audit.name} cannot be run. {obstacle}"):
                audits.report_obstacle(self.shift.link, text)
        elif audits.take(self.shift.link, job):
            self._errand = Errand(self.shift, partial(self._audit, job, audit))

    def _audit(self, job: Job, audit: Audit) -> None:
        result = run(self.shift.link, audit, self.shift.stopping)
        if result.problem and self.shift.stopping.is_set():
            audits.give_back(self.shift.link, job)
        self.shift.say(f"Audit {summary(result)}")

    def close(self) -> None:
        if self._errand:
            self._errand.wait()
