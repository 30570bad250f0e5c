"""The checkout in front of the caller. What few hooks need is imported only when it is asked for."""

from __future__ import annotations

import os

from nafuda.git import cache, repository
from nafuda.git.citations import Citation
from nafuda.git.verification import Tracer


class Checkout:
    """Every answer is as of the moment of asking, so one of these may be kept for as long as is handy."""

    def __init__(self, root: str) -> None:
        self.root = root
        self._allowance = cache.Allowance()
        self._repo: repository.Repository | None = None
        self._tracer: Tracer | None = None

    def branch(self) -> str | None:
        """The current branch. None when HEAD is detached, or there is no git."""
        repo = self._repository()
        name = repository.current_branch(repo) if repo else None
        return os.fsencode(name).decode("utf-8", "replace") if name else None

    def mark_branch(self) -> str:
        """What `branch_fate` will need to know of the current branch, as opaque ASCII."""
        from nafuda.git import branches

        repo = self._repository()
        return branches.mark(repo) if repo else ""

    def branch_fate(self, name: str, mark: str) -> str:
        """One of "open", "merged", "deleted" and "renamed NAME". Any clone but the mark's own says "open"."""
        from nafuda.git import branches

        repo = self._repository()
        return branches.fate(repo, name, mark, self._allowance) if repo else "open"

    def pin(self, spec: str, cwd: str) -> Citation:
        """The citation of FILE:LINE[-LINE], where FILE is relative to `cwd`, or else to the root."""
        from nafuda.git import pinning

        return pinning.pin(os.path.realpath(self.root), self._repository(), spec, cwd)

    def holds(self, citation: Citation) -> bool:
        """Whether the cited lines are still here, wherever in their file and whatever its name is now."""
        if not self._tracer:
            from nafuda.git.verification import Tracer

            self._tracer = Tracer(os.path.realpath(self.root), self._repository(), self._allowance)
        return self._tracer.holds(citation)

    def _repository(self) -> repository.Repository | None:
        self._repo = self._repo or repository.find_repository(self.root)
        return self._repo
