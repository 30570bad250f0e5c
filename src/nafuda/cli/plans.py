"""Commands that keep an agent's plans."""

import click

from nafuda.backend.base import Backend
from nafuda.cli import output
from nafuda.cli.options import TAKES_TEXT, read_text_argument, with_backend, with_common_options
from nafuda.memory import plans
from nafuda.store.plans import Plan

_plan_option = click.option("--plan", "plan_id", metavar="ID", help="By default, the current plan.")


@click.group()
@with_common_options(agent=True)
def plan() -> None:
    """Keep a goal and its steps. The next open steps are in the briefing."""


@plan.command(context_settings=TAKES_TEXT)
@click.argument("goal")
@click.option("--step", "steps", metavar="TEXT", multiple=True, help="A step, in order.")
@with_backend(agent=True)
def new(backend: Backend, goal: str, steps: tuple[str, ...]) -> None:
    """Start a plan. It is current until it is closed or a newer one starts."""
    _show(plans.create(backend, read_text_argument(goal), list(steps)))


@plan.command()
@click.argument("plan_id", metavar="[ID]", required=False)
@with_backend(agent=True)
def show(backend: Backend, plan_id: str | None) -> None:
    """Show the current plan, or another."""
    _show(plans.show(backend, plan_id))


@plan.command(context_settings=TAKES_TEXT)
@click.argument("steps", metavar="TEXT...", nargs=-1, required=True)
@_plan_option
@with_backend(agent=True)
def step(backend: Backend, steps: tuple[str, ...], plan_id: str | None) -> None:
    """Add steps at the end."""
    _show(plans.add_steps(backend, list(map(read_text_argument, steps)), plan_id))


@plan.command()
@click.argument("numbers", metavar="[NUMBER]...", nargs=-1, type=int)
@_plan_option
@with_backend(agent=True)
def done(backend: Backend, numbers: tuple[int, ...], plan_id: str | None) -> None:
    """Mark steps as done; by default, the next open one."""
    _show(plans.finish_steps(backend, list(numbers), plan_id))


@plan.command(context_settings=TAKES_TEXT)
@click.argument("outcome", default="")
@_plan_option
@with_backend(agent=True)
def close(backend: Backend, outcome: str, plan_id: str | None) -> None:
    """Close a plan, which leaves a journal entry."""
    _show(plans.close(backend, read_text_argument(outcome), plan_id))


@plan.command("list")
@with_backend(agent=True)
def list_plans(backend: Backend) -> None:
    """List the agent's plans."""
    from nafuda.cli import tables  # slow, and no other command here needs it

    found = plans.list_all(backend)
    output.show(found)
    tables.show(("id", "state", "done", "goal"), map(_plan_row, found), empty="No plans yet.")


def _plan_row(listed: Plan) -> tuple[str, ...]:
    progress = f"{sum(each.done for each in listed.steps)} of {len(listed.steps)}"
    return listed.id, "closed" if listed.closed_at else "open", progress, listed.goal


def _show(result: Plan) -> None:
    output.show(result, str(result))
