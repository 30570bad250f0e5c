"""Answering a hook in its own process.

A hook stands between the person and their client, so it always answers, in time, and exits with 0. If the work is
stuck on a lock or the network at the deadline, a timer answers in its place.
"""

import json
import os
import sys
import threading
from contextlib import suppress
from typing import NoReturn

from nafuda.base.errors import BadInput, Error, StoreBusy
from nafuda.base.events import Reply
from nafuda.hook import warm
from nafuda.hook.handler import TIMED_OUT, USAGE, Handler, parse_payload
from nafuda.hook.request import DEADLINE_SECONDS, Request

_LINGER_SECONDS = 0.5  # past its own deadline, for the sake of other hooks


def serve(request: Request) -> int:
    """Answer the request and exit. It returns, with 2, only if the arguments are wrong."""
    try:
        handler = Handler(request)
    except BadInput as error:
        if "--json" in request.argv:
            print(json.dumps(error.as_json(), separators=(",", ":")))
        else:
            print(f"{error}\n{USAGE}", file=sys.stderr)
        return 2
    return _answer(request, handler)


def _answer(request: Request, handler: Handler) -> NoReturn:
    answering = threading.Lock()  # taken once, by whichever thread is first

    def finish(outcome: Reply | Exception) -> NoReturn:
        answering.acquire()
        try:
            request.write_output(handler.render(outcome))
            _serve_queue(request)
        finally:
            os._exit(0)  # the other thread may be stuck

    if not read_payload(request):
        finish(Error(f"The hook's input did not end within {DEADLINE_SECONDS} seconds."))
    if request.seconds_left():  # otherwise `run` gives up at once
        threading.Timer(request.seconds_left(), finish, [StoreBusy(TIMED_OUT)]).start()
    finish(handler.run())


def _serve_queue(request: Request) -> None:
    """Answer the hooks that started while this one was loading. See `warm`."""
    if request.queue and (waiting := warm.close_queue(*request.queue)) and request.seconds_left():
        from nafuda.hook import warm_server  # most hooks are alone

        warm_server.serve_queue(waiting, request.queue[0], request.deadline + _LINGER_SECONDS)


def read_payload(request: Request) -> bool:
    """Read until the input ends or is a whole object, since a client may leave it open. False means too late."""
    request.read_input()
    while not request.input_ended:
        with suppress(BadInput):
            parse_payload(request.payload)
            return True
        if not request.seconds_left():
            return False
        request.read_input()
    return True
