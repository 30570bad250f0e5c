"""What a client's status bar shows of a session."""

from nafuda.backend import callers
from nafuda.backend.context import Context
from nafuda.backend.operation import ANYONE, operation
from nafuda.base.record import Record
from nafuda.base.text import count
from nafuda.store import messages, sessions, tasks


class StatusLine(Record):
    """A session's agent and its unread mail, and the project's tasks that wait for the person."""

    agent: str | None
    unread: int
    needs_you: int
    ready: int

    def __str__(self) -> str:
        parts = [
            self.agent or "no identity",
            self.unread and f"{self.unread} unread",
            self.needs_you
            and f"{count(self.needs_you, 'task')} {'needs' if self.needs_you == 1 else 'need'} you",
            self.ready and f"{count(self.ready, 'task')} ready",
        ]
        return " · ".join(part for part in parts if part)


@operation("sessions.status_line", who=ANYONE)
def status_line(ctx: Context, session_id: str) -> StatusLine:
    """Return the status of a session, or of one that would start here if it is unknown."""
    if session := sessions.get(ctx.db, ctx.project.id, session_id):
        agent = next((agent for agent in ctx.agents if agent.id == session.agent), None)
    else:
        agent = callers.named_agent(ctx, ctx.hints.named) if ctx.hints.named else callers.agent_of_folder(ctx)
    return StatusLine(
        agent.name if agent else None,
        messages.count_unread(ctx.db, ctx.project.id, agent.name) if agent else 0,
        tasks.count_in_state(ctx.db, ctx.project.id, tasks.NEEDS_YOU),
        tasks.count_in_state(ctx.db, ctx.project.id, tasks.READY),
    )
