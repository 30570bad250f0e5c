"""Showing forms, and handling their submission.

A form is a page of its own, which the script lifts into the page that asked for it. When its action is refused,
the answer is the same form again: the reason, its subject as that now is, and every word that was typed.
"""

from contextlib import suppress
from typing import Annotated, Any
from urllib.parse import parse_qsl, unquote

from fastapi import APIRouter, Depends, Request, Response
from starlette.exceptions import HTTPException

from nafuda.agents import approvals, layout
from nafuda.agents import workflows as agents_workflows
from nafuda.backend.base import Backend
from nafuda.base.errors import BadInput, Conflict, Error, NotAllowed, NotFound, StoreError
from nafuda.base.text import new_id, storable
from nafuda.review import workflows as review_workflows
from nafuda.review.editing import restore_untouched
from nafuda.review.items import ListedNote
from nafuda.review.operations import undoable
from nafuda.store.notes import VOID
from nafuda.tasks import operations as tasks
from nafuda.tasks.states import list_questions
from nafuda.web.console.actions import ACTIONS, Form, fingerprint
from nafuda.web.console.visit import PersonVisit, Visit, render
from nafuda.web.responses import status_of

router = APIRouter()

_NOTE_FORMS = ("edit", "lifetime", "move", "merge", "skill", "rule", "restore")
_TASK_FORMS = ("reply", "land", "drop")
_FORMS = (*_NOTE_FORMS, *_TASK_FORMS, "add", "passport", "send", "undo")
_MAX_BODY_BYTES = 4 * 2**20  # the largest skill, with every byte escaped
_MAX_FIELDS = 1000
_SHARED_SHELVES = ("branch", "project", "global")


async def read_form(request: Request) -> Form:
    body = bytearray()
    async for chunk in request.stream():
        body += chunk
        if len(body) > _MAX_BODY_BYTES:
            raise HTTPException(413, "The form is past the limit of 4 MiB. Send less.")
    if body.count(b"&") > _MAX_FIELDS:
        raise BadInput(f"The form is past the limit of {_MAX_FIELDS:,} fields. Choose fewer.")
    return _parse_form(body.decode("utf-8", "replace"))


def _parse_form(encoded: str) -> Form:
    """Parse a form. A text that could not be shown as it is has its exact value beside it, in NAME.exact."""
    fields = [(name, storable(value).replace("\r\n", "\n")) for name, value in parse_qsl(encoded, True)]
    exact = {name: storable(unquote(value)) for name, value in fields if name.endswith(".exact")}
    return Form([(name, restore_untouched(exact.get(f"{name}.exact", ""), value)) for name, value in fields])


@router.get("/do/{name}")
def show_form(visit: PersonVisit, name: str) -> Response:
    if name not in _FORMS:
        raise HTTPException(404)
    if visit.outline.is_read_only:
        raise NotAllowed("Your token is read-only. To change anything, use one made without --read-only.")
    form = _parse_form(visit.request.url.query)
    return visit.page(f"forms/{name}", **_blank_values(name, form) | _subject_values(visit, name, form))


@router.post("/do/{name}")
def submit_form(request: Request, name: str, form: Annotated[Form, Depends(read_form)]) -> Response:
    if name not in ACTIONS:
        raise HTTPException(404)
    visit = Visit(request)
    try:
        visit.require_person()
        outcome = ACTIONS[name](visit, form)
    except Error as error:
        if name not in _FORMS or (name == "undo" and not isinstance(error, Conflict)):
            raise
        return _redisplay(visit, name, form, error)
    return visit.redirect(
        form["back"] if outcome.page is None else outcome.page, outcome.notice, outcome.undo
    )


def _redisplay(visit: Visit, name: str, form: Form, error: Error) -> Response:
    """Show a refused form again, with the error and what was typed."""
    shown = _blank_values(name, form) | {"error": str(error)}
    if not isinstance(error, StoreError):
        with suppress(Error):  # whatever else is wrong, the text goes back
            shown |= _subject_values(visit, name, form)
    return render(visit.request, f"forms/{name}", status_of(error), **shown)


def _blank_values(name: str, form: Form) -> dict[str, Any]:
    """Return what a form shows when nothing can be looked up."""
    return {
        **dict.fromkeys(
            (
                "error",
                "entry",
                "current_text",
                "approved",
                "changed",
                "task",
                "question",
                "holder",
                "undoable",
            )
        ),
        "action": name,
        "form": form,
        "ref": form["ref"],
        "stamp": form["stamp"],
        "others": [],
        "changed_others": [],
        "chosen": form.getlist("other"),
        "once": form["once"] or new_id("w"),
    }


def _subject_values(visit: Visit, name: str, form: Form) -> dict[str, Any]:
    """Look up the form's subject. `changed` says that the person saw another version of it."""
    if name == "passport":
        return _passport_values(visit.backend, form)
    if name == "undo":
        return {"undoable": undoable(visit.backend, form["id"] or None)}
    if name in _TASK_FORMS:
        details = tasks.show(visit.backend, form["id"])
        return {"task": details.task, "question": next(reversed(list_questions(details.messages)), None)}
    if name not in _NOTE_FORMS:
        return {}
    ref = form["ref"]
    if name == "edit" and ref.startswith(layout.FOLDER):
        skills = [
            item.skill for item in visit.queue() if item.skill and item.skill.path == ref.rpartition("@")[0]
        ]
        if not skills:
            raise Conflict("That skill has left the queue since it was shown. Look at the queue again.")
        return {"current_text": skills[0].text, "ref": skills[0].ref, "changed": skills[0].ref != ref}
    if name in ("edit", "restore") and (statement := review_workflows.find_statement(visit.backend, ref)):
        return {"current_text": statement.text}
    note_id = ref.partition("@")[0]
    entry = (
        review_workflows.entry(visit.backend, note_id)
        if name == "restore"
        else _latest_entry(visit.backend, ref)
    )
    shown = {"entry": entry, "current_text": entry.note.text, "ref": entry.ref, "changed": entry.ref != ref}
    if name == "restore" or (name == "edit" and entry.note.state != VOID):
        return shown | {"holder": review_workflows.key_holder(visit.backend, entry.ref)}
    return shown | _merge_values(visit.backend, entry, form.getlist("other")) if name == "merge" else shown


def _passport_values(backend: Backend, form: Form) -> dict[str, Any]:
    text = agents_workflows.passport_text(backend, form["agent"])
    return {
        "current_text": text,
        "approved": approvals.approved_files(backend).get(layout.passport_path(form["agent"])),
        "stamp": fingerprint(text),
        "changed": form["stamp"] not in ("", fingerprint(text)),
    }


def _latest_entry(backend: Backend, ref: str) -> ListedNote:
    """Return the note that a ref names, or the one that has since superseded it."""
    entry, seen = review_workflows.entry(backend, ref.partition("@")[0]), set()
    with suppress(NotFound):
        while entry.note.state == VOID and (successor := entry.note.superseded_by) and successor not in seen:
            seen.add(successor)
            entry = review_workflows.entry(backend, successor)
    return entry


def _merge_values(backend: Backend, entry: ListedNote, refs: list[str]) -> dict[str, Any]:
    """List the notes to merge with: those chosen, then the rest that are read together with this one."""
    latest = [_latest_entry(backend, ref) for ref in refs]
    chosen = [other for other in latest if other.note.state != VOID]
    shelves = [
        shelf
        for shelf in review_workflows.shelves(backend, agent=entry.agent)
        if shelf.agent in (None, entry.agent)
    ]
    rest = [
        item.entry
        for shelf in shelves
        if shelf.name in (entry.shelf, *_SHARED_SHELVES)
        for item in shelf.items
    ]
    others = {other.ref: other for other in (*chosen, *rest) if other and other.ref != entry.ref}
    return {
        "others": list(others.values()),
        "chosen": [other.ref for other in chosen],
        "changed_others": [other for other in latest if other.ref not in refs],
    }
