"""Checking whether a citation holds. Once that has been worked out, asking again costs a few stats.

An answer is cached with the stamps of the paths that it depends on. Those decide it, except where a file was
looked for and not found, since it might turn up in any folder. That answer also depends on git's index and the
likeliest folders, and it expires.
"""

import os
import time

from nafuda.base.clock import HOUR, MINUTE
from nafuda.git import cache, fingerprints, renames
from nafuda.git.citations import Citation
from nafuda.git.repository import Repository


class CitationVerifier:
    """Checks citations against the files under `root`."""

    def __init__(self, root: str, repo: Repository | None, budget: cache.TimeBudget) -> None:
        self._root, self._budget = root, budget
        self._renames = renames.RenameFinder(root, repo)

    def holds(self, citation: Citation) -> bool:
        """Return whether the cited lines are still in their file, or in one that it was renamed to."""
        if citation.path.startswith("/") or ".." in citation.path.split("/") or "\0" in citation.path:
            return False  # only an import could have brought it
        path = os.path.join(self._root, citation.path)
        if not citation.fingerprint:
            return os.path.isfile(path)
        key = f"holds {path} {citation.fingerprint}"
        cached = cache.load(key)
        found, expires_at, old_stamps, *watched = cached if len(cached) > 3 else ["", "0", ""]
        is_fresh = not expires_at or (expires_at.isdecimal() and time.time() < int(expires_at))
        if is_fresh and old_stamps == ",".join(map(cache.stamp, watched)):
            return bool(found)

        began = cache.file_time_ns()
        found, watched, lifetime = self._locate(path, citation.fingerprint, last_seen=found)
        stamps = list(map(cache.stamp, watched))
        if watched and cache.are_older(stamps, began):
            expires_at = "" if lifetime is None else str(int(time.time()) + lifetime)
            cache.save(key, [found, expires_at, ",".join(stamps), *watched])
        return bool(found)

    def _locate(self, path: str, fingerprint: str, last_seen: str) -> tuple[str, list[str], int | None]:
        """Return the file that has the lines or "", the paths that this depends on, and any limit to its life."""
        if not (cited := fingerprints.parse(fingerprint)):
            return (path if os.path.isfile(path) else ""), [path], None
        lines = fingerprints.read_normalized(path)
        if cited.is_in(lines):
            return path, [path], None
        if cited.was_changed_in(lines):
            return "", [path], None  # a copy of the old code elsewhere would not undo that
        if last_seen and renames.is_successor(
            cited, path, last_seen, fingerprints.read_normalized(last_seen)
        ):
            return last_seen, [path, last_seen], None
        if self._budget.is_spent():
            return "", [], 0
        with self._budget as deadline:
            found, watched = self._renames.search(cited, path, deadline)
        if found:
            return found, watched, None
        return "", watched, HOUR if time.monotonic() < deadline else MINUTE
