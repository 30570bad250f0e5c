"""Keeping what is this machine's own out of the repository."""

import os
import re
import shlex
from contextlib import suppress

from nafuda.base.files import write_atomically
from nafuda.git import repository

_REMARK = "# nafuda's wiring for this machine"
_LAUNCHER = "info/nafuda"
# For a file that teammates get too: it names no path of this machine, and does nothing where nafuda is
# missing. Off the client's PATH, nafuda is found through a launcher in the git folder, which is never cloned.
ANYWHERE = (
    "sh",
    "-c",
    f"nafuda_at=$(command -v nafuda || git rev-parse --git-path {_LAUNCHER} 2>/dev/null); "
    '[ -x "$nafuda_at" ] || exit 0; exec "$nafuda_at" "$@"',
    "nafuda",
)


def may_be_shared(path: str) -> bool:
    """Whether git tracks the file, or would offer to."""
    return _listed(path, "--cached", "--others", "--exclude-standard")


def is_tracked(path: str) -> bool:
    return _listed(path, "--cached")


def cloned_way_out(path: str, root: str) -> str | None:
    """The link on this path, if git tracks it and it leads out of the repository. Someone else may have aimed it."""
    repo = repository.find_repository(root)
    while repo and path.startswith(f"{root}/"):
        if os.path.islink(path) and not os.path.realpath(path).startswith(f"{repo.top}/"):
            with suppress(repository.GitError):
                if repository.run(repo, "ls-files", "--cached", "--", path):
                    return path
        path = os.path.dirname(path)
    return None


def _listed(path: str, *kinds: str) -> bool:
    path = os.path.realpath(path)
    repo = repository.find_repository(os.path.dirname(path))
    try:
        return bool(repo and repository.run(repo, "ls-files", *kinds, "--", path))
    except repository.GitError:
        return os.path.exists(path)  # the safe guess


def leave_launcher(root: str, program: tuple[str, ...]) -> None:
    if repo := repository.find_repository(root):
        path = os.path.join(repo.common, _LAUNCHER)
        write_atomically(path, f'#!/bin/sh\nexec {shlex.join(program)} "$@"\n')
        os.chmod(path, 0o755)


def remove_launcher(root: str) -> None:
    if repo := repository.find_repository(root):
        with suppress(FileNotFoundError):
            os.unlink(os.path.join(repo.common, _LAUNCHER))


def set_ignored(path: str, ignored: bool) -> None:
    """In this clone only, and in all its worktrees."""
    path = os.path.realpath(path)
    if not (repo := repository.find_repository(os.path.dirname(path))):
        return
    exclude = os.path.join(repo.common, "info", "exclude")
    pattern = re.sub(r"([\\*?\[])", r"\\\1", os.path.relpath(path, repo.top))
    entry = os.fsencode(f"{_REMARK}\n/{pattern}\n")
    old = b""
    with suppress(FileNotFoundError), open(exclude, "rb") as file:
        old = file.read()
    if ignored and entry not in old:
        write_atomically(exclude, old + (b"" if old[-1:] in b"\n" else b"\n") + entry)
    elif not ignored and entry in old:
        write_atomically(exclude, old.replace(entry, b""))


def hide_change(path: str) -> None:
    """Keep nafuda's entries in a tracked file out of the commits made in a linked worktree."""
    repo = repository.find_repository(os.path.dirname(path))
    if repo and repo.own != repo.common and _listed(path, "--modified"):
        with suppress(repository.GitError):
            repository.run(repo, "update-index", "--skip-worktree", "--", os.path.realpath(path))
