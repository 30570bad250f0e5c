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

from nafuda.agents import approvals, config, layout, passports
from nafuda.backend.base import Backend
from nafuda.base.errors import BadInput
from nafuda.base.files import write_atomically

Edit = Callable[[str | None], str | None]  # from a file's text to its new text; None means no file


def replace_with(text: str | None) -> Edit:
    """Return the edit that gives a file this text, or with None removes it."""
    return lambda _: text


def config_edit(change: Callable[[Any], object]) -> dict[str, Edit]:
    """Return the edit of config.toml in which `change` alters its tables."""
    return {layout.CONFIG: lambda text: text and config.edit(text, change)}


@contextmanager
def edit_files(backend: Backend, edits: dict[str, Edit]) -> Iterator[dict[str, str | None]]:
    """Write the files and yield the changes to approve. If the block fails, the files are put back."""
    approvals.confirm_person(backend)
    with lock_folder(backend.root):
        approved, working = approvals.approved_files(backend), layout.read_files(backend.root)
        if layout.CONFIG not in working:
            missing = layout.display_path(layout.CONFIG)
            raise BadInput(f"{backend.root} has no {missing}. Run this in the checkout that has it.")
        changes = {path: edit(approved.get(path)) for path, edit in edits.items()}
        edited = {path: edit(working.get(path)) for path, edit in edits.items()}
        with write_with_rollback(backend.root, edited):
            yield changes


def check_passports(root: str, changes: Mapping[str, str | None]) -> None:
    """Check the changed passports against the checkout, which the store cannot see."""
    for path, text in changes.items():
        if text and layout.is_passport(path):
            passports.check_owns(text, layout.display_path(path), root)


@contextmanager
def lock_folder(root: str) -> Iterator[None]:
    """Hold an exclusive lock on the folder, so that two commands cannot lose each other's edits."""
    folder = os.open(root, os.O_RDONLY)
    try:
        with suppress(OSError):  # a network file system may not lock folders
            fcntl.flock(folder, fcntl.LOCK_EX)
        yield
    finally:
        os.close(folder)


@contextmanager
def write_with_rollback(root: str, texts: Mapping[str, str | None]) -> Iterator[None]:
    """Write the files, and put them back if the block fails."""
    before = {file: file.read_bytes() if file.exists() else None for file in _resolve_paths(root, texts)}
    try:
        write_files(root, texts)
        yield
    except BaseException:
        for file, data in before.items():
            with suppress(OSError):
                _write_or_remove(file, data, root)
        raise


def write_files(root: str, texts: Mapping[str, str | None]) -> None:
    """Write each text to its path in .nafuda/. A text of None removes the file."""
    for file, text in _resolve_paths(root, texts).items():
        _write_or_remove(file, text, root)


def _resolve_paths(root: str, texts: Mapping[str, str | None]) -> dict[Path, str | None]:
    located = layout.locate(root)
    return {
        Path(located.get(path) or Path(root, layout.display_path(path))): text for path, text in texts.items()
    }


def _write_or_remove(file: Path, content: str | bytes | None, root: str) -> None:
    """Write the file; or with None remove it, and any folders that this leaves empty."""
    if content is not None:
        write_atomically(file, content)
        return
    file.unlink(missing_ok=True)
    with suppress(OSError):  # a folder that is not empty
        for folder in file.parents[: len(file.relative_to(root).parts) - 1]:
            os.rmdir(folder)
