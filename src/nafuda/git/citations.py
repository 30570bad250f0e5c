"""Citations, which tie a note to lines of code, and making one from FILE:LINE[-LINE]."""

import os

from nafuda.base.errors import BadInput
from nafuda.base.record import Record
from nafuda.base.text import count, storable
from nafuda.git import repository

MAX_CITATIONS = 10  # of one note
_MAX_LINES = 1000
_MAX_PATH_CHARS = 4096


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


def create_citation(root: str, repo: repository.Repository | None, spec: str, cwd: str) -> Citation:
    """Return the citation of the lines that `spec` names, or raise BadInput."""
    from nafuda.git import fingerprints  # every hook imports this module, and none creates a citation

    name, first, last = _parse_spec(spec)
    path = _resolve_path(root, name, cwd)
    source = fingerprints.read_source(os.path.join(root, path), name)
    if last > len(source):
        raise BadInput(f"{name!r} has {count(len(source), 'line')}, so no line {last}. Check the numbers.")
    if not fingerprints.normalize(source[first - 1 : last]):
        raise BadInput(f"{spec!r} is blank. Cite the lines that the note rests on.")
    commit = repository.tip(repo, "HEAD") if repo else ""
    return Citation(path, first, last, str(fingerprints.compute(source, first, last, commit)))


def _parse_spec(spec: str) -> tuple[str, int, int]:
    """Return the file's name, and its first and last line. GitHub's FILE#L1-L2 is accepted too."""
    name, _, span = spec.strip().replace("#L", ":").rpartition(":")
    numbers = [number.strip().removeprefix("L") for number in span.replace("–", "-").split("-")]
    is_span = len(numbers) <= 2 and all(number.isdecimal() and len(number) < 10 for number in numbers)
    if not (name and is_span and len(name) <= _MAX_PATH_CHARS and name == storable(name)):
        raise BadInput(
            f"{spec[:200]!r} is not a citation. Give FILE:LINE or FILE:LINE-LINE, as in app.py:12-20."
        )
    first, last = int(numbers[0]), int(numbers[-1])
    if not 1 <= first <= last:
        raise BadInput(f"{spec!r} names no lines. They count from 1, and the lower number comes first.")
    if last - first >= _MAX_LINES:
        raise BadInput(f"{spec!r} is past the limit of {_MAX_LINES:,} lines. Cite the few that matter.")
    return name, first, last


def _resolve_path(root: str, name: str, cwd: str) -> str:
    """Return the file's real path from the root."""
    tried = [os.path.realpath(os.path.join(folder, name)) for folder in (cwd, root)]
    prefix = root.rstrip("/") + "/"
    inside = [path for path in tried if (path + "/").startswith(prefix)]
    for path in inside:
        if os.path.isfile(path) and path == storable(path):
            return path.removeprefix(prefix)
        if os.path.exists(path):
            raise BadInput(f"{name!r} is not a regular file with a UTF-8 name. Cite lines of a text file.")
    if not inside or any(map(os.path.exists, tried)):
        raise BadInput(f"{name!r} leads outside the project. Cite a file under {root}.")
    raise BadInput(f"There is no file {name!r}. Give its path from this folder or from the project's root.")
