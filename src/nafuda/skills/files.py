"""Finding and opening SKILL.md files, and telling cheaply whether any has come, gone or changed.

A search leaves a stamp for each folder that it listed and each file that it found. A folder's stamp changes
when an entry is added or removed, so comparing the stamps proves the search still right without repeating it.
"""

import os
import time

from nafuda.base import frontmatter
from nafuda.base.errors import BadInput
from nafuda.base.files import read_text
from nafuda.base.frontmatter import FrontMatter
from nafuda.base.record import Record
from nafuda.skills.skill import FOLDER

Stamp = tuple[int, ...]

FILE_NAME = "SKILL.md"
MAX_FILE_BYTES = 1024 * 1024
MAX_FOLDERS = 20_000
_MAX_DEPTH = 12
_SKIPPED_FOLDERS = frozenset(
    {".git", ".hg", ".archive", ".hub", ".venv", "venv", "node_modules", "__pycache__"}
)
_RESOURCE_FOLDERS = frozenset({"references", "templates", "assets", "scripts"})
_ABSENT: Stamp = ()
_TOO_FRESH: Stamp = (0,)  # equals no real stamp


class SearchResult(Record):
    files: dict[str, str]  # each path and its source, in order of precedence
    stamps: dict[str, Stamp]
    failures: dict[str, str]  # folders that could not be searched, and why


def stamp(path: str) -> Stamp:
    """Return a value that changes whenever the file or folder does."""
    try:
        status = os.stat(path)
    except (OSError, ValueError):
        return _ABSENT
    return status.st_ctime_ns, status.st_mtime_ns, status.st_size, status.st_ino


def is_unchanged(stamps: dict[str, Stamp]) -> bool:
    return all(stamp(path) == before for path, before in stamps.items())


def search(folders: list[tuple[str, str]]) -> SearchResult:
    """Find the skill files under each (folder, source). Follows links, and enters no folder twice."""
    result, visited = SearchResult({}, {}, {}), set()
    for top, source in folders:
        pending, remaining = [(top, 0)], MAX_FOLDERS
        while pending and remaining:
            folder, depth = pending.pop()
            result.stamps[folder] = _trusted_stamp(folder)
            try:
                status = os.stat(folder)
                if (status.st_dev, status.st_ino) in visited:
                    continue
                visited.add((status.st_dev, status.st_ino))
                file, subfolders = _list_folder(folder)
            except OSError as error:
                if source == FOLDER or not isinstance(error, FileNotFoundError):
                    result.failures[folder] = f"this folder cannot be read: {error.strerror}."
                continue
            if file:
                result.files[file], result.stamps[file] = source, _trusted_stamp(file)
            if depth < _MAX_DEPTH:
                pending += [(path, depth + 1) for path in reversed(subfolders)]
            remaining -= 1
        if pending:
            result.failures[top] = f"the search stopped at {MAX_FOLDERS:,} folders. Name a narrower one."
    return result


def _list_folder(folder: str) -> tuple[str, list[str]]:
    """Return a folder's own skill file, or "", and the subfolders that may hold more."""
    with os.scandir(folder) as listing:
        entries = sorted(listing, key=lambda entry: entry.name)
    if any(entry.name == "pyvenv.cfg" for entry in entries):
        return "", []
    file = next((entry.path for entry in entries if entry.name.lower() == FILE_NAME.lower()), "")
    skipped = _SKIPPED_FOLDERS | _RESOURCE_FOLDERS if file else _SKIPPED_FOLDERS
    return file, [entry.path for entry in entries if entry.name not in skipped and os.path.isdir(entry)]


def _trusted_stamp(path: str) -> Stamp:
    """Return the stamp, unless it is so new that a second change in the same clock tick would not show."""
    if not (current := stamp(path)):
        return current
    tick = 0.02 if current[0] % 10**9 else 2.0
    return _TOO_FRESH if abs(time.time() - current[0] / 1e9) < tick else current


def read_parts(path: str) -> FrontMatter:
    """Return a skill file's header, which is empty if it has no front matter, and its body."""
    # A cloned repository must not be able to put a key file into a prompt by linking to it.
    if os.path.islink(path) and not os.path.realpath(path).lower().endswith(".md"):
        raise BadInput(
            f"{path} is a link to something other than a Markdown file. Put the skill's text there."
        )
    text = read_text(path, MAX_FILE_BYTES)
    if "\0" in text:
        raise BadInput(f"{path} is not a text file. Save it as UTF-8.")
    if parts := frontmatter.split(text, frontmatter.LOOSE_FENCES):
        return parts.replace(body=parts.body.strip("\n"))
    lines = text.split("\n")
    start = next((number for number, line in enumerate(lines) if line.strip()), 0)
    where = f"{path}, line {start + 1}"
    if lines[start].startswith("```") and lines[start + 1 : start + 2] == ["---"]:
        raise BadInput(f"{where}: the front matter is inside a code fence. Remove the fence.")
    if lines[start].strip() == "---":
        raise BadInput(f"{where}: the front matter is never closed. End it with a line of ---.")
    return FrontMatter(header="", header_line=1, body=text.strip("\n"), body_line=1)
