"""Keeping the store's tasks and the checkout's branches in step. A person or a teammate may move either."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from nafuda.backend.base import Backend
from nafuda.base import log
from nafuda.base.errors import Error, NotAllowed
from nafuda.base.files import read_or_empty, write_atomically
from nafuda.base.text import digest, storable
from nafuda.git import repository
from nafuda.git.commands import PATCH, CommandError, ask, git
from nafuda.store.tasks import LANDED, Task
from nafuda.tasks import operations, states, worktrees
from nafuda.tasks.branches import LANDING_LOCK, Clone, agent_branch, branch_name
from nafuda.tasks.operations import BranchState
from nafuda.tasks.reports import TaskDetails, TaskReport
from nafuda.tasks.worktrees import MergeConflict, Worktree

LEFTOVERS = "Keep what was left uncommitted"
_RELEASED_FORK = "refs/worktree/nafuda-base"  # in the worktree that an earlier release kept for each agent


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


def sync(backend: Backend) -> None:
    """Record what has become of the branches, remove those of ended tasks, and set each nafuda-AGENT.

    A step that git refuses is logged, and tried again the next time. Tasks can still be shown meanwhile.
    """
    failures: list[Exception] = []
    with _collecting(failures):
        if not (fingerprint(backend) and (clone := Clone.find(backend.root))):
            return
        if clone.list_scratch():  # of a landing that is under way, or else was killed
            with suppress(BlockingIOError), clone.lock(LANDING_LOCK, wait=False):
                clone.remove_scratch()
        with clone.lock():
            # It is taken first, so that whatever changes meanwhile is looked at next time.
            stamp, path = fingerprint(backend), f"{clone.folder}/synced-{digest(clone.root)[:8]}"
            if read_or_empty(path).decode() != stamp:
                _sync(backend, clone, failures)
                write_atomically(path, "" if failures else stamp)
    for failure in failures:
        log.warn(backend.root, f"The branches of tasks could not be kept up to date. {failure}", "info")


@contextmanager
def _collecting(failures: list[Exception]) -> Iterator[None]:
    try:
        with suppress(NotAllowed):  # the caller may only read
            yield
    except (CommandError, OSError) as error:
        failures.append(error)


def fingerprint(backend: Backend) -> str:
    """Return a digest of all that `sync` depends on, without running git. It is "" if there is no branch to tend."""
    if not (clone := Clone.find(backend.root)):
        return ""
    survey = operations.survey_branches(backend)
    agent_tips = [clone.tip(agent_branch(name)) for name in survey.agents.values()]
    if not (survey.tasks or any(agent_tips)):
        return ""
    task_tips = [(clone.tip(each.task.branch), clone.tip(each.task.base)) for each in survey.tasks]
    bases = {repository.trunk(clone.repo), *(each.task.base for each in survey.tasks)}
    targets = sorted(commit for base in bases for commit in clone.list_merge_targets(base))
    checked_out = sorted(repository.current_branch(each) or "" for each in repository.worktrees(clone.repo))
    return digest(repr([clone.id, survey, agent_tips, task_tips, targets, checked_out]))


def _sync(backend: Backend, clone: Clone, failures: list[Exception]) -> None:
    survey = operations.survey_branches(backend)
    movable = {}  # the agents whose branch holds nothing that no task has
    for agent_id, name in survey.agents.items():
        with _collecting(failures):
            if _adopt_agent_branch(backend, clone, name):
                movable[agent_id] = name
    for each in operations.survey_branches(backend).tasks:
        with _collecting(failures):
            if not (each.is_running or each.task.ended_at):
                refresh(backend, clone, each.task)
    here = [each for each in operations.survey_branches(backend).tasks if _is_here(clone, each.task)]
    for agent_id, name in movable.items():
        own = [each for each in here if agent_id in each.task.agents]
        finished = [each.task for each in own if each.is_finished and each.task.files]
        with _collecting(failures):
            if name in survey.retired and not finished:
                clone.unpublish(name)
            elif own or clone.tip(agent_branch(name)):
                clone.publish(name, finished)
    for name in set(clone.list_published()) - set(survey.agents.values()):  # it has been renamed
        if not clone.has_unpublished_tip(name):
            clone.unpublish(name)
    for each in here:
        with _collecting(failures):
            if each.task.ended_at and not each.is_running:
                _remove(backend, clone, each.task)


def _is_here(clone: Clone, task: Task) -> bool:
    """Whether the task's branch is in this clone, or was in one that this has replaced."""
    link = repository.read(f"{worktrees.task_folder(task.id)}/.git")
    is_replaced = link.startswith(f"gitdir: {clone.repo.common}/") and not clone.tip(task.branch)
    return task.clone == clone.id or is_replaced


def refresh(backend: Backend, clone: Clone, task: Task) -> None:
    """Record what has become of an idle task's branch. The caller holds the clone's lock."""
    head = clone.tip(task.branch)
    if not (task.base and (head or task.head) and _is_here(clone, task)):
        return
    found = BranchState(task.base, task.fork, task.head, task.files)
    verdict = ""
    if task.files and _is_merged(clone, task, head or task.head or ""):
        verdict = LANDED
    elif not (head and clone.tip(task.base)):
        verdict = states.BASE_GONE if head else states.BRANCH_GONE
    else:
        found = clone.inspect(task.base, clone.tip(task.branch), task.fork)
    is_same = (found.fork, found.head) == (task.fork, task.head)
    if not is_same or verdict != (task.hold if task.hold in (states.BASE_GONE, states.BRANCH_GONE) else ""):
        operations.record_branch(backend, task.id, task.head, found, verdict)


def _is_merged(clone: Clone, task: Task, head: str) -> bool:
    """Whether all of the task's work is on its base. What a person has left in its worktree is committed first."""
    if head == task.fork:  # the branch was reset
        return False
    targets = clone.list_merge_targets(task.base)
    if not any(clone.is_merged(head, task.fork or head, target) for target in targets):
        return False
    if worktree := Worktree.find(clone.repo, worktrees.task_folder(task.id), task.branch):
        with suppress(MergeConflict, CommandError):
            worktree.commit(LEFTOVERS, "nafuda")
    return clone.tip(task.branch) in ("", head)


def _remove(backend: Backend, clone: Clone, task: Task) -> None:
    worktrees.remove(clone.repo, worktrees.task_folder(task.id))
    if task.branch and clone.tip(task.branch):
        if clone.is_checked_out(task.branch):
            return  # by the person, so it goes once they have left it
        git(clone.repo, "branch", "--quiet", "--delete", "--force", task.branch)
    operations.release_branch(backend, task.id)


def _adopt_agent_branch(backend: Backend, clone: Clone, agent: str) -> bool:
    """Make a task of any work that is only on nafuda-AGENT. Return whether nafuda may now move that branch."""
    branch = agent_branch(agent)
    if not clone.has_unpublished_tip(agent):
        return True
    fork = None
    for linked in worktrees.list_linked(clone.repo):
        is_nafudas = linked.top.startswith(worktrees.worktrees_folder())
        if is_nafudas and repository.current_branch(linked) == branch:
            fork = ask(linked.replace(top=clone.repo.top), "rev-parse", "--verify", _RELEASED_FORK)
            with suppress(Error):  # one with a conflict stays, for the person to resolve
                if worktree := Worktree.find(clone.repo, linked.top, branch):
                    worktree.commit(LEFTOVERS, agent)
                worktrees.remove(clone.repo, linked.top)
                with suppress(OSError):
                    os.rmdir(os.path.dirname(linked.top))
    candidates = (repository.trunk(clone.repo), repository.current_branch(clone.repo))
    if not (bases := [name for name in candidates if name != branch and clone.tip(name)]):
        return False
    if clone.has_own_commits(branch, fork):
        head = clone.tip(branch)
        task_id = f"t{digest(clone.id + head)[:11]}"  # the same again, if this is interrupted
        # Of the two, it differs least from the one that it was cut from.
        base = min(bases, key=lambda name: len(clone.inspect(name, head, None).files))
        found = clone.inspect(base, head, fork)
        if operations.adopt_branch(backend, task_id, agent, clone.id, branch_name(task_id), found):
            git(clone.repo, "branch", "--force", branch_name(task_id), head)
    return True


def clean_up(backend: Backend, agent: str | None = None) -> list[TaskReport]:
    """Remove the branches of an agent, or of all, that hold no work. Return the tasks whose work is still there."""
    left = [task for task in list_tasks(backend) if task.branch and agent in (None, *task.agents)]
    if clone := Clone.find(backend.root):
        busy = {name for task in left for name in task.agents}
        with clone.lock():
            for name in operations.survey_branches(backend).agents.values():
                if agent in (None, name) and name not in busy and not clone.has_unpublished_tip(name):
                    clone.unpublish(name)
    return left
