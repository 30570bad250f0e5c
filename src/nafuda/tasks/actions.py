"""The actions that are valid for a task now, so that an interface offers none that would be refused."""

from nafuda.backend.context import Context
from nafuda.store import messages
from nafuda.store.tasks import NEEDS_YOU, READY, WAITING, Task
from nafuda.tasks import budgets, states

REPLY, LAND, RETRY, DISMISS, STOP, DROP = "reply", "land", "retry", "dismiss", "stop", "drop"


def list_possible(ctx: Context, task: Task) -> list[str]:
    """Return the actions that would move the task on, the likeliest first."""
    agent = states.current_agent(ctx, task)
    if task.ended_at:
        return [REPLY] if agent and task.message else []  # which opens a new task
    mail = messages.list_by_task(ctx.db, task.id)
    questions, pending = states.list_questions(mail), states.list_pending(mail)
    team = {each.name for each in ctx.team}
    is_running = bool(states.list_running(ctx, task))
    if task.state == NEEDS_YOU:
        is_stuck = bool(task.hold or any(each.to in team for each in pending))
        is_stuck &= not (task.hold == states.BASE_GONE and task.head)
    else:
        is_stuck = task.state == WAITING and bool(agent and budgets.backoff_until(ctx, agent))
    can_run = bool(agent) and budgets.task_dollars_left(ctx, task) > 0
    possible = {
        RETRY: is_stuck and (can_run or task.hold in states.HOLDS_WITH_NO_WORK),
        REPLY: questions[-1].sender in team if questions else bool(agent),
        DISMISS: bool(questions),
        LAND: bool(task.files) and not is_running and task.hold not in states.MISSING_REFS,
        STOP: is_running or task.state == WAITING,
        DROP: True,
    }
    first = LAND if task.state == READY else REPLY if questions else RETRY
    return sorted((name for name, holds in possible.items() if holds), key=lambda name: name != first)
