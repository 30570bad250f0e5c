"""Commands on plans."""

import click

from nafuda.cli import output
from nafuda.cli.options import TAKES_TEXT, linked, text_argument, with_common_options
from nafuda.link.connection import Link
from nafuda.ops import plans
from nafuda.store.plans import Plan

_which = click.option("--plan", "plan_id", metavar="ID", help="By default, the current plan.")


@click.group()
@with_common_options(agent=True)
def plan() -> None:
    """Keep a goal and its steps. The next open steps are in the briefing."""


@plan.command(context_settings=TAKES_TEXT)
@click.argument("goal")
@click.option("--step", "steps", metavar="TEXT", multiple=True, help="A step, in order.")
@linked(agent=True)
def new(link: Link, goal: str, steps: tuple[str, ...]) -> None:
    """Begin a plan. It is current until it is closed or a newer one begins."""
    _show(plans.new(link, text_argument(goal), list(steps)))


@plan.command()
@click.argument("plan_id", metavar="[ID]", required=False)
@linked(agent=True)
def show(link: Link, plan_id: str | None) -> None:
    """Show the current plan, or another."""
    _show(plans.show(link, plan_id))


@plan.command(context_settings=TAKES_TEXT)
@click.argument("steps", metavar="TEXT...", nargs=-1, required=True)
@_which
@linked(agent=True)
def step(link: Link, steps: tuple[str, ...], plan_id: str | None) -> None:
    """Add steps at the end."""
    _show(plans.step(link, list(map(text_argument, steps)), plan_id))


@plan.command()
@click.argument("numbers", metavar="[NUMBER]...", nargs=-1, type=int)
@_which
@linked(agent=True)
def done(link: Link, numbers: tuple[int, ...], plan_id: str | None) -> None:
    """Mark steps as done; by default, the next open one."""
    _show(plans.done(link, list(numbers), plan_id))


@plan.command(context_settings=TAKES_TEXT)
@click.argument("outcome", default="")
@_which
@linked(agent=True)
def close(link: Link, outcome: str, plan_id: str | None) -> None:
    """Close a plan, which leaves a journal entry."""
    _show(plans.close(link, text_argument(outcome), plan_id))


@plan.command("list")
@linked(agent=True)
def listing(link: Link) -> None:
    """List the agent's plans."""
    found = plans.listing(link)
    rows = [
        (
            p.id,
            "closed" if p.closed_at else "open",
            f"{sum(s.done for s in p.steps)} of {len(p.steps)}",
            p.goal,
        )
        for p in found
    ]
    output.show(
        found, (lambda: output.table(("id", "state", "done", "goal"), rows)) if found else "No plans yet."
    )


def _show(result: Plan) -> None:
    output.show(result, str(result))
