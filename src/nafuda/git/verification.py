"""Whether a citation holds, at the price of a few stats once it has been worked out.

An answer is kept with the stamps of the paths that it rests on. Those settle it, except where a file was
looked for and not found: it might turn up in any folder. That answer also rests on git's index and the
likeliest folders, and is kept only for a while.
"""

from __future__ import annotations

import os
import time

from nafuda.base.clock import HOUR, MINUTE
from nafuda.git import cache, repository
from nafuda.git.citations import Citation
from nafuda.git.renames import Newcomers


class Tracer:
    def __init__(self, root: str, repo: repository.Repository | None, allowance: cache.Allowance) -> None:
        self._root, self._repo, self._allowance = root, repo, allowance
        self._newcomers: Newcomers | None = None

    def holds(self, citation: Citation) -> bool:
        if citation.path.startswith("/") or ".." in citation.path.split("/") or "\0" in citation.path:
            return False  # only an import could have brought it
        path = os.path.join(self._root, citation.path)
        if not citation.fingerprint:
            return os.path.isfile(path)
        question = f"holds {path} {citation.fingerprint}"
        known = cache.recall(question)
        found, until, stamps, *watched = known if len(known) > 3 else ["", "0", ""]
        is_current = not until or (until.isdecimal() and time.time() < int(until))
        if is_current and stamps == ",".join(map(cache.stamp, watched)):
            return bool(found)

        began = cache.file_clock()
        found, watched, seconds = self._trace(path, citation.fingerprint, found)
        now = [cache.stamp(each) for each in watched]
        if watched and cache.settled(now, began):
            until = "" if seconds is None else str(int(time.time()) + seconds)
            cache.keep(question, [found, until, ",".join(now), *watched])
        return bool(found)

    def _trace(self, path: str, fingerprint: str, last_seen: str) -> tuple[str, list[str], int | None]:
        """The file that has the lines, if any; the paths that this rests on; and any limit to its life."""
        from nafuda.git import fingerprints, renames

        if not (cited := fingerprints.parse(fingerprint)):
            return (path if os.path.isfile(path) else ""), [path], None
        lines = fingerprints.plain_lines_of(path)
        if cited.is_in(lines):
            return path, [path], None
        if cited.was_changed_in(lines):
            return "", [path], None  # a copy of the old code elsewhere would not undo that
        if last_seen and renames.is_heir(cited, path, last_seen, fingerprints.plain_lines_of(last_seen)):
            return last_seen, [path, last_seen], None
        if self._allowance.spent():
            return "", [], 0
        self._newcomers = self._newcomers or renames.Newcomers(self._root, self._repo)
        with self._allowance as deadline:
            found, watched = self._newcomers.search(cited, path, deadline)
        if found:
            return found, watched, None
        return "", watched, HOUR if time.monotonic() < deadline else MINUTE
