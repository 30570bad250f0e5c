"""Which project a folder is in, and the keys under which the store knows a project's folder.

A folder has its own path as a key. In a git checkout it has a second, made of the folder that all the
clone's worktrees have in common and its path within the checkout, so that worktrees share a project.

A key says only where a project once was, and anything may have taken that place since. So it counts only if the id
in config.toml agrees. Where there is no id to read, the *stamped key* shows that this is the very folder or clone
that joined.
"""

import os
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress

from nafuda.base.files import detect_encoding, read_or_empty
from nafuda.base.machine import folder_id
from nafuda.base.record import Record
from nafuda.git import repository

_CONFIG = "/.nafuda/config.toml"
_ID_LINE = r"""(?i)(?<![^\r\n])[ \t]*["']?id["']?[ \t]*=[ \t]*["']+([\w.-]{1,64})["']"""
_MAX_PATH_LENGTH = 4096
_MAX_LINKS = 40  # in one path, as in Linux


class Candidate(Record):
    """A folder that may be a project's root, with one of its keys."""

    key: str
    root: str


class Found(Record):
    """A project and its root. `new_key` is the root's stamped key, if the store does not have that yet."""

    root: str
    project: str
    new_key: str = ""


def find_project(
    start: str, look_up: Callable[[list[str]], dict[str, str]], has_session_in: Callable[[str], bool]
) -> Found | None:
    """Return the project that the folder is in. `look_up` gives the project of each key that has one.

    A caller that has a session in a project stays in it, even if someone changes the id in its config.toml.
    """
    for root, repo in _possible_roots(start):
        own_keys, stamped = _keys_of(root, repo), _stamped_key(root, repo)
        known = look_up([*own_keys, stamped])
        if not known:
            continue
        ids = _configured_ids(root, repo)
        project = next((each for each in ids if each in known.values()), None)
        if not project and stamped in known and (not ids or has_session_in(known[stamped])):
            project = known[stamped]
        if project:
            return Found(root, project, "" if stamped in known else stamped)
    return None


def configured_id(root: str) -> str | None:
    """Return the id that config.toml gives: that of the clone's main checkout, or else the folder's own."""
    ids = _configured_ids(root, repository.find_repository(root))
    return ids[-1] if ids else None


def candidates(start: str) -> list[Candidate]:
    """Return where the project around `start` may be, innermost first."""
    return [Candidate(key, root) for root, repo in _possible_roots(start) for key in _keys_of(root, repo)]


def keys(root: str) -> list[str]:
    """Return the folder's keys. The last is the one that worktrees share."""
    return _keys_of(os.path.realpath(root), repository.find_repository(root))


def stamped_key(root: str) -> str:
    return _stamped_key(os.path.realpath(root), repository.find_repository(root))


def find_configured_root(start: str) -> str | None:
    """Return the nearest folder, at or above `start`, that has .nafuda/config.toml."""
    return next(filter(_has_config, repository.ancestors(start)), None)


def default_root(start: str) -> str:
    """Return the root for a new project: a folder with a config, the top of the checkout, or else `start`."""
    repo = repository.find_repository(start)
    return find_configured_root(start) or (repo.top if repo else os.path.realpath(start))


def path_within(root: str, path: str) -> str | None:
    """Return an absolute path relative to the root, if it is in the project here or in another worktree of the clone.

    Folders are compared as the disk compares them, which may be without regard to case.
    """
    if ours := repository.find_repository(root):
        for folder in _parents(path):
            if (theirs := repository.repository_at(folder)) and _is_same(theirs.common, ours.common):
                path = os.path.join(ours.top, os.path.relpath(path, folder))
                break
    return next((os.path.relpath(path, folder) for folder in _parents(path) if _is_same(folder, root)), None)


def resolve_within(root: str, cwd: str, paths: Iterable[str], *, links: bool) -> tuple[str, ...]:
    """Return those of a tool's paths that lead into the project, from its root. `links` adds each link on the way."""
    possible = (path for path in paths if len(path) <= _MAX_PATH_LENGTH and "\0" not in path)
    chains = (follow_links(os.path.join(cwd, os.path.expanduser(path))) for path in possible)
    steps = dict.fromkeys(path for chain in chains for path in (chain if links else chain[-1:]))
    return tuple(dict.fromkeys(filter(None, (path_within(root, path) for path in steps))))


def follow_links(path: str) -> list[str]:
    """Return an absolute path as it is, then again after each symbolic link in it is followed. The last is real."""
    steps = [path]
    with suppress(OSError):  # a link has just been removed
        while len(steps) <= _MAX_LINKS and (link := _first_link(path)):
            steps.append(path := os.path.join(os.path.dirname(link), os.readlink(link)) + path[len(link) :])
    return [*map(os.path.normpath, steps), os.path.realpath(path)]


def _first_link(path: str) -> str | None:
    return next(filter(os.path.islink, [*reversed(_parents(path)), path]), None)


def _parents(path: str) -> list[str]:
    """Return each folder that the path names, innermost first, without following links."""
    return [path[:at] or "/" for at in reversed(range(len(path))) if path[at] == "/"]


def _is_same(one: str, other: str) -> bool:
    try:
        return one == other or os.path.samefile(one, other)
    except (OSError, ValueError):
        return False


def _possible_roots(start: str) -> Iterator[tuple[str, repository.Repository | None]]:
    """Yield each folder from `start` up to the first with a config, and its repository."""
    repo = repository.find_repository(start)
    for folder in repository.ancestors(start):
        if repo and len(folder) < len(repo.top):
            repo = repository.find_repository(folder)
        yield folder, repo
        if _has_config(folder):
            return


def _has_config(folder: str) -> bool:
    return os.path.isfile(folder + _CONFIG)


def _configured_ids(root: str, repo: repository.Repository | None) -> list[str]:
    """Return the id in the folder's config, then the main checkout's, which may have an id that is not committed."""
    roots = [root, repo.main_top + root[len(repo.top) :]] if repo else [root]
    texts = (read_or_empty(each + _CONFIG) for each in dict.fromkeys(roots))
    lines = (re.search(_ID_LINE, data.decode(detect_encoding(data), "replace")) for data in texts if data)
    return [line[1] for line in lines if line]


def _keys_of(folder: str, repo: repository.Repository | None) -> list[str]:
    found = [folder]
    if repo:  # no real path holds "//", so the two parts cannot run together
        found.append(f"git:{repo.common}//{folder[len(repo.top) :].lstrip('/')}")
    return [os.fsencode(key).decode("utf-8", "backslashreplace") for key in found]


def _stamped_key(folder: str, repo: repository.Repository | None) -> str:
    stamp = f"{folder_id(repo.common)}.{repository.cloned_at(repo)}" if repo else folder_id(folder)
    return f"stamp:{stamp}:{_keys_of(folder, repo)[-1]}"
