"""Changing the files of .nafuda/ and approving that change alone.

Each edit is applied twice: to the approved copy, which gives what is approved, and to the file in the
checkout, so that whatever else is waiting there for approval still waits.
"""

import fcntl
import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from nafuda.agents import approvals, config, layout
from nafuda.backend.protocol import Backend
from nafuda.base.environment import server_url
from nafuda.base.errors import BadInput
from nafuda.base.files import write_atomically

Edit = Callable[[str | None], str | None]  # None is no file


def to(text: str | None) -> Edit:
    return lambda _: text


def in_config(change: Callable[[Any], object]) -> dict[str, Edit]:
    """The edit of config.toml in which `change` alters its tables."""
    return {layout.CONFIG: lambda text: text and config.edited(text, change)}


@contextmanager
def editing(backend: Backend, edits: dict[str, Edit]) -> Iterator[dict[str, str | None]]:
    """Write the files and give the changes to approve. If the block fails, the files are put back."""
    approvals.confirm_person(backend)
    require_own_checkout(backend)
    with taking_turns(backend.root):
        approved, working = approvals.copies(backend), layout.read(backend.root)
        if layout.CONFIG not in working:
            raise BadInput(
                f"{backend.root} has no {layout.shown(layout.CONFIG)}. Run this in the checkout that has it."
            )
        changes = {path: edit(approved.get(path)) for path, edit in edits.items()}
        with writing(backend.root, {path: edit(working.get(path)) for path, edit in edits.items()}):
            yield changes


def require_own_checkout(backend: Backend) -> None:
    """A token names its project wherever it is used, so the files at hand may be those of another."""
    if server_url() and (settings := layout.read(backend.root).get(layout.CONFIG)):
        approvals.project_id(backend.joining(backend.root, config.parse(settings)["id"]))


@contextmanager
def taking_turns(root: str) -> Iterator[None]:
    """Two commands that read a file and then write it would lose one's change. The folder itself is the lock."""
    folder = os.open(root, os.O_RDONLY)
    try:
        with suppress(OSError):  # a network file system may not lock folders
            fcntl.flock(folder, fcntl.LOCK_EX)
        yield
    finally:
        os.close(folder)


@contextmanager
def writing(root: str, texts: Mapping[str, str | None]) -> Iterator[None]:
    """Write the files, and put them back if the block fails."""
    before = {file: file.read_bytes() if file.exists() else None for file in _files(root, texts)}
    try:
        write(root, texts)
        yield
    except BaseException:
        for file, data in before.items():
            with suppress(OSError):
                _put(file, data, root)
        raise


def write(root: str, texts: Mapping[str, str | None]) -> None:
    for file, text in _files(root, texts).items():
        _put(file, text, root)


def _files(root: str, texts: Mapping[str, str | None]) -> dict[Path, str | None]:
    located = layout.locate(root)
    return {Path(located.get(path) or Path(root, layout.shown(path))): text for path, text in texts.items()}


def _put(file: Path, content: str | bytes | None, root: str) -> None:
    if content is not None:
        write_atomically(file, content)
        return
    file.unlink(missing_ok=True)
    with suppress(OSError):  # a folder that is not empty
        for folder in file.parents[: len(file.relative_to(root).parts) - 1]:
            os.rmdir(folder)
