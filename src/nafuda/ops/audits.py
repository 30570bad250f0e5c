"""The operations of audits and schedules. The checks themselves run where the caller is."""

from nafuda.base.authors import AGENT
from nafuda.base.errors import NotFound
from nafuda.fleet import audits, notices, schedules
from nafuda.fleet.audits import Audit, Result
from nafuda.fleet.findings import Finding
from nafuda.fleet.schedules import Job
from nafuda.identity.context import Context
from nafuda.ops import operation
from nafuda.ops.wakes import require_operator


@operation(settles=False)
def configured(ctx: Context) -> list[Audit]:
    return audits.configured(ctx)


@operation(settles=False)
def time_limit(ctx: Context) -> int:
    return ctx.settings_of(None).seconds("wake.run_limit")


@operation(writes=True, settles=False)
def assess(ctx: Context, audit: Audit, findings: list[Finding]) -> Result:
    """An agent is only shown the result: its worktree is not the project, and it may not speak as a service."""
    if audit not in audits.configured(ctx):
        raise NotFound(f"The audit {audit.name[:60]!r} was changed while it ran. Run it again.")
    if ctx.author.type != AGENT:
        require_operator(ctx)
    return audits.assess(ctx, audit, findings, record=ctx.author.type != AGENT)


@operation(settles=False)
def jobs(ctx: Context) -> list[Job]:
    require_operator(ctx)
    return schedules.jobs(ctx)


@operation(writes=True, settles=False)
def take(ctx: Context, job: Job) -> bool:
    require_operator(ctx)
    return schedules.take(ctx, job)


@operation(writes=True, settles=False)
def give_back(ctx: Context, job: Job) -> None:
    require_operator(ctx)
    schedules.give_back(ctx, job)


@operation(writes=True, settles=False)
def report_obstacle(ctx: Context, text: str) -> None:
    require_operator(ctx)
    notices.tell_once(ctx, "audit.obstacle", text, gist=text)
