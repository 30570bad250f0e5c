"""What a waker on PostgreSQL asks of the queue, beside what its procrastinate worker does."""

from nafuda.identity.context import Context
from nafuda.ops import operation
from nafuda.ops.wakes import require_operator
from nafuda.store import jobs


@operation(settles=False)
def queue_again(ctx: Context, due: list[str]) -> list[str]:
    """See that each of these agents has a job that can start. Gives the ids of the whole team.

    Mail outlives its job when it must wait for a pause, a budget or another try, or when its worker dies.
    """
    require_operator(ctx)
    team = [agent.id for agent in ctx.team]
    for agent in due:
        if agent in team:
            jobs.take_back(ctx.db, agent, only_if_stalled=True)
            jobs.queue(ctx.db, agent)
    return team
