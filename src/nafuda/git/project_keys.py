"""The keys under which the store knows a project's folder.

A folder has its own path as a key. In a git checkout it has a second, made of the folder that all the
clone's worktrees have in common and its path within the checkout, so that worktrees share a project.
"""

import os

from nafuda.base.record import Record
from nafuda.git import repository


class Candidate(Record):
    """A folder that may be a project's root, with one of its keys."""

    key: str
    root: str


def candidates(start: str) -> list[Candidate]:
    """Return where the project around `start` may be, innermost first, up to the first folder with a config."""
    found: list[Candidate] = []
    repo = repository.find_repository(start)
    for folder in repository.ancestors(start):
        if repo and len(folder) < len(repo.top):
            repo = repository.find_repository(folder)
        found += (Candidate(key, folder) for key in _keys_of(folder, repo))
        if _has_config(folder):
            break
    return found


def keys(root: str) -> list[str]:
    """Return the folder's keys. The last is the one that worktrees share."""
    return _keys_of(os.path.realpath(root), repository.find_repository(root))


def find_configured_root(start: str) -> str | None:
    """Return the nearest folder, at or above `start`, that has .nafuda/config.toml."""
    return next(filter(_has_config, repository.ancestors(start)), None)


def default_root(start: str) -> str:
    """Return the root for a new project: a folder with a config, the top of the checkout, or else `start`."""
    repo = repository.find_repository(start)
    return find_configured_root(start) or (repo.top if repo else os.path.realpath(start))


def path_within(root: str, path: str) -> str | None:
    """Return a real path relative to the root, if it is in the project here or in another worktree of the clone."""
    ours, theirs = repository.find_repository(root), repository.find_repository(os.path.dirname(path))
    if ours and theirs and ours.common == theirs.common:
        path = os.path.join(ours.top, os.path.relpath(path, theirs.top))
    top = os.path.join(root, "")
    return path.removeprefix(top) if path.startswith(top) else None


def _has_config(folder: str) -> bool:
    return os.path.isfile(folder + "/.nafuda/config.toml")


def _keys_of(folder: str, repo: repository.Repository | None) -> list[str]:
    found = [folder]
    if repo:  # no real path holds "//", so the two parts cannot run together
        found.append(f"git:{repo.common}//{folder[len(repo.top) :].lstrip('/')}")
    return [os.fsencode(key).decode("utf-8", "backslashreplace") for key in found]
