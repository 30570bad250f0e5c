"""The daemon's services that produce mail: following logs, noticing flaky runs, and keeping schedules."""

import math
import os
import time

from nafuda.base import clock
from nafuda.base.text import clip, count, one_line, storable
from nafuda.runs import processes
from nafuda.runs.service import DaemonContext, Service, TickResult
from nafuda.watch import operations, schedules
from nafuda.watch.audits import Audit
from nafuda.watch.logs.following import MISSING, OWN_LOG, Batch
from nafuda.watch.logs.grouping import ErrorGrouper
from nafuda.watch.logs.traces import SourceResolver
from nafuda.watch.operations import WatchConfig
from nafuda.watch.schedules import ScheduledJob
from nafuda.watch.workflows import LogReader, run_audit, summarize_audit

_LOG_POLL_SECONDS = 0.7
_LOG_POLL_SECONDS_WITHOUT_WATCHES = 2.0
_SCHEDULE_POLL_SECONDS = 5.0
_FLAKY_RUN_POLL_SECONDS = 60.0

# After this long without a write, a log's last error is taken to be complete.
_PAUSE_SECONDS = 1.0
_PAUSE_SECONDS_UNTIL_IDLE = 0.2
_MAX_READ_SECONDS = 0.2  # in one tick
_MAX_BACKLOG_SECONDS = 60.0  # of reading, before what has been found so far is reported
_CHECKPOINT_SECONDS = 30.0  # while no errors are found; reading those lines again does no harm
_MIN_MISSING_SECONDS = 3.0  # a log is missing for a moment whenever it is rotated
_MAX_DETECTION_SECONDS = 3.0  # between an error being written and a running daemon reading it


class LogService(Service):
    """Reads the watched logs a little in each tick, and stores the errors together with the positions."""

    def __init__(self, context: DaemonContext) -> None:
        super().__init__(context)
        pause = _PAUSE_SECONDS_UNTIL_IDLE if context.until_idle else _PAUSE_SECONDS
        self._reader = LogReader(context.backend, pause)
        self._grouper = ErrorGrouper(SourceResolver(context.root))
        self._owned: list[str] = []
        self._needs_reload = False
        self._started_at = clock.now()
        self._errors_since = self._started_at
        # The rest are monotonic times.
        self._saved_at = self._caught_up_at = time.monotonic()
        self._waiting_since = 0.0
        self._missing_since: dict[str, float] = {}

    def tick(self) -> TickResult:
        config = self._sync_with_store()
        if not self._grouper:
            self._errors_since = max(self._started_at, clock.shift(clock.now(), -_MAX_DETECTION_SECONDS))

        self._needs_reload = True  # if this tick fails, the next goes back to what is stored
        self._reader.follower.refresh([watch.path for watch in config.watches])
        is_behind = self._read()
        is_waiting = self._should_wait(is_behind)
        # A report waits for the end of a burst that is in the file already, so that it has the whole count.
        if not (is_behind or is_waiting) or time.monotonic() - self._caught_up_at > _MAX_BACKLOG_SECONDS:
            self._caught_up_at = time.monotonic()
            is_behind |= not self._save()
        self._needs_reload = False

        if is_behind or is_waiting:
            return TickResult(0 if is_behind else _PAUSE_SECONDS_UNTIL_IDLE / 2, busy=True)
        return TickResult(_LOG_POLL_SECONDS if config.watches else _LOG_POLL_SECONDS_WITHOUT_WATCHES)

    def _sync_with_store(self) -> WatchConfig:
        """Return the current watches, after adopting any progress that another process has stored."""
        config = self._reader.fetch_config()
        # The watches must be no older than the positions, or one that was just added would seem removed.
        while self._needs_reload or config.version != self._reader.stored.version:
            self._reader.reload()
            self._grouper.clear()
            self._needs_reload = False
            config = self._reader.fetch_config()
        if config.owned != self._owned:
            self._owned = config.owned
            self._grouper.resolver = SourceResolver(self.context.root, config.owned)
        return config

    def _read(self) -> bool:
        """Read for a short while, and return whether there is more."""
        deadline = time.monotonic() + _MAX_READ_SECONDS
        for batch in self._reader.follower.read():
            if batch.entries:
                self._grouper.add(batch.watch, self._log_name(batch), batch.file.modified, batch.entries)
            if batch.can_stop and time.monotonic() > deadline:
                return True
        return False

    def _should_wait(self, is_behind: bool) -> bool:
        """Return whether --until-idle should wait for an error to be complete. It never waits long."""
        if is_behind or not self._reader.follower.is_waiting:
            self._waiting_since = 0
            return False
        self._waiting_since = self._waiting_since or time.monotonic()
        return self.context.until_idle and time.monotonic() - self._waiting_since < _PAUSE_SECONDS

    def _save(self) -> bool:
        """Store a checkpoint if one is needed. Return False if another waker stored first."""
        stored = self._reader.stored
        problems = self._lasting_problems()
        has_changes = (
            self._grouper or problems != stored.troubles or self._reader.follower.watches != stored.begun
        )
        is_due = self.context.until_idle or time.monotonic() - self._saved_at > _CHECKPOINT_SECONDS
        if not (has_changes or is_due):
            return True
        reported = self._reader.save(self._grouper.error_groups(), problems, self._errors_since)
        self._grouper.clear()
        self._saved_at = time.monotonic()
        if reported is None:
            return False
        for log in sorted(problems.keys() - stored.troubles.keys()):
            self.context.say(f"Cannot follow {log}: {problems[log]}.")
        for incident in reported:
            times, headline = count(incident.count, "time"), clip(incident.headline, 100)
            self.context.say(f"{incident.log}, {times}, for {incident.recipient}: {headline}")
        return True

    def _lasting_problems(self) -> dict[str, str]:
        """Return the follower's problems, except for logs that have only just gone missing."""
        problems = self._reader.follower.problems
        now = time.monotonic()
        missing = [path for path, why in problems.items() if why == MISSING]
        self._missing_since = {path: self._missing_since.get(path, now) for path in missing}
        return {
            path: why
            for path, why in problems.items()
            if self.context.until_idle
            or path in self._reader.stored.troubles
            or now - self._missing_since.get(path, -math.inf) >= _MIN_MISSING_SECONDS
        }

    def _log_name(self, batch: Batch) -> str:
        if batch.watch == OWN_LOG:
            return "nafuda's own log"
        return storable(batch.file.path.removeprefix(self.context.root + os.sep) or batch.watch)

    def close(self) -> None:
        super().close()
        self._reader.close()


class FlakyRunService(Service):
    """Has the store look for agents whose runs keep failing and then succeeding."""

    _checked_at = -math.inf

    def tick(self) -> TickResult:
        if time.monotonic() - self._checked_at >= _FLAKY_RUN_POLL_SECONDS:
            operations.report_flaky_runs(self.context.backend)
            self._checked_at = time.monotonic()
        return TickResult(_FLAKY_RUN_POLL_SECONDS)


class ScheduleService(Service):
    """Sends scheduled tasks and runs scheduled audits. Audits run one at a time, since they share a checkout."""

    def tick(self) -> TickResult:
        self.collect_finished()
        delay = _SCHEDULE_POLL_SECONDS
        for job in operations.list_jobs(self.context.backend):
            if not (slot := schedules.next_slot(job.cron, job.last)):
                continue
            if (remaining := clock.seconds_between(clock.now(), slot)) > 0:
                delay = min(delay, remaining)
            elif job.task and operations.claim_job(self.context.backend, job):
                title = clip(one_line(job.task.name or job.task.task), 80)
                self.context.say(f"Scheduled for {job.task.agent}: {title}")
            elif job.audit and not self.running:
                self._start_audit(job, job.audit)
        return TickResult(delay, busy=bool(self.running))

    def _start_audit(self, job: ScheduledJob, audit: Audit) -> None:
        # An audit that this machine may not run stays due, for another machine or for after approval.
        if refusal := processes.check_approved(self.context.project, [audit.command]):
            text = f"The audit {audit.name} cannot be run. {refusal}"
            if self.context.say_once(text):
                operations.report_audit_problem(self.context.backend, text)
        elif operations.claim_job(self.context.backend, job):
            self.submit(job.key, self._run_audit, job, audit)

    def _run_audit(self, job: ScheduledJob, audit: Audit) -> None:
        result = run_audit(self.context.backend, audit, self.context.stopping)
        if result.problem and self.context.stopping.is_set():
            operations.release_job(self.context.backend, job)
        self.context.say(f"Audit {summarize_audit(result)}")
