"""The worktree in which a task is merged with its base and checked. It lasts for one attempt."""

import os
import shlex
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from nafuda.base.errors import Conflict
from nafuda.base.secrets import mask_and_elide
from nafuda.base.text import new_id, one_line, storable, strip_ansi
from nafuda.git import repository
from nafuda.git.commands import git, is_ancestor, list_with_markers
from nafuda.landing.operations import Failure, Plan
from nafuda.runs import processes, supervisor
from nafuda.store.tasks import Check
from nafuda.tasks import states
from nafuda.tasks.branches import Clone
from nafuda.tasks.worktrees import MergeConflict, Worktree

_MAX_OUTPUT_CHARS = 6000


@contextmanager
def open_scratch(clone: Clone, plan: Plan, base: str) -> Iterator["Scratch"]:
    """Make a worktree at the commit `base`. The caller holds the landing lock."""
    try:
        with clone.lock():
            # A new name each time, since the check of a landing that was killed may still be ending.
            worktree = Worktree.add(clone.repo, clone.scratch_prefix + new_id(""), None, base)
        yield Scratch(clone, plan, worktree)
    finally:
        clone.remove_scratch()


class Scratch:
    def __init__(self, clone: Clone, plan: Plan, worktree: Worktree) -> None:
        self._clone, self._plan, self._worktree = clone, plan, worktree
        self.commit = worktree.head  # what is checked, whatever a check does to the files or to HEAD

    def merge(self) -> Failure | None:
        """Merge the task, which sets `commit`, or return why it cannot be merged."""
        task, worktree, base = self._plan.task, self._worktree, self.commit
        head = task.head or base
        if task.fork and not is_ancestor(worktree.repo, task.fork, base):
            self._check_out(head)
            try:
                worktree.follow_rewrite(task.fork, base)
            except MergeConflict as conflict:
                advice = (
                    f"Rebase {task.branch} with `git rebase --onto {task.base} {task.fork[:12]}`, or drop it."
                )
                return Failure(f"{task.base} was rewritten, and {conflict}", advice, states.CONFLICT)
            head = worktree.head
            self._check_out(base)
        trailers = [*(f"Agent: {name}" for name in self._plan.report.agents), f"Task: {task.id}"]
        message = "\n".join([f"Land task {task.id}: {one_line(task.title)}", "", *trailers])
        try:
            worktree.merge(head, message, "--no-ff", "--no-log")
        except MergeConflict as conflict:
            return Failure(f"When it is merged with {task.base}, {conflict}")
        self.commit = worktree.head
        if marked := list_with_markers(worktree.repo, base, self.commit):
            return Failure(f"It leaves conflict markers in {one_line(', '.join(marked[:20]))}.")
        return None

    def check(self, commands: list[str], stopping: threading.Event) -> tuple[Check, ...]:
        """Run the commands on `commit` until one fails."""
        clone, checks = self._clone, []
        folder = clone.root_in(self._worktree.repo.top)
        if commands:
            os.makedirs(folder, exist_ok=True)
            self._worktree.copy_in(clone.repo, clone.root, self._plan.copy)
        for command in commands:
            self._check_out(self.commit)  # one command's edits must not help the next to pass
            checks.append(self._run(command, folder, stopping))
            if not checks[-1].passed:
                break
        return tuple(checks)

    def _run(self, command: str, folder: str, stopping: threading.Event) -> Check:
        env = processes.child_environment(repository.environment()) | processes.CHECK_VARIABLES
        timeout = self._plan.timeout
        process = processes.run(shlex.split(command), cwd=folder, env=env, timeout=timeout, stopping=stopping)
        if process.status == supervisor.STOPPED or stopping.is_set():
            raise Conflict("Its check was stopped.")
        if process.status == supervisor.TIMED_OUT:
            ending = processes.describe_timeout(timeout)
        else:
            ending = process.describe_exit() if process.code else ""
        output = "\n".join(filter(None, [process.stdout.strip(), process.stderr.strip(), ending]))
        return Check(command, not ending, mask_and_elide(storable(strip_ansi(output)), _MAX_OUTPUT_CHARS))

    def _check_out(self, commit: str) -> None:
        git(self._worktree.repo, "checkout", "--quiet", "--force", "--detach", commit)
