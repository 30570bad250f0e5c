"""Operations on plans. With no id, they mean the current plan."""

from nafuda.backend.context import Context
from nafuda.backend.operation import operation
from nafuda.memory import plans
from nafuda.memory.lifetimes import expire_due
from nafuda.store import plans as stored
from nafuda.store.plans import Plan


@operation("plans.new", writes=True, before=expire_due)
def new(ctx: Context, goal: str, steps: list[str]) -> Plan:
    return plans.new(ctx, goal, steps)


@operation("plans.show", before=expire_due)
def show(ctx: Context, plan_id: str | None = None) -> Plan:
    return plans.find(ctx, plan_id)


@operation("plans.listing", before=expire_due)
def listing(ctx: Context) -> list[Plan]:
    return stored.of_agent(ctx.db, ctx.agent.id)


@operation("plans.step", writes=True, before=expire_due)
def step(ctx: Context, steps: list[str], plan_id: str | None = None) -> Plan:
    return plans.add_steps(ctx, plans.find(ctx, plan_id, to_change=True), steps)


@operation("plans.done", writes=True, before=expire_due)
def done(ctx: Context, numbers: list[int], plan_id: str | None = None) -> Plan:
    return plans.finish_steps(ctx, plans.find(ctx, plan_id, to_change=True), numbers)


@operation("plans.close", writes=True, before=expire_due)
def close(ctx: Context, outcome: str = "", plan_id: str | None = None) -> Plan:
    return plans.close(ctx, plans.find(ctx, plan_id, to_change=True), outcome)


@operation("plans.revise", writes=True, before=expire_due)
def revise(ctx: Context, goal: str, steps: list[str], numbers: list[int], outcome: str) -> Plan:
    """Whichever of `new`, `step`, `done` and `close` have been given something, all or none."""
    plan = plans.new(ctx, goal, []) if goal else plans.find(ctx, None)
    plan = plans.add_steps(ctx, plan, steps)
    plan = plans.finish_steps(ctx, plan, numbers) if numbers else plan
    return plans.close(ctx, plan, outcome) if outcome else plan
