"""The keys under which the store knows a project's folder.

A folder has its own path as a key. In a git checkout it has a second, made of the folder that all the
clone's worktrees have in common and its path within the checkout, so that worktrees share a project.
"""

from __future__ import annotations

import os

from nafuda.base.record import Record
from nafuda.git import repository


class Candidate(Record):
    key: str
    root: str


def candidates(start: str) -> list[Candidate]:
    """Where the project around `start` may be, innermost first, as far up as the first that is marked."""
    places: list[Candidate] = []
    repo = repository.find_repository(start)
    for folder in repository.ancestors(start):
        if repo and len(folder) < len(repo.top):
            repo = repository.find_repository(folder)
        places += (Candidate(key, folder) for key in _keys(folder, repo))
        if _is_marked(folder):
            break
    return places


def keys(root: str) -> list[str]:
    return _keys(os.path.realpath(root), repository.find_repository(root))


def find_configured_root(start: str) -> str | None:
    return next(filter(_is_marked, repository.ancestors(start)), None)


def default_root(start: str) -> str:
    """Where a project begun from `start` belongs."""
    repo = repository.find_repository(start)
    return find_configured_root(start) or (repo.top if repo else os.path.realpath(start))


def path_within(root: str, path: str) -> str | None:
    """A real path from the project's root, if it is in this checkout or in another worktree of the same clone."""
    ours, theirs = repository.find_repository(root), repository.find_repository(os.path.dirname(path))
    if ours and theirs and ours.common == theirs.common:
        path = os.path.join(ours.top, os.path.relpath(path, theirs.top))
    top = os.path.join(root, "")
    return path.removeprefix(top) if path.startswith(top) else None


def _is_marked(folder: str) -> bool:
    return os.path.isfile(folder + "/.nafuda/config.toml")


def _keys(folder: str, repo: repository.Repository | None) -> list[str]:
    found = [folder]
    if repo:  # no real path holds "//", so the two parts cannot run together
        found.append(f"git:{repo.common}//{folder[len(repo.top) :].lstrip('/')}")
    return [os.fsencode(key).decode("utf-8", "backslashreplace") for key in found]
