"""Wiring the other worktrees of a clone, to which git does not bring the settings files that it ignores.

`init` wires those that exist. For later ones it leaves a post-checkout hook, which runs this module by name.
"""

import os
import shlex
import sys
from contextlib import suppress

from nafuda.base.errors import Error
from nafuda.base.files import read_or_empty, write_atomically
from nafuda.base.home import home
from nafuda.clients import common, install
from nafuda.git import project_keys, repository
from nafuda.git.repository import Repository
from nafuda.tasks.worktrees import list_linked

_SIGNATURE = "# Written by nafuda, to wire the clients in a new worktree. `nafuda uninstall` removes it."
_HOOK = f"""#!/bin/sh
{_SIGNATURE}
case $1 in *[!0]*) exit 0 ;; esac
[ -x {{python}} ] && {{python}} -P -m nafuda.clients.worktrees
exit 0
"""
_NO_HOOK = "The repository has git hooks of its own, so run `nafuda init` again after `git worktree add`."


def sync(root: str) -> list[str]:
    """Wire every worktree as the project is wired, and add or remove the hook. Return warnings."""
    if not (repo := repository.find_repository(root)):
        return []
    path = _hook_path(repo)
    if not _wired_roots(repo):
        if _is_own(path):
            os.unlink(path)
        return []
    tops = [common.in_main_worktree(repo.top), *(worktree.top for worktree in list_linked(repo))]
    warnings = [warning for top in filter(_is_persons, tops) for warning in _wire(repo, top, [root])]
    if _is_own(path) or _has_room_for_hook(repo):
        with suppress(OSError):
            write_atomically(path, _HOOK.format(python=shlex.quote(sys.executable)))
            os.chmod(path, 0o755)
            return warnings
    return [*warnings, _NO_HOOK]


def upgrade_advice(root: str) -> list[str]:
    """Return a line that asks for `init` again, if the project was wired without the hook."""
    repo = repository.find_repository(root)
    if repo and _wired_roots(repo) and _has_room_for_hook(repo):
        return ["A new git worktree would lack nafuda's wiring. Run `nafuda init`."]
    return []


def _wire(repo: Repository, top: str, roots: list[str]) -> list[str]:
    """Wire the worktree at `top` as these projects are wired in theirs. Return what went wrong."""
    errors = []
    for root in roots:
        source = repository.find_repository(root) or repo
        target = os.path.normpath(os.path.join(top, os.path.relpath(root, source.top)))
        if target != root and os.path.isdir(target):
            try:
                install.install_like(root, target)
            except Error as error:
                errors.append(f"The worktree {top} was not wired. {error}")
    return errors


def _wired_roots(repo: Repository) -> list[str]:
    """Return the roots of the projects that are wired in this clone."""
    roots = dict.fromkeys(entry.root for entry in install.read_manifest().values())
    return [
        root
        for root in filter(None, roots)
        if _is_persons(root)
        and project_keys.find_configured_root(root) == root
        and (found := repository.find_repository(root))
        and found.common == repo.common
    ]


def _is_persons(folder: str) -> bool:
    """Return whether the folder is outside the worktrees of tasks, whose runs bring their own wiring."""
    return not folder.startswith(os.path.realpath(home()) + "/")


def _hook_path(repo: Repository) -> str:
    return os.path.join(repo.common, "hooks", "post-checkout")


def _is_own(path: str) -> bool:
    return _SIGNATURE.encode() in read_or_empty(path)


def _has_room_for_hook(repo: Repository) -> bool:
    """Return whether git would run a hook at `_hook_path`, and none is there."""
    with suppress(repository.GitError):
        if not repository.run(repo, "config", "--default=", "core.hooksPath").strip():
            return not os.path.lexists(_hook_path(repo))
    return False


if __name__ == "__main__" and (new := repository.find_repository(os.getcwd())):
    # Each project once, though it is wired in many worktrees.
    projects = {common.in_main_worktree(root): root for root in reversed(_wired_roots(new))}
    for line in _wire(new, new.top, [*projects.values()]):
        print(f"nafuda: {line}", file=sys.stderr)
