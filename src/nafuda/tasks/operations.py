"""Operations that show tasks and act on them, and those by which a checkout reports on their branches."""

from nafuda.backend import names
from nafuda.backend.context import Context
from nafuda.backend.operation import OPERATOR, operation
from nafuda.base.authors import AGENT
from nafuda.base.errors import BadInput, Conflict, NotAllowed
from nafuda.base.record import Record
from nafuda.mail import chains, wakeups
from nafuda.mail.messages import NewMessage, SendResult, post, send
from nafuda.store import messages, runs, tasks
from nafuda.store.tasks import DROPPED, LANDED, NEEDS_YOU, READY, WAITING, Task
from nafuda.tasks import budgets, reports, states
from nafuda.tasks.reports import TaskDetails, TaskReport

_MAX_ENDED_TASKS = 1000


class BranchState(Record):
    """The state of a task's branch, as read from a checkout."""

    base: str | None
    fork: str | None
    head: str | None
    files: tuple[str, ...]


class BranchedTask(Record):
    task: Task
    is_running: bool
    is_finished: bool  # its agents have nothing more to do, though one may have written to the person


class BranchSurvey(Record):
    """The tasks and agents whose branches a checkout keeps in sync."""

    tasks: list[BranchedTask]
    agents: dict[str, str]  # the name for each id
    retired: list[str]  # names


@operation("tasks.list", before=states.settle_stale)
def list_tasks(ctx: Context, *, everything: bool = False) -> list[TaskReport]:
    """Return the tasks that have not ended, or also the last that have, oldest first. An agent sees its own."""
    found = tasks.list_open(ctx.db, ctx.project.id)
    if everything:
        found = tasks.list_ended(ctx.db, ctx.project.id, _MAX_ENDED_TASKS) + found
    return reports.list_visible(ctx, sorted(found, key=lambda task: task.created_at))


@operation("tasks.show", before=states.settle_stale)
def show(ctx: Context, task_id: str) -> TaskDetails:
    """Return a task with its messages, runs and checks."""
    return reports.make_details(ctx, _find_visible(ctx, task_id))


@operation("tasks.changes")
def recorded_changes(ctx: Context, task_id: str) -> tuple[Task, str]:
    """Return a task as it is stored, and the diffs of its runs for a caller who does not have its branch."""
    task = _find_visible(ctx, task_id)
    history = runs.list_by_task(ctx.db, ctx.project.id, task)
    return task, "".join(run.diff for run in history if ctx.author.type != AGENT or run.agent == ctx.agent.id)


def _find_visible(ctx: Context, task_id: str) -> Task:
    task = chains.find_task(ctx, task_id)
    if not reports.list_visible(ctx, [task]):
        raise NotAllowed(f"You have no part in task {task.id}. `nafuda task list` lists yours.")
    return task


def find_open(ctx: Context, task_id: str) -> Task:
    """Return a task that has not ended."""
    task = chains.find_task(ctx, task_id)
    if task.ended_at:
        raise Conflict(f"Task {task.id} has ended ({task.state}). For more work, send a message with --wake.")
    return task


@operation("tasks.reply", writes=True, who=OPERATOR, before=states.settle_stale)
def reply(ctx: Context, task_id: str, text: str, idempotency_key: str | None = None) -> SendResult:
    """Answer the task's latest question, or else write to its current agent."""
    task = chains.find_task(ctx, task_id)
    mail = messages.list_by_task(ctx.db, task.id)
    new = NewMessage(text, wake=True, idempotency_key=idempotency_key)
    if questions := states.list_questions(mail):
        return send(ctx, new.replace(reply_to=questions[-1].id))
    to = _require_agent(ctx, task)
    if mail:
        return send(ctx, new.replace(to=to, reply_to=mail[-1].id))
    chains.restart(ctx, find_open(ctx, task.id))  # it came from a branch, and has no thread yet
    sent = post(ctx, ctx.author, to, text, task=task.id, wake=True, awaits_answer=True, once=idempotency_key)
    return SendResult([sent], [])


@operation("tasks.retry", writes=True, who=OPERATOR, before=states.settle_stale)
def retry(ctx: Context, task_id: str) -> TaskReport:
    """Let a task go on, with fresh hops and tries and no delay."""
    task = find_open(ctx, task_id)
    if task.state not in (NEEDS_YOU, WAITING):
        raise Conflict(
            f"Task {task.id} is {task.state}, so there is nothing to retry. To ask for more, reply."
        )
    if budgets.task_dollars_left(ctx, task) <= 0 and task.hold not in states.HOLDS_WITH_NO_WORK:
        raise Conflict(f"Task {task.id} is out of money. Raise wake.usd_per_task, and run `nafuda approve`.")
    if task.hold == states.BASE_GONE and task.head:  # `sync` lifts this once the base is back
        raise Conflict(task.reason)
    mail = messages.list_by_task(ctx.db, task.id)
    if not (task.hold or states.list_pending(mail)):
        raise Conflict(
            f"Task {task.id} waits for your answer. Give it with `nafuda reply {task.id} TEXT`, "
            f"or run `nafuda task dismiss {task.id}` if none is needed."
        )
    if task.hold == states.BRANCH_GONE:
        task = task.replace(clone=None, fork=None, head=None, files=(), editors=())
    chains.restart(ctx, task)
    if task.hold not in states.HOLDS_WITH_NO_WORK and not states.list_pending(mail):
        text = f"Please go on with this task: {task.title}\nIt was held up. {task.reason}"
        post(ctx, ctx.author, _require_agent(ctx, task), text, task=task.id, wake=True)
    for agent in ctx.team:
        if agent.id in task.agents:
            budgets.clear_backoff(ctx, agent)
    wakeups.notify_after_commit(ctx)
    return reports.make_report(ctx, states.settle(ctx, chains.find_task(ctx, task.id), quietly=True))


def _require_agent(ctx: Context, task: Task) -> str:
    if agent := states.current_agent(ctx, task):
        return agent.name
    raise BadInput(f"The agents of task {task.id} have been retired. Land it or drop it.")


@operation("tasks.dismiss", writes=True, who=OPERATOR, before=states.settle_stale)
def dismiss(ctx: Context, task_id: str) -> TaskReport:
    """Record that what the task's agents wrote to the person needs no answer."""
    task = find_open(ctx, task_id)
    if not (questions := states.list_questions(messages.list_by_task(ctx.db, task.id))):
        raise Conflict(
            f"Task {task.id} has no message that waits for your answer. See `nafuda task show {task.id}`."
        )
    for question in questions:
        messages.update(ctx.db, question, awaits_answer=False, read_at=question.read_at or ctx.now)
    wakeups.notify_after_commit(ctx)
    return reports.make_report(ctx, states.settle(ctx, task, quietly=True))


@operation("tasks.drop", writes=True, who=OPERATOR, before=states.settle_stale)
def drop(ctx: Context, task_id: str) -> TaskReport:
    """Throw a task away, and have its run stopped. Dropping it again changes nothing."""
    task = chains.find_task(ctx, task_id)
    if task.state != DROPPED:
        for run in states.list_running(ctx, find_open(ctx, task.id)):
            runs.save(ctx.db, ctx.project.id, run.replace(stop_requested_at=ctx.now))
        task = states.end(ctx, task, DROPPED)
    return reports.make_report(ctx, task)


@operation("tasks.survey_branches", who=OPERATOR, before=states.settle_stale)
def survey_branches(ctx: Context) -> BranchSurvey:
    found = []
    for task in tasks.list_with_branch(ctx.db, ctx.project.id):
        is_running = bool(states.list_running(ctx, task))
        is_stuck = bool(task.hold) or states.has_work_left(ctx, task)
        is_finished = task.state == READY or (task.state == NEEDS_YOU and not is_stuck)
        found.append(BranchedTask(task, is_running, is_finished))
    agents = {agent.id: agent.name for agent in ctx.agents}
    return BranchSurvey(found, agents, [agent.name for agent in ctx.agents if agent.retired_at])


@operation("tasks.record_branch", writes=True, who=OPERATOR)
def record_branch(
    ctx: Context, task_id: str, head: str | None, found: BranchState, verdict: str = ""
) -> None:
    """Record what has become of a branch that was last at `head`. The verdict is "landed", a kind of hold, or ""."""
    task = chains.find_task(ctx, task_id)
    if task.ended_at or task.head != head or states.list_running(ctx, task):
        return  # the caller's view is out of date
    if verdict == LANDED:
        states.end(ctx, task, LANDED)
    elif verdict:
        states.hold(ctx, task, verdict, describe_loss(task, verdict))
    else:
        is_back = task.hold in states.MISSING_REFS
        states.settle(ctx, task.replace(**found.fields(), hold="" if is_back else task.hold), quietly=True)


def describe_loss(task: Task, kind: str) -> str:
    if kind == states.BASE_GONE:
        return f"Its base, the branch {task.base}, is gone. Bring that back, or drop the task."
    return f"Its branch {task.branch} is gone. Bring that back, or retry the task to begin afresh."


@operation("tasks.adopt_branch", writes=True, who=OPERATOR)
def adopt_branch(ctx: Context, task_id: str, agent: str, clone: str, branch: str, found: BranchState) -> bool:
    """Make a task, once, of the work that was left on an agent's own branch. Return whether it is open."""
    if not tasks.get(ctx.db, ctx.project.id, task_id):
        retired = (each for each in ctx.agents if each.retired_at and each.name == agent)
        owner = next(retired, None) or names.find(ctx.agents, agent)
        task = Task(task_id, "", f"Work left on nafuda-{agent}", ctx.now, agents=(owner.id,), clone=clone)
        states.settle(ctx, task.replace(branch=branch, **found.fields()), quietly=True)
    return not chains.find_task(ctx, task_id).ended_at


@operation("tasks.release_branch", writes=True, who=OPERATOR)
def release_branch(ctx: Context, task_id: str) -> None:
    """Record that an ended task's worktree and branch have been removed."""
    if (task := chains.find_task(ctx, task_id)).ended_at:
        tasks.save(ctx.db, ctx.project.id, task.replace(clone=None))
