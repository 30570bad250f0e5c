"""Listing, showing and dropping tasks from a checkout. Each first syncs the store with the branches."""

from contextlib import suppress

from nafuda.backend.base import Backend
from nafuda.base.text import storable
from nafuda.git import repository
from nafuda.git.commands import PATCH, CommandError, git
from nafuda.tasks import operations
from nafuda.tasks.branches import Clone, agent_branch
from nafuda.tasks.reports import TaskDetails, TaskReport
from nafuda.tasks.syncing import sync


def list_tasks(backend: Backend, *, everything: bool = False) -> list[TaskReport]:
    sync(backend)
    return operations.list_tasks(backend, everything=everything)


def show(backend: Backend, task_id: str) -> TaskDetails:
    sync(backend)
    return operations.show(backend, task_id)


def diff(backend: Backend, task_id: str) -> str:
    """Return all that a task changes. Away from its branch, that is what its runs recorded."""
    sync(backend)
    task, recorded = operations.recorded_changes(backend, task_id)
    if (clone := Clone.find(backend.root)) and task.fork and task.head:
        with suppress(CommandError):
            return storable(git(clone.repo, *PATCH, task.fork, task.head, "--"))
    return recorded


def drop(backend: Backend, task_id: str) -> TaskReport:
    """Throw a task away, with its worktree and branch. If a run is going, its waker removes those."""
    sync(backend)
    report = operations.drop(backend, task_id)
    sync(backend)
    return report


def list_stale_branches(backend: Backend, dropped: TaskReport) -> list[str]:
    """Return the nafuda-AGENT branches that may still have a dropped task's work, since they are checked out."""
    clone = Clone.find(backend.root) if dropped.files else None
    branches = map(agent_branch, dropped.agents)
    return [branch for branch in branches if clone and repository.is_checked_out(clone.repo, branch)]


def clean_up(backend: Backend, agent: str | None = None) -> list[TaskReport]:
    """Remove the branches of an agent, or of all, that hold no work. Return the tasks whose work is still there."""
    left = [task for task in list_tasks(backend) if task.branch and agent in (None, *task.agents)]
    if clone := Clone.find(backend.root):
        busy = {name for task in left for name in task.agents}
        for name in operations.survey_branches(backend).agents.values():
            if agent in (None, name) and name not in busy and clone.has_branch(name):
                with clone.lock():
                    if not clone.has_unpublished_tip(name):
                        clone.unpublish(name)
    return left
