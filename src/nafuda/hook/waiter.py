"""The hook that a client runs in the background after a turn, to wait for the answers to what the session delegated.

It ends at once if there is nothing to wait for, and otherwise with its nudge, its successor or its client.
"""

import os
import select
import subprocess
import sys
import time
from contextlib import suppress

from nafuda import clients
from nafuda.backend.base import Backend
from nafuda.backend.connection import connect
from nafuda.base import events
from nafuda.base.environment import server_url
from nafuda.base.errors import Error, StoreError
from nafuda.base.events import Event
from nafuda.base.text import new_id
from nafuda.base.variables import getenv
from nafuda.clients.common import stderr_tail
from nafuda.clients.protocol import WAIT_TIMEOUT_SECONDS
from nafuda.hook.cold import read_payload
from nafuda.hook.handler import is_foreign_folder, parse_payload
from nafuda.hook.request import Request
from nafuda.sessions import deferring, nudges, workflows

_POLL_SECONDS, _REMOTE_POLL_SECONDS = 1, 5  # a server limits each token's requests
_QUEUE_TIMEOUT_SECONDS = 30
_START_A_TURN = 2  # as an exit code, with the prompt on standard error


def serve(request: Request) -> int:
    """Wait, and return the hook's exit code. Errors are left for the turn's main hook to report."""
    parent = os.getppid()
    with suppress(Error):
        read_payload(request)
        event = clients.load(request.argv[0]).parse_event(parse_payload(request.payload)[1])
        if not event or event.in_subagent or not event.attended or getenv(events.WOKEN_VARIABLE):
            return 0
        with connect(cwd=event.cwd) as backend:
            backend.prepare = deferring.catch_up  # the turn's end may be in the queue
            in_session = workflows.in_session(backend, event)
            if not is_foreign_folder(backend, request.argv[-1].partition(":")[0]) and _wait(
                in_session, parent
            ):
                return _nudge(in_session, event)
    return 0


def _wait(backend: Backend, parent: int) -> bool:
    """Return True once a turn is to start, or False if none is."""
    waiter, is_first = new_id("w"), True
    deadline = time.monotonic() + WAIT_TIMEOUT_SECONDS
    # The client holds the other end of standard output, even if a shell stands between the two.
    hangup = select.poll()
    hangup.register(sys.stdout, 0)
    while os.getppid() == parent and time.monotonic() < deadline:
        try:
            if (action := nudges.poll(backend, waiter, is_first)) != nudges.WAIT:
                return action == nudges.NUDGE
            is_first = False
        except StoreError:
            if is_first:  # there may be nothing to wait for
                raise
            backend.close()  # the next poll connects again
        if hangup.poll(1000 * (_REMOTE_POLL_SECONDS if server_url() else _POLL_SECONDS)):
            break
    return False


def _nudge(backend: Backend, event: Event) -> int:
    if not (template := clients.load(event.client).QUEUE_COMMAND):
        print(events.NUDGE, file=sys.stderr)
        return _START_A_TURN
    command = [word.format(session=event.session, prompt=events.NUDGE) for word in template]
    try:
        done = subprocess.run(
            command,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            errors="replace",
            timeout=_QUEUE_TIMEOUT_SECONDS,
        )
        problem = stderr_tail(done.stderr, done.returncode) if done.returncode else ""
    except (OSError, subprocess.TimeoutExpired) as error:
        problem = str(error)
    if problem:
        nudges.report_failure(backend, f"It could not be started: {problem}")
    return 0
