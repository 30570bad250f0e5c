"""Tasks' branches in one clone: what each changes, whether it was merged, and the branch nafuda-AGENT."""

import glob
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import Self

from nafuda.base import locks
from nafuda.base.errors import StoreError
from nafuda.base.text import digest, new_id, storable
from nafuda.git import repository
from nafuda.git.commands import (
    CommandError,
    ask,
    git,
    is_ancestor,
    list_paths,
    list_with_markers,
    merge_trees,
)
from nafuda.git.repository import HEADS, ORIGIN, Repository
from nafuda.mail import wakeups
from nafuda.store.tasks import Task
from nafuda.tasks import worktrees
from nafuda.tasks.operations import BranchState

LANDING_LOCK = "landing"

# Where nafuda last set each nafuda-AGENT. A branch that is anywhere else has work that no task holds.
_PUBLISHED = "refs/nafuda/agents/"
_MAX_SQUASH_CANDIDATES = 20


def branch_name(task_id: str) -> str:
    return repository.TASK_BRANCHES + task_id


def agent_branch(agent: str) -> str:
    return f"nafuda-{agent}"


class Clone:
    """The git repository of a project whose folder is `root`."""

    def __init__(self, repo: Repository, root: str) -> None:
        self.repo, self.root = repo, root
        self.folder = os.path.join(repo.common, "nafuda")  # for locks and the like, which move with the clone

    @classmethod
    def find(cls, root: str) -> Self | None:
        """Return the project's clone, or None if it has no commit or there is no git."""
        repo = repository.find_repository(root)
        has_commit = repo and (repository.tip(repo, "HEAD") or repository.trunk(repo))
        return cls(repo, root) if repo and has_commit and shutil.which("git") else None

    @property
    def id(self) -> str:
        """An id for this clone together with this home, which has its worktrees. It survives a move of either."""
        os.makedirs(self.folder, exist_ok=True)
        with suppress(FileExistsError):
            # Unlike a file, a symlink gets its content atomically.
            os.symlink(new_id(""), f"{self.folder}/id")
        return digest(os.readlink(f"{self.folder}/id") + wakeups.machine_id().rpartition("/")[2])[:16]

    @contextmanager
    def lock(self, name: str = "branches", *, wait: bool = True) -> Iterator[int]:
        """Lock out this clone's other threads and processes, or raise BlockingIOError. It is not reentrant."""
        os.makedirs(self.folder, exist_ok=True)
        with ExitStack() as stack:
            try:
                descriptor = stack.enter_context(locks.hold(f"{self.folder}/{name}.lock", wait=wait))
            except StoreError as error:  # the fault is the repository's
                raise CommandError(str(error)) from error
            yield descriptor

    @property
    def scratch_prefix(self) -> str:
        """The path prefix of the scratch worktrees that landings make."""
        return os.path.join(worktrees.worktrees_folder(), f"landing-{self.id}-")

    def list_scratch(self) -> list[str]:
        """Return the folders of the scratch worktrees, and git's records of them."""
        prefix = self.scratch_prefix
        records = f"{self.repo.common}/worktrees/{os.path.basename(prefix)}"
        return [path for each in (prefix, records) for path in glob.glob(f"{glob.escape(each)}*")]

    def remove_scratch(self) -> None:
        """Remove the scratch worktrees. The caller holds the landing lock."""
        with self.lock():
            for path in self.list_scratch():
                worktrees.remove(self.repo, path)

    def root_in(self, top: str) -> str:
        """Return the project's folder within the worktree at `top`."""
        return os.path.normpath(os.path.join(top, os.path.relpath(self.root, self.repo.top)))

    def tip(self, branch: str | None) -> str:
        """Return the commit at a local branch, or ""."""
        return repository.tip(self.repo, HEADS + branch) if branch else ""

    def base_tip(self, base: str | None) -> str:
        """Return the commit at a task's base. A clone with no branch at all, as in CI, has only its HEAD."""
        return self.tip(base) if base else repository.tip(self.repo, "HEAD")

    def inspect(self, base: str | None, head: str, fork: str | None) -> BranchState:
        """Return the state of a branch at `head`. `fork` is the commit of `base` that it last merged, if known.

        If an amend or a reset has since removed `fork` from the base, its changes still do not count as the task's.
        """
        common = ask(self.repo, "merge-base", self.base_tip(base), head)
        has_fork = fork and is_ancestor(self.repo, fork, head)
        if not has_fork or (common and is_ancestor(self.repo, str(fork), common)):
            fork = common
        return BranchState(base, fork, head, self.list_changed(fork or head, head))

    def list_changed(self, old: str, new: str) -> tuple[str, ...]:
        """Return the files that differ between two commits, from the project's root."""
        paths = list_paths(self.repo, "diff-tree", "-r", "--name-only", "--no-renames", old, new)
        absolute = (os.path.join(self.repo.top, path) for path in paths)
        return tuple(storable(os.path.relpath(path, self.root)) for path in absolute)

    def list_merge_targets(self, base: str | None) -> list[str]:
        """Return the commits into which a task on this base may have been merged: the base's, here and at origin."""
        names = [base] if self.tip(base) else [base, repository.trunk(self.repo)]
        refs = [prefix + name for name in names if name for prefix in (HEADS, ORIGIN)]
        tips = (repository.tip(self.repo, ref) for ref in refs)
        return list(dict.fromkeys(filter(None, tips)))

    def is_merged(self, head: str, fork: str, target: str) -> bool:
        """Return whether `target` has the changes from `fork` to `head`: by a merge, a rebase or a squash."""
        if is_ancestor(self.repo, head, target):
            return True
        if ask(self.repo, "cat-file", "-e", head) is None:
            return False
        paths = list_paths(self.repo, "diff-tree", "-r", "--name-only", fork, head)[:100]
        options = (f"-{_MAX_SQUASH_CANDIDATES}", "--full-history", "--format=%H %T")
        touching = git(self.repo, "log", *options, f"{fork}..{target}", "--", *paths) if paths else ""
        candidates = map(str.split, touching.splitlines())
        return any(merge_trees(self.repo, commit, head) == tree for commit, tree in candidates)

    def has_unpublished_tip(self, agent: str) -> bool:
        """Return whether something other than `publish` has moved nafuda-AGENT."""
        return self.tip(agent_branch(agent)) not in ("", repository.tip(self.repo, _PUBLISHED + agent))

    def has_own_commits(self, branch: str, fork: str | None) -> bool:
        """Return whether the branch has commits, after `fork`, that no person's branch and no task has."""
        others = (f"--exclude={agent_branch('*')}", "--branches", f"--branches={branch_name('*')}")
        unique = ("--no-merges", HEADS + branch, "--not", *others, *filter(None, [fork]))
        return bool(git(self.repo, "rev-list", "-1", *unique))

    def publish(self, agent: str, finished: list[Task]) -> None:
        """Set nafuda-AGENT to the merge of these tasks, so that `git merge` takes them all.

        It leaves out a task that has conflict markers or conflicts with an earlier one, and one whose base is neither
        the default branch nor the one checked out.
        """
        trunk, current = repository.trunk(self.repo), repository.current_branch(self.repo)
        commit = ""
        for task in finished:
            if task.base not in (trunk, current) or not (task.fork and task.head):
                continue
            is_on_base = is_ancestor(self.repo, task.fork, self.base_tip(task.base))
            if is_on_base and not list_with_markers(self.repo, task.fork, task.head):
                own = task.head if task.base == trunk else self._transplant(task.fork, task.head, trunk)
                commit = self._merge(commit, own, f"Merge task {task.id}") if commit else own
        self._set_agent_branch(agent, commit or self.base_tip(trunk))

    def _transplant(self, fork: str, head: str, trunk: str | None) -> str:
        """Squash the changes from `fork` to `head` into one commit whose parent is on the trunk, and return it.

        Merging it then brings in no commit of the task's base. If the changes do not apply there, return `head`.
        """
        start = ask(self.repo, "merge-base", fork, self.base_tip(trunk))
        if not start or start == fork:
            return head
        with suppress(CommandError), tempfile.TemporaryDirectory(prefix="nafuda-") as scratch:
            env, patch = {"GIT_INDEX_FILE": f"{scratch}/index"}, f"{scratch}/patch"
            git(self.repo, "diff-tree", "--binary", f"--output={patch}", fork, head)
            git(self.repo, "read-tree", start, env=env)
            git(self.repo, "apply", "--cached", "--whitespace=nowarn", patch, env=env)
            message = git(self.repo, "log", "--reverse", "--no-merges", "--format=%B", f"{fork}..{head}")
            return self._commit(git(self.repo, "write-tree", env=env).strip(), [start], message, like=head)
        return head

    def list_published(self) -> list[str]:
        """Return the agents for which `publish` has set a branch."""
        return git(self.repo, "for-each-ref", "--format=%(refname:lstrip=-1)", _PUBLISHED).split()

    def has_branch(self, agent: str) -> bool:
        """Return whether there is a nafuda-AGENT, or a record of one."""
        return bool(repository.tip(self.repo, _PUBLISHED + agent) or self.tip(agent_branch(agent)))

    def unpublish(self, agent: str) -> None:
        if self.has_branch(agent):
            self._set_agent_branch(agent, None)

    def _merge(self, ours: str, theirs: str, message: str) -> str:
        if not (tree := merge_trees(self.repo, ours, theirs)):
            return ours
        return self._commit(tree, [ours, theirs], message, like=theirs)

    def _commit(self, tree: str, parents: list[str], message: str, *, like: str) -> str:
        """Return a commit with the author and date of another, so that the same tasks give the same commit."""
        date, _, author = git(self.repo, "log", "-1", "--format=%cI %an", like).strip().partition(" ")
        dates = {"GIT_AUTHOR_DATE": date, "GIT_COMMITTER_DATE": date}
        options = [word for parent in parents for word in ("-p", parent)]
        return git(self.repo, "commit-tree", tree, *options, stdin=message, author=author, env=dates).strip()

    def _set_agent_branch(self, agent: str, commit: str | None) -> None:
        if not repository.is_checked_out(self.repo, agent_branch(agent)):
            refs = (HEADS + agent_branch(agent), _PUBLISHED + agent)
            updates = [f"update {ref} {commit}\n" if commit else f"delete {ref}\n" for ref in refs]
            git(self.repo, "update-ref", "--stdin", stdin="".join(updates))
