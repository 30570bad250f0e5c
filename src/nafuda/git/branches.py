"""Whether a branch is still open.

Git forgets a branch when it is deleted, so a mark keeps what will be needed then: which clone had it,
its tip, and where and when it began. A fate is worked out once for each state of the refs that bear on it.
"""

from __future__ import annotations

import os
import time

from nafuda.base.clock import DAY
from nafuda.base.text import digest
from nafuda.git import cache, repository

_TRUNKS = ("main", "master", "trunk", "develop")
# These are merged again and again, and carry on.
_LASTING = ("dev", "development", "next", "staging", "stable", "prod", "production", "release", "maint")


def mark(repo: repository.Repository) -> str:
    if not (name := repository.current_branch(repo)):
        return ""
    start, born = "", 0
    for move in repository.reflog(repo, repository.HEADS + name)[:1]:
        born = move.time
        start = move.commit if _begins(move, name) else ""
    return f"{_clone(repo)}.{repository.tip(repo, repository.HEADS + name)}.{start}.{born}"


def fate(repo: repository.Repository, name: str, mark: str, allowance: cache.Allowance) -> str:
    clone, *facts = mark.split(".")
    if len(facts) != 3 or clone != _clone(repo):
        return "open"
    default = repository.default_branch(repo)
    is_trunk = name in (*_TRUNKS, default)
    reused_at = 0 if is_trunk else _name_reused_at(repo, name, facts)
    if (name == repository.current_branch(repo) and not reused_at) or (
        is_trunk and repository.tip(repo, repository.HEADS + name)
    ):
        return "open"
    names = [default] if default and default not in _TRUNKS else []
    trunks = [
        place + trunk for trunk in (*names, *_TRUNKS) for place in (repository.HEADS, "refs/remotes/origin/")
    ]
    question = f"fate {repo.common} {name} {mark} {reused_at}"
    state = repository.refs_state(repo, [repository.HEADS + name, f"refs/remotes/origin/{name}", *trunks])
    known = cache.recall(question)
    if len(known) == 2 and known[0] == state:
        answer = known[1]
    elif allowance.spent():
        return "open"
    else:
        try:
            with allowance as deadline:
                answer = _work_out(repo, name, facts, reused_at, trunks, deadline)
        except (repository.GitFailed, repository.GitTimeout):
            answer = "open"  # remembered too, or every hook would wait for git again
        except repository.GitError:
            return "open"
        cache.keep(question, [state, answer])
    if is_trunk and not answer.startswith("renamed"):
        return "open"  # it outlives any one clone's copy
    if (
        answer != "open"
        and not reused_at
        and any(repository.current_branch(tree) == name for tree in repository.worktrees(repo))
    ):
        return "open"  # someone is still at work on it
    return answer


def _name_reused_at(repo: repository.Repository, name: str, facts: list[str]) -> int:
    """When the branch that has this name now was made, if it is another than the one that was marked."""
    tip, _, born = facts
    log = repository.reflog(repo, repository.HEADS + name)
    if not (tip and born != "0" and log and _begins(log[0], name)):
        return 0
    # Git counts whole seconds, so two may have one birth. But in time it drops amended tips from its log.
    lacks_tip = time.time() - log[0].time < DAY and all(move.commit != tip for move in log)
    return log[0].time if str(log[0].time) != born or lacks_tip else 0


def _begins(move: repository.ReflogEntry, name: str) -> bool:
    """A branch that is taken from its namesake on a remote began earlier, and has commits of its own."""
    return move.why.startswith("branch: Created from") and not move.why.endswith("/" + name)


def _work_out(
    repo: repository.Repository,
    name: str,
    facts: list[str],
    reused_at: int,
    trunks: list[str],
    deadline: float,
) -> str:
    from nafuda.git.merges import Inquest

    tip, start, born = facts
    if not born.isdecimal() or (tip and not repository.is_commit_id(tip)):
        return "open"
    inquest = Inquest(repo, trunks, deadline)
    if reused_at or not repository.tip(repo, repository.HEADS + name):
        return inquest.fate_of_gone(name, tip, start, int(born), reused_at)
    return "merged" if name.partition("/")[0] not in _LASTING and inquest.is_finished(name) else "open"


def _clone(repo: repository.Repository) -> str:
    """Tells this clone from a copy, and from a later one in its place, and survives a move.

    Git writes `description` once, when it makes the clone.
    """
    try:
        made = os.stat(repo.common + "/description").st_mtime_ns
    except OSError:
        made = 0
    inode = cache.stamp(repo.common).rpartition(" ")[2]
    return digest(f"{os.uname().nodename} {inode} {made}")[:16]
