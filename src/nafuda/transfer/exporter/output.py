"""Putting an export in its place, whole or not at all, and never over a file that is someone else's.

An export is written as a draft beside its target. A receipt in nafuda's own folder lists the files that went
there last time, with their digests: those, while unchanged, are the only ones that may be replaced or removed.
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

_ITSELF = "."  # how a receipt names a target that is a single file


@contextmanager
def drafting(path: Path, *, merged: bool) -> Iterator[Path]:
    """A path to write to, moved to `path` afterwards. A `merged` draft already holds what was there."""
    target = Path(os.path.realpath(path))
    if os.path.exists(target) and not (os.path.isfile(target) or os.path.isdir(target)):
        raise BadInput(f"{path} is not a regular file or a folder. Export to a new path.")
    nearby = next(folder for folder in (target, *target.parents) if os.path.isdir(folder))
    try:
        with tempfile.TemporaryDirectory(prefix=".nafuda-export-", dir=nearby) as scratch:
            draft = Path(scratch, "new", Path(os.path.abspath(path)).name or "export")
            draft.parent.mkdir()
            yield draft
            _place(draft, target, Path(scratch), merged)
    except OSError as error:
        raise Error(
            f"{path} cannot be written: {error.strerror}. Check its folder, then try again."
        ) from None


def _place(draft: Path, target: Path, scratch: Path, merged: bool) -> None:
    if target.is_dir() and draft.is_file():
        raise BadInput(f"{target} is a folder, and this format is one file. Name a file inside it.")
    if target.is_file() and draft.is_dir():
        raise BadInput(f"{target} is a file, and this format is a folder. Export to a new path.")
    files = [draft] if draft.is_file() else sorted(path for path in draft.rglob("*") if path.is_file())
    written = {str(file.relative_to(draft)): _fingerprint(file) for file in files}
    receipt = Path(home(), "exports", f"{digest(str(target))}.json")
    ours = set() if merged else _still_ours(receipt, target)
    for name in () if merged else written.keys() - ours:
        there = target / name
        if os.path.lexists(there) and _fingerprint(there) not in (written[name], _EMPTY):
            raise BadInput(
                f"{there} exists, and is not as an earlier export left it. Move it away, or export elsewhere."
            )
    if target.exists():
        _swap(draft, target, scratch, list(written), stale=ours - written.keys())
    else:
        target.parent.mkdir(parents=True, exist_ok=True)
        draft.rename(target)
    if not merged:
        write_atomically(receipt, json.dumps(written))


def _still_ours(receipt: Path, target: Path) -> set[str]:
    try:
        listed = json.loads(receipt.read_bytes())
    except (OSError, ValueError):
        return set()
    return {name for name, fingerprint in listed.items() if _fingerprint(target / name) == fingerprint}


def _swap(draft: Path, target: Path, scratch: Path, names: list[str], stale: set[str]) -> None:
    if names == [_ITSELF]:
        draft.chmod(target.stat().st_mode)
        draft.replace(target)
        return
    with ExitStack() as undo:
        for number, name in enumerate((*stale, *names)):
            there, aside = Path(os.path.realpath(target / name)), scratch / str(number)
            if there.is_file():
                there.rename(aside)
                undo.callback(aside.rename, there)
            if name not in stale:
                there.parent.mkdir(parents=True, exist_ok=True)
                (draft / name).rename(there)
                undo.callback(there.unlink)
        undo.pop_all()


def _fingerprint(file: Path) -> str | None:
    if not file.is_file():
        return None
    with file.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


_EMPTY = hashlib.sha256().hexdigest()
