"""The operations on an agent's plans.

The newest open plan is current: its next steps are in the briefing, and it is the one meant when no id is given.
"""

from collections.abc import Sequence

from nafuda.backend.context import Context
from nafuda.backend.operation import operation
from nafuda.base.errors import BadInput, NotFound
from nafuda.base.secrets import mask
from nafuda.base.text import clip, new_id, one_line, size
from nafuda.memory import handover, journal, shelves
from nafuda.memory.lifetimes import expire_due
from nafuda.store import plans
from nafuda.store.plans import Plan, Step

MAX_STEPS = 200
_MAX_ENTRY_BYTES = 300  # of the whole line in the journal


@operation("plans.new", writes=True, before=expire_due)
def create(ctx: Context, goal: str, steps: list[str]) -> Plan:
    """Start a plan, which becomes the current one."""
    return _create(ctx, goal, steps)


@operation("plans.show", before=expire_due)
def show(ctx: Context, plan_id: str | None = None) -> Plan:
    """Return the plan with this id, or the current one."""
    return _find(ctx, plan_id)


@operation("plans.listing", before=expire_due)
def list_all(ctx: Context) -> list[Plan]:
    return plans.list_by_agent(ctx.db, ctx.agent.id)


@operation("plans.step", writes=True, before=expire_due)
def add_steps(ctx: Context, steps: list[str], plan_id: str | None = None) -> Plan:
    return _add_steps(ctx, _find(ctx, plan_id, to_change=True), steps)


@operation("plans.done", writes=True, before=expire_due)
def finish_steps(ctx: Context, numbers: list[int], plan_id: str | None = None) -> Plan:
    """Mark these steps as done; with none named, the next open one."""
    return _finish_steps(ctx, _find(ctx, plan_id, to_change=True), numbers)


@operation("plans.close", writes=True, before=expire_due)
def close(ctx: Context, outcome: str = "", plan_id: str | None = None) -> Plan:
    """Close a plan, and record its outcome in the journal."""
    return _close(ctx, _find(ctx, plan_id, to_change=True), outcome)


@operation("plans.revise", writes=True, before=expire_due)
def revise(ctx: Context, goal: str, steps: list[str], numbers: list[int], outcome: str) -> Plan:
    """Create a plan, add steps, finish steps and close it, in one transaction. An empty argument skips its part."""
    plan = _create(ctx, goal, []) if goal else _find(ctx, None)
    plan = _add_steps(ctx, plan, steps)
    plan = _finish_steps(ctx, plan, numbers) if numbers else plan
    return _close(ctx, plan, outcome) if outcome else plan


def _create(ctx: Context, goal: str, steps: Sequence[str]) -> Plan:
    return _add_steps(ctx, Plan(new_id("p"), _clean_text(ctx, goal, "goal"), (), ctx.now), steps)


def _find(ctx: Context, plan_id: str | None, *, to_change: bool = False) -> Plan:
    plan = plans.get(ctx.db, ctx.agent.id, plan_id) if plan_id else plans.get_current(ctx.db, ctx.agent.id)
    if plan is None:
        missing = f"plan {plan_id[:40]!r}" if plan_id else "open plan"
        raise NotFound(f"{ctx.agent.name} has no {missing}. Begin one with `nafuda plan new GOAL`.")
    if to_change and plan.closed_at:
        raise BadInput(f"The plan {plan.id} is closed. Begin a new one.")
    return plan


def _add_steps(ctx: Context, plan: Plan, texts: Sequence[str]) -> Plan:
    if len(plan.steps) + len(texts) > MAX_STEPS:
        raise BadInput(f"A plan may have at most {MAX_STEPS} steps. Close it and begin another.")
    added = (Step(n, _clean_text(ctx, text, "step")) for n, text in enumerate(texts, len(plan.steps) + 1))
    return _save(ctx, plan.replace(steps=(*plan.steps, *added)))


def _finish_steps(ctx: Context, plan: Plan, numbers: Sequence[int]) -> Plan:
    numbers = numbers or [step.number for step in plan.steps if not step.done][:1]
    if not numbers:
        raise BadInput("The plan has no open step. Add one, or close the plan.")
    if unknown := [number for number in numbers if not 1 <= number <= len(plan.steps)]:
        raise BadInput(
            f"The plan has no step {unknown[0]}; it has {len(plan.steps)}. See `nafuda plan show`."
        )
    steps = tuple(step.replace(done=step.done or step.number in numbers) for step in plan.steps)
    return _save(ctx, plan.replace(steps=steps))


def _close(ctx: Context, plan: Plan, outcome: str) -> Plan:
    done = sum(step.done for step in plan.steps)
    text = f"Closed plan ({done} of {len(plan.steps)} steps done): {handover.escape(plan.goal)}"
    text += f" | Ended: {handover.escape(journal.excerpt(outcome))}" if outcome.strip() else ""
    entry = journal.new_entry(ctx)
    room = _MAX_ENTRY_BYTES - size(shelves.line(entry, None))
    journal.save_entry(ctx, entry.replace(text=clip(text, room)))
    return _save(ctx, plan.replace(closed_at=ctx.now))


def _save(ctx: Context, plan: Plan) -> Plan:
    plans.save(ctx.db, ctx.agent.id, plan)
    return plan


def _clean_text(ctx: Context, text: str, what: str) -> str:
    """Validate a goal or a step, and mask its secrets. The goal and any one step must fit in the briefing together."""
    limit = max(ctx.settings.number("ceilings.plan") // 2 - 20, 80)
    if not 0 < size(text.strip()) <= limit:
        raise BadInput(f"A {what} takes 1 to {limit} bytes. Say it in one line, or split it into steps.")
    return mask(one_line(text))[0]
