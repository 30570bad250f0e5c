"""Which of a task's changes a person should look at before it lands. The guard cannot see edits made by a shell."""

from nafuda.agents import layout
from nafuda.backend import names
from nafuda.backend.context import Context
from nafuda.base.text import one_line
from nafuda.store.agents import Agent
from nafuda.store.tasks import Task


def list_warnings(ctx: Context, task: Task) -> list[str]:
    """Return a sentence for each changed file that is in .nafuda/, or outside the scope of an agent that changed it."""
    editors: dict[str, list[Agent]] = {}
    for path, agent_id in task.editors:
        editors.setdefault(path, []).extend(agent for agent in ctx.agents if agent.id == agent_id)
    everyone = [agent for agent in ctx.agents if agent.id in task.agents]
    return list(filter(None, (_check(ctx, path, editors.get(path), everyone) for path in task.files)))


def is_nafudas_own(path: str) -> bool:
    return layout.FOLDER in path.lower().split("/")


def _check(ctx: Context, path: str, editors: list[Agent] | None, everyone: list[Agent]) -> str:
    owners, shown = names.find_owners(ctx.agents, path), one_line(path)
    if is_nafudas_own(path):
        return f"It changes {shown}, one of nafuda's own files."
    if editors is None:  # a commit that no run made
        editors = [] if any(agent in owners for agent in everyone) else everyone
    if not (outsiders := [agent.name for agent in editors if agent not in owners and (owners or agent.owns)]):
        return ""
    whose = f"belongs to {owners[0].name}" if owners else "is outside its scope"
    return f"{' and '.join(outsiders)} changed {shown}, which {whose}."
