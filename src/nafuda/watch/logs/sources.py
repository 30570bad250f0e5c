"""Which file of the project a path in a trace means. The program may have run in a container or a worktree."""

import os
import re
import time
from collections import defaultdict
from collections.abc import Iterable

from nafuda.base import globs
from nafuda.watch.logs.traces import Frame

_DEPENDENCY = re.compile(
    r"(?:^|/)(?:site-packages|dist-packages|node_modules|vendor|gems|\.?venv|\.tox|\.cargo|\.rustup|pkg/mod"
    r"|lib(?:64)?/(?:python[\d.]+|ruby)|(?:local|lib)/go[\d.-]*/src)/|^/rustc/|@v\d|^<|^node:"
)
_NOT_SOURCES = frozenset(("node_modules", "vendor", "venv", "target", "build", "dist", "__pycache__"))
_MAX_FILES = 200_000
_LISTING_LASTS = 60  # seconds
_SHALLOW = 3  # parts, as in /usr/app/main.py; deeper than that, a file's bare name proves nothing


class Sources:
    def __init__(self, root: str, owned: Iterable[str] = ()) -> None:
        """`owned` has the agents' globs, by which a file is known even if this checkout lacks it."""
        self._root = root.rstrip("/")
        self._owned = [glob for glob in owned if globs.specificity(glob)[0]]
        self._by_name: dict[str, list[str]] = {}
        self._listed_at = -float("inf")

    def innermost(self, trace: list[Frame]) -> tuple[str, int] | None:
        """The first of these frames that is the project's own, as a path from its root and a line."""
        for frame in dict.fromkeys(trace):
            if path := self.find(frame.path, in_package=frame.in_package):
                return path, frame.line
        return None

    def find(self, path: str, *, in_package: bool = False) -> str | None:
        path = os.path.normpath(path.replace("\\", "/").replace("\0", ""))
        is_inside = path.startswith(f"{self._root}/")
        path = path.removeprefix(f"{self._root}/")
        if _DEPENDENCY.search(path):
            return None
        if is_inside:
            return path
        parts = [part for part in path.split("/") if part not in ("", "..")]
        starts = range(1 if in_package else len(parts) - (len(parts) > _SHALLOW))
        endings = ["/".join(parts[start:]) for start in starts]
        return (
            next((ending for ending in endings if os.path.isfile(f"{self._root}/{ending}")), None)
            or self._only_file_ending(endings)
            or next((end for end in endings if any(globs.matches(glob, end) for glob in self._owned)), None)
        )

    def _only_file_ending(self, endings: list[str]) -> str | None:
        """For a program that was built from a folder of the project."""
        for ending in endings:
            named = self._listing().get(ending.rpartition("/")[2], [])
            if found := [path for path in named if path.endswith(f"/{ending}")]:
                return found[0] if len(found) == 1 else None
        return None

    def _listing(self) -> dict[str, list[str]]:
        if time.monotonic() - self._listed_at > _LISTING_LASTS:
            self._by_name, self._listed_at, listed = defaultdict(list), time.monotonic(), 0
            for folder, folders, names in os.walk(self._root):
                folders[:] = [name for name in folders if name[0] != "." and name not in _NOT_SOURCES]
                for name in names:
                    self._by_name[name].append(f"{folder}/{name}"[len(self._root) + 1 :])
                if (listed := listed + len(names)) > _MAX_FILES:
                    break
        return self._by_name
