"""Running the git commands that change a repository.

An agent can write to its worktree, so git is never left to find its settings there, and runs no hooks.
"""

import os
import subprocess
import tempfile

from nafuda.base.errors import Error
from nafuda.git import repository
from nafuda.git.repository import Repository

DIFF = ("diff", "--no-color", "--no-ext-diff", "--no-textconv", "--ignore-submodules=dirty")
PATCH = (*DIFF, "--src-prefix=a/", "--dst-prefix=b/")  # for `git apply`, whatever the config
AUTHOR_DOMAIN = "nafuda.invalid"

_CONFIG = (
    "core.hooksPath=/dev/null", "core.fsmonitor=false", "commit.gpgSign=false", "gc.auto=0",
    "maintenance.auto=false", "rerere.enabled=false", "merge.autoStash=false", "merge.verifySignatures=false",
    "submodule.recurse=false",
)  # fmt: skip
_CONFLICT_MARKER = r"^(<{7}|>{7})( |$)"  # not =======, which also underlines a heading
_MAX_OUTPUT_BYTES = 16 * 1024 * 1024
_TIMEOUT_SECONDS = 300.0


class CommandError(Error):
    """A git command failed."""


def git(
    repo: Repository,
    *arguments: str,
    author: str = "nafuda",
    stdin: str = "",
    env: dict[str, str] | None = None,
    timeout: float = _TIMEOUT_SECONDS,
) -> str:
    """Run git with its directories pinned and its hooks off, and return the start of its output."""
    config = [word for setting in _CONFIG for word in ("-c", setting)]
    variables = {"GIT_LITERAL_PATHSPECS": "1", "GIT_EDITOR": "true"}
    for role in ("AUTHOR", "COMMITTER"):
        variables |= {f"GIT_{role}_NAME": author, f"GIT_{role}_EMAIL": f"{author}@{AUTHOR_DOMAIN}"}
    with tempfile.TemporaryFile() as output:
        try:
            process = subprocess.run(
                ["git", f"--git-dir={repo.own}", f"--work-tree={repo.top}", *config, *arguments],
                cwd=repo.top,
                env=repository.environment() | variables | (env or {}),
                input=os.fsencode(stdin),
                stdout=output,
                stderr=subprocess.PIPE,
                timeout=timeout,
                start_new_session=True,  # a git that is killed with its caller leaves its locks behind
            )
        except (OSError, subprocess.TimeoutExpired) as error:
            raise CommandError(f"git {arguments[0]} did not finish: {error}") from None
        if process.returncode:
            reason = process.stderr.decode("utf-8", "replace").strip()
            raise CommandError(f"git {arguments[0]} failed: {reason}")
        output.seek(0)
        return os.fsdecode(output.read(_MAX_OUTPUT_BYTES))


def ask(repo: Repository, *arguments: str, env: dict[str, str] | None = None) -> str | None:
    """Return git's answer to a question, or None if it fails, which is how git says no."""
    try:
        return git(repo, *arguments, env=env).strip()
    except CommandError:
        return None


def list_paths(repo: Repository, command: str, *arguments: str) -> list[str]:
    """Return the entries that a command lists when it is given -z."""
    return git(repo, command, "-z", *arguments).split("\0")[:-1]


def is_ancestor(repo: Repository, commit: str, of: str) -> bool:
    return ask(repo, "merge-base", "--is-ancestor", commit, of) is not None


def merge_trees(repo: Repository, ours: str, theirs: str) -> str | None:
    """Return the tree that merging two commits gives, or None if they conflict or git is older than 2.38."""
    return ask(repo, "merge-tree", "--write-tree", ours, theirs)


def list_with_markers(repo: Repository, old: str, new: str | None = None) -> list[str]:
    """Return the files that gain conflict markers from the commit `old` to `new`, or else to the worktree."""
    search = ("--name-only", "-z", "--pickaxe-regex", f"-S{_CONFLICT_MARKER}")
    changed = git(repo, *DIFF, *search, old, *filter(None, [new]), "--").split("\0")[:-1]
    if not changed:
        return []
    found = ask(repo, "grep", "-zlIE", _CONFLICT_MARKER, *filter(None, [new]), "--", *changed) or ""
    return [path.removeprefix(f"{new}:") for path in found.split("\0")[:-1]]
