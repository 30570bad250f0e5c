"""What a waker on PostgreSQL asks of the queue, beside what its procrastinate worker does."""

from nafuda.backend.context import Context
from nafuda.backend.operation import OPERATOR, operation
from nafuda.store import jobs


@operation("jobs.queue_again", who=OPERATOR)
def queue_again(ctx: Context, due: list[str]) -> list[str]:
    """See that each of these agents has a job that can start. Gives the ids of the whole team.

    Mail outlives its job when it must wait for a pause, a budget or another try, or when its worker dies.
    """
    team = [agent.id for agent in ctx.team]
    for agent in due:
        if agent in team:
            jobs.release(ctx.db, agent, only_if_stalled=True)
            jobs.enqueue(ctx.db, agent)
    return team
