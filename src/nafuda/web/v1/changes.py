"""The notes as they change: by the page, or as server-sent events.

The store is the only record of changes, so a stream sees what other servers and local commands write, and can
be resumed on any server. All of a server's streams share one poll of the store's counter.
"""

import time
from collections.abc import AsyncIterator, Callable
from typing import Annotated

import anyio
from anyio import to_thread
from fastapi import Depends, Header, Query, Request, Response
from fastapi.responses import StreamingResponse

from nafuda.backend import wire
from nafuda.backend.base import Backend
from nafuda.backend.pool import Pool
from nafuda.base.errors import Error
from nafuda.memory import operations as memory
from nafuda.memory.operations import MAX_CHANGES, Changes
from nafuda.store.notes import latest_change
from nafuda.web.responses import reply
from nafuda.web.v1 import schemas
from nafuda.web.v1.dependencies import Reader, router_for

_POLL_SECONDS = 0.2
_MAX_QUIET_SECONDS = 5  # then a stream checks its token, expires the notes that are due, and sends a comment

router = router_for("changes")
_After = Annotated[int, Query(ge=0, description="The last cursor that was dealt with; 0 gives every note.")]


class ChangePoller:
    """Polls the store's change counter for all streams."""

    def __init__(self, pool: Pool, is_stopping: Callable[[], bool]) -> None:
        self._pool, self.is_stopping = pool, is_stopping
        self._latest, self._polled_at = 0, 0.0

    async def wait(self, seen: int) -> int:
        """Wait until the counter is no longer at `seen`, or it has been quiet for long enough. Return it."""
        with anyio.move_on_after(_MAX_QUIET_SECONDS):
            while not self.is_stopping():
                await anyio.sleep(_POLL_SECONDS)
                if time.monotonic() - self._polled_at >= _POLL_SECONDS:
                    self._polled_at = time.monotonic()
                    self._latest = await to_thread.run_sync(self._read_latest)
                if self._latest != seen:
                    break
        return self._latest

    def _read_latest(self) -> int:
        with self._pool.borrow(write=False) as db, db.transaction(write=False):
            return latest_change(db)


@router.get("/changes", response_model=schemas.Changes)
def list_changes(
    backend: Reader, after: _After = 0, limit: Annotated[int, Query(ge=1, le=MAX_CHANGES)] = MAX_CHANGES
) -> Response:
    """The notes that changed after a cursor, in order. A note that changed twice comes once, as it is now."""
    return reply(memory.list_changes(backend, after, limit=limit))


async def _count_stream(request: Request) -> AsyncIterator[None]:
    with request.app.state.limits.stream(request.state.bearer.token.id):
        yield


@router.get(
    "/changes/stream",
    dependencies=[Depends(_count_stream)],
    response_class=StreamingResponse,
    responses={
        200: {
            "description": "Events, for as long as the client listens.",
            "content": {"text/event-stream": {}},
        }
    },
)
def stream_changes(
    request: Request,
    backend: Reader,
    after: _After = 0,
    last_event_id: Annotated[int | None, Header(ge=0, description="Takes the place of `after`.")] = None,
) -> Response:
    """The same changes as server-sent events, and then each new one as it comes.

    A `note` event has the cursor as its id and the note as its data. If the token is revoked or the store fails,
    an `error` event with the usual JSON ends the stream.
    """
    first = memory.list_changes(backend, after if last_event_id is None else last_event_id)
    unbuffered = {"Cache-Control": "no-store", "X-Accel-Buffering": "no"}
    return StreamingResponse(
        _events(request.app.state.change_poller, backend, first),
        headers=unbuffered,
        media_type="text/event-stream",
    )


async def _events(poller: ChangePoller, backend: Backend, page: Changes) -> AsyncIterator[str]:
    seen = page.cursor
    try:
        while not poller.is_stopping():
            events = (
                f"id: {c.cursor}\nevent: note\ndata: {wire.dumps(c.note.as_json())}\n\n" for c in page.changes
            )
            yield "".join(events) or ": no news\n\n"
            if not page.more:
                seen = await poller.wait(seen)
            page = await to_thread.run_sync(memory.list_changes, backend, page.cursor)
    except Error as error:
        yield f"event: error\ndata: {wire.dumps(error.as_json())}\n\n"
