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

from nafuda.base.errors import BadInput, Error
from nafuda.base.events import Reply
from nafuda.hook.handler import USAGE, Handler, parse_payload
from nafuda.hook.request import DEADLINE_SECONDS, Request

_NO_ANSWER = f"The store did not answer within {DEADLINE_SECONDS} seconds."


def serve(request: Request) -> int:
    """Answer the request and exit. It returns, with 2, only if the arguments are wrong."""
    try:
        handler = Handler(request, exiting=True)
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
        finally:
            os._exit(0)  # the other thread may be stuck

    try:
        _read_payload(request)
        handler.parse()
        if not request.seconds_left():  # a warm process is still at work on it
            raise Error(_NO_ANSWER)
        threading.Timer(request.seconds_left(), finish, [Error(_NO_ANSWER)]).start()
        reply = handler.handle()
    except Exception as error:
        finish(error)
    finish(reply)


def _read_payload(request: Request) -> None:
    """Read until the input ends or is a whole JSON object, since a client may leave it open."""
    request.read_input()
    while not request.input_ended:
        with suppress(BadInput):
            parse_payload(request.payload)
            return
        if not request.seconds_left():
            raise Error(f"The hook's input did not end within {DEADLINE_SECONDS} seconds.")
        request.read_input()
