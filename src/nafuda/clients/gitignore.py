"""Keeping this machine's installation out of the repository.

A settings file that git does not share is added to .git/info/exclude. One that teammates get too is given a
command that names no path of this machine.
"""

import os
import re
import shlex
from contextlib import suppress

from nafuda.base.files import read_or_empty, write_atomically
from nafuda.git import repository

_EXCLUDE_COMMENT = "# nafuda's wiring for this machine"
_LAUNCHER = "info/nafuda"
_MAY_BE_MADE = ("info/exclude", "info", "hooks")  # by installing, in the git folder; innermost first
_MADE_LIST = "nafuda-made"
# For a file that teammates get too: it names no path of this machine, and does nothing where nafuda is
# missing. Off the client's PATH, nafuda is found through a launcher in the git folder, which is never cloned.
PORTABLE_COMMAND = (
    "sh",
    "-c",
    f"nafuda_at=$(command -v nafuda || git rev-parse --git-path {_LAUNCHER} 2>/dev/null); "
    '[ -x "$nafuda_at" ] || exit 0; exec "$nafuda_at" "$@"',
    "nafuda",
)


def may_be_shared(path: str) -> bool:
    """Return whether git tracks the file, or would offer to."""
    return _is_listed(path, "--cached", "--others", "--exclude-standard")


def is_tracked(path: str) -> bool:
    return _is_listed(path, "--cached")


def find_escaping_symlink(path: str, root: str) -> str | None:
    """Return a tracked symlink on this path that leads out of the repository: anyone may have aimed it."""
    repo = repository.find_repository(root)
    while repo and path.startswith(f"{root}/"):
        if os.path.islink(path) and not os.path.realpath(path).startswith(f"{repo.top}/"):
            with suppress(repository.GitError):
                if repository.run(repo, "ls-files", "--cached", "--", path):
                    return path
        path = os.path.dirname(path)
    return None


def _is_listed(path: str, *options: str) -> bool:
    """Return whether `git ls-files` with these options lists the file."""
    path = os.path.realpath(path)
    repo = repository.find_repository(os.path.dirname(path))
    try:
        return bool(repo and repository.run(repo, "ls-files", *options, "--", path))
    except repository.GitError:
        return os.path.exists(path)  # the safe guess


def write_launcher(root: str, program: tuple[str, ...]) -> None:
    """Write the script through which `PORTABLE_COMMAND` finds nafuda when it is not on PATH."""
    if repo := repository.find_repository(root):
        path = os.path.join(repo.common, _LAUNCHER)
        write_atomically(path, f'#!/bin/sh\nexec {shlex.join(program)} "$@"\n')
        os.chmod(path, 0o755)


def remove_launcher(root: str) -> None:
    if repo := repository.find_repository(root):
        with suppress(FileNotFoundError):
            os.unlink(os.path.join(repo.common, _LAUNCHER))


def record_missing(root: str) -> None:
    """Before installing, record what the git folder lacks, so that `remove_made` can take it away again."""
    if repo := repository.find_repository(root):
        record = os.path.join(repo.common, _MADE_LIST)
        if missing := [name for name in _MAY_BE_MADE if not os.path.lexists(f"{repo.common}/{name}")]:
            with suppress(OSError), open(record, "a") as file:
                print(*missing, file=file)


def remove_made(root: str) -> None:
    """Remove what installing made in the git folder, and is empty again."""
    if not (repo := repository.find_repository(root)):
        return
    record = os.path.join(repo.common, _MADE_LIST)
    made = os.fsdecode(read_or_empty(record)).split()
    for path in (f"{repo.common}/{name}" for name in _MAY_BE_MADE if name in made):
        with suppress(OSError):  # it is gone, or not empty
            (os.rmdir if os.path.getsize(path) or os.path.isdir(path) else os.unlink)(path)
    with suppress(OSError):
        os.unlink(record)


def set_ignored(path: str, ignored: bool) -> None:
    """Make git ignore the file, or stop ignoring it, in this clone and all its worktrees."""
    path = os.path.realpath(path)
    if not (repo := repository.find_repository(os.path.dirname(path))):
        return
    exclude = os.path.join(repo.common, "info", "exclude")
    pattern = re.sub(r"([\\*?\[])", r"\\\1", os.path.relpath(path, repo.top))
    entry = os.fsencode(f"{_EXCLUDE_COMMENT}\n/{pattern}\n")
    old = b""
    with suppress(FileNotFoundError), open(exclude, "rb") as file:
        old = file.read()
    if ignored and entry not in old:
        write_atomically(exclude, old + entry if old[-1:] in b"\n" else entry + old)  # add no line end
    elif not ignored and entry in old:
        write_atomically(exclude, old.replace(entry, b""))


def skip_worktree(path: str) -> None:
    """Keep nafuda's entries in a tracked file out of the commits made in a linked worktree."""
    repo = repository.find_repository(os.path.dirname(path))
    if repo and repo.own != repo.common and _is_listed(path, "--modified"):
        with suppress(repository.GitError):
            repository.run(repo, "update-index", "--skip-worktree", "--", os.path.realpath(path))
