"""Running the person's editor on a draft, and the loop of `nafuda edit`.

A draft stays on disk until its changes are in the store. Beside the draft of `nafuda edit` is a JSON file with the
base of the merge, so that --resume can save it later.
"""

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
from nafuda.review import document
from nafuda.review import operations as review
from nafuda.review.document import RenderedNote, ShelfDocument
from nafuda.review.document_merge import EditConflict
from nafuda.review.items import ActionResult


def find_editor() -> str:
    """Return the editor's command, or raise BadInput if there is none."""
    editor = os.environ.get("VISUAL") or os.environ.get("EDITOR")
    if not editor and output.is_interactive():
        editor = next(filter(shutil.which, ("sensible-editor", "nano", "vi")), None)
    if not editor:
        raise BadInput(
            "There is no editor to open. Set $EDITOR to one, or to a script that changes its file."
        )
    return editor


def edit_file(draft: Path) -> str:
    """Open the draft in the editor, and return its text afterwards."""
    editor = find_editor()
    # As in git, the variable may hold arguments; a bare path may also hold spaces.
    program = [editor] if os.path.isfile(editor) else ["sh", "-c", f'{editor} "$@"', editor]
    try:
        code = subprocess.call([*program, str(draft)], stdout=2 if output.wants_json() else None)
    except KeyboardInterrupt:
        raise Error("The editor was interrupted, so nothing was changed.") from None
    except OSError as error:
        raise Error(f"The editor {editor} cannot be run: {error.strerror}. Check $EDITOR.") from None
    if code:
        raise Error(f"The editor ({editor}) ended with status {code}, so nothing was changed.")
    return read_text(draft, document.MAX_DOCUMENT_BYTES, "The edited file")


def create_draft(name: str, text: str) -> Path:
    """Write the text to a new file in the user's private folder of drafts."""
    draft = Path(private_folder("drafts"), f"{name}-{time.strftime('%Y%m%d-%H%M%S')}-{new_id('')[:4]}.md")
    write_atomically(draft, text)
    return draft


def edit_shelves(backend: Backend, *, resume: bool) -> ActionResult | None:
    """Edit the caller's shelves until they are saved or the person stops. Return None if nothing changed."""
    approvals.confirm_person(backend)
    find_editor()
    name = f"shelves-{document.text_fingerprint(approvals.project_id(backend))[:8]}"
    if resume:
        draft, opened, overruled = _load_latest_draft(name)
    else:
        opened, overruled = review.open_document(backend), []
        draft = create_draft(name, opened.text)
    while True:
        _write_base(draft, opened, overruled)
        try:
            result = _save(backend, opened, edit_file(draft), overruled)
        except Error as error:
            if not resume and (not draft.exists() or draft.read_bytes() == opened.text.encode()):
                _discard(draft)
                raise
            _write_base(draft, opened, overruled)
            if _offer_retry(error):
                continue
            error.args = (f"{error} What you typed is in {draft}; `nafuda edit --resume` opens it again.",)
            error.draft = str(draft)  # type: ignore[attr-defined]  # a field of the error's JSON
            raise
        _discard(draft)
        return result


def _save(backend: Backend, opened: ShelfDocument, text: str, overruled: list[str]) -> ActionResult | None:
    """Save the text. Conflicts are raised, and added to `overruled` so that the next save wins them."""
    if not text.strip():
        return None
    saved = review.save_document(backend, opened.replace(text=""), text, overruled)
    if saved.clashes:
        overruled += [conflict.stamp for conflict in saved.clashes]
        conflicts = " ".join(map(_describe_conflict, saved.clashes))
        raise Conflict(
            f"Nothing was saved. While you were editing: {conflicts} Save again, and your version wins."
        )
    return saved.done


def _describe_conflict(conflict: EditConflict) -> str:
    if not conflict.theirs:
        return f"{conflict.key} left its shelf."
    text = clip(one_line(conflict.theirs.text), 500)
    return f"{conflict.key} became “{text}”, by {conflict.theirs.written_by}."


def _offer_retry(error: Error) -> bool:
    if not (output.is_interactive() and sys.stderr.isatty()):
        return False
    output.warn(str(error))
    try:
        return click.confirm("Open the file again?", default=True)
    except click.Abort:
        return False


def _write_base(draft: Path, opened: ShelfDocument, overruled: list[str]) -> None:
    base = {
        "places": opened.places,
        "shown": [shown.fields() for shown in opened.shown],
        "overruled": overruled,
    }
    write_atomically(draft.with_suffix(".json"), json.dumps(base))


def _load_latest_draft(name: str) -> tuple[Path, ShelfDocument, list[str]]:
    folder = Path(private_folder("drafts"))
    drafts = [draft for draft in folder.glob(f"{name}-*.md") if draft.with_suffix(".json").exists()]
    if not drafts:
        raise BadInput("This project has no unsaved edit. Run `nafuda edit` to begin one.")
    draft = max(drafts, key=lambda draft: draft.with_suffix(".json").stat().st_mtime_ns)
    try:
        base = json.loads(draft.with_suffix(".json").read_bytes())
        shown = [RenderedNote(**fields) for fields in base["shown"]]
        return draft, ShelfDocument("", base["places"], shown), base["overruled"]
    except (ValueError, KeyError, TypeError):
        raise BadInput(
            f"The record beside {draft} is damaged. Copy your text into a new `nafuda edit`."
        ) from None


def _discard(draft: Path) -> None:
    draft.unlink(missing_ok=True)
    draft.with_suffix(".json").unlink(missing_ok=True)
