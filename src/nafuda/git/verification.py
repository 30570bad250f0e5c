"""Checking whether a citation holds. Once that has been worked out, asking again costs a few stats.

An answer is cached with the stamps of the paths that it depends on. Those decide it, except where a file was
looked for and not found, since it might turn up in any folder. That answer also depends on git's index and the
likeliest folders, and it expires.

A cited file may have been renamed. Only files that are new since the citation are searched. That keeps the search
short, and keeps a look-alike that was there all along from standing in for a deleted file. Git knows which tracked
files are new. For the rest there is the time of the last change of status, which a move sets.
"""

import os
import time
from contextlib import suppress

from nafuda.base.clock import HOUR, MINUTE
from nafuda.git import cache, fingerprints, repository
from nafuda.git.citations import Citation
from nafuda.git.fingerprints import Fingerprint
from nafuda.git.repository import Repository

_MAX_WATCHED_FOLDERS = 16
_NOT_SOURCE = {"node_modules", "__pycache__", "venv", "site-packages", "build", "dist", "target"}
_BACKUP_SUFFIXES = ("~", ".bak", ".orig", ".rej", ".old", ".swp", ".tmp")
# Never opened: closing a descriptor of the store would drop the locks of this process's connection to it.
_STORE_FILES = ("/store.db", "/store.db-shm")


class CitationVerifier:
    """Checks citations against the files under `root`."""

    def __init__(self, root: str, repo: Repository | None, budget: cache.TimeBudget) -> None:
        self._root, self._budget = root, budget
        self._renames = _RenameFinder(root, repo)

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
        if last_seen and _is_successor(cited, path, last_seen, fingerprints.read_normalized(last_seen)):
            return last_seen, [path, last_seen], None
        if self._budget.is_spent():
            return "", [], 0
        with self._budget as deadline:
            found, watched = self._renames.search(cited, path, deadline)
        if found:
            return found, watched, None
        return "", watched, HOUR if time.monotonic() < deadline else MINUTE


class _RenameFinder:
    """Searches a project's new files. One listing of them serves a burst of searches, while nothing changes."""

    def __init__(self, root: str, repo: Repository | None) -> None:
        self._root, self._repo = root, repo
        self._listed_at = 0
        self._listings: dict[tuple[str, ...], list[str]] = {}  # by git's arguments; () for a walk

    def search(self, cited: Fingerprint, old: str, deadline: float) -> tuple[str, list[str]]:
        """Return the file's new path or "", and the paths where a change could alter that answer."""
        watched = [old, *self._likely_destinations(old)]
        now = cache.file_time_ns()
        is_recent = now - self._listed_at < 2 * cache.SECOND_NS
        if not (is_recent and cache.are_older([cache.stamp(path) for path in watched], self._listed_at)):
            self._listed_at, self._listings = now, {}
        for path in sorted(self._candidates(cited, old, deadline), key=lambda path: _distance(old, path)):
            if time.monotonic() > deadline:
                break
            if path == old or path.endswith(_BACKUP_SUFFIXES + _STORE_FILES) or os.path.islink(path):
                continue
            lines = fingerprints.read_normalized(path)
            if _is_successor(cited, old, path, lines):
                return path, [old, path]
            if len(watched) < 2 * _MAX_WATCHED_FOLDERS and cited.is_same_file(lines):
                watched.append(path)  # renamed and changed; the change may be undone
        return "", watched

    def _candidates(self, cited: Fingerprint, old: str, deadline: float) -> list[str]:
        try:
            untracked = self._list_files(deadline, "ls-files", "-z", "--others", "--exclude-standard")
            tracked = self._added_since(cited.commit, deadline)
        except repository.GitError:
            if () not in self._listings:
                self._listings[()] = self._walk(deadline)
            untracked, tracked = self._listings[()], []
        if not cited.commit:  # nothing was committed then, so git cannot say what is new
            untracked, tracked = untracked + tracked, []
        return tracked + [path for path in untracked if _arrived_since(cited.time, old, path)]

    def _added_since(self, commit: str, deadline: float) -> list[str]:
        added = ("diff-index", "--cached", "-z", "--name-only", "--relative", "--diff-filter=A")
        if commit:
            with suppress(repository.GitError):  # this clone may never have had that commit
                return self._list_files(deadline, *added, commit, "--")
        return self._list_files(deadline, "ls-files", "-z")

    def _list_files(self, deadline: float, *arguments: str) -> list[str]:
        if not self._repo:
            raise repository.GitError
        if arguments not in self._listings:
            names = repository.run(self._repo, *arguments, deadline=deadline, folder=self._root).split("\0")
            self._listings[arguments] = [os.path.join(self._root, name) for name in names if name]
        return self._listings[arguments]

    def _walk(self, deadline: float) -> list[str]:
        paths: list[str] = []
        for folder, folders, names in os.walk(self._root):
            folders[:] = filter(_may_hold_source, folders) if time.monotonic() < deadline else []
            paths += (os.path.join(folder, name) for name in names)
        return paths

    def _likely_destinations(self, old: str) -> list[str]:
        """Return git's index, the folders above the old path, and the folders nearest the root."""
        folders = [self._root]
        for folder in folders:
            if len(folders) >= _MAX_WATCHED_FOLDERS:
                break
            names = next(os.walk(folder), ("", [], []))[1]
            folders += (os.path.join(folder, name) for name in sorted(filter(_may_hold_source, names)))
        above = [
            folder for folder in repository.ancestors(os.path.dirname(old)) if len(folder) > len(self._root)
        ]
        index = [self._repo.own + "/index"] if self._repo else []
        return list(dict.fromkeys([*index, *above, *folders[:_MAX_WATCHED_FOLDERS]]))


def _is_successor(cited: Fingerprint, old: str, new: str, lines: list[str]) -> bool:
    """Return whether the file `new`, with these lines, carries on the cited code of the file `old`."""
    if not cited.is_in(lines):
        return False
    same_type = os.path.splitext(old)[1] == os.path.splitext(new)[1]
    if os.path.isfile(old) and not (same_type and (len(lines) > cited.lines or cited.is_distinctive())):
        return False
    return cited.is_same_file(lines) or (same_type and cited.is_distinctive())


def _may_hold_source(folder: str) -> bool:
    return folder not in _NOT_SOURCE and not folder.startswith(".")


def _arrived_since(moment_ns: int, old: str, path: str) -> bool:
    """Return whether the file was put there since. Moving a folder sets its time, not that of its files."""
    while cache.ctime_of(cache.stamp(path)) < moment_ns:
        if os.path.basename(old) != os.path.basename(path):
            return False
        old, path = os.path.dirname(old), os.path.dirname(path)
        if old == path:
            return False
    return True


def _distance(old: str, path: str) -> tuple[bool, bool, int]:
    """Return a key that sorts first the files of the same name, then of the same type, then the nearest."""
    return (
        os.path.basename(old) != os.path.basename(path),
        os.path.splitext(old)[1] != os.path.splitext(path)[1],
        -len(os.path.commonpath([old, path])),
    )
