"""Where a run works, and the changes that it leaves there.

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
from nafuda.runs.wakes import Sleeper

_SETTINGS = ("core.hooksPath=/dev/null", "core.fsmonitor=false", "commit.gpgSign=false", "gc.auto=0")
_DIFF = ("diff", "--no-color", "--no-ext-diff", "--no-textconv", "--ignore-submodules=dirty")
_PREFIXES = ("--src-prefix=a/", "--dst-prefix=b/")  # as `git apply` expects, whatever the settings
# The person's commit that the branch was last set to. It is not the agent's work, even once they have amended it.
_BASE = "refs/worktree/nafuda-base"
_OUTPUT_BYTES = 1024 * 1024
_TIMEOUT = 300.0
_SNAPSHOT_TIMEOUT = 3.0  # it holds up the start of a run, and all that depends on it is the diff
# A project with no commit may have no .gitignore yet either.
_NOT_COPIED = (".env", ".env.*", ".venv/", "venv/", "node_modules/", "__pycache__/")
_MAX_COPIED_FILES, _MAX_COPIED_BYTES = 20_000, 200 * 10**6
_adding = threading.Lock()  # git trips over a worktree that another git has half made


class GitFailed(Error):
    """Git could not prepare or read a workplace."""


class Workplace:
    """A folder outside git, in which changes cannot be told."""

    branch: str | None = None
    remark: str = ""  # what the agent and the person should know about its state
    is_foreign = False  # git does not connect it to the project, so the store must be told

    def __init__(self, folder: str) -> None:
        self.folder = folder

    def changes(self, run_id: str) -> str:
        return ""


def obstacle() -> str:
    if shutil.which("git"):
        return ""
    return (
        "It works in a git worktree, and `git` is not on the PATH of `nafuda up`. Install git; or, to let it "
        "edit your own files, set `worktree = false` under [wake] in config.toml and approve that."
    )


@contextmanager
def of(sleeper: Sleeper, root: str) -> Iterator[Workplace]:
    repo = repository.find_repository(root)
    if sleeper.client and sleeper.worktree:
        if repo and repository.tip(repo, "HEAD"):
            yield _Worktree(repo, root, sleeper.name, _folder("worktrees", repo.top, root))
        else:
            yield _Copy(repo.top if repo else root, root, sleeper.name)
    elif repo is None:
        yield Workplace(root)
    else:
        with tempfile.TemporaryDirectory(prefix="nafuda-") as scratch:
            yield _Checkout(repo, root, scratch)


def _folder(kind: str, top: str, root: str) -> str:
    return os.path.realpath(private_folder(kind, f"{os.path.basename(top)}-{digest(root)[:8]}"))


def _signed_by(name: str) -> dict[str, str]:
    return {
        f"GIT_{role}_{field}": value
        for role in ("AUTHOR", "COMMITTER")
        for field, value in (("NAME", name), ("EMAIL", f"{name}@nafuda.invalid"))
    }


class _Worktree(Workplace):
    _MERGING: tuple[str, ...] = ()

    def __init__(self, repo: Repository, root: str, agent: str, within: str) -> None:
        top = os.path.join(within, agent)
        super().__init__(os.path.normpath(os.path.join(top, os.path.relpath(root, repo.top))))
        self._author = _signed_by(agent)
        self._latest = latest = _git(repo, "rev-parse", "HEAD").strip()
        with _adding:
            self._repo = _find_worktree(repo, top) or _add_worktree(repo, top, f"nafuda-{agent}", latest)
        self.branch = repository.current_branch(self._repo)
        self._commit("Keep what an interrupted run left")
        self._catch_up(latest)
        self._before = self._git("rev-parse", "HEAD").strip()
        os.makedirs(self.folder, exist_ok=True)

    def changes(self, run_id: str) -> str:
        try:
            self._commit(f"Work of run {run_id}")
            return self._git(*_DIFF, self._before, "HEAD")
        except GitFailed as error:
            return f"The changes are in {self.folder}, and could not be committed. {error}"

    def _commit(self, subject: str) -> None:
        self._git("add", "--all")
        if self._git("diff", "--cached", "--name-only"):
            self._git("commit", "--quiet", "--message", subject)

    def _catch_up(self, latest: str) -> None:
        """Work that no other branch has yet is kept. If it conflicts with the person's, the branch stays behind."""
        holders = self._git(
            "for-each-ref", "--contains", "HEAD", "--format=%(refname)", repository.HEADS, _BASE
        ).split()
        try:
            if set(holders) - {f"{repository.HEADS}{self.branch}"}:
                self._git("reset", "--quiet", "--keep", latest)
                self._git("update-ref", _BASE, latest)
            else:
                self._git("merge", "--quiet", "--ff", "--no-edit", *self._MERGING, latest)
        except GitFailed:
            self.remark = (
                f"The branch {self.branch} conflicts with the person's latest commit, and is behind it.\n"
            )
            with suppress(GitFailed):
                self._git("merge", "--abort")

    def _git(self, *arguments: str) -> str:
        return _git(self._repo, *arguments, env=self._author)


class _Copy(_Worktree):
    """A worktree of nafuda's own repository of the files in `top`. Nothing is written there."""

    is_foreign = True
    _MERGING = ("--strategy-option=theirs",)  # a patch that was taken and then reworked looks like a conflict

    def __init__(self, top: str, root: str, agent: str) -> None:
        within = _folder("copies", top, root)
        own = os.path.join(within, "files.git")  # no agent's name has a dot
        repo = Repository(top, own, own)
        with _adding:
            _commit_files(repo, agent)
        super().__init__(repo, root, agent, within)
        self.branch = None  # it is none of the person's
        self._top, self._patch = top, os.path.join(within, f"{agent}.patch")

    def changes(self, run_id: str) -> str:
        """The patch has all the work that the person's files lacked when this run began."""
        diff = super().changes(run_id)
        with suppress(GitFailed):
            self._git(*_DIFF, "--binary", *_PREFIXES, f"--output={self._patch}", f"{self._latest}...HEAD")
            if os.path.getsize(self._patch):
                command = shlex.join(["git", "-C", self._top, "apply", self._patch])
                self.remark += f"The project has no commit, so the work is in a copy. To take it: {command}\n"
        return diff


def _commit_files(repo: Repository, agent: str) -> None:
    if not os.path.isfile(f"{repo.own}/HEAD"):
        _git(repo, "init", "--quiet", "--template=")
    own_home = f"/{os.path.relpath(os.path.realpath(home()), repo.top)}/"  # in case it is among them
    theirs = repository.repository_at(repo.top)
    ignored = [*_NOT_COPIED, repository.read(f"{theirs.common}/info/exclude") if theirs else "", own_home]
    write_atomically(f"{repo.own}/info/exclude", os.fsencode("\n".join(ignored)))
    listed = _git(repo, "ls-files", "-z", "--cached", "--others", "--exclude-standard").split("\0")
    files = [path for name in listed if os.path.isfile(path := os.path.join(repo.top, name))]
    is_cut_short = bool(listed[-1])
    if is_cut_short or len(files) > _MAX_COPIED_FILES or sum(map(os.path.getsize, files)) > _MAX_COPIED_BYTES:
        raise GitFailed(
            f"The project has no commit, and is too large to copy for {agent} (over {_MAX_COPIED_FILES:,} files "
            f"or {_MAX_COPIED_BYTES // 10**6} MB). Commit it, or list what is not needed in .gitignore."
        )
    _git(repo, "add", "--all")
    _git(
        repo,
        "commit",
        "--quiet",
        "--allow-empty",
        "--message",
        "The person's files",
        env=_signed_by("nafuda"),
    )


def _find_worktree(repo: Repository, top: str) -> Repository | None:
    """As the person's repository has it on record."""
    records = os.path.join(repo.common, "worktrees")
    for name in os.listdir(records) if os.path.isdir(records) and os.path.isdir(top) else []:
        own = os.path.join(records, name)
        if os.path.realpath(os.path.join(own, os.path.dirname(repository.read(f"{own}/gitdir")))) == top:
            return Repository(top, own, repo.common)
    return None


def _add_worktree(repo: Repository, top: str, branch: str, start: str) -> Repository:
    with suppress(GitFailed):
        _git(repo, "worktree", "remove", top)  # the record of one whose folder was deleted
    where = (top, branch) if repository.tip(repo, repository.HEADS + branch) else ("-b", branch, top, start)
    _git(repo, "worktree", "add", "--quiet", *where)
    if not (added := _find_worktree(repo, top)):
        raise GitFailed(f"git made no worktree in {top}. Remove that folder.")
    return added


class _Checkout(Workplace):
    """The person's own files. They are compared through an index and objects kept aside, so git shows no trace."""

    def __init__(self, repo: Repository, root: str, scratch: str) -> None:
        super().__init__(root)
        self._repo = repo
        self._aside = {
            "GIT_INDEX_FILE": os.path.join(scratch, "index"),
            "GIT_OBJECT_DIRECTORY": scratch,
        }
        os.mkdir(f"{scratch}/info")
        with open(f"{scratch}/info/alternates", "wb") as alternates:
            alternates.write(os.fsencode(f"{repo.common}/objects\n"))
        with suppress(FileNotFoundError):
            shutil.copy2(f"{repo.own}/index", self._aside["GIT_INDEX_FILE"])
        self._before = self._snapshot()

    def changes(self, run_id: str) -> str:
        with suppress(GitFailed):
            if self._before and (after := self._snapshot()) not in (None, self._before):
                return _git(self._repo, *_DIFF, self._before, str(after), env=self._aside)
        return ""

    def _snapshot(self) -> str | None:
        try:
            _git(self._repo, "add", "--all", env=self._aside, timeout=_SNAPSHOT_TIMEOUT)
            return _git(self._repo, "write-tree", env=self._aside).strip()
        except GitFailed:
            return None


def _git(
    repo: Repository, *arguments: str, env: dict[str, str] | None = None, timeout: float = _TIMEOUT
) -> str:
    settings = [word for setting in _SETTINGS for word in ("-c", setting)]
    with tempfile.TemporaryFile() as output:
        try:
            done = subprocess.run(
                ["git", f"--git-dir={repo.own}", f"--work-tree={repo.top}", *settings, *arguments],
                cwd=repo.top,
                env=repository.environment() | (env or {}),
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=subprocess.PIPE,
                timeout=timeout,
            )
        except (OSError, subprocess.TimeoutExpired) as error:
            raise GitFailed(f"git {arguments[0]} did not finish: {error}") from None
        if done.returncode:
            raise GitFailed(f"git {arguments[0]} failed: {done.stderr.decode('utf-8', 'replace').strip()}")
        output.seek(0)
        return output.read(_OUTPUT_BYTES).decode("utf-8", "replace")
