"""Finding the files that a client loads."""

import os
from collections.abc import Iterable

from nafuda.clients.common import dig, peek_settings
from nafuda.clients.protocol import Json
from nafuda.git.repository import ancestors, find_repository

MEMORY_INDEX = "MEMORY.md"
_MAX_DEPTH = 6
_SKIPPED_FOLDERS = (".git", "node_modules")


def project_folders(start: str) -> list[str]:
    """Return the folders from the top of the repository down to `start`. Outside a repository, only `start`."""
    folders, repo = ancestors(start), find_repository(start)
    return folders[folders.index(repo.top) if repo else 0 :: -1]


def existing_folders(parents: Iterable[str], *names: str) -> list[str]:
    """Return each of the named folders that is in one of the parents."""
    paths = dict.fromkeys(os.path.abspath(os.path.join(parent, name)) for parent in parents for name in names)
    return list(filter(os.path.isdir, paths))


def find_files(folders: Iterable[str], ending: str | tuple[str, ...], depth: int = _MAX_DEPTH) -> list[str]:
    """Return the files whose paths end so, at most `depth` folders below these. Symbolic links are followed.

    A folder that may not be listed stands for its files, so that whoever reads them names it.
    """
    found: list[str] = []
    seen = set()

    def keep_denied(error: OSError) -> None:
        found.extend([error.filename] if isinstance(error, PermissionError) else [])

    for top in folders:
        for folder, subfolders, names in os.walk(top, onerror=keep_denied, followlinks=True):
            if (real := os.path.realpath(folder)) in seen:
                subfolders.clear()
                continue
            seen.add(real)
            is_deepest = folder[len(top) :].count(os.sep) >= depth
            subfolders[:] = [] if is_deepest else sorted(set(subfolders).difference(_SKIPPED_FOLDERS))
            found += [path for name in sorted(names) if (path := os.path.join(folder, name)).endswith(ending)]
    return found


def why_unreadable(path: str) -> str:
    """Return why the path cannot be read as a file, in words that follow its name; or ""."""
    try:
        os.close(os.open(path, os.O_RDONLY | os.O_NONBLOCK))  # a pipe would wait for a writer
    except OSError as error:
        return f"cannot be read: {error.strerror}. Check its path and permissions."
    return "" if os.path.isfile(path) else "is not a regular file. Put a text file there."


def memory_in(folder: str) -> list[str]:
    """Return the Markdown files in a folder of memory, with its index first."""
    index = os.path.join(folder, MEMORY_INDEX)
    return sorted(find_files([folder], ".md", depth=0), key=lambda path: path != index)


def index_of(memory: list[str]) -> list[str]:
    """Return those of the files of memory that are loaded in every session."""
    return [path for path in memory if os.path.basename(path) == MEMORY_INDEX or os.path.isdir(path)]


def paths_at(settings: Json, *names: str) -> list[str]:
    """Return the path or the paths that a setting gives, with ~ expanded. What cannot be a path is left out."""
    value = dig(settings, *names)
    paths = value if isinstance(value, list) else [value]
    return [
        os.path.expanduser(path) for path in paths if isinstance(path, str) and path and path.isprintable()
    ]


def merged_settings(paths: Iterable[str]) -> Json:
    """Return the settings of these files as one, in which a later file's values win."""
    merged: Json = {}
    for path in filter(os.path.isfile, paths):
        merged = _merge(merged, peek_settings(path))
    return merged


def _merge(earlier: Json, later: Json) -> Json:
    both = [key for key in later if isinstance(later[key], dict) and isinstance(earlier.get(key), dict)]
    return earlier | later | {key: _merge(earlier[key], later[key]) for key in both}
