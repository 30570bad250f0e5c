"""The message that the person gets when a task is ready, is done or needs them."""

from nafuda.backend.context import Context
from nafuda.base.authors import NAFUDA, PERSON
from nafuda.base.text import clip, clip_together, count, quote_lines
from nafuda.mail.messages import post
from nafuda.store import messages, runs
from nafuda.store.agents import Agent
from nafuda.store.tasks import NEEDS_YOU, Task
from nafuda.tasks import scope

_MAX_QUOTED_BYTES = 8000
_MAX_DENIED_BYTES = 1000
_MAX_WARNINGS = 10


def send(ctx: Context, task: Task, about: Agent | None, advice: str) -> None:
    """Mail the task's state to the person. Their reply goes to the agent `about`."""
    verdict = "needs you" if task.state == NEEDS_YOU else f"is {task.state}"
    lines = [f"Task {task.id} {verdict}: {task.title}", task.reason]
    if summary := quote_summary(ctx, task):
        lines += ["The last that its agents said:" if task.reason else "", summary]
    history = runs.list_by_task(ctx.db, ctx.project.id, task)
    if denied := "\n".join(dict.fromkeys(call for run in history for call in run.denied.splitlines())):
        lines.append("These calls were denied; wake.allow can permit commands:")
        lines.append(quote_lines(clip(denied, _MAX_DENIED_BYTES)))
    lines.append(advice)
    if task.files:
        lines += scope.list_warnings(ctx, task)[:_MAX_WARNINGS]
        how = f"`nafuda task diff {task.id}` shows how"
        if not task.hold:
            how += f", and `nafuda land {task.id}` puts it on {task.base}"
        lines.append(f"It changes {count(len(task.files), 'file')}. {how}.")
    post(ctx, NAFUDA, PERSON.name, "\n".join(filter(None, lines)), task=task.id, about=about and about.id)


def quote_summary(ctx: Context, task: Task) -> str:
    """Quote the task's summary or, if its message went to all, each agent's final text."""
    mail = messages.list_by_task(ctx.db, task.id)
    asked = {each.to for each in mail if (each.author, each.sent_at) == (mail[0].author, mail[0].sent_at)}
    names = {agent.id: agent.name for agent in ctx.agents if agent.name in asked}
    history = runs.list_by_task(ctx.db, ctx.project.id, task) if len(names) > 1 else []
    if not (said := {names[run.agent]: run.answer for run in history if run.agent in names and run.answer}):
        return quote_lines(clip(task.summary, _MAX_QUOTED_BYTES)) if task.summary else ""
    texts = clip_together(list(said.values()), _MAX_QUOTED_BYTES)
    return "\n".join(f"{name}:\n{quote_lines(text)}" for name, text in zip(said, texts, strict=True))
