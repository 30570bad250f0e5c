"""Whether a branch is still open, or has been merged, deleted or renamed: its fate.

Git forgets a branch when it is deleted, so a marker records what will be needed then: which clone had it, its tip,
and where and when it began. This module settles what the refs alone can, and caches the fate for each state of
them. `merges` asks git for the rest.
"""

import os
import time

from nafuda.base.clock import DAY
from nafuda.base.record import Record
from nafuda.base.text import digest
from nafuda.git import cache, repository
from nafuda.git.repository import HEADS, ORIGIN, ReflogEntry, Repository

_TRUNKS = ("main", "master", "trunk", "develop")
# These are merged again and again, and carry on.
_LONG_LIVED = ("dev", "development", "next", "staging", "stable", "prod", "production", "release", "maint")


class _Marker(Record):
    """A branch as it was when a note was written on it. It is stored as its fields, joined by dots."""

    clone: str
    tip: str
    start: str  # the commit that it was created from, if that is known
    created_at: str  # seconds since the epoch, or "0"


def make_marker(repo: Repository) -> str:
    """Return the marker of the current branch, or "" if there is none."""
    if not (name := repository.current_branch(repo)):
        return ""
    log = repository.reflog(repo, HEADS + name)
    start = log[0].commit if log and _is_creation(log[0], name) else ""
    marker = _Marker(
        _clone_id(repo), repository.tip(repo, HEADS + name), start, str(log[0].time if log else 0)
    )
    return ".".join(marker.fields().values())


def find_fate(repo: Repository, name: str, stored_marker: str, budget: cache.TimeBudget) -> str:
    """Return "open", "merged", "deleted" or "renamed NAME". In any doubt, the branch is open."""
    fields = stored_marker.split(".")
    if len(fields) != 4 or fields[0] != _clone_id(repo):
        return "open"
    marker, default = _Marker(*fields), repository.default_branch(repo)
    is_trunk = name in (*_TRUNKS, default)
    reused_at = 0 if is_trunk else _name_reused_at(repo, name, marker)
    if name == repository.current_branch(repo) and not reused_at:
        return "open"
    if is_trunk and repository.tip(repo, HEADS + name):
        return "open"
    fate = _cached_fate(repo, name, marker, reused_at, _trunk_refs(default), budget)
    if is_trunk and not fate.startswith("renamed"):
        return "open"  # it outlives any one clone's copy
    if (
        fate != "open"
        and not reused_at
        and name in map(repository.current_branch, repository.worktrees(repo))
    ):
        return "open"  # someone is still at work on it
    return fate


def _cached_fate(
    repo: Repository, name: str, marker: _Marker, reused_at: int, trunks: list[str], budget: cache.TimeBudget
) -> str:
    key = f"fate {repo.common} {name} {'.'.join(marker.fields().values())} {reused_at}"
    state = repository.refs_state(repo, [HEADS + name, ORIGIN + name, *trunks])
    if (fate := cache.load_if_current(key, state)) is not None:
        return fate
    if budget.is_spent():
        return "open"
    try:
        with budget as deadline:
            fate = _ask_git(repo, name, marker, reused_at, trunks, deadline)
    except (repository.GitFailed, repository.GitTimeout):
        fate = "open"  # cached too, or every hook would wait for git again
    except repository.GitError:
        return "open"
    cache.save(key, [state, fate])
    return fate


def _ask_git(
    repo: Repository, name: str, marker: _Marker, reused_at: int, trunks: list[str], deadline: float
) -> str:
    from nafuda.git.merges import MergeDetector  # a hook needs it only after the refs have changed

    if not marker.created_at.isdecimal() or (marker.tip and not repository.is_commit_id(marker.tip)):
        return "open"
    detector = MergeDetector(repo, trunks, deadline)
    if reused_at or not repository.tip(repo, HEADS + name):
        return detector.fate_of_missing(name, marker.tip, marker.start, int(marker.created_at), reused_at)
    return "merged" if name.partition("/")[0] not in _LONG_LIVED and detector.is_merged(name) else "open"


def _trunk_refs(default: str) -> list[str]:
    names = _TRUNKS if not default or default in _TRUNKS else (default, *_TRUNKS)
    return [prefix + name for name in names for prefix in (HEADS, ORIGIN)]


def _name_reused_at(repo: Repository, name: str, marker: _Marker) -> int:
    """Return when the branch of this name was created, if it is another than the marker's; or else 0."""
    log = repository.reflog(repo, HEADS + name)
    if not (marker.tip and marker.created_at != "0" and log and _is_creation(log[0], name)):
        return 0
    # Git counts whole seconds, so two branches may share a time, and only the tip tells them apart. That is
    # trusted for a day, since in time git drops amended tips from its log.
    lacks_tip = time.time() - log[0].time < DAY and all(entry.commit != marker.tip for entry in log)
    return log[0].time if str(log[0].time) != marker.created_at or lacks_tip else 0


def _is_creation(entry: ReflogEntry, name: str) -> bool:
    """A branch that is taken from its namesake on a remote began earlier, and has commits of its own."""
    return entry.message.startswith("branch: Created from") and not entry.message.endswith(f"/{name}")


def _clone_id(repo: Repository) -> str:
    """Return an id that survives a move, but differs for a copy and for a later clone in the same place."""
    try:
        cloned_at = os.stat(f"{repo.common}/description").st_mtime_ns  # git writes this file only once
    except OSError:
        cloned_at = 0
    inode = cache.stamp(repo.common).rpartition(" ")[2]
    return digest(f"{os.uname().nodename} {inode} {cloned_at}")[:16]
