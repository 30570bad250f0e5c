"""The operations of audits and schedules. The checks themselves run where the caller is."""

from nafuda.backend.context import Context
from nafuda.backend.operation import OPERATOR, operation, require_operator
from nafuda.base.authors import AGENT
from nafuda.base.errors import NotFound
from nafuda.mail import messages
from nafuda.watch import audits, schedules
from nafuda.watch.audits import Audit, Result
from nafuda.watch.findings import Finding
from nafuda.watch.schedules import Job


@operation("audits.configured")
def configured(ctx: Context) -> list[Audit]:
    return audits.configured(ctx)


@operation("audits.time_limit")
def time_limit(ctx: Context) -> int:
    return ctx.settings_of(None).seconds("wake.run_limit")


@operation("audits.assess", writes=True)
def assess(ctx: Context, audit: Audit, findings: list[Finding]) -> Result:
    """An agent is only shown the result: its worktree is not the project, and it may not speak as a service."""
    if audit not in audits.configured(ctx):
        raise NotFound(f"The audit {audit.name[:60]!r} was changed while it ran. Run it again.")
    if ctx.author.type != AGENT:
        require_operator(ctx)
    return audits.assess(ctx, audit, findings, record=ctx.author.type != AGENT)


@operation("audits.jobs", who=OPERATOR)
def jobs(ctx: Context) -> list[Job]:
    return schedules.jobs(ctx)


@operation("audits.take", writes=True, who=OPERATOR)
def take(ctx: Context, job: Job) -> bool:
    return schedules.take(ctx, job)


@operation("audits.give_back", writes=True, who=OPERATOR)
def give_back(ctx: Context, job: Job) -> None:
    schedules.give_back(ctx, job)


@operation("audits.report_obstacle", writes=True, who=OPERATOR)
def report_obstacle(ctx: Context, text: str) -> None:
    messages.notify_once(ctx, "audit.obstacle", text, key=text)
