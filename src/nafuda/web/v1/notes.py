"""Routes on notes."""

from typing import Annotated

from fastapi import Path, Query, Response

from nafuda.memory import operations as memory
from nafuda.memory.writing import NewNote
from nafuda.review import operations as review
from nafuda.store.notes import LIVE, WITHHELD
from nafuda.web.responses import reply
from nafuda.web.v1 import schemas
from nafuda.web.v1.dependencies import Reader, Writer, router_for

router = router_for("notes")
_Name = Annotated[str, Path(description="A note's id, or its key.", examples=["money"])]
_At = Annotated[schemas.Address | None, Query(description="Settles a key that several addresses have.")]
_NOTE_PATH = "/notes/{note:path}"  # a key may hold a slash


@router.get("/notes", response_model=list[schemas.Note])
def list_notes(
    backend: Reader, all: Annotated[bool, Query(description="Every state and branch.")] = False
) -> Response:
    """The live notes, oldest first."""
    return reply(memory.list_notes(backend, everything=all))


@router.post("/notes", response_model=schemas.WrittenNote, status_code=201)
def remember(backend: Writer, note: schemas.NewNote) -> Response:
    """Write a note. A full shelf refuses it, except that a service's own oldest notes make room."""
    return reply(memory.remember(backend, NewNote(**{**dict(note), "replaces": tuple(note.replaces)})), 201)


@router.get("/recall", response_model=list[schemas.Note])
def recall(
    backend: Reader,
    query: Annotated[str, Query(examples=["how is money stored"])],
    limit: Annotated[int, Query(ge=1, le=memory.MAX_RESULTS)] = 10,
    history: Annotated[bool, Query(description="Void and withheld notes too.")] = False,
) -> Response:
    """Search the live and archived notes. The best comes first."""
    return reply(memory.recall(backend, query, limit=limit, history=history, bounded=False))


@router.get(f"{_NOTE_PATH}/history", response_model=list[schemas.Note])
def get_history(backend: Reader, note: _Name, at: _At = None) -> Response:
    """Every version of a key, oldest first."""
    return reply(memory.history(backend, note, at=at))


@router.post(f"{_NOTE_PATH}/keep", response_model=schemas.Note)
def keep(backend: Writer, note: _Name, at: _At = None) -> Response:
    """Confirm that a note still holds, which renews its lease."""
    return reply(review.keep_note(backend, note, at=at))


@router.post(f"{_NOTE_PATH}/restore", response_model=schemas.Note)
def restore(backend: Writer, note: _Name, at: _At = None) -> Response:
    """Make an archived or void note live again."""
    return reply(memory.restore(backend, note, at=at))


@router.post(f"{_NOTE_PATH}/erase", response_model=schemas.Erased)
def erase(backend: Writer, note: _Name, at: _At = None) -> Response:
    """Remove every version of a key for good, or the one note that an id names. For a person's token only."""
    return reply(memory.erase(backend, note, at=at))


@router.get(_NOTE_PATH, response_model=schemas.Note)
def get_note(backend: Reader, note: _Name, at: _At = None) -> Response:
    """The note with this id; or for a key, its live note, or else its newest."""
    versions = memory.history(backend, note, at=at)
    return reply(max(reversed(versions), key=lambda each: (each.id == note, each.state in (LIVE, WITHHELD))))


@router.delete(_NOTE_PATH, response_model=schemas.Note)
def forget(backend: Writer, note: _Name, at: _At = None) -> Response:
    """Make a note void. It can be restored. By id, this cannot end a version that the caller has not read."""
    return reply(memory.forget(backend, note, at=at))
