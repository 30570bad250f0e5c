"""Facts about a git checkout. Starting git costs as much as a whole hook, so its files are read instead.

A reftable repository keeps its refs in a binary form. There git itself is asked, and the answer is
remembered until the list of tables changes.
"""

from __future__ import annotations

import os
import time

from nafuda.base.record import Record
from nafuda.base.variables import environ
from nafuda.git import cache

HEADS = "refs/heads/"
_TIMEOUT = 2.0
# A caller inside a git hook inherits these, and they would aim git at another repository.
_REDIRECTS = (
    "GIT_DIR", "GIT_WORK_TREE", "GIT_COMMON_DIR", "GIT_INDEX_FILE", "GIT_OBJECT_DIRECTORY", "GIT_NAMESPACE",
)  # fmt: skip


class GitError(Exception):
    """Git could not be started, or one of the two below."""


class GitFailed(GitError):
    """Git ran, and failed."""


class GitTimeout(GitError):
    """Git ran out of time."""


class Repository(Record):
    """A working tree at `top`, with its `own` git folder and the one `common` to all its worktrees."""

    top: str
    own: str
    common: str


class ReflogEntry(Record):
    """One entry of a reflog: where the ref went, when and why."""

    commit: str
    time: int
    why: str


def repository_at(folder: str) -> Repository | None:
    """The repository whose working tree begins at this very folder."""
    own = os.path.join(folder, ".git")
    if os.path.isfile(own):
        own = os.path.join(folder, read(own).removeprefix("gitdir:").strip())
    if not os.path.isfile(own + "/HEAD"):
        return None
    own = os.path.realpath(own)
    shared = read(own + "/commondir")
    return Repository(folder, own, os.path.realpath(os.path.join(own, shared)) if shared else own)


def find_repository(start: str) -> Repository | None:
    return next(filter(None, map(repository_at, ancestors(start))), None)


def ancestors(start: str) -> list[str]:
    """The real path of `start`, then of each folder above it."""
    folders = [os.path.realpath(start)]
    while (parent := os.path.dirname(folders[-1])) != folders[-1]:
        folders.append(parent)
    return folders


def current_branch(repo: Repository) -> str | None:
    """The branch being worked on, even while a rebase or a bisection has detached HEAD from it."""
    head = read(repo.own + "/HEAD").removeprefix("ref:").strip()
    if head == HEADS + ".invalid":
        head = _ask_tables(repo, "rev-parse", "--symbolic-full-name", "HEAD")
        head = head or _ask_tables(repo, "symbolic-ref", "HEAD")  # no commit yet
    if not head.startswith(HEADS):
        head = read(repo.own + "/rebase-merge/head-name") or read(repo.own + "/rebase-apply/head-name")
    if head.startswith(HEADS):
        return head.removeprefix(HEADS)
    bisected = read(repo.own + "/BISECT_START")
    return bisected if bisected and not is_commit_id(bisected) else None


def default_branch(repo: Repository) -> str:
    """The branch that origin calls its default, or nothing."""
    ref = "refs/remotes/origin/HEAD"
    target = _ask_tables(repo, "symbolic-ref", ref) if has_tables(repo) else read(f"{repo.common}/{ref}")
    return target.partition("refs/remotes/origin/")[2]


def tip(repo: Repository, ref: str) -> str:
    """The commit at HEAD or at a full ref name, or nothing."""
    if has_tables(repo):
        return _ask_tables(repo, "rev-parse", "--quiet", "--verify", ref)
    found = read(f"{repo.own if ref == 'HEAD' else repo.common}/{ref}")
    if found.startswith("ref:"):
        ref = found.removeprefix("ref:").strip()
        found = read(f"{repo.common}/{ref}")
    if not found:
        before, listed, _ = (read(repo.common + "/packed-refs") + "\n").partition(f" {ref}\n")
        found = before.rpartition("\n")[2] if listed else ""
    return found if is_commit_id(found) else ""


def reflog(repo: Repository, ref: str) -> list[ReflogEntry]:
    """The moves of HEAD or of a full ref name, oldest first."""
    if has_tables(repo):
        listing = _ask_tables(repo, "log", "-g", "-500", "--date=raw", "--format=%H %gd%x09%gs", ref, "--")
        lines = listing.replace("@{", " ").split("\n")[::-1]
    else:
        listing = read(f"{repo.own if ref == 'HEAD' else repo.common}/logs/{ref}")
        lines = [line.partition(" ")[2] for line in listing.split("\n")]
    entries = ((facts.split(), why) for facts, _, why in (line.partition("\t") for line in lines))
    return [ReflogEntry(f[0], int(f[-2]), why) for f, why in entries if len(f) > 2 and f[-2].isdecimal()]


def worktrees(repo: Repository) -> list[Repository]:
    """Every worktree of the clone, good for questions about its refs only."""
    try:
        with_backend = [entry.path for entry in os.scandir(repo.common + "/worktrees")]
    except OSError:
        with_backend = []
    return [repo.replace(own=own) for own in (repo.common, *with_backend)]


def refs_state(repo: Repository, refs: list[str]) -> str:
    """Text that differs whenever one of these refs has moved, come or gone."""
    loose = [read(f"{repo.common}/{ref}") for ref in (*refs, "reftable/tables.list")]
    return " ".join([*loose, cache.stamp(repo.common + "/packed-refs")])


def origin_address(root: str) -> str | None:
    """Origin as host/path, such as github.com/acme/shop. None if there is none, or it is a local folder."""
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
    else:
        host, _, path = url.partition(":")
        host = host.rpartition("@")[2] if "/" not in host else ""
    path = path.partition("?")[0].strip("/").removesuffix(".git")
    return f"{host.lower()}/{path}" if host and path and scheme != "file" and "@" not in path else None


def environment() -> dict[str, str]:
    """Ours, without what would point git at another repository, as it would inside one of git's hooks."""
    return {name: value for name, value in environ().items() if name not in _REDIRECTS}


def run(repo: Repository, *arguments: str, deadline: float | None = None, folder: str | None = None) -> str:
    """What git prints. It takes no locks and fetches nothing."""
    import subprocess

    timeout = _TIMEOUT if deadline is None else deadline - time.monotonic()
    if timeout <= 0:
        raise GitTimeout
    settings = {"GIT_OPTIONAL_LOCKS": "0", "GIT_NO_LAZY_FETCH": "1", "GIT_LITERAL_PATHSPECS": "1"}
    command = ["git", "-c", "core.fsmonitor=", "-c", "log.showSignature=false", f"--git-dir={repo.own}"]
    try:
        printed = subprocess.run(
            [*command, f"--work-tree={repo.top}", *arguments],
            cwd=folder or repo.top,
            env=environment() | settings,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=timeout,
        )
    except subprocess.TimeoutExpired:
        raise GitTimeout from None
    except (OSError, ValueError) as error:
        raise GitError from error
    if printed.returncode:
        raise GitFailed(os.fsdecode(printed.stderr))
    return os.fsdecode(printed.stdout)


def read(path: str) -> str:
    """One of git's own files, or nothing if it is not there."""
    return os.fsdecode(cache.read(path)).strip()


def is_commit_id(text: str) -> bool:
    return len(text) in (40, 64) and not text.strip("0123456789abcdef")


def has_tables(repo: Repository) -> bool:
    return os.path.isdir(repo.common + "/reftable")


def _ask_tables(repo: Repository, *arguments: str) -> str:
    question = " ".join([repo.own, *arguments])
    state = " ".join(read(folder + "/reftable/tables.list") for folder in (repo.own, repo.common))
    known = cache.recall(question)
    if len(known) == 2 and known[0] == state:
        return known[1]
    try:
        answer = run(repo, *arguments).strip()
    except GitFailed:
        answer = ""
    except GitError:
        return ""
    cache.keep(question, [state, answer])
    return answer
