"""The folder that a run works in, and the changes that it leaves there.

A client works in a worktree under nafuda's home, on the branch nafuda-AGENT. Each run starts from the person's
latest commit and what it leaves is committed, so the person takes the work with `git merge`. The agent can
write to the worktree, so git is never left to find its settings there and runs no hooks.

A project with no commit, or outside git, has nothing to make a worktree from. Its files are then committed to a
repository in nafuda's home, and the person takes the work as a patch.
"""

import os
import shlex
import shutil
import subprocess
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from nafuda.base.errors import Error
from nafuda.base.files import write_atomically
from nafuda.base.home import home, private_folder
from nafuda.base.text import digest
from nafuda.git import repository
from nafuda.git.repository import Repository
from nafuda.runs.waker_operations import WakeTarget

_GIT_CONFIG = ("core.hooksPath=/dev/null", "core.fsmonitor=false", "commit.gpgSign=false", "gc.auto=0")
_DIFF = ("diff", "--no-color", "--no-ext-diff", "--no-textconv", "--ignore-submodules=dirty")
_PATCH_OPTIONS = ("--binary", "--src-prefix=a/", "--dst-prefix=b/")  # for `git apply`, whatever the config
# The person's commit that the branch was last set to. It is not the agent's work, even once they have amended it.
_BASE_REF = "refs/worktree/nafuda-base"
_MAX_OUTPUT_BYTES = 1024 * 1024
_TIMEOUT_SECONDS = 300.0
_SNAPSHOT_TIMEOUT_SECONDS = 3.0  # a snapshot holds up the start of a run, and only the diff depends on it
# A project with no commit may have no .gitignore yet either.
_NOT_COPIED = (".env", ".env.*", ".venv/", "venv/", "node_modules/", "__pycache__/")
_MAX_COPIED_FILES = 20_000
_MAX_COPIED_BYTES = 200 * 10**6

_setup_lock = threading.Lock()  # git trips over a worktree that another git has half made


class WorkspaceError(Error):
    """Git could not prepare or read a workspace."""


class Workspace:
    """The folder of a run. This base class is a folder outside git, whose changes cannot be tracked."""

    branch: str | None = None
    notice = ""  # what the agent and the person should know about its state
    needs_registering = False  # git does not connect the folder to the project, so the store must be told

    def __init__(self, folder: str) -> None:
        self.folder = folder

    def collect_changes(self, run_id: str) -> str:
        """Save what the run changed, and return it as a diff."""
        return ""


@contextmanager
def open_workspace(target: WakeTarget, root: str) -> Iterator[Workspace]:
    """Prepare the workspace for one run of an agent in the project at `root`."""
    repo = repository.find_repository(root)
    if target.client and target.worktree:
        if repo and repository.tip(repo, "HEAD"):
            yield _Worktree(repo, root, target.name, _project_folder("worktrees", repo.top, root))
        else:
            yield _CopyWorktree(repo.top if repo else root, root, target.name)
    elif repo is None:
        yield Workspace(root)
    else:
        with tempfile.TemporaryDirectory(prefix="nafuda-") as scratch:
            yield _SharedCheckout(repo, root, scratch)


class _Worktree(Workspace):
    """The agent's own git worktree, kept from run to run."""

    _merge_options: tuple[str, ...] = ()

    def __init__(self, repo: Repository, root: str, agent: str, parent: str) -> None:
        top = os.path.join(parent, agent)
        super().__init__(os.path.normpath(os.path.join(top, os.path.relpath(root, repo.top))))
        self._author = _author_variables(agent)
        self._upstream = _git(repo, "rev-parse", "HEAD").strip()  # the person's latest commit
        with _setup_lock:
            self._repo = _find_worktree(repo, top) or _add_worktree(
                repo, top, f"nafuda-{agent}", self._upstream
            )
        self.branch = repository.current_branch(self._repo)
        self._commit_all("Keep what an interrupted run left")
        self._update_branch()
        self._start = self._git("rev-parse", "HEAD").strip()
        os.makedirs(self.folder, exist_ok=True)

    def collect_changes(self, run_id: str) -> str:
        try:
            self._commit_all(f"Work of run {run_id}")
            return self._git(*_DIFF, self._start, "HEAD")
        except WorkspaceError as error:
            return f"The changes are in {self.folder}, and could not be committed. {error}"

    def _commit_all(self, subject: str) -> None:
        self._git("add", "--all")
        if self._git("diff", "--cached", "--name-only"):
            self._git("commit", "--quiet", "--message", subject)

    def _update_branch(self) -> None:
        """Bring in the person's latest commit, keeping work that no other branch has. A conflict changes nothing."""
        refs_with_head = self._git(
            "for-each-ref", "--contains", "HEAD", "--format=%(refname)", repository.HEADS, _BASE_REF
        ).split()
        is_merged = any(ref != f"{repository.HEADS}{self.branch}" for ref in refs_with_head)
        try:
            if is_merged:
                self._git("reset", "--quiet", "--keep", self._upstream)
                self._git("update-ref", _BASE_REF, self._upstream)
            else:
                self._git("merge", "--quiet", "--ff", "--no-edit", *self._merge_options, self._upstream)
        except WorkspaceError:
            self.notice = (
                f"The branch {self.branch} conflicts with the person's latest commit, and is behind it.\n"
            )
            with suppress(WorkspaceError):
                self._git("merge", "--abort")

    def _git(self, *arguments: str) -> str:
        return _git(self._repo, *arguments, env=self._author)


def _find_worktree(repo: Repository, top: str) -> Repository | None:
    """Look a worktree up in the person's repository. Its own `.git` file is not trusted."""
    for worktree in repository.worktrees(repo):
        recorded = os.path.dirname(repository.read(f"{worktree.own}/gitdir"))
        if os.path.realpath(os.path.join(worktree.own, recorded)) == top and os.path.isdir(top):
            return worktree.replace(top=top)
    return None


def _add_worktree(repo: Repository, top: str, branch: str, start: str) -> Repository:
    with suppress(WorkspaceError):
        _git(repo, "worktree", "remove", top)  # the record of one whose folder was deleted
    if repository.tip(repo, repository.HEADS + branch):
        _git(repo, "worktree", "add", "--quiet", top, branch)
    else:
        _git(repo, "worktree", "add", "--quiet", "-b", branch, top, start)
    if not (added := _find_worktree(repo, top)):
        raise WorkspaceError(f"git made no worktree in {top}. Remove that folder.")
    return added


class _CopyWorktree(_Worktree):
    """A worktree of nafuda's own repository of the files in `top`. Nothing is written to `top`."""

    needs_registering = True
    # A patch that the person applied and then reworked looks like a conflict.
    _merge_options = ("--strategy-option=theirs",)

    def __init__(self, top: str, root: str, agent: str) -> None:
        parent = _project_folder("copies", top, root)
        git_dir = os.path.join(parent, "files.git")  # no agent's name has a dot
        repo = Repository(top, git_dir, git_dir)
        with _setup_lock:
            _commit_project_files(repo, agent)
        super().__init__(repo, root, agent, parent)
        self.branch = None  # the person's repository does not have it
        self._top = top
        self._patch = os.path.join(parent, f"{agent}.patch")

    def collect_changes(self, run_id: str) -> str:
        """Also write a patch of all the work that the person's files lacked when this run began."""
        diff = super().collect_changes(run_id)
        with suppress(WorkspaceError):
            self._git(*_DIFF, *_PATCH_OPTIONS, f"--output={self._patch}", f"{self._upstream}...HEAD")
            if os.path.getsize(self._patch):
                command = shlex.join(["git", "-C", self._top, "apply", self._patch])
                self.notice += f"The project has no commit, so the work is in a copy. To take it: {command}\n"
        return diff


def _commit_project_files(repo: Repository, agent: str) -> None:
    if not os.path.isfile(f"{repo.own}/HEAD"):
        _git(repo, "init", "--quiet", "--template=")
    project_repo = repository.repository_at(repo.top)
    excludes = [
        *_NOT_COPIED,
        repository.read(f"{project_repo.common}/info/exclude") if project_repo else "",
        f"/{os.path.relpath(os.path.realpath(home()), repo.top)}/",  # nafuda's home may be inside the project
    ]
    write_atomically(f"{repo.own}/info/exclude", os.fsencode("\n".join(excludes)))

    names = _git(repo, "ls-files", "-z", "--cached", "--others", "--exclude-standard").split("\0")
    is_truncated = bool(names[-1])
    files = [path for name in names if os.path.isfile(path := os.path.join(repo.top, name))]
    if is_truncated or len(files) > _MAX_COPIED_FILES or sum(map(os.path.getsize, files)) > _MAX_COPIED_BYTES:
        raise WorkspaceError(
            f"The project has no commit, and is too large to copy for {agent} (over {_MAX_COPIED_FILES:,} files "
            f"or {_MAX_COPIED_BYTES // 10**6} MB). Commit it, or list what is not needed in .gitignore."
        )
    _git(repo, "add", "--all")
    author = _author_variables("nafuda")
    _git(repo, "commit", "--quiet", "--allow-empty", "--message", "The person's files", env=author)


class _SharedCheckout(Workspace):
    """The person's own files. Snapshots use a scratch index and object store, so the repository shows no trace."""

    def __init__(self, repo: Repository, root: str, scratch: str) -> None:
        super().__init__(root)
        self._repo = repo
        index = os.path.join(scratch, "index")
        self._env = {"GIT_INDEX_FILE": index, "GIT_OBJECT_DIRECTORY": scratch}
        os.mkdir(f"{scratch}/info")
        with open(f"{scratch}/info/alternates", "wb") as alternates:
            alternates.write(os.fsencode(f"{repo.common}/objects\n"))
        with suppress(FileNotFoundError):
            shutil.copy2(f"{repo.own}/index", index)
        self._start = self._snapshot()

    def collect_changes(self, run_id: str) -> str:
        if self._start and (end := self._snapshot()) and end != self._start:
            with suppress(WorkspaceError):
                return _git(self._repo, *_DIFF, self._start, end, env=self._env)
        return ""

    def _snapshot(self) -> str | None:
        """Return the id of a tree of the files as they are, or None if git fails or is slow."""
        try:
            _git(self._repo, "add", "--all", env=self._env, timeout=_SNAPSHOT_TIMEOUT_SECONDS)
            return _git(self._repo, "write-tree", env=self._env).strip()
        except WorkspaceError:
            return None


def _project_folder(kind: str, top: str, root: str) -> str:
    """Return the folder in nafuda's home that holds a project's worktrees or copies."""
    return os.path.realpath(private_folder(kind, f"{os.path.basename(top)}-{digest(root)[:8]}"))


def _author_variables(name: str) -> dict[str, str]:
    email = f"{name}@nafuda.invalid"
    return {
        "GIT_AUTHOR_NAME": name,
        "GIT_AUTHOR_EMAIL": email,
        "GIT_COMMITTER_NAME": name,
        "GIT_COMMITTER_EMAIL": email,
    }


def _git(
    repo: Repository, *arguments: str, env: dict[str, str] | None = None, timeout: float = _TIMEOUT_SECONDS
) -> str:
    """Run git with its directories pinned and its hooks off, and return the start of its output."""
    config = [word for setting in _GIT_CONFIG for word in ("-c", setting)]
    with tempfile.TemporaryFile() as output:
        try:
            process = subprocess.run(
                ["git", f"--git-dir={repo.own}", f"--work-tree={repo.top}", *config, *arguments],
                cwd=repo.top,
                env=repository.environment() | (env or {}),
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=subprocess.PIPE,
                timeout=timeout,
            )
        except (OSError, subprocess.TimeoutExpired) as error:
            raise WorkspaceError(f"git {arguments[0]} did not finish: {error}") from None
        if process.returncode:
            reason = process.stderr.decode("utf-8", "replace").strip()
            raise WorkspaceError(f"git {arguments[0]} failed: {reason}")
        output.seek(0)
        return output.read(_MAX_OUTPUT_BYTES).decode("utf-8", "replace")
