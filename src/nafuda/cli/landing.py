"""`nafuda land`: putting tasks on their base."""

from functools import partial

import click

from nafuda.agents import approvals
from nafuda.backend.base import Backend
from nafuda.base.errors import BadInput
from nafuda.cli import output
from nafuda.cli.options import with_backend
from nafuda.landing import operations, workflows
from nafuda.landing.operations import Plan
from nafuda.store.tasks import NEEDS_YOU, READY
from nafuda.tasks import scope
from nafuda.tasks.workflows import list_tasks


@click.command()
@click.argument("task_ids", metavar="[ID]...", nargs=-1)
@click.option("--all", "everything", is_flag=True, help="Every ready task, oldest first.")
@click.option("--yes", is_flag=True, help="Do not ask about edits outside an agent's scope.")
@with_backend()
def land(backend: Backend, task_ids: tuple[str, ...], everything: bool, yes: bool) -> None:
    """Merge tasks into their base, if the result passes the checks."""
    if bool(task_ids) == everything:
        raise BadInput("Give the ids of tasks, or else --all. `nafuda task list` lists them.")
    approvals.confirm_person(backend)
    passed_over = []
    if everything:
        found = list_tasks(backend)
        chosen = [task.id for task in found if task.state == READY]
        passed_over = [task.id for task in found if task.state == NEEDS_YOU and task.files]
    else:
        chosen = list(dict.fromkeys(operations.plan(backend, each).task.id for each in task_ids))
    review = partial(_review, only_ready=everything, asks=not yes and output.is_interactive())
    landings = []
    for landing in workflows.land_each(backend, chosen, review):
        landings.append(landing)
        if landing.landed:
            output.say(landing.message)
        else:
            output.warn(f"{landing.message}\n{landing.output}".strip())
    output.show([each.task for each in landings], "" if chosen else "No task is ready.")
    if passed_over:
        output.say(
            f"These have changes but need you, so they land only by their ids: {' '.join(passed_over)}"
        )
    if not all(each.landed for each in landings):
        click.get_current_context().exit(1)


def _review(plan: Plan, *, only_ready: bool, asks: bool) -> str:
    task = plan.report
    if only_ready and task.state != READY:
        return "It is no longer ready."
    if not task.warnings:
        return ""
    approval = [workflows.NOT_APPROVED] if any(map(scope.is_nafudas_own, task.files)) else []
    output.warn("\n  ".join([f"Task {task.id}: {task.title}", *task.warnings, *approval]))
    if asks and not click.confirm("Land it?"):
        return f"`nafuda task diff {task.id}` shows its changes."
    return ""
