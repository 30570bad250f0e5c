"""Operations on watches, audits and schedules. Logs are read, and checks are run, by the caller."""

from nafuda.backend.context import Context
from nafuda.backend.operation import OPERATOR, operation, require_operator
from nafuda.base.authors import AGENT
from nafuda.base.errors import NotFound
from nafuda.base.record import Record
from nafuda.mail.messages import notify_once
from nafuda.store import watches as stored
from nafuda.store.watches import Incident, Progress
from nafuda.watch import audits, incidents, schedules
from nafuda.watch.audits import Audit, AuditResult
from nafuda.watch.findings import Finding
from nafuda.watch.logs.grouping import ErrorGroup
from nafuda.watch.schedules import ScheduledJob


class Watch(Record):
    """A `[[watches]]` entry of config.toml."""

    path: str  # a file or a glob
    owner: str | None = None


class WatchConfig(Record):
    """What a log reader needs to know before each pass."""

    watches: list[Watch]
    owned: list[str]  # the globs of the files that agents own
    version: int  # of the reader's stored progress


class Checkpoint(Record):
    """What a log reader has done since the version that `progress` names."""

    progress: Progress  # with only the positions that have moved
    dropped: list[str]  # the ids of positions to delete
    errors: list[ErrorGroup]
    since: str  # the logs had none of these errors at this time


@operation("watches.orders")
def watch_config(ctx: Context, reader: str) -> WatchConfig:
    """Return the watches, and the current version of a reader's progress."""
    watches = [Watch(**entry) for entry in ctx.settings_of(None).items("watches")]
    owned = [glob for agent in ctx.team for glob in agent.owns]
    return WatchConfig(watches, owned, stored.get_version(ctx.db, ctx.project.id, reader))


@operation("watches.progress", who=OPERATOR)
def load_progress(ctx: Context, reader: str) -> Progress:
    """Return how far a reader has got in each log."""
    return stored.get_progress(ctx.db, ctx.project.id, reader)


@operation("watches.advance", writes=True, who=OPERATOR)
def save_checkpoint(ctx: Context, reader: str, checkpoint: Checkpoint) -> list[Incident] | None:
    """Store a reader's positions together with its errors, so that no line is lost or counted twice.

    Return the incidents that were reported, or None if another waker has stored these lines first.
    """
    before = stored.get_progress(ctx.db, ctx.project.id, reader, with_positions=False)
    if before.version != checkpoint.progress.version:
        return None
    after = checkpoint.progress.replace(version=before.version + 1)
    stored.save_progress(ctx.db, ctx.project.id, reader, after, checkpoint.dropped)
    if problems := {log: why for log, why in after.troubles.items() if before.troubles.get(log) != why}:
        incidents.report_unreadable_logs(ctx, problems)
    return incidents.record_errors(ctx, checkpoint.errors, checkpoint.since)


@operation("watches.latest_incidents")
def latest_incidents(ctx: Context, limit: int) -> list[Incident]:
    """Return the latest incidents. An agent sees only those that were sent to it."""
    latest = stored.list_incidents(ctx.db, ctx.project.id, limit)
    return [incident for incident in latest if ctx.author.is_person or incident.recipient == ctx.author.name]


@operation("watches.review_runs", who=OPERATOR)
def report_flaky_runs(ctx: Context) -> None:
    """Tell the person of agents whose runs keep failing and then succeeding."""
    incidents.report_flaky_runs(ctx)


@operation("audits.configured")
def list_audits(ctx: Context) -> list[Audit]:
    return audits.list_audits(ctx)


@operation("audits.time_limit")
def audit_timeout(ctx: Context) -> int:
    """Return how many seconds an audit's check may take."""
    return ctx.settings_of(None).seconds("wake.run_limit")


@operation("audits.assess", writes=True)
def assess_findings(ctx: Context, audit: Audit, findings: list[Finding]) -> AuditResult:
    """Compare an audit's findings with those of its last run, and mail the new ones to their owners.

    An agent is only shown the result: its worktree is not the project, and it may not speak as a service.
    """
    if audit not in audits.list_audits(ctx):
        raise NotFound(f"The audit {audit.name[:60]!r} was changed while it ran. Run it again.")
    is_agent = ctx.author.type == AGENT
    if not is_agent:
        require_operator(ctx)
    return audits.assess(ctx, audit, findings, dry_run=is_agent)


@operation("audits.report_obstacle", writes=True, who=OPERATOR)
def report_audit_problem(ctx: Context, text: str) -> None:
    """Tell the person, once, why the caller cannot run an audit."""
    notify_once(ctx, "audit.obstacle", text, key=text)


@operation("audits.jobs", who=OPERATOR)
def list_jobs(ctx: Context) -> list[ScheduledJob]:
    """Return the audits and tasks that have a cron schedule."""
    return schedules.list_jobs(ctx)


@operation("audits.take", writes=True, who=OPERATOR)
def claim_job(ctx: Context, job: ScheduledJob) -> bool:
    """Claim a job that is due, and send it if it is a task. Return whether the caller got it."""
    return schedules.claim(ctx, job)


@operation("audits.give_back", writes=True, who=OPERATOR)
def release_job(ctx: Context, job: ScheduledJob) -> None:
    """Make a job that was cut short due again."""
    schedules.release(ctx, job)
