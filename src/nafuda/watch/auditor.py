"""Running an audit's check, and the duty of keeping the schedules."""

import os
import shlex
import threading
from functools import partial

from nafuda.agents import allowlist, approvals
from nafuda.backend.base import Backend
from nafuda.base import clock
from nafuda.base.errors import NotAllowed
from nafuda.base.text import clip, count, one_line
from nafuda.runs import processes, programs, supervisor
from nafuda.runs.service import Duty, Errand, Turn
from nafuda.watch import audit_operations, findings, schedules
from nafuda.watch.audits import Audit, Result
from nafuda.watch.schedules import Job

_POLL = 5.0


def run(backend: Backend, audit: Audit, stopping: threading.Event) -> Result:
    """Run the check in the caller's checkout, and have its findings assessed."""
    if obstacle := _obstacle(approvals.project_id(backend), audit):
        return Result(audit.name, [], problem=obstacle)
    limit = audit_operations.time_limit(backend)
    # A check runs code that agents wrote, which must not pass for the person: with CI set it is the service ci.
    # pytest cuts its summary to the width of the terminal.
    env = programs.portable(dict(os.environ)) | {"CI": "true", "NO_COLOR": "1", "COLUMNS": "250"}
    done = processes.run(
        shlex.split(audit.command), cwd=backend.root, env=env, limit=limit, stopping=stopping
    )
    if done.how == supervisor.STOPPED or stopping.is_set():
        return Result(audit.name, [], problem="It was stopped.")
    output = f"{done.stdout}\n{done.stderr}"
    problem = {
        supervisor.UNSTARTED: f"{done.stderr} Install it, or correct the command in config.toml.",
        supervisor.TIMED_OUT: f"It was ended at its limit of {count(limit, 'second')} (wake.run_limit).",
    }.get(done.how)
    found = [] if problem else findings.read(output, backend.root)
    if problem or (done.code and not found):
        ending = f"exited with status {done.code}" if done.code > 0 else f"was killed by signal {-done.code}"
        found = [
            findings.failure(problem or f"It {ending}.", "" if done.how == supervisor.UNSTARTED else output)
        ]
    return audit_operations.assess(backend, audit, found).replace(problem=problem)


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
        allowlist.require(project, audit.command)
    except NotAllowed as error:
        return str(error)
    return ""


class Schedules(Duty):
    _errand: Errand | None = None  # audits take turns, since they share one checkout

    def step(self) -> Turn:
        if self._errand and self._errand.is_done():
            self._errand = None
        wait = _POLL
        for job in audit_operations.jobs(self.shift.backend):
            if not (slot := schedules.next_slot(job.cron, job.last)):
                continue
            if (left := clock.seconds_between(clock.now(), slot)) > 0:
                wait = min(wait, left)
            elif job.task and audit_operations.take(self.shift.backend, job):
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
                audit_operations.report_obstacle(self.shift.backend, text)
        elif audit_operations.take(self.shift.backend, job):
            self._errand = Errand(self.shift, partial(self._audit, job, audit))

    def _audit(self, job: Job, audit: Audit) -> None:
        result = run(self.shift.backend, audit, self.shift.stopping)
        if result.problem and self.shift.stopping.is_set():
            audit_operations.give_back(self.shift.backend, job)
        self.shift.say(f"Audit {summary(result)}")

    def close(self) -> None:
        if self._errand:
            self._errand.wait()
