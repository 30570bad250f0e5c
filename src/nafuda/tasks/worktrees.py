"""A linked git worktree in nafuda's home: making it ready, committing what is in it, and merging into it."""

import glob
import os
import shutil
from collections.abc import Iterator
from contextlib import suppress
from typing import Self

from nafuda.base.errors import Error
from nafuda.base.files import read_or_empty, write_atomically
from nafuda.base.home import private_folder
from nafuda.base.text import one_line
from nafuda.git import repository
from nafuda.git.commands import CommandError, ask, git, is_ancestor, list_paths, list_with_markers
from nafuda.git.repository import HEADS, Repository

_GITLINK_MODE = "160000"


class MergeConflict(Error):
    """Files in a worktree are in conflict."""

    def __init__(self, paths: list[str]) -> None:
        self.paths = paths
        super().__init__(f"there is a conflict in {one_line(', '.join(paths[:20]))}.")


def worktrees_folder() -> str:
    return os.path.realpath(private_folder("worktrees"))


def task_folder(task_id: str) -> str:
    return os.path.join(worktrees_folder(), task_id)


def list_linked(repo: Repository) -> list[Repository]:
    """Return the clone's linked worktrees, as the clone records them. Their own `.git` files are not trusted."""
    found = []
    for worktree in repository.worktrees(repo)[1:]:
        recorded = os.path.dirname(repository.read(f"{worktree.own}/gitdir"))
        found.append(worktree.replace(top=os.path.realpath(os.path.join(worktree.own, recorded))))
    return found


def remove(repo: Repository, top: str) -> None:
    """Delete a worktree and the clone's record of it, whatever state either is in."""
    for folder, _, _ in os.walk(top):
        with suppress(OSError):
            os.chmod(folder, 0o700)  # some package managers leave read-only folders
    # A record that was half deleted no longer says where its worktree is, and so gives its own path.
    places = (top, f"{repo.common}/worktrees/{os.path.basename(top)}")
    for folder in (top, *(each.own for each in list_linked(repo) if each.top in places)):
        shutil.rmtree(folder, ignore_errors=True)


class Worktree:
    """One worktree, on a branch or detached."""

    def __init__(self, repo: Repository, branch: str | None) -> None:
        self.repo, self.branch = repo, branch
        self._excludes = f"{repo.own}/nafuda-exclude"  # what nafuda put there, which is never committed

    @classmethod
    def find(cls, repo: Repository, top: str, branch: str | None) -> Self | None:
        """Return the worktree at `top`, if it is whole. One whose project has moved is reconnected."""
        found = next((each for each in list_linked(repo) if each.top == top), None)
        if not (found and os.path.isdir(top) and os.path.exists(f"{found.own}/index")):
            return None
        shutil.rmtree(f"{top}/.git", ignore_errors=True)
        write_atomically(f"{top}/.git", os.fsencode(f"gitdir: {found.own}\n"))
        return cls(found, branch)

    @classmethod
    def add(cls, repo: Repository, top: str, branch: str | None, start: str) -> Self:
        """Make a worktree at `top` in place of anything there. A branch that does not exist is cut at `start`."""
        remove(repo, top)
        if branch and repository.tip(repo, HEADS + branch):
            git(repo, "worktree", "add", "--quiet", top, branch)
        else:
            options = ("-b", branch) if branch else ("--detach",)
            git(repo, "worktree", "add", "--quiet", *options, top, start)
        if not (added := cls.find(repo, top, branch)):
            raise CommandError(f"git made no worktree in {top}. Remove that folder.")
        return added

    @property
    def head(self) -> str:
        return repository.tip(self.repo, "HEAD")

    @property
    def is_merging(self) -> bool:
        return os.path.exists(f"{self.repo.own}/MERGE_HEAD")

    def copy_in(self, checkout: Repository, root: str, patterns: list[str]) -> None:
        """Copy in the checkout's submodules, and its untracked files under `root` that match the patterns."""
        _check_out_submodules(checkout, self.repo)
        tracked = set(list_paths(self.repo, "ls-files"))
        sources = {os.path.relpath(source, checkout.top): source for source in _list_matching(root, patterns)}
        self._exclude(sources.keys() - tracked)
        for path in sources.keys() - tracked:
            target = os.path.join(self.repo.top, path)
            folder = os.path.dirname(target)
            if os.path.realpath(folder) == folder:  # an agent's link could lead anywhere
                _copy_if_newer(sources[path], target)

    def ignore_changes(self) -> None:
        """Keep what a setup command has done out of the commits: exclude new files, and restore changed ones."""
        modules = [(f"{path}/", module) for path, module in self._list_checked_out()]
        for prefix, repo in [("", self.repo), *modules]:
            self._exclude(_list_untracked(repo, prefix))
            git(repo, "checkout-index", "--all", "--force", "--index")

    def _exclude(self, paths: set[str]) -> None:
        """Never commit these files. No folder is excluded whole, since an agent may add its work to one."""
        write_atomically(self._excludes, os.fsencode("\0".join(paths | self._list_excluded())))

    def _list_excluded(self) -> set[str]:
        return set(os.fsdecode(read_or_empty(self._excludes)).split("\0"))

    def _list_checked_out(self) -> list[tuple[str, Repository]]:
        """Return the path and repository of each submodule, at any depth, that is checked out here."""
        modules = _walk_submodules(self.repo) if os.path.isdir(f"{self.repo.own}/modules") else ()
        return [(os.path.relpath(each.top, self.repo.top), each) for each in modules if _is_checked_out(each)]

    def commit(self, message: str, author: str) -> None:
        """Commit every change, and conclude any merge. Raises MergeConflict, and then commits nothing."""
        if conflicts := self.list_conflicts():
            raise MergeConflict(conflicts)
        if self.branch and repository.current_branch(self.repo) != self.branch:
            git(self.repo, "symbolic-ref", "HEAD", HEADS + self.branch)  # the agent had switched to another
        excluded = self._list_excluded()
        self._stage_tracked()
        if new := _list_untracked(self.repo) - excluded:
            git(self.repo, "add", "--pathspec-from-file=-", "--pathspec-file-nul", stdin="\0".join(new))
        added = list_paths(self.repo, "diff-index", "--cached", "--name-only", "--diff-filter=A", "HEAD")
        if forced := excluded.intersection(added):
            git(self.repo, "update-index", "--force-remove", "-z", "--stdin", stdin="\0".join(forced))
        if self.is_merging or git(self.repo, "diff-index", "--cached", "--name-only", "HEAD"):
            command = ("commit", "--quiet", "--cleanup=whitespace", "--file=-")
            git(self.repo, *command, stdin=message, author=author)

    def _stage_tracked(self) -> None:
        """Stage changes to tracked files. No submodule is pointed at a commit that only this worktree has."""
        modules = list(_list_submodules(self.repo)) if os.path.isdir(f"{self.repo.own}/modules") else []
        git(self.repo, "add", "--update")
        for path, module, commit in modules:
            if _has_own_commit(module):
                git(self.repo, "update-index", "--cacheinfo", _GITLINK_MODE, commit, path)

    def list_edited_submodules(self) -> list[str]:
        """Return the submodules with edits, new files or commits, which a commit here does not take."""
        modules = {os.path.relpath(each.top, self.repo.top): each for each in _walk_submodules(self.repo)}
        return [path for path, module in modules.items() if self._is_edited(path, module)]

    def _is_edited(self, path: str, module: Repository) -> bool:
        if not _is_checked_out(module):  # the person has not checked it out, so it began empty
            return os.path.isdir(module.top) and bool(os.listdir(module.top))
        changed = ask(module, "status", "--porcelain", "--untracked-files=no", "--ignore-submodules=dirty")
        return bool(
            changed or _list_untracked(module, f"{path}/") - self._list_excluded() or _has_own_commit(module)
        )

    def list_conflicts(self) -> list[str]:
        """Return the files whose conflict nobody has resolved. An agent may not be able to run `git add`."""
        unmerged = self._list_unmerged()
        if not (unmerged or self.is_merging):
            return []
        # A conflict over a deleted or binary file has no markers, and stands until the file is touched.
        began = _modified_at(f"{self.repo.own}/MERGE_HEAD")
        untouched = [path for path in unmerged if 0 < _modified_at(f"{self.repo.top}/{path}") <= began]
        sides = ("HEAD", "MERGE_HEAD") if self.is_merging else ("HEAD",)
        marked = set.intersection(*(set(list_with_markers(self.repo, side)) for side in sides))
        return sorted({*untouched, *marked})

    def _list_unmerged(self) -> list[str]:
        entries = list_paths(self.repo, "ls-files", "--unmerged")
        return list(dict.fromkeys(entry.partition("\t")[2] for entry in entries))

    def merge(self, commit: str, message: str, *options: str, keep_conflicts: bool = False) -> None:
        """Merge a commit. Raises MergeConflict, after undoing the merge unless its conflicts are to be kept."""
        try:
            git(self.repo, "merge", "--quiet", "--ff", "--commit", "--message", message, *options, commit)
        except CommandError:
            conflicts = self._list_unmerged()
            if self.is_merging and not (conflicts and keep_conflicts):
                git(self.repo, "merge", "--abort")
            if not conflicts:
                raise
            raise MergeConflict(conflicts) from None

    def follow_rewrite(self, fork: str, base: str) -> None:
        """If the commit `base` has lost `fork`, move the commits since then onto it. Raises MergeConflict."""
        if is_ancestor(self.repo, fork, base):
            return
        try:
            git(self.repo, "rebase", "--quiet", "--onto", base, fork)
        except CommandError:
            conflicts = self._list_unmerged()
            ask(self.repo, "rebase", "--abort")
            if not conflicts:
                raise
            raise MergeConflict(conflicts) from None


def _list_untracked(repo: Repository, prefix: str = "") -> set[str]:
    return {prefix + path for path in list_paths(repo, "ls-files", "--others", "--exclude-standard")}


def _modified_at(path: str) -> int:
    return os.lstat(path).st_mtime_ns if os.path.lexists(path) else 0


def _list_matching(root: str, patterns: list[str]) -> Iterator[str]:
    """Yield the files and links that match, and those in the folders that do."""
    for pattern in patterns:
        for match in glob.glob(pattern, root_dir=root, recursive=True, include_hidden=True):
            path = os.path.normpath(os.path.join(root, match))
            if os.path.islink(path) or not os.path.isdir(path):
                yield path
                continue
            for folder, folders, files in os.walk(path):
                links = (name for name in folders if os.path.islink(os.path.join(folder, name)))
                yield from (os.path.join(folder, name) for name in (*files, *links))


def _copy_if_newer(source: str, target: str) -> None:
    if _modified_at(source) <= _modified_at(target):
        return
    os.makedirs(os.path.dirname(target), exist_ok=True)
    with suppress(FileNotFoundError):
        os.unlink(target)
    if os.path.islink(source):
        os.symlink(os.path.realpath(source), target)
    elif os.path.isfile(source):
        shutil.copy2(source, target)


def _list_submodules(repo: Repository) -> Iterator[tuple[str, Repository, str]]:
    """Yield the path, repository and commit of each submodule of a worktree."""
    for entry in list_paths(repo, "ls-files", "--stage"):
        details, _, path = entry.partition("\t")
        mode, commit, _ = details.split()
        if mode == _GITLINK_MODE:
            # Its repository lies outside the worktree, where the agent cannot change its settings.
            git_dir = os.path.join(repo.own, "modules", path)
            yield path, Repository(os.path.join(repo.top, path), git_dir, git_dir), commit


def _walk_submodules(repo: Repository) -> Iterator[Repository]:
    for _, module, _ in _list_submodules(repo):
        yield module
        if _is_checked_out(module):
            yield from _walk_submodules(module)


def _is_checked_out(module: Repository) -> bool:
    return os.path.isdir(module.own) and os.path.isdir(module.top)


def _has_own_commit(module: Repository) -> bool:
    """Return whether a submodule is at a commit that the person's copy, whose objects it borrows, does not have."""
    head, theirs = repository.tip(module, "HEAD"), repository.read(f"{module.own}/objects/info/alternates")
    return (
        bool(head and theirs and _is_checked_out(module))
        and ask(module, "cat-file", "-e", head, env={"GIT_OBJECT_DIRECTORY": theirs}) is None
    )


def _check_out_submodules(source: Repository, target: Repository) -> None:
    """Check out each submodule that the source has, from the source's own copy, so that nothing is fetched."""
    for path, module, commit in _list_submodules(target):
        origin = repository.repository_at(os.path.join(source.top, path))
        if not origin or os.path.realpath(module.top) != module.top:
            continue
        if not os.path.isdir(module.own):
            os.makedirs(module.own)
            os.makedirs(module.top, exist_ok=True)
            git(module, "init", "--quiet", "--template=")
        write_atomically(f"{module.own}/objects/info/alternates", os.fsencode(f"{origin.common}/objects\n"))
        write_atomically(f"{module.top}/.git", os.fsencode(f"gitdir: {module.own}\n"))
        if repository.tip(module, "HEAD") != commit and not _has_own_commit(module):
            git(module, "checkout", "--quiet", "--detach", commit)
        _check_out_submodules(origin, module)
