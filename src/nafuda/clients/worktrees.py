"""Wiring the other worktrees of a clone, to which git does not bring the settings files that it ignores.

`init` wires those that exist. For later ones it leaves a post-checkout hook, which runs this module by name.
"""

import os
import re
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
_SHEBANG = "#!/bin/sh\n"
# It neither exits nor fails, so lines that the person adds are run too.
_COMMAND = "case $1 in *[!0]*) ;; *) [ -x {python} ] && {python} -P -m nafuda.clients.worktrees || : ;; esac"
_OWN_LINES = re.compile(rf"(?m)^(?:{re.escape(_SIGNATURE)}|case .* -m nafuda\.clients\.worktrees ).*\n?")
_NO_HOOK = "The repository has git hooks of its own, so run `nafuda init` again after `git worktree add`."


def sync(root: str) -> list[str]:
    """Wire every worktree as the project is wired, and add or remove the hook. Return warnings."""
    if not (repo := repository.find_repository(root)):
        return []
    if not _wired_roots(repo):
        _edit_hook(repo, "")
        return []
    warnings = [warning for folder in list_folders(root) for warning in _wire(root, folder)]
    lines = f"{_SIGNATURE}\n{_COMMAND.format(python=shlex.quote(sys.executable))}\n"
    return warnings if _edit_hook(repo, lines) else [*warnings, _NO_HOOK]


def list_folders(root: str) -> list[str]:
    """Return the project's folder in each of the person's other worktrees."""
    if not (repo := repository.find_repository(root)):
        return []
    tops = [common.in_main_worktree(repo.top), *(worktree.top for worktree in list_linked(repo))]
    return [folder for top in filter(_is_persons, tops) if (folder := _find_counterpart(root, top))]


def upgrade_advice(root: str) -> list[str]:
    """Return a line that asks for `init` again, if the project was wired without the hook, or in another place."""
    repo = repository.find_repository(root)
    if repo and (_has_room_for_hook(repo) if _wired_roots(repo) else _OWN_LINES.search(_read_hook(repo))):
        return ["A new git worktree would lack nafuda's wiring. Run `nafuda init`."]
    return []


def _find_counterpart(root: str, top: str) -> str | None:
    """Return the project's folder in the worktree at `top`, unless that has none, or it is `root` itself."""
    source = repository.find_repository(root)
    folder = os.path.normpath(os.path.join(top, os.path.relpath(root, source.top))) if source else root
    return folder if folder != root and os.path.isdir(folder) else None


def _wire(root: str, folder: str) -> list[str]:
    """Wire a folder in another worktree as the project is wired at `root`. Return what went wrong."""
    try:
        install.install_like(root, folder)
    except Error as error:
        return [f"The worktree {folder} was not wired. {error}"]
    return []


def _wired_roots(repo: Repository) -> list[str]:
    """Return the roots of the projects that are wired in this clone."""
    roots = dict.fromkeys(entry.root for entry in install.read_wiring().values())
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


def _read_hook(repo: Repository) -> str:
    return os.fsdecode(read_or_empty(_hook_path(repo)))


def _edit_hook(repo: Repository, lines: str) -> bool:
    """Put these lines in place of nafuda's in the hook, and keep any others. Return whether that could be done."""
    path = _hook_path(repo)
    before, *after = _OWN_LINES.split(_read_hook(repo))
    if not (after or (lines and _has_room_for_hook(repo))):
        return False
    text = (before if after else _SHEBANG) + lines + "".join(after)
    try:
        if text.split() == _SHEBANG.split():
            os.unlink(path)
        else:
            write_atomically(path, os.fsencode(text))
            os.chmod(path, 0o755)
    except OSError:
        return False
    return True


def _has_room_for_hook(repo: Repository) -> bool:
    """Return whether git would run a hook at `_hook_path`, none is there, and the folder is this clone's alone."""
    path = _hook_path(repo)
    with suppress(repository.GitError):
        if not repository.run(repo, "config", "--default=", "core.hooksPath").strip():
            return not (os.path.lexists(path) or os.path.islink(os.path.dirname(path)))
    return False


if __name__ == "__main__" and (new := repository.find_repository(os.getcwd())):
    # Each project once, though it is wired in many worktrees.
    projects = {common.in_main_worktree(root): root for root in reversed(_wired_roots(new))}
    for project in projects.values():
        if counterpart := _find_counterpart(project, new.top):
            for line in _wire(project, counterpart):
                print(f"nafuda: {line}", file=sys.stderr)
