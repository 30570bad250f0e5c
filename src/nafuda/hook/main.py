"""One run of the hook: read the payload, ask the store, print the answer.

A hook stands between the person and their client, so it always answers, in time, and exits with 0. A second
thread keeps the clock. If the work is stuck on input, a lock or the network, that thread answers in its place.
"""

from __future__ import annotations

import os
import sys
import time
from _thread import allocate_lock, start_new_thread
from typing import NoReturn

from nafuda import clients
from nafuda.base import events, jsonlite
from nafuda.base.errors import BadInput, Error, NoProject
from nafuda.base.events import Event, Reply
from nafuda.base.text import digest
from nafuda.base.variables import getenv
from nafuda.clients.protocol import Json

USAGE = f"""Usage: nafuda hook {"|".join(clients.CLIENTS)} [--via NAME] [--part N/M] < PAYLOAD"""
PAYLOAD_LIMIT = 16 * 2**20
_PARSED_AT_ONCE = 2**18  # bytes; beyond those, parsing at every brace that ends a read would take seconds
DEADLINE = 3.5  # seconds; with the start of Python on a busy machine, still within five
_STORE_TIMEOUT = 2.5
_LONGEST_PATH = 4096


def serve(argv: list[str]) -> int:
    try:
        call = Call([word for word in argv if word != "--json"])  # it prints nothing else
    except BadInput as error:
        if "--json" in argv:
            print(jsonlite.dumps(error.as_json()))
        else:
            print(f"{error}\n{USAGE}", file=sys.stderr)
        return 2
    start_new_thread(call.keep_time, ())
    try:
        reply = call.work()
    except Exception as error:
        call.fail(error)
    call.turn.acquire()
    return call.finish(reply)


class Call:
    def __init__(self, argv: list[str]) -> None:
        options = dict(zip(argv[1::2], argv[2::2], strict=False))
        part, _, parts = options.get("--part", "1/1").partition("/")
        if (
            len(argv) % 2 == 0
            or options.keys() - {"--via", "--part"}
            or not (part.isdecimal() and parts.isdecimal())
        ):
            raise BadInput("nafuda hook takes a client's name, and these options only.")
        self.name, self.client = argv[0], clients.load(argv[0])
        self.via, self.part, self.parts = options.get("--via", ""), int(part), int(parts)
        self.payload: Json = {}
        self.event: Event | None = None
        self.turn = allocate_lock()  # to answer: taken once, by one of the two threads

    def work(self) -> Reply:
        text, self.payload = _read_payload()
        if not (event := self.client.read(self.payload)):
            return Reply()
        self.event = event = _as_woken(event).replace(wiring=self.via, fingerprint=digest(text))
        if self.part > 1 or (event.kind == events.AFTER_TOOL and not event.edits):
            return Reply()
        return _ask_store(event)

    def keep_time(self) -> None:
        time.sleep(DEADLINE)
        waited_for = "The store did not answer" if self.event else "The hook's input did not end"
        self.fail(Error(f"{waited_for} within {DEADLINE} seconds."))

    def fail(self, error: Exception) -> NoReturn:
        self.turn.acquire()
        try:
            from nafuda.hook import fallback

            event = self.event or Event("", self.name, "", os.getcwd())
            self.finish(
                fallback.reply(event, error) if self.part == 1 else Reply(), isinstance(error, NoProject)
            )
        finally:
            os._exit(0)

    def finish(self, reply: Reply, outside: bool = False) -> NoReturn:
        event = self.event or Event("", self.name, "", "")
        try:
            if (limit := self.client.CONTEXT_LIMIT) and event.kind in (events.START, events.PROMPT):
                from nafuda.hook import multipart

                reply = multipart.own_part(event, reply, self.part, self.parts, limit)
            silent = outside and reply == Reply()
            if not silent and (output := self.client.write(self.payload, event, reply)):
                with open(1, "wb", closefd=False) as stdout:
                    stdout.write(_encoded(output) + b"\n")
        finally:
            os._exit(0)  # tidying the interpreter away would take a tenth of the hook's time


def _encoded(output: Json) -> bytes:
    """ASCII, unless only its escapes would take it past what clients take whole."""
    escaped = jsonlite.dumps(output).encode()
    if len(escaped) < events.MAX_HOOK_OUTPUT_BYTES:
        return escaped
    plain = jsonlite.dumps(output, escaped=False).encode("utf-8", "backslashreplace")
    return plain if len(plain) < events.MAX_HOOK_OUTPUT_BYTES else escaped


def _read_payload() -> tuple[str, Json]:
    """As UTF-8, whatever the locale. A whole object ends the input, even if the client leaves it open."""
    data = bytearray()
    while len(data) <= PAYLOAD_LIMIT:
        data += (chunk := os.read(0, 2**20))
        if chunk and (not chunk.rstrip().endswith(b"}") or len(data) > PAYLOAD_LIMIT):
            continue
        if chunk and len(data) > _PARSED_AT_ONCE and _more_is_coming():
            continue
        text = data.decode("utf-8", "replace").removeprefix("\ufeff")
        try:
            payload = jsonlite.loads(text)
        except ValueError:
            if chunk:
                continue
            payload = None
        if isinstance(payload, dict):
            return text, payload
        raise BadInput("The hook's input is not a whole JSON object.")
    raise BadInput("The hook's input is over the limit of 16 MiB.")


def _more_is_coming() -> bool:
    from select import select

    return bool(select([0], [], [], 0.1)[0])


def _as_woken(event: Event) -> Event:
    """In a run that nafuda woke, the first prompt opens with the briefing."""
    if not getenv(events.WOKEN_VARIABLE):
        return event
    if event.kind == events.START and event.source == "startup":
        return event.replace(attended=False, takes_context=False)
    briefing, found, request = event.text.partition(events.WAKE_HEADING)
    if event.kind == events.PROMPT and found:
        return event.replace(attended=False, text=_quoted_in(request) or request, briefing=briefing)
    return event.replace(attended=False)


def _quoted_in(request: str) -> str:
    """The words of the mail, which are what was asked. The rest is the same in every run."""
    return "\n".join(line[2:] for line in request.split("\n") if line.startswith("> "))


def _ask_store(event: Event) -> Reply:
    from nafuda.backend import connection
    from nafuda.base.environment import server_url
    from nafuda.git import project_keys
    from nafuda.sessions import workflows as sessions_workflows

    backend = connection.connect(cwd=event.cwd, timeout=_STORE_TIMEOUT)
    if event.wiring == "user" and server_url() and not project_keys.find_configured_root(backend.start):
        return Reply()  # the server would take any folder for the token's project, and journal its prompts
    if event.edits:
        event = event.replace(edits=_within(backend.root, event.cwd, event.edits))
    if event.kind in (events.START, events.PROMPT):
        from nafuda.hook import cache

        answer = sessions_workflows.handle_event(backend, event)
        cache.save_result(backend.root, event, answer)
        reply = answer.reply
    else:
        reply = sessions_workflows.respond(backend, event)
        if event.kind == events.BEFORE_TOOL and reply.notice:
            from nafuda.hook import cache

            reply = reply if cache.is_first(event) else Reply()  # this check leaves no record in the store
    backend.close(exiting=True)
    return reply


def _within(root: str, cwd: str, paths: tuple[str, ...]) -> tuple[str, ...]:
    """Those of the paths that are in the project, from its root, with links followed."""
    from nafuda.git.project_keys import path_within

    possible = (path for path in paths if len(path) <= _LONGEST_PATH)
    real = (os.path.realpath(os.path.join(cwd, os.path.expanduser(path))) for path in possible)
    return tuple(dict.fromkeys(filter(None, (path_within(root, path) for path in real))))
