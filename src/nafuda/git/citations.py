"""A note's tie to lines of code."""

from __future__ import annotations

from nafuda.base.record import Record


class Citation(Record):
    """Lines of a file, by its path from the project's root, where they stood when they were cited.

    The fingerprint recognises them elsewhere. Without one, the citation holds while its file exists.
    """

    path: str
    first: int
    last: int
    fingerprint: str

    def __str__(self) -> str:
        return f"{self.path}:{self.first}" + (f"-{self.last}" if self.last != self.first else "")


MAX_CITATIONS = 10
