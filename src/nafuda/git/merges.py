"""What became of a branch's work, asked of git itself.

"Deleted" voids notes and "merged" only archives them, so for a branch that is gone any fair sign of a
merge counts. For one that is still there "open" loses least, so only proof counts.
"""

from __future__ import annotations

from itertools import pairwise

from nafuda.git import repository

_MAX_PATHS = 200
_FOLLOWING = ("merge ", "pull ", "reset: ", "rebase (start): ")
_PATCH = ("-p", "-U0", "--no-color", "--no-renames", "--no-ext-diff", "--no-textconv", "--full-index")


class Inquest:
    """Raises `git.NoAnswer` where git cannot tell, as when it has pruned the branch's commits."""

    def __init__(self, repo: repository.Repository, trunks: list[str], deadline: float) -> None:
        self._repo, self._trunks, self._deadline = repo, trunks, deadline

    def is_finished(self, name: str) -> bool:
        """Whether a branch that still exists made commits, and a trunk has them all."""
        reasons = [move.why for move in repository.reflog(self._repo, repository.HEADS + name)]
        if not any(why.startswith(("commit", "cherry-pick", "revert", "am:")) for why in reasons):
            return False
        if reasons[-1].startswith(("reset:", "branch: Reset")):
            return False  # its commits may have been thrown away
        return bool(self._refs(f"--contains={repository.HEADS}{name}", *self._trunks))

    def fate_of_gone(self, name: str, tip: str, start: str, born: int, reused_at: int) -> str:
        """The fate of a branch that began at `start` at the time `born`, and was last marked at `tip`.

        `reused_at` is when another branch of its name was made, or 0.
        """
        refs = self._refs(repository.HEADS, "refs/remotes/")
        logs = [repository.reflog(tree, "HEAD") for tree in repository.worktrees(self._repo)]
        local = [ref for ref in refs if ref.startswith(repository.HEADS)]
        own_logs = {ref: [m for m in repository.reflog(self._repo, ref) if m.time >= born] for ref in local}
        for ref, log in own_logs.items():  # a branch takes its log along when it is renamed
            if ref != repository.HEADS + name and _later_names(name, log)[1:]:
                is_merged = ref not in self._trunks and self.is_finished(ref.removeprefix(repository.HEADS))
                return "merged" if is_merged else f"renamed {ref.removeprefix(repository.HEADS)}"

        moves = [move for log in (*logs, *own_logs.values()) for move in log if move.time >= born]
        names = _later_names(name, moves)
        if reused_at and names[-1] == name:
            logs = [[move for move in log if move.time <= max(born, reused_at)] for log in logs]
        published = [ref for ref in refs if ref not in local and ref.split("/", 3)[-1] in names]
        tips = {tip, *(_left_at(names[-1], log, born) for log in logs)} - {""}
        if not tips:
            return "open"  # it never had a commit, so nothing was deleted
        tips = (tips | {repository.tip(self._repo, ref) for ref in published}) - {start}
        for log in logs:
            tips -= self._caught_up(name, start, log)
        for end in tips if reused_at else ():
            if self._refs(f"--contains={end}", repository.HEADS + name, *self._trunks) == [
                repository.HEADS + name
            ]:
                return "open"  # it was brought back
        targets = [ref for ref in refs if ref in self._trunks]
        if (here := repository.current_branch(self._repo)) and repository.HEADS + here in refs:
            targets = list({*targets, repository.HEADS + here})
        if (
            any(self._refs(f"--contains={end}", repository.HEADS, *self._trunks) for end in tips)
            or (not tips and self._merged_by_name(names[-1], start, moves, targets))
            or any(self._was_copied(end, target) for end in tips for target in targets)
        ):
            return "merged"
        return "open" if published else "deleted"  # a remote has it, and may yet merge it

    def _caught_up(self, name: str, start: str, log: list[repository.ReflogEntry]) -> set[str]:
        """The tips that the branch reached by following a trunk, before it had any commit of its own."""
        trunks = {ref.rpartition("/")[2] for ref in self._trunks}
        empty, is_on_it = {start}, False
        for was, move in pairwise(log):
            if move.why.startswith("checkout: "):
                is_on_it = move.why.endswith(f" to {name}")
            elif is_on_it and was.commit in empty and move.why.startswith(_FOLLOWING):
                followed = move.why.removesuffix(": Fast-forward").replace("/", " ").split()[-1]
                if followed in trunks:
                    empty.add(move.commit)
        return empty

    def _merged_by_name(
        self, name: str, start: str, moves: list[repository.ReflogEntry], targets: list[str]
    ) -> bool:
        """The only trace of commits that were made after the mark, in a worktree that is gone too."""
        if any(move.why.startswith(f"merge {name}:") and move.commit != start for move in moves):
            return True
        subjects = self._git("log", "--merges", "--format=%s", *targets, f"^{start}", "--").split("\n")
        return any(f"'{name}'" in subject or subject.endswith(f"/{name}") for subject in subjects)

    def _was_copied(self, tip: str, target: str) -> bool:
        """Whether `target` took most of the branch's changes as new commits, as a squash or a rebase does.

        Lines are compared, not patches, since conflicts and late fixes leave the patches unequal.
        """
        try:
            base = self._git("merge-base", tip, target).strip()
        except repository.GitFailed:
            self._git("cat-file", "-e", tip)
            return False  # they share no history
        paths = self._git("diff-tree", "-r", "--name-only", "-z", base, tip).split("\0")[:-1][:_MAX_PATHS]
        if not paths:
            return False
        made = _changes(self._git("diff-tree", *_PATCH, base, tip, "--", *paths))
        prefixes = ("--src-prefix=a/", "--dst-prefix=b/")
        taken = _changes(self._git("log", "--format=", *_PATCH, *prefixes, f"{base}..{target}", "--", *paths))
        return 2 * len(made & taken) > len(made)

    def _refs(self, *selection: str) -> list[str]:
        return self._git("for-each-ref", "--format=%(refname)", *selection).split("\n")[:-1]

    def _git(self, *arguments: str) -> str:
        return repository.run(self._repo, *arguments, deadline=self._deadline)


def _later_names(name: str, moves: list[repository.ReflogEntry]) -> list[str]:
    """The branch's name, then each that it was renamed to."""
    renamed = "Branch: renamed " + repository.HEADS
    reasons = (move.why.removeprefix(renamed) for move in moves if move.why.startswith(renamed))
    successors = dict(why.partition(" to " + repository.HEADS)[::2] for why in reasons)
    names = [name]
    while names[-1] in successors:
        names.append(successors.pop(names[-1]))
    return names


def _left_at(name: str, log: list[repository.ReflogEntry], born: int) -> str:
    """The branch's tip when this worktree last switched away from it."""
    leaving = f"checkout: moving from {name} to "
    tips = [was.commit for was, move in pairwise(log) if move.why.startswith(leaving) and move.time >= born]
    return tips[-1] if tips else ""


def _changes(patch: str) -> set[tuple[str, str]]:
    """Each line added or removed, with its file. A binary or empty file counts as one line, its new id."""
    changes: set[tuple[str, str]] = set()
    for section in ("\n" + patch).split("\ndiff --git ")[1:]:
        header, _, hunks = section.partition("\n@@")
        file = header.partition("\n")[0]
        lines = [line for line in hunks.split("\n") if line.startswith(("+", "-"))]
        lines = lines or [header.partition("\nindex ")[2].partition("..")[2][:40]]
        changes.update((file, "".join(line.split())) for line in lines)
    return changes
