"""Putting an export in its place, whole or not at all, and never over a file that is someone else's.

An export is written as a draft beside its target. A manifest in nafuda's own folder lists the files that went
there last time, with their checksums: those, while unchanged, are the only ones that may be replaced or
removed.
"""

import hashlib
import json
import os
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from nafuda.base.errors import BadInput, Error
from nafuda.base.files import write_atomically
from nafuda.base.home import home
from nafuda.base.text import digest

_SINGLE_FILE = "."  # how a manifest names a target that is one file
_EMPTY_CHECKSUM = hashlib.sha256().hexdigest()


@contextmanager
def draft_for(path: Path, *, merged: bool) -> Iterator[Path]:
    """Yield a path to write to, and then move it to `path`. A `merged` draft already holds what was there."""
    target = Path(os.path.realpath(path))
    if os.path.exists(target) and not (os.path.isfile(target) or os.path.isdir(target)):
        raise BadInput(f"{path} is not a regular file or a folder. Export to a new path.")
    # On the target's file system, so that moving the draft is a rename.
    nearest_folder = next(folder for folder in (target, *target.parents) if os.path.isdir(folder))
    try:
        with tempfile.TemporaryDirectory(prefix=".nafuda-export-", dir=nearest_folder) as scratch:
            draft = Path(scratch, "new", Path(os.path.abspath(path)).name or "export")
            draft.parent.mkdir()
            yield draft
            _publish(draft, target, Path(scratch), merged)
    except OSError as error:
        raise Error(
            f"{path} cannot be written: {error.strerror}. Check its folder, then try again."
        ) from None


def _publish(draft: Path, target: Path, scratch: Path, merged: bool) -> None:
    if target.is_dir() and draft.is_file():
        raise BadInput(f"{target} is a folder, and this format is one file. Name a file inside it.")
    if target.is_file() and draft.is_dir():
        raise BadInput(f"{target} is a file, and this format is a folder. Export to a new path.")
    files = [draft] if draft.is_file() else sorted(path for path in draft.rglob("*") if path.is_file())
    checksums = {str(file.relative_to(draft)): _checksum(file) for file in files}
    if merged:
        _move(draft, target, scratch, list(checksums), stale=set())
        return

    manifest = Path(home(), "exports", f"{digest(str(target))}.json")
    replaceable = _unchanged_files(manifest, target)
    for name in checksums.keys() - replaceable:
        existing = target / name
        if os.path.lexists(existing) and _checksum(existing) not in (checksums[name], _EMPTY_CHECKSUM):
            raise BadInput(
                f"{existing} exists, and is not as an earlier export left it. Move it away, or export elsewhere."
            )
    _move(draft, target, scratch, list(checksums), stale=replaceable - checksums.keys())
    write_atomically(manifest, json.dumps(checksums))


def _unchanged_files(manifest: Path, target: Path) -> set[str]:
    """Return the names of the files that are still as the last export left them."""
    try:
        checksums = json.loads(manifest.read_bytes())
    except (OSError, ValueError):
        return set()
    return {name for name, checksum in checksums.items() if _checksum(target / name) == checksum}


def _move(draft: Path, target: Path, scratch: Path, names: list[str], stale: set[str]) -> None:
    """Move the draft's files into the target and remove the stale ones. A failure undoes all of it."""
    if not target.exists():
        target.parent.mkdir(parents=True, exist_ok=True)
        draft.rename(target)
        return
    if names == [_SINGLE_FILE]:
        draft.chmod(target.stat().st_mode)
        draft.replace(target)
        return
    with ExitStack() as undo:
        for number, name in enumerate((*stale, *names)):
            destination, backup = Path(os.path.realpath(target / name)), scratch / str(number)
            if destination.is_file():
                destination.rename(backup)
                undo.callback(backup.rename, destination)
            if name not in stale:
                destination.parent.mkdir(parents=True, exist_ok=True)
                (draft / name).rename(destination)
                undo.callback(destination.unlink)
        undo.pop_all()


def _checksum(file: Path) -> str | None:
    if not file.is_file():
        return None
    with file.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()
