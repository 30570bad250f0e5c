"""Finding the paths that a text names, and those of them that do not exist."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import groupby
from operator import itemgetter

from nafuda.clients.loading.sources import MEMORY
from nafuda.context.documents import CODE, Document, Finding
from nafuda.git import commands, repository

MISSING_PATH = "missing_path"

# A whole word with a slash in it, or an import or a link. URLs, globs and <placeholders> do not match.
_PATH = re.compile(
    r"(?:(?P<pointer>(?<!\S)@|\]\()|(?<![^\s`'\"(\[|*=]))"
    r"(?P<path>[\w.][\w./-]{1,300}+)(?=[`'\")\],;:!?|#\s]|\*\*(?![/.\w])|$)"
)
_FILE_NAME = re.compile(r".*[^/.]\.[a-z][a-z0-9]{0,5}")
_HOST = re.compile(r"[\w-]+(\.[\w-]+)+/")
_PLACEHOLDER = re.compile(r"(?i)\b(path/to|foo|bar|my|your|some|new|example|name|x+|y{4}|n{3,})(\b|_)|\.\.\.")
# Words just before a path that make it an example, or something to be made.
_NOT_YET = re.compile(r"(?i)\b(e\.g|example|such as|like|create|creates|if)\b")
_LEAD_CHARACTERS = 40


class Tree:
    """The files and folders of a project, by their paths from its root."""

    def __init__(self, root: str) -> None:
        self.root, self._repo = root, repository.find_repository(root)
        self.files: list[str] = []
        if self._repo:
            with suppress(commands.CommandError):
                listed = commands.list_paths(self._repo, "ls-files", "-co", "--exclude-standard", "--", root)
                prefix = f"{root}/".removeprefix(f"{self._repo.top}/")
                self.files = [path.removeprefix(prefix) for path in listed]
        self.by_name: dict[str, set[str]] = {}  # every file and folder, by its last name
        for path in self.files or os.listdir(root):
            while path and path not in (same := self.by_name.setdefault(os.path.basename(path), set())):
                same.add(path)
                path = os.path.dirname(path)

    def locate(self, path: str, folder: str) -> list[str]:
        """Return what the path may mean: from the folder, from the root, or as the end of a longer path."""
        path = os.path.normpath(path)
        for start in (folder, self.root):
            if os.path.exists(found := os.path.join(start, path)):
                return [os.path.relpath(found, self.root)]
        longer = [each for each in self.by_name.get(os.path.basename(path), ()) if each.endswith(f"/{path}")]
        return [each for each in longer if os.path.exists(os.path.join(self.root, each))]

    def is_folder(self, path: str) -> bool:
        return os.path.isdir(os.path.join(self.root, path))

    def filter_ignored(self, paths: set[str]) -> set[str]:
        """Return those of the paths that git ignores, as it does what a build or a person makes."""
        if not (self._repo and paths):
            return set()
        asked = {
            os.path.realpath(os.path.join(self.root, path)) + "/" * path.endswith("/"): path for path in paths
        }
        inside = "\0".join(path for path in asked if path.startswith(self._repo.top + os.sep))
        try:
            answer = commands.git(
                self._repo, "check-ignore", "-z", "--stdin", stdin=inside, env={"GIT_LITERAL_PATHSPECS": "0"}
            )
        except commands.CommandError:  # which is how it says "none"
            return set()
        return {asked[path] for path in answer.split("\0") if path in asked}


def mentions(text: str) -> Iterator[tuple[str, re.Match[str]]]:
    """Yield each path in the text, with its match."""
    for match in _PATH.finditer(text):
        path = match["path"].rstrip(".")
        if "/" in path or (match["pointer"] and _FILE_NAME.fullmatch(path)):
            yield path, match


def find_missing(document: Document, tree: Tree) -> Iterator[Finding]:
    """Yield each line that names a path which is not there."""
    folder = os.path.dirname(document.source.path)
    is_about_project = document.source.kind == MEMORY or document.source.path.startswith(tree.root + os.sep)
    missing = [
        (number, path)
        for block in document.blocks
        for number in range(block.first, block.last + 1)
        for path, match in mentions(document.lines[number - 1])
        if (is_about_project or match["pointer"])
        and _should_exist(path, match, [folder, tree.root], in_code=block.kind == CODE)
        and not tree.locate(path, folder)
    ]
    ignored = tree.filter_ignored({path for _, path in missing})
    for number, group in groupby(dict.fromkeys(missing), itemgetter(0)):
        if gone := [path for _, path in group if path not in ignored]:
            advice = (
                f"{', '.join(gone)} {'do' if gone[1:] else 'does'} not exist. Correct the line, or remove it."
            )
            yield document.finding(MISSING_PATH, number, number, advice)


def _should_exist(path: str, match: re.Match[str], folders: list[str], *, in_code: bool) -> bool:
    """Return whether the text claims that this is a path of the project. In doubt, it does not."""
    before = match.string[max(0, match.start() - _LEAD_CHARACTERS) : match.start()]
    if _PLACEHOLDER.search(path) or (_NOT_YET.search(before) and not match["pointer"]):
        return False
    start = path.removeprefix("./").partition("/")[0]
    starts_here = start != ".." and any(os.path.isdir(os.path.join(folder, start)) for folder in folders)
    is_file = bool(_FILE_NAME.fullmatch(path))
    if in_code:
        return starts_here and is_file
    if match["pointer"]:
        return starts_here or is_file
    if starts_here:
        return is_file or path.endswith("/")
    return is_file and start != ".." and not _HOST.match(path)
