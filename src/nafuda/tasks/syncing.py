"""Keeping the store's tasks and the checkout's branches in step. A person or a teammate may move either."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from nafuda.backend.base import Backend
from nafuda.base import log
from nafuda.base.errors import Error, NotAllowed
from nafuda.base.files import read_or_empty, write_atomically
from nafuda.base.text import digest
from nafuda.git import repository
from nafuda.git.commands import CommandError, ask, git
from nafuda.store.tasks import LANDED, Task
from nafuda.tasks import operations, states, worktrees
from nafuda.tasks.branches import LANDING_LOCK, Clone, agent_branch, branch_name
from nafuda.tasks.operations import BranchState
from nafuda.tasks.worktrees import MergeConflict, Worktree

LEFTOVERS = "Keep what was left uncommitted"
_LEGACY_FORK_REF = "refs/worktree/nafuda-base"  # in the worktree that an earlier release kept for each agent


def sync(backend: Backend) -> None:
    """Record what has become of the branches, remove those of ended tasks, and set each nafuda-AGENT.

    What git refuses is logged, and tried again the next time. Tasks can still be shown meanwhile.
    """
    with suppress(NotAllowed):  # the caller may only read
        if (clone := Clone.find(backend.root)) and fingerprint(backend):
            steps = _StepCache(clone)
            with steps.guard():
                _remove_abandoned_scratch(clone)
                with clone.lock(), steps:
                    _sync(backend, clone, steps)


class _StepCache:
    """The inputs of the steps in the last `sync`. A step costs several git calls, so an unchanged one is skipped."""

    def __init__(self, clone: Clone) -> None:
        self._root, self._path = clone.root, f"{clone.folder}/synced-{digest(clone.root)[:8]}"
        self._before: set[str] = set()
        self._now: set[str] = set()
        self._has_failed = False

    def is_new(self, *inputs: object) -> bool:
        self._now.add(key := digest(repr(inputs)))
        return key not in self._before

    @contextmanager
    def guard(self) -> Iterator[None]:
        try:
            yield
        except (CommandError, OSError) as error:
            self._has_failed = True
            log.warn(self._root, f"The branches of tasks could not be kept up to date. {error}", "info")

    def __enter__(self) -> None:
        self._before = set(read_or_empty(self._path).decode().split())

    def __exit__(self, error: object, *_: object) -> None:
        if self._now != self._before:
            write_atomically(self._path, "" if error or self._has_failed else "\n".join(self._now))


def fingerprint(backend: Backend) -> str:
    """Return a digest of all that `sync` depends on, without running git. It is "" if there is no branch to sync."""
    if not (clone := Clone.find(backend.root)):
        return ""
    survey = operations.survey_branches(backend)
    agent_tips = [clone.tip(agent_branch(name)) for name in survey.agents.values()]
    if not (survey.tasks or any(agent_tips)):
        return ""
    task_tips = [_list_tips(clone, each.task) for each in survey.tasks]
    return digest(repr([survey, agent_tips, task_tips, _describe_checkouts(clone)]))


def _list_tips(clone: Clone, task: Task) -> list[str]:
    return [clone.tip(task.branch), clone.tip(task.base), *clone.list_merge_targets(task.base)]


def _describe_checkouts(clone: Clone) -> list[str]:
    """Return the default branch's commit, and the branches that people have checked out, this checkout's first."""
    names = filter(None, map(repository.current_branch, repository.worktrees(clone.repo)))
    others = sorted(name for name in names if not name.startswith(repository.TASK_BRANCHES))
    trunk_tip = clone.base_tip(repository.trunk(clone.repo))
    return [trunk_tip, repository.current_branch(clone.repo) or "", *others]


def _remove_abandoned_scratch(clone: Clone) -> None:
    if clone.list_scratch():  # of a landing that is under way, or else was killed
        with suppress(BlockingIOError), clone.lock(LANDING_LOCK, wait=False):
            clone.remove_scratch()


def _sync(backend: Backend, clone: Clone, steps: _StepCache) -> None:
    survey = operations.survey_branches(backend)
    movable = {}  # the agents whose branch holds nothing that no task has
    for agent_id, name in survey.agents.items():
        with steps.guard():
            if _adopt_agent_branch(backend, clone, name):
                movable[agent_id] = name
    for each in operations.survey_branches(backend).tasks:
        is_idle = not (each.is_running or each.task.ended_at)
        if is_idle and steps.is_new(clone.id, each.task, _list_tips(clone, each.task)):
            with steps.guard():
                refresh(backend, clone, each.task)
    here = [each for each in operations.survey_branches(backend).tasks if _is_here(clone, each.task)]
    for agent_id, name in movable.items():
        own = [each for each in here if agent_id in each.task.agents]
        finished = [each.task for each in own if each.is_finished and each.task.files]
        with steps.guard():
            if name in survey.retired and not finished:
                clone.unpublish(name)
            elif own or clone.tip(agent_branch(name)):
                _publish(clone, name, finished, steps)
    if steps.is_new(survey.agents):
        for name in set(clone.list_published()) - set(survey.agents.values()):  # it has been renamed
            if not clone.has_unpublished_tip(name):
                clone.unpublish(name)
    for each in here:
        if each.task.ended_at and not each.is_running:
            with steps.guard():
                _remove(backend, clone, each.task)


def _publish(clone: Clone, agent: str, finished: list[Task], steps: _StepCache) -> None:
    work = [(task.base, task.fork, task.head, clone.tip(task.base)) for task in finished]
    is_intact = clone.tip(agent_branch(agent)) and not clone.has_unpublished_tip(agent)
    if steps.is_new(agent, work, _describe_checkouts(clone)) or not is_intact:
        clone.publish(agent, finished)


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
    found, verdict = BranchState(task.base, task.fork, task.head, task.files), ""
    if head and clone.tip(task.base):
        found = clone.inspect(task.base, head, task.fork)
    else:
        verdict = states.BASE_GONE if head else states.BRANCH_GONE
    # This comes second, or a task that lands in between would seem to have no changes, and end as done.
    if task.files and _is_merged(clone, task, head or task.head or ""):
        verdict = LANDED
    is_same = (found.fork, found.head) == (task.fork, task.head)
    if not is_same or verdict != (task.hold if task.hold in states.MISSING_REFS else ""):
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
        if repository.is_checked_out(clone.repo, task.branch):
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
            fork = ask(linked.replace(top=clone.repo.top), "rev-parse", "--verify", _LEGACY_FORK_REF)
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
        # It was probably cut from the candidate that it differs least from.
        base = min(bases, key=lambda name: len(clone.inspect(name, head, None).files))
        found = clone.inspect(base, head, fork)
        if operations.adopt_branch(backend, task_id, agent, clone.id, branch_name(task_id), found):
            git(clone.repo, "branch", "--force", branch_name(task_id), head)
    return True
