"""The caller's checkout, as operations see it.

Every hook makes a `Checkout`, and few need more than its branch, so the other modules are imported on first use.
"""

import os
from typing import TYPE_CHECKING

from nafuda.git import cache, jj, repository
from nafuda.git.citations import Citation, create_citation

if TYPE_CHECKING:
    from nafuda.git.verification import CitationVerifier


class Checkout:
    """A project's folder. Every answer is as of the moment of asking, so one may be kept for any time.

    Its slow answers share one time budget.
    """

    def __init__(self, root: str) -> None:
        self.root = root
        self._budget = cache.TimeBudget()
        self._repo: repository.Repository | None = None
        self._verifier: CitationVerifier | None = None

    def branch(self) -> str | None:
        """Return the current branch, or None if HEAD is detached or there is no repository."""
        repo = self._repository()
        name = jj.working_branch(repo) if repo else None
        return os.fsencode(name).decode("utf-8", "replace") if name else None

    def base_branch(self, *, prefer_current: bool) -> str | None:
        """Return the branch for a new task's work: the current one if it is preferred, or else the default."""
        if not (repo := self._repository()):
            return None
        current = self.branch() if prefer_current else None
        if current and not current.startswith(repository.TASK_BRANCHES):
            return current
        return repository.trunk(repo)

    def mark_branch(self) -> str:
        """Return a marker of the current branch: what `branch_fate` will need to know, as opaque ASCII."""
        from nafuda.git import branches

        repo = self._repository()
        return branches.make_marker(repo) if repo else ""

    def branch_fate(self, name: str, mark: str) -> str:
        """Return "open", "merged", "deleted" or "renamed NAME". Any clone but the marker's own says "open"."""
        from nafuda.git import branches

        repo = self._repository()
        return branches.find_fate(repo, name, mark, self._budget) if repo else "open"

    def pin(self, spec: str, cwd: str) -> Citation:
        """Return the citation of FILE:LINE[-LINE], where FILE is relative to `cwd`, or else to the root."""
        return create_citation(os.path.realpath(self.root), self._repository(), spec, cwd)

    def holds(self, citation: Citation) -> bool:
        """Return whether the cited lines are still here, even if they have moved or their file was renamed."""
        if not self._verifier:
            from nafuda.git.verification import CitationVerifier

            self._verifier = CitationVerifier(os.path.realpath(self.root), self._repository(), self._budget)
        return self._verifier.holds(citation)

    def _repository(self) -> repository.Repository | None:
        self._repo = self._repo or repository.find_repository(self.root)
        return self._repo
