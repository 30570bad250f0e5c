"""Whether a branch is still open, or has been merged, deleted or renamed: its fate.

Git forgets a branch when it is deleted, so a marker records what will be needed then: which clone had it, its tip,
and where and when it began. The refs alone settle most cases. For the rest git is asked, and the fate is cached
for each state of the refs.

"Deleted" voids notes and "merged" only archives them, so for a branch that is gone any fair sign of a
merge counts. For one that is still there "open" loses least, so only proof counts.
"""

import os
import time
from itertools import pairwise

from nafuda.base.clock import DAY
from nafuda.base.machine import first_host_name
from nafuda.base.record import Record
from nafuda.base.text import digest
from nafuda.git import cache, jj, repository
from nafuda.git.repository import HEADS, ORIGIN, ReflogEntry, Repository

_TRUNKS = ("main", "master", "trunk", "develop")
# These are merged again and again, and carry on.
_LONG_LIVED = ("dev", "development", "next", "staging", "stable", "prod", "production", "release", "maint")
_MAX_PATHS = 200
_COMMIT_MESSAGES = ("commit", "cherry-pick", "revert", "am:")  # how reflog entries begin
_CATCH_UP_MESSAGES = ("merge ", "pull ", "reset: ", "rebase (start): ")
_PATCH_FLAGS = ("-p", "-U0", "--no-color", "--no-renames", "--no-ext-diff", "--no-textconv", "--full-index")

Reflog = list[ReflogEntry]


class _Marker(Record):
    """A branch as it was when a note was written on it. It is stored as its fields, joined by dots."""

    clone: str
    tip: str
    start: str  # the commit that it was created from, if that is known
    created_at: str  # seconds since the epoch, or "0"

    def __str__(self) -> str:
        return ".".join(self.fields().values())


def make_marker(repo: Repository) -> str:
    """Return the marker of the current branch, or "" if there is none."""
    if not (name := jj.working_branch(repo)):
        return ""
    log = repository.reflog(repo, HEADS + name)
    start = log[0].commit if log and _is_creation(log[0], name) else ""
    tip = repository.tip(repo, HEADS + name)
    return str(_Marker(_clone_id(repo, first_host_name()), tip, start, str(log[0].time if log else 0)))


def find_fate(repo: Repository, name: str, stored_marker: str, budget: cache.TimeBudget) -> str:
    """Return "open", "merged", "deleted" or "renamed NAME". In any doubt, the branch is open."""
    fields = stored_marker.split(".")
    hosts = (first_host_name(), os.uname().nodename)  # an earlier release used the name of the moment
    if len(fields) != 4 or all(fields[0] != _clone_id(repo, host) for host in hosts):
        return "open"
    marker, default = _Marker(*fields), repository.default_branch(repo)
    is_trunk = name in (*_TRUNKS, default)
    reused_at = 0 if is_trunk else _name_reused_at(repo, name, marker)
    if name == jj.working_branch(repo) and not reused_at:
        return "open"
    if is_trunk and repository.tip(repo, HEADS + name):
        return "open"
    fate = _cached_fate(repo, name, marker, reused_at, _trunk_refs(default), budget)
    if is_trunk and not fate.startswith("renamed"):
        return "open"  # it outlives any one clone's copy
    if fate != "open" and not reused_at and repository.is_checked_out(repo, name):
        return "open"  # someone is still at work on it
    return fate


def _cached_fate(
    repo: Repository, name: str, marker: _Marker, reused_at: int, trunks: list[str], budget: cache.TimeBudget
) -> str:
    key = f"fate {repo.common} {name} {marker} {reused_at}"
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
    if not marker.created_at.isdecimal() or (marker.tip and not repository.is_commit_id(marker.tip)):
        return "open"
    detector = _MergeDetector(repo, trunks, deadline)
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


def _clone_id(repo: Repository, host: str) -> str:
    """Return an id that survives a move, but differs for a copy and for a later clone in the same place."""
    inode = cache.stamp(repo.common).rpartition(" ")[2]
    return digest(f"{host} {inode} {repository.cloned_at(repo)}")[:16]


class _MergeDetector:
    """Asks git whether a branch's work was merged: by ancestry, by the reflogs or by its changed lines.

    Its methods raise GitError where git cannot tell, as when it has pruned the branch's commits.
    """

    def __init__(self, repo: Repository, trunks: list[str], deadline: float) -> None:
        self._repo, self._trunks, self._deadline = repo, trunks, deadline

    def is_merged(self, name: str) -> bool:
        """Return whether a branch that still exists made commits, and a trunk has them all."""
        messages = [entry.message for entry in repository.reflog(self._repo, HEADS + name)]
        if not any(message.startswith(_COMMIT_MESSAGES) for message in messages):
            return False
        if messages[-1].startswith(("reset:", "branch: Reset")):
            return False  # its commits may have been thrown away
        return bool(self._refs_containing(HEADS + name, *self._trunks))

    def fate_of_missing(self, name: str, tip: str, start: str, created_at: int, reused_at: int) -> str:
        """Return the fate of a branch that is gone, which was created from `start` and last seen at `tip`.

        `reused_at` is when another branch of its name was created, or 0.
        """
        refs = self._refs(HEADS, "refs/remotes/")
        branch_logs = {
            ref: [entry for entry in repository.reflog(self._repo, ref) if entry.time >= created_at]
            for ref in refs
            if ref.startswith(HEADS)
        }
        if fate := self._fate_if_renamed(name, branch_logs):
            return fate

        head_logs = [repository.reflog(tree, "HEAD") for tree in repository.worktrees(self._repo)]
        logs = (*head_logs, *branch_logs.values())
        history = [entry for log in logs for entry in log if entry.time >= created_at]
        names = _successive_names(name, history)
        if reused_at and names[-1] == name:
            until = max(created_at, reused_at)
            head_logs = [[entry for entry in log if entry.time <= until] for log in head_logs]
        published = [ref for ref in refs if ref not in branch_logs and ref.split("/", 3)[-1] in names]

        left_at = (_tip_when_left(names[-1], log, created_at) for log in head_logs)
        tips = {tip, jj.last_tip(self._repo, name), *left_at} - {""}
        if not tips:
            return "open"  # it never had a commit, so nothing was deleted
        tips = (tips | {repository.tip(self._repo, ref) for ref in published}) - {start}
        for log in head_logs:
            tips -= self._tips_without_work(name, start, log)
        if reused_at and any(self._is_only_on(name, commit) for commit in tips):
            return "open"  # it was brought back

        targets = self._merge_targets(refs)
        if (
            any(self._refs_containing(commit, HEADS, *self._trunks) for commit in tips)
            or (not tips and self._was_merged_by_name(names[-1], start, history, targets))
            or any(self._was_copied(commit, target) for commit in tips for target in targets)
        ):
            return "merged"
        return "open" if published else "deleted"  # a remote has it, and may yet merge it

    def _fate_if_renamed(self, name: str, branch_logs: dict[str, Reflog]) -> str | None:
        for ref, log in branch_logs.items():  # a branch takes its log along when it is renamed
            new_name = ref.removeprefix(HEADS)
            if new_name != name and len(_successive_names(name, log)) > 1:
                is_merged = ref not in self._trunks and self.is_merged(new_name)
                return "merged" if is_merged else f"renamed {new_name}"
        return None

    def _is_only_on(self, name: str, commit: str) -> bool:
        """Return whether the branch has the commit, and no trunk does."""
        return self._refs_containing(commit, HEADS + name, *self._trunks) == [HEADS + name]

    def _merge_targets(self, refs: list[str]) -> list[str]:
        """Return those of the refs that are trunks or the current branch."""
        current = HEADS + (repository.current_branch(self._repo) or "")
        return [ref for ref in refs if ref in self._trunks or ref == current]

    def _tips_without_work(self, name: str, start: str, head_log: Reflog) -> set[str]:
        """Return the tips that the branch reached by following a trunk, before it had a commit of its own."""
        trunks = {ref.rpartition("/")[2] for ref in self._trunks}
        tips, is_checked_out = {start}, False
        for previous, entry in pairwise(head_log):
            if entry.message.startswith("checkout: "):
                is_checked_out = entry.message.endswith(f" to {name}")
            elif is_checked_out and previous.commit in tips and entry.message.startswith(_CATCH_UP_MESSAGES):
                followed = entry.message.removesuffix(": Fast-forward").replace("/", " ").split()[-1]
                if followed in trunks:
                    tips.add(entry.commit)
        return tips

    def _was_merged_by_name(self, name: str, start: str, history: Reflog, targets: list[str]) -> bool:
        """Return whether a merge names the branch.

        That is the only trace of commits that were made after the marker, in a worktree that is gone too.
        """
        if any(entry.message.startswith(f"merge {name}:") and entry.commit != start for entry in history):
            return True
        subjects = self._git("log", "--merges", "--format=%s", *targets, f"^{start}", "--").split("\n")
        return any(f"'{name}'" in subject or subject.endswith(f"/{name}") for subject in subjects)

    def _was_copied(self, tip: str, target: str) -> bool:
        """Return whether `target` took most of the branch's changes as new commits, by a squash or a rebase.

        Lines are compared, not patches, since conflicts and late fixes leave the patches unequal.
        """
        try:
            base = self._git("merge-base", tip, target).strip()
        except repository.GitFailed:
            self._git("cat-file", "-e", tip)  # raises if the commit has been pruned
            return False  # they share no history
        paths = self._git("diff-tree", "-r", "--name-only", "-z", base, tip).split("\0")[:-1][:_MAX_PATHS]
        if not paths:
            return False
        made = _changed_lines(self._git("diff-tree", *_PATCH_FLAGS, base, tip, "--", *paths))
        log = ("log", "--format=", *_PATCH_FLAGS, "--src-prefix=a/", "--dst-prefix=b/")
        taken = _changed_lines(self._git(*log, f"{base}..{target}", "--", *paths))
        return 2 * len(made & taken) > len(made)

    def _refs_containing(self, commit: str, *patterns: str) -> list[str]:
        return self._refs(f"--contains={commit}", *patterns)

    def _refs(self, *selection: str) -> list[str]:
        return self._git("for-each-ref", "--format=%(refname)", *selection).split("\n")[:-1]

    def _git(self, *arguments: str) -> str:
        return repository.run(self._repo, *arguments, deadline=self._deadline)


def _successive_names(name: str, log: Reflog) -> list[str]:
    """Return the branch's name, then each that it was renamed to."""
    successors = {}
    for entry in log:
        if entry.message.startswith(prefix := f"Branch: renamed {HEADS}"):
            old, _, new = entry.message.removeprefix(prefix).partition(f" to {HEADS}")
            successors[old] = new
    names = [name]
    while names[-1] in successors:
        names.append(successors.pop(names[-1]))
    return names


def _tip_when_left(name: str, head_log: Reflog, created_at: int) -> str:
    """Return the branch's tip when this worktree last switched away from it, or ""."""
    tips = [
        previous.commit
        for previous, entry in pairwise(head_log)
        if entry.message.startswith(f"checkout: moving from {name} to ") and entry.time >= created_at
    ]
    return tips[-1] if tips else ""


def _changed_lines(patch: str) -> set[tuple[str, str]]:
    """Return each line added or removed, with its file. A binary or empty file counts as one line, its new id."""
    changes: set[tuple[str, str]] = set()
    for section in ("\n" + patch).split("\ndiff --git ")[1:]:
        header, _, hunks = section.partition("\n@@")
        file = header.partition("\n")[0]
        lines = [line for line in hunks.split("\n") if line.startswith(("+", "-"))]
        lines = lines or [header.partition("\nindex ")[2].partition("..")[2][:40]]
        changes.update((file, "".join(line.split())) for line in lines)
    return changes
