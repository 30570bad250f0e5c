"""Finding a git repository, reading its refs and reflogs, and running git.

Starting git costs as much as a whole hook, so git's files are read instead where they are plain text. A reftable
repository keeps its refs in a binary form. There git is asked, and its answer is cached until the tables change.
"""

import os
import time
from collections.abc import Mapping

from nafuda.base.files import read_or_empty
from nafuda.base.record import Record
from nafuda.base.variables import absolute_path, environ, getenv
from nafuda.git import cache

HEADS = "refs/heads/"
ORIGIN = "refs/remotes/origin/"
TASK_BRANCHES = "nafuda-task-"  # followed by the task's id
_TIMEOUT_SECONDS = 2.0
# A caller inside a git hook inherits these, and they would aim git at another repository.
_REDIRECTING_VARIABLES = (
    "GIT_DIR", "GIT_WORK_TREE", "GIT_COMMON_DIR", "GIT_INDEX_FILE", "GIT_OBJECT_DIRECTORY", "GIT_NAMESPACE",
)  # fmt: skip


class GitError(Exception):
    """Git gave no answer. Raised as such, it could not be started."""


class GitFailed(GitError):
    """Git ran, and exited with an error."""


class GitTimeout(GitError):
    """Git ran out of time."""


class Repository(Record):
    """A working tree at `top`, with its `own` git folder and the one `common` to all its worktrees."""

    top: str
    own: str
    common: str
    is_jj_workspace: bool = False  # git does not know this tree, so HEAD and the index are not its own

    @property
    def main_top(self) -> str:
        """The top of the clone's main checkout, if the git folder is in one."""
        return self.common.removesuffix("/.git").removesuffix("/.jj/repo/store/git")

    @property
    def is_linked(self) -> bool:
        """Whether this is a further working tree of its clone."""
        return self.own != self.common or (self.is_jj_workspace and self.top != self.main_top)


class ReflogEntry(Record):
    """Where a ref was moved to, when and why."""

    commit: str
    time: int
    message: str


def find_repository(start: str) -> Repository | None:
    """Return the innermost repository whose working tree holds the folder."""
    return next(filter(None, map(repository_at, ancestors(start))), None)


def repository_at(folder: str) -> Repository | None:
    """Return the repository whose working tree begins at this very folder."""
    own, is_jj_workspace = os.path.join(folder, ".git"), False
    if os.path.isfile(own):
        own = os.path.join(folder, read(own).removeprefix("gitdir:").strip())
    elif not os.path.isdir(own):
        if store := jj_store(folder):
            own, is_jj_workspace = os.path.join(store, "store", read(f"{store}/store/git_target")), True
        elif folder == _named_work_tree():
            own = absolute_path(getenv("GIT_DIR"))
    if not os.path.isfile(f"{own}/HEAD"):
        return None
    own = os.path.realpath(own)
    common = read(f"{own}/commondir")
    common = os.path.realpath(os.path.join(own, common)) if common else own
    return Repository(folder, own, common, is_jj_workspace)


def jj_store(folder: str) -> str | None:
    """Return jj's repository for the workspace that begins at this folder. A further workspace has a file there."""
    store = os.path.join(folder, ".jj", "repo")
    if os.path.isfile(store):
        store = os.path.join(folder, ".jj", read(store))
    return store if os.path.isdir(store) else None


def _named_work_tree() -> str | None:
    """Return the working tree of the repository in GIT_DIR: GIT_WORK_TREE, or else its core.worktree."""
    if not (own := getenv("GIT_DIR")):
        return None
    if top := getenv("GIT_WORK_TREE"):
        return os.path.realpath(absolute_path(top))
    top = read(f"{absolute_path(own)}/config").partition("\tworktree = ")[2].partition("\n")[0].strip('"')
    return os.path.realpath(os.path.join(absolute_path(own), top)) if top else None


def cloned_at(repo: Repository) -> int:
    """Return when the clone was made, in nanoseconds, or 0."""
    try:
        return os.stat(f"{repo.common}/description").st_mtime_ns  # git writes this file only once
    except OSError:
        return 0


def ancestors(start: str) -> list[str]:
    """Return the real path of `start`, then of each folder above it."""
    folders = [os.path.realpath(start)]
    while (parent := os.path.dirname(folders[-1])) != folders[-1]:
        folders.append(parent)
    return folders


def worktrees(repo: Repository) -> list[Repository]:
    """Return every worktree of the clone. Their `top` is not their own, so use them only to read refs."""
    try:
        linked = [entry.path for entry in os.scandir(f"{repo.common}/worktrees")]
    except OSError:
        linked = []
    return [repo.replace(own=own, is_jj_workspace=False) for own in (repo.common, *linked)]


def current_branch(repo: Repository) -> str | None:
    """Return the branch being worked on, even while a rebase or a bisection has detached HEAD from it."""
    head = read(f"{repo.own}/HEAD").removeprefix("ref:").strip()
    if head == f"{HEADS}.invalid":
        head = _query_reftable(repo, "rev-parse", "--symbolic-full-name", "HEAD")
        head = head or _query_reftable(repo, "symbolic-ref", "HEAD")  # no commit yet
    if not head.startswith(HEADS):
        head = read(f"{repo.own}/rebase-merge/head-name") or read(f"{repo.own}/rebase-apply/head-name")
    if head.startswith(HEADS):
        return head.removeprefix(HEADS)
    bisected = read(f"{repo.own}/BISECT_START")
    return bisected if bisected and not is_commit_id(bisected) else None


def is_checked_out(repo: Repository, branch: str) -> bool:
    """Return whether any of the clone's worktrees is on the branch."""
    return branch in map(current_branch, worktrees(repo))


def default_branch(repo: Repository) -> str:
    """Return the branch that origin calls its default, or ""."""
    ref = f"{ORIGIN}HEAD"
    target = (
        _query_reftable(repo, "symbolic-ref", ref) if _has_reftable(repo) else read(f"{repo.common}/{ref}")
    )
    return target.partition(ORIGIN)[2]


def trunk(repo: Repository) -> str | None:
    """Return the local branch that work goes to by default. Failing a usual one, it is the main worktree's."""
    checked_out = current_branch(repo.replace(own=repo.common))
    candidates = (default_branch(repo), "main", "master", "trunk", checked_out)
    return next((name for name in candidates if name and tip(repo, HEADS + name)), None)


def tip(repo: Repository, ref: str) -> str:
    """Return the commit at HEAD or at a full ref name, or ""."""
    if _has_reftable(repo):
        return _query_reftable(repo, "rev-parse", "--quiet", "--verify", ref)
    found = read(f"{_folder_of(repo, ref)}/{ref}")
    if found.startswith("ref:"):
        ref = found.removeprefix("ref:").strip()
        found = read(f"{repo.common}/{ref}")
    if not found:
        before, listed, _ = (read(f"{repo.common}/packed-refs") + "\n").partition(f" {ref}\n")
        found = before.rpartition("\n")[2] if listed else ""
    return found if is_commit_id(found) else ""


def reflog(repo: Repository, ref: str) -> list[ReflogEntry]:
    """Return the reflog of HEAD or of a full ref name, oldest first."""
    # Either way, a line becomes "COMMIT ... TIME ZONE<tab>MESSAGE".
    if _has_reftable(repo):
        listing = _query_reftable(
            repo, "log", "-g", "-500", "--date=raw", "--format=%H %gd%x09%gs", ref, "--"
        )
        lines = listing.replace("@{", " ").split("\n")[::-1]
    else:
        listing = read(f"{_folder_of(repo, ref)}/logs/{ref}")
        lines = [line.partition(" ")[2] for line in listing.split("\n")]
    entries = []
    for line in lines:
        header, _, message = line.partition("\t")
        match header.split():
            case [commit, *_, seconds, _] if seconds.isdecimal():
                entries.append(ReflogEntry(commit, int(seconds), message))
    return entries


def refs_state(repo: Repository, refs: list[str]) -> str:
    """Return text that differs whenever one of these refs has been moved, created or deleted."""
    loose = [read(f"{repo.common}/{ref}") for ref in (*refs, "reftable/tables.list")]
    return " ".join([*loose, cache.stamp(f"{repo.common}/packed-refs")])


def origin_address(root: str) -> str | None:
    """Return origin as host/path, such as github.com/acme/shop. None if there is none, or it is a folder."""
    repo = find_repository(root)
    try:
        url = run(repo, "ls-remote", "--get-url", "origin").strip() if repo else ""  # contacts nobody
    except GitError:
        return None
    scheme, is_url, rest = url.partition("://")
    if is_url:
        host, _, path = rest.partition("/")
        host = host.rpartition("@")[2]
        host = host if host.endswith("]") else host.rsplit(":", 1)[0]
    else:  # user@host:path
        host, _, path = url.partition(":")
        host = host.rpartition("@")[2] if "/" not in host else ""
    path = path.partition("?")[0].strip("/").removesuffix(".git")
    return f"{host.lower()}/{path}" if host and path and scheme != "file" and "@" not in path else None


def environment(variables: Mapping[str, str] | None = None) -> dict[str, str]:
    """Return these variables or the caller's, without those that would point git at another repository."""
    return {
        name: value for name, value in (variables or environ()).items() if name not in _REDIRECTING_VARIABLES
    }


def run(repo: Repository, *arguments: str, deadline: float | None = None, folder: str | None = None) -> str:
    """Run git, taking no locks and fetching nothing, and return what it prints. Raises GitError."""
    command = ("git", "-c", "core.fsmonitor=", "-c", "log.showSignature=false", f"--git-dir={repo.own}")
    return run_program(folder or repo.top, *command, f"--work-tree={repo.top}", *arguments, deadline=deadline)


def run_program(folder: str, *command: str, deadline: float | None = None) -> str:
    """Run git or jj in the folder, and return what it prints. Raises GitError."""
    import subprocess  # slow to load, and most hooks start no program

    timeout = _TIMEOUT_SECONDS if deadline is None else deadline - time.monotonic()
    if timeout <= 0:
        raise GitTimeout
    settings = {"GIT_OPTIONAL_LOCKS": "0", "GIT_NO_LAZY_FETCH": "1", "GIT_LITERAL_PATHSPECS": "1"}
    try:
        result = subprocess.run(
            command,
            cwd=folder,
            env=environment() | settings,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=timeout,
        )
    except subprocess.TimeoutExpired:
        raise GitTimeout from None
    except (OSError, ValueError) as error:
        raise GitError from error
    if result.returncode:
        raise GitFailed(os.fsdecode(result.stderr))
    return os.fsdecode(result.stdout)


def read(path: str) -> str:
    """Return the text of one of git's own files, or "" if it is not there."""
    return os.fsdecode(read_or_empty(path)).strip()


def is_commit_id(text: str) -> bool:
    return len(text) in (40, 64) and not text.strip("0123456789abcdef")


def _folder_of(repo: Repository, ref: str) -> str:
    return repo.own if ref == "HEAD" else repo.common


def _has_reftable(repo: Repository) -> bool:
    return os.path.isdir(f"{repo.common}/reftable")


def _query_reftable(repo: Repository, *arguments: str) -> str:
    """Return what git prints, or "" if it fails. The answer is cached until the list of tables changes."""
    key = " ".join([repo.own, *arguments])
    state = " ".join(read(f"{folder}/reftable/tables.list") for folder in (repo.own, repo.common))
    if (answer := cache.load_if_current(key, state)) is not None:
        return answer
    try:
        answer = run(repo, *arguments).strip()
    except GitFailed:
        answer = ""
    except GitError:
        return ""
    cache.save(key, [state, answer])
    return answer
