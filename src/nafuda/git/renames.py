"""Looking for a cited file under another name.

Only files that are new since the citation are read. That keeps the search short, and keeps a look-alike
that was there all along from standing in for a deleted file. Git knows which tracked files are new. For the
rest there is the time of the last change of status, which a move sets.
"""

from __future__ import annotations

import os
import time

from nafuda.git import cache, fingerprints, repository
from nafuda.git.fingerprints import Fingerprint

_WATCHED_FOLDERS = 16
_NOT_SOURCE = {"node_modules", "__pycache__", "venv", "site-packages", "build", "dist", "target"}
_BACKUPS = ("~", ".bak", ".orig", ".rej", ".old", ".swp", ".tmp")


def is_heir(cited: Fingerprint, old: str, new: str, lines: list[str]) -> bool:
    """Whether the file `new`, with these lines, carries on the cited code of the file `old`."""
    if not cited.is_in(lines):
        return False
    same_type = os.path.splitext(old)[1] == os.path.splitext(new)[1]
    if os.path.isfile(old) and not (same_type and (len(lines) > cited.lines or cited.is_distinctive())):
        return False
    return cited.is_same_file(lines) or (same_type and cited.is_distinctive())


class Newcomers:
    """The files of a project that may be new. One listing serves a run of searches, while nothing stirs."""

    def __init__(self, root: str, repo: repository.Repository | None) -> None:
        self._root, self._repo = root, repo
        self._listed_at = 0
        self._listings: dict[tuple[str, ...], list[str]] = {}

    def search(self, cited: Fingerprint, old: str, deadline: float) -> tuple[str, list[str]]:
        """The file's new path, or nothing, and the paths where a change could alter that answer."""
        watched = [old, *self._likely_places(old)]
        now = cache.file_clock()
        is_recent = now - self._listed_at < 2 * cache.SECOND
        if not (is_recent and cache.settled([cache.stamp(path) for path in watched], self._listed_at)):
            self._listed_at, self._listings = now, {}
        for path in sorted(self._candidates(cited, old, deadline), key=lambda path: _distance(old, path)):
            if time.monotonic() > deadline:
                break
            if path == old or path.endswith(_BACKUPS) or os.path.islink(path):
                continue
            lines = fingerprints.plain_lines_of(path)
            if is_heir(cited, old, path, lines):
                return path, [old, path]
            if len(watched) < 2 * _WATCHED_FOLDERS and cited.is_same_file(lines):
                watched.append(path)  # renamed and changed; the change may be undone
        return "", watched

    def _candidates(self, cited: Fingerprint, old: str, deadline: float) -> list[str]:
        try:
            untracked = self._git(deadline, "ls-files", "-z", "--others", "--exclude-standard")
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
        try:
            if commit:
                return self._git(deadline, *added, commit, "--")
        except repository.GitError:
            pass  # this clone never had that commit
        return self._git(deadline, "ls-files", "-z")

    def _git(self, deadline: float, *arguments: str) -> list[str]:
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

    def _likely_places(self, old: str) -> list[str]:
        """Git's index, the folders above the old path, and the folders nearest the root."""
        folders = [self._root]
        for folder in folders:
            if len(folders) >= _WATCHED_FOLDERS:
                break
            names = next(os.walk(folder), ("", [], []))[1]
            folders += (os.path.join(folder, name) for name in sorted(filter(_may_hold_source, names)))
        above = [
            folder for folder in repository.ancestors(os.path.dirname(old)) if len(folder) > len(self._root)
        ]
        index = [self._repo.own + "/index"] if self._repo else []
        return list(dict.fromkeys([*index, *above, *folders[:_WATCHED_FOLDERS]]))


def _may_hold_source(folder: str) -> bool:
    return folder not in _NOT_SOURCE and not folder.startswith(".")


def _arrived_since(moment: int, old: str, path: str) -> bool:
    """Whether the file was put there since. A moved folder is marked, and not the files in it."""
    while cache.changed_at(cache.stamp(path)) < moment:
        if os.path.basename(old) != os.path.basename(path):
            return False
        old, path = os.path.dirname(old), os.path.dirname(path)
        if old == path:
            return False
    return True


def _distance(old: str, path: str) -> tuple[bool, bool, int]:
    return (
        os.path.basename(old) != os.path.basename(path),
        os.path.splitext(old)[1] != os.path.splitext(path)[1],
        -len(os.path.commonpath([old, path])),
    )
