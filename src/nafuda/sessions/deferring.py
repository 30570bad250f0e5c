"""Keeping the events that the store cannot take now, and recording them later, in order and once.

A project has one queue in `base/spool.py` for each store and each identity that it is reached under. Whatever next
uses the store drains it. An entry is removed only after its commit, and a session remembers the ids of its latest
events, so one that is sent again after a kill changes nothing. A session's events wait behind its earlier ones.
"""

import time
from contextlib import AbstractContextManager, suppress
from weakref import WeakKeyDictionary

from nafuda.backend.base import Backend
from nafuda.backend.connection import connect
from nafuda.backend.operation import Operation
from nafuda.base import clock, events, log, spool
from nafuda.base.environment import CallerHints, server_url
from nafuda.base.errors import Error, IdentityUnclear, NoProject, StoreBusy, StoreError
from nafuda.base.events import Event
from nafuda.base.record import Record
from nafuda.base.text import digest, strip_ansi
from nafuda.base.variables import getenv
from nafuda.git import project_keys
from nafuda.git.checkout import Checkout
from nafuda.sessions.given import Circumstances, Given

MAX_TEXT_CHARS = 24_000  # as much as is masked of a turn; the store may be on a server
# How long an operation waits for the write lock on behalf of earlier events. A write would wait for it anyway.
_READ_WAIT_SECONDS, _WRITE_WAIT_SECONDS = 0.8, 10.0
_REFUSAL_SECONDS = 0.7  # a failure that takes longer is a timeout, which the next event would meet too
_RETRY_SECONDS = 5.0  # before a backend's reads wait again, since one command makes many

_last_waited = WeakKeyDictionary[Backend, float]()  # when each last waited in vain


class Deferred(Record):
    """An event that is still to be recorded."""

    event: Event
    hints: CallerHints
    circumstances: Circumstances
    given: Given
    agent: str | None  # the name of the one that its session was bound to, if the store could be read


def keep(backend: Backend, event: Event, given: Given, agent: str | None) -> None:
    """Put the event in the queue, with its secrets masked. Raise OSError if the disk will not take it."""
    from nafuda.backend import codec  # a hook that can write needs neither
    from nafuda.base.secrets import mask_and_elide

    event = event.replace(
        call=None, text=event.text and mask_and_elide(strip_ansi(event.text), MAX_TEXT_CHARS)
    )
    entry = Deferred(event, backend.hints, describe(backend, event), given, agent)
    spool.append(_queue(backend), digest(event.session), codec.encode(entry))


def describe(backend: Backend, event: Event) -> Circumstances:
    """Return the caller's circumstances now."""
    checkout = Checkout(root := project_keys.default_root(backend.start))
    marker = checkout.mark_branch() if event.kind in (events.TURN_END, events.SUMMARY) else ""
    return Circumstances(clock.now(), backend.relative_folder(root), checkout.branch(), marker)


def list_pending(backend: Backend, session: str) -> list[Deferred]:
    """Return the session's events that are in the queue, oldest first."""
    names = spool.names() and spool.names(_queue(backend), digest(session))
    return [entry for name in names if (entry := _load(backend, name))]


def lock_session(session: str, timeout: float) -> AbstractContextManager[bool]:
    """Have a session's hooks defer one at a time, so that each sees what the others gave."""
    return spool.lock(digest(session)[:2], timeout)  # sessions share 256 files, which need no clearing up


def drain(backend: Backend, *, wait: float = 0, seconds: float = float("inf")) -> StoreError | None:
    """Record the events in the queue, for up to so many `seconds`. Raise StoreError if the store is busy or silent.

    An event that it refuses at once holds up only its own session, and the refusal is returned. If another process is
    draining, `wait` is how long that may go without progress.
    """
    if not spool.names():
        return None
    queue, deadline = _queue(backend), time.monotonic() + seconds
    names = spool.names(queue)
    while names:
        with spool.lock(queue, wait) as is_my_turn:
            if is_my_turn:
                return _record_all(backend, names, deadline)
        left = sorted({*names} & {*spool.names(queue)})
        names = left if wait and left != names and time.monotonic() < deadline else []
    return None


def try_drain(folder: str, wait: float = _READ_WAIT_SECONDS) -> None:
    """Drain the queue of the project around a folder, as far as the store allows, on a connection of its own."""
    with suppress(Error), connect(folder, cwd=folder, timeout=wait) as backend:
        drain(backend, wait=wait)


def catch_up(backend: Backend, operation: Operation) -> Backend:
    """Drain the queue before an operation, and return the backend to run it on. This is a `Backend.prepare`.

    If the start of the caller's session is still in the queue, the backend names the agent that it was briefed as.
    """
    if not (spool.names() and spool.names(_queue(backend))):
        return backend
    if operation.writes or time.monotonic() - _last_waited.get(backend, -_RETRY_SECONDS) >= _RETRY_SECONDS:
        try_drain(backend.start, _WRITE_WAIT_SECONDS if operation.writes else _READ_WAIT_SECONDS)
        if spool.names(_queue(backend)):
            _last_waited[backend] = time.monotonic()
    pending = (entry for session in backend.hints.sessions for entry in list_pending(backend, session))
    if not (bound := {entry.agent for entry in pending if entry.agent}):
        return backend
    named = backend.hints.named or min(bound)
    if bound != {named.removeprefix("@").lower()}:
        raise IdentityUnclear(
            f"This session began as {min(bound)}, but its environment also names another agent. "
            "Start a new session with `nafuda run AGENT`."
        )
    return backend.with_hints(backend.hints.replace(named=named))


def _record_all(backend: Backend, names: list[str], deadline: float) -> StoreError | None:
    refusal = None
    while names and (began := time.monotonic()) < deadline:
        try:
            _record(backend, name := names.pop(0))
        except StoreError as error:
            if isinstance(error, StoreBusy) or time.monotonic() - began > _REFUSAL_SECONDS:
                raise
            refusal, names = error, [each for each in names if spool.tag_of(each) != spool.tag_of(name)]
    return refusal


def _record(backend: Backend, name: str) -> None:
    """Record an entry and remove it. One that can never be recorded is logged, and does not hold up the rest."""
    from nafuda.sessions import operations  # slow, and most commands find the queue empty

    try:
        if entry := _load(backend, name):
            operations.record(backend.with_hints(entry.hints), entry.event, entry.circumstances, entry.given)
    except (StoreError, NoProject):
        raise
    except Exception as error:
        cause = error if isinstance(error, Error) else type(error).__name__  # its text might quote the prompt
        log.warn(
            backend.start, f"An event of a session was kept for later, and could not be recorded: {cause}"
        )
    try:
        spool.remove(name)
    except OSError as error:
        raise StoreError(f"A recorded event cannot be removed from nafuda's spool: {error}") from None


def _load(backend: Backend, name: str) -> Deferred | None:
    from nafuda.backend import codec

    try:
        entry = codec.decode(spool.read(name), Deferred)
    except (OSError, ValueError):
        log.warn(backend.start, f"An event of a session was kept for later, and its file {name} is damaged.")
        return None
    return entry if isinstance(entry, Deferred) else None


def _queue(backend: Backend) -> str:
    # The last key is the one that worktrees share, so an event outlasts the worktree that it happened in.
    root = project_keys.default_root(backend.start)
    project = project_keys.keys(root)[-1], project_keys.configured_id(root) or project_keys.stamped_key(root)
    store = ("NAFUDA_URL", "NAFUDA_TOKEN") if server_url() else ("NAFUDA_DATABASE_URL", "NAFUDA_OWNER")
    return digest(" ".join([*project, *(getenv(name).strip() for name in store)]))
