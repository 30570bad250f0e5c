"""Moving a branch together with the files and index of each worktree that has it checked out."""

import os
import subprocess
import sys
from itertools import accumulate

from nafuda.base.errors import Conflict, Error
from nafuda.base.text import one_line
from nafuda.git import repository
from nafuda.git.commands import DIFF, CommandError, ask, git, list_paths
from nafuda.git.repository import HEADS, Repository
from nafuda.tasks import worktrees

_UNFINISHED = {
    "MERGE_HEAD": "merge",
    "rebase-merge": "rebase",
    "rebase-apply": "rebase",
    "CHERRY_PICK_HEAD": "cherry-pick",
    "REVERT_HEAD": "revert",
    "BISECT_START": "bisection",
}
_MAX_NAMED_FILES = 20


def require_movable(repo: Repository, branch: str, old: str, new: str) -> None:
    """Raise Conflict if moving the branch from the commit `old` to `new` would disturb a person's work."""
    for checkout in _list_checkouts(repo, branch):
        for name, activity in _UNFINISHED.items():
            if os.path.exists(f"{checkout.own}/{name}"):
                raise Conflict(
                    f"{branch} is in the middle of a {activity} in {checkout.top}. Finish or abort that first."
                )
        if paths := _list_uncommitted(checkout, old, new):
            more = f" and {len(paths) - _MAX_NAMED_FILES:,} more" if paths[_MAX_NAMED_FILES:] else ""
            raise Conflict(
                f"It would overwrite uncommitted changes to {one_line(', '.join(paths[:_MAX_NAMED_FILES]))}{more} "
                f"in {checkout.top}. Commit, stash or move them first."
            )


def _list_checkouts(repo: Repository, branch: str) -> list[Repository]:
    main = repository.repository_at(os.path.dirname(repo.common))
    found = {each.own: each for each in (*worktrees.list_linked(repo), repo, main) if each}
    return [
        each
        for each in found.values()
        if each.common == repo.common
        and not each.is_jj_workspace
        and repository.current_branch(each) == branch
        and os.path.isdir(each.top)
    ]


def _list_uncommitted(checkout: Repository, old: str, new: str) -> list[str]:
    """Return the files that the move would overwrite, and whose content is in neither commit."""

    def diff(*arguments: str) -> set[str]:
        return set(list_paths(checkout, *DIFF, "--name-only", "--no-renames", *arguments, "--"))

    changed = diff(old, new)
    outdated = changed & diff("--cached", new)
    found = (changed & diff("--ignore-submodules")) | (outdated & diff("--cached", old))
    # git itself would overwrite a file that it ignores.
    added = outdated & diff("--diff-filter=A", old, new)
    blocking = {each for path in added for each in _list_blocking(checkout.top, path)}
    return sorted(found | (blocking - diff("--diff-filter=D", old, new)))


def _list_blocking(top: str, path: str) -> list[str]:
    """Return what must go for a file to be written at `path`: a file there or above it, or the files below it."""
    for each in accumulate(path.split("/"), os.path.join):
        full = os.path.join(top, each)
        if os.path.islink(full) or not os.path.isdir(full):
            return [each] if os.path.lexists(full) else []
    below = os.walk(os.path.join(top, path))
    return [os.path.relpath(os.path.join(folder, name), top) for folder, _, names in below for name in names]


def move(repo: Repository, branch: str, old: str, new: str, reason: str, lock: int) -> None:
    """Move the branch and its checkouts from `old` to `new`, or raise Conflict and leave them as they were.

    A process in a session of its own does it, and holds `lock`, so that it finishes even if this one is killed.
    """
    arguments = (repo.top, repo.own, repo.common, branch, old, new, reason)
    process = subprocess.Popen(
        [sys.executable, "-P", "-m", __name__, *arguments],
        stdin=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        pass_fds=[lock],
        start_new_session=True,
    )
    problem = one_line(process.communicate()[1].decode("utf-8", "replace"))
    if process.returncode and repository.tip(repo, HEADS + branch) != new:
        raise Conflict(problem or f"Moving {branch} was interrupted. Land it again.")


def _move(repo: Repository, branch: str, old: str, new: str, reason: str) -> None:
    require_movable(repo, branch, old, new)
    updated = []
    try:
        for checkout in _list_checkouts(repo, branch):
            # Or a file that was only touched would count as changed.
            ask(checkout, "update-index", "-q", "--refresh")
            git(checkout, "read-tree", "-m", "-u", old, new)
            updated.append(checkout)
        git(updated[0] if updated else repo, "update-ref", "-m", reason, HEADS + branch, new, old)
    except CommandError:
        for checkout in updated:
            git(checkout, "read-tree", "-m", "-u", new, "HEAD")
        raise


if __name__ == "__main__":
    try:
        _, top, own, common, *arguments = sys.argv
        _move(Repository(top, own, common), *arguments)
    except Error as error:
        sys.exit(str(error))
