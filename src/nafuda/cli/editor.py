"""Running the person's editor, and `nafuda edit`'s drafts: a file stays until its changes are in the store."""

import json
import os
import shutil
import subprocess
import sys
import time
from pathlib import Path

import click

from nafuda.agents import approvals
from nafuda.backend.base import Backend
from nafuda.base.errors import BadInput, Conflict, Error
from nafuda.base.files import read_text, write_atomically
from nafuda.base.home import private_folder
from nafuda.base.text import clip, new_id, one_line
from nafuda.cli import output
from nafuda.review import operations as review
from nafuda.review import sheet
from nafuda.review.items import Done
from nafuda.review.reconciling import Clash
from nafuda.review.sheet import Sheet, Shown


def command() -> str:
    chosen = os.environ.get("VISUAL") or os.environ.get("EDITOR")
    usual = (name for name in ("sensible-editor", "nano", "vi") if output.can_ask() and shutil.which(name))
    if not (editor := chosen or next(usual, None)):
        raise BadInput(
            "There is no editor to open. Set $EDITOR to one, or to a script that changes its file."
        )
    return editor


def run(file: Path) -> str:
    """Open the file in the editor, and give its text afterwards."""
    editor = command()
    # As in git, the variable may hold arguments; a bare path may also hold spaces.
    program = [editor] if os.path.isfile(editor) else ["sh", "-c", f'{editor} "$@"', editor]
    try:
        code = subprocess.call([*program, str(file)], stdout=2 if output.wants_json() else None)
    except KeyboardInterrupt:
        raise Error("The editor was interrupted, so nothing was changed.") from None
    except OSError as error:
        raise Error(f"The editor {editor} cannot be run: {error.strerror}. Check $EDITOR.") from None
    if code:
        raise Error(f"The editor ({editor}) ended with status {code}, so nothing was changed.")
    return read_text(file, sheet.LARGEST, "The edited file")


def new_draft(name: str, text: str) -> Path:
    file = Path(private_folder("drafts"), f"{name}-{time.strftime('%Y%m%d-%H%M%S')}-{new_id('')[:4]}.md")
    write_atomically(file, text)
    return file


def edit_shelves(backend: Backend, *, resume: bool) -> Done | None:
    approvals.confirm_person(backend)
    command()
    name = f"shelves-{sheet.words_of(approvals.project_id(backend))[:8]}"
    if resume:
        file, opened, overruled = _latest_draft(name)
    else:
        opened, overruled = review.open_sheet(backend), []
        file = new_draft(name, opened.text)
    while True:
        _keep_base(file, opened, overruled)
        try:
            done = _save(backend, opened, run(file), overruled)
        except Error as error:
            if not resume and (not file.exists() or file.read_bytes() == opened.text.encode()):
                _discard(file)
                raise
            _keep_base(file, opened, overruled)
            if _tries_again(error):
                continue
            error.args = (f"{error} What you typed is in {file}; `nafuda edit --resume` opens it again.",)
            error.draft = str(file)  # type: ignore[attr-defined]
            raise
        _discard(file)
        return done


def _save(backend: Backend, opened: Sheet, text: str, overruled: list[str]) -> Done | None:
    if not text.strip():
        return None
    saved = review.save_sheet(backend, opened.replace(text=""), text, overruled)
    if saved.clashes:
        overruled += [clash.stamp for clash in saved.clashes]
        told = " ".join(map(_told, saved.clashes))
        raise Conflict(
            f"Nothing was saved. While you were editing: {told} Save again, and your version wins."
        )
    return saved.done


def _told(clash: Clash) -> str:
    if not clash.theirs:
        return f"{clash.key} left its shelf."
    return f"{clash.key} became “{clip(one_line(clash.theirs.text), 500)}”, by {clash.theirs.written_by}."


def _tries_again(error: Error) -> bool:
    if not (output.can_ask() and sys.stderr.isatty()):
        return False
    output.warn(str(error))
    try:
        return click.confirm("Open the file again?", default=True)
    except click.Abort:
        return False


def _keep_base(file: Path, opened: Sheet, overruled: list[str]) -> None:
    base = {
        "places": opened.places,
        "shown": [shown.fields() for shown in opened.shown],
        "overruled": overruled,
    }
    write_atomically(file.with_suffix(".json"), json.dumps(base))


def _latest_draft(name: str) -> tuple[Path, Sheet, list[str]]:
    folder = Path(private_folder("drafts"))
    drafts = [file for file in folder.glob(f"{name}-*.md") if file.with_suffix(".json").exists()]
    if not drafts:
        raise BadInput("This project has no unsaved edit. Run `nafuda edit` to begin one.")
    file = max(drafts, key=lambda draft: draft.with_suffix(".json").stat().st_mtime_ns)
    try:
        base = json.loads(file.with_suffix(".json").read_bytes())
        return file, Sheet("", base["places"], [Shown(**shown) for shown in base["shown"]]), base["overruled"]
    except (ValueError, KeyError, TypeError):
        raise BadInput(
            f"The record beside {file} is damaged. Copy your text into a new `nafuda edit`."
        ) from None


def _discard(file: Path) -> None:
    file.unlink(missing_ok=True)
    file.with_suffix(".json").unlink(missing_ok=True)
