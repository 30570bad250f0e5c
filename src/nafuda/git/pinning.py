"""From FILE:LINE[-LINE], as someone typed it, to a citation."""

from __future__ import annotations

import os

from nafuda.base.errors import BadInput
from nafuda.base.text import count, storable
from nafuda.git import fingerprints, repository
from nafuda.git.citations import Citation

MAX_LINES = 1000


def pin(root: str, repo: repository.Repository | None, spec: str, cwd: str) -> Citation:
    name, first, last = _parse(spec)
    path = _locate(root, name, cwd)
    source = _read(os.path.join(root, path), name)
    if last > len(source):
        raise BadInput(f"{name!r} has {count(len(source), 'line')}, so no line {last}. Check the numbers.")
    if not fingerprints.plain(source[first - 1 : last]):
        raise BadInput(f"{spec!r} is blank. Cite the lines that the note rests on.")
    commit = repository.tip(repo, "HEAD") if repo else ""
    return Citation(path, first, last, str(fingerprints.take(source, first, last, commit)))


def _parse(spec: str) -> tuple[str, int, int]:
    name, _, span = spec.strip().replace("#L", ":").rpartition(":")
    numbers = [number.strip().removeprefix("L") for number in span.replace("–", "-").split("-")]
    is_span = len(numbers) <= 2 and all(number.isdecimal() and len(number) < 10 for number in numbers)
    if not (name and is_span and len(name) <= 4096 and name == storable(name)):
        raise BadInput(
            f"{spec[:200]!r} is not a citation. Give FILE:LINE or FILE:LINE-LINE, as in app.py:12-20."
        )
    first, last = int(numbers[0]), int(numbers[-1])
    if not 1 <= first <= last:
        raise BadInput(f"{spec!r} names no lines. They count from 1, and the lower number comes first.")
    if last - first >= MAX_LINES:
        raise BadInput(f"{spec!r} is past the limit of {MAX_LINES:,} lines. Cite the few that matter.")
    return name, first, last


def _locate(root: str, name: str, cwd: str) -> str:
    """The file's real path from the root."""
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


def _read(path: str, name: str) -> list[str]:
    limit = fingerprints.LARGEST_FILE
    try:
        with open(path, "rb") as file:
            data = file.read(limit + 1)
    except OSError as error:
        raise BadInput(f"{name!r} cannot be read: {error.strerror}. Check its permissions.") from None
    if len(data) > limit:
        raise BadInput(
            f"{name!r} is past the limit of {limit >> 20} MiB for a cited file. Cite a smaller one."
        )
    if (source := fingerprints.source_lines(data)) is None:
        raise BadInput(f"{name!r} is a binary file. Cite lines of a text file.")
    return source
