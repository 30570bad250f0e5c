"""From a hook's payload to its output. The same code runs in the hook's own process and in a warm one."""

import json
from contextlib import suppress
from typing import TYPE_CHECKING

from nafuda import clients
from nafuda.backend.base import Backend
from nafuda.backend.connection import connect
from nafuda.base import events
from nafuda.base.environment import server_url
from nafuda.base.errors import BadInput, NoProject, StoreBusy
from nafuda.base.events import Event, Reply
from nafuda.base.text import digest, new_id
from nafuda.base.variables import getcwd, getenv
from nafuda.clients.common import compact_json, upgrade_advice
from nafuda.clients.protocol import MAIL_JOB, Json
from nafuda.git import project_keys
from nafuda.hook import cache, fallback, multipart
from nafuda.hook.request import DEADLINE_SECONDS, MAX_PAYLOAD_BYTES, Request
from nafuda.sessions import workflows

if TYPE_CHECKING:
    from nafuda.store.connection_cache import ConnectionCache

USAGE = f"""Usage: nafuda hook {"|".join(clients.CLIENTS)} [--via NAME] [--part N/M] < PAYLOAD"""
TIMED_OUT = f"The store did not answer within {DEADLINE_SECONDS} seconds."
_LOCK_TIMEOUT, _SERVER_WRITE_TIMEOUT = 0.8, 1.2  # seconds, after which a write is kept for later
_SERVER_TIMEOUT = 2.5


class Handler:
    """Handles one request, in two steps: `run`, and then `render` with its outcome."""

    def __init__(self, request: Request, connections: "ConnectionCache | None" = None) -> None:
        """Read the arguments, or raise BadInput. Without `connections`, the process must end with this request."""
        argv = [word for word in request.argv if word != "--json"]  # the output is JSON in any case
        options = dict(zip(argv[1::2], argv[2::2], strict=False))
        part, _, parts = options.pop("--part", "1/1").partition("/")
        self._wiring, _, self._job = options.pop("--via", "").partition(":")
        if len(argv) % 2 == 0 or options or not (part.isdecimal() and parts.isdecimal()):
            raise BadInput("nafuda hook takes a client's name, and these options only.")
        self.part, self._parts = int(part), int(parts)
        self._request, self._connections = request, connections
        self._client_name, self._client = argv[0], clients.load(argv[0])
        self._payload: Json = {}
        self._event: Event | None = None

    def run(self) -> Reply | Exception:
        """Return the reply to the payload, or the error that prevented one."""
        try:
            self._parse()
            return self._handle()
        except Exception as error:
            return error

    def _parse(self) -> None:
        text, self._payload = parse_payload(self._request.payload)
        if event := self._client.parse_event(self._payload):
            self._event = _clean(event).replace(
                wiring=self._wiring, fingerprint=digest(text), id=self._request.id or new_id("e")
            )

    def _handle(self) -> Reply:
        event = self._event
        if (
            not event or self.part > 1 or (self._job == MAIL_JOB and event.edits)
        ):  # an edit has a hook of its own
            return Reply()
        self._require_wanted()  # a warm process may have used up the time
        timeout = _SERVER_TIMEOUT if server_url() else _LOCK_TIMEOUT
        backend = connect(cwd=event.cwd, timeout=timeout, cache=self._connections)
        backend.before_commit, backend.write_timeout = self._require_wanted, _SERVER_WRITE_TIMEOUT
        try:
            return _respond(backend, event)
        finally:
            backend.close(exiting=not self._connections)

    def render(self, outcome: Reply | Exception) -> bytes:
        """Return what the hook prints for a reply, or for an error."""
        event = self._event or Event("", self._client_name, "", getcwd())
        if isinstance(outcome, Reply):
            reply = outcome
        elif self.part == 1:
            reply = fallback.reply(event, outcome)
        else:
            reply = Reply()
        if (limit := self._client.CONTEXT_LIMIT) and event.kind in events.BRIEFING_EVENTS:
            reply = multipart.select_part(event, reply, self.part, self._parts, limit, self._request.pid)
        if isinstance(outcome, NoProject) and reply == Reply():
            return b""
        output = self._client.render_reply(self._payload, event, reply)
        return _encode(output) + b"\n" if output else b""

    def _require_wanted(self) -> None:
        """Nothing may be recorded as injected unless the hook can still print it."""
        if self._request.is_abandoned():
            raise StoreBusy(TIMED_OUT)


def parse_payload(data: bytearray) -> tuple[str, Json]:
    """Return the payload's text and its object. It is UTF-8, whatever the locale."""
    if len(data) > MAX_PAYLOAD_BYTES:
        raise BadInput("The hook's input is over the limit of 16 MiB.")
    text = data.decode("utf-8-sig", "replace").strip()
    with suppress(ValueError, RecursionError):
        if isinstance(payload := json.loads(text), dict):
            return text, payload
    raise BadInput("The hook's input is not a whole JSON object.")


def _clean(event: Event) -> Event:
    """Return the event without the text that the client, or nafuda, has injected."""
    is_woken = bool(getenv(events.WOKEN_VARIABLE))
    if is_woken:
        # Its first prompt is the briefing and then the mail.
        is_first = event.kind == events.START and event.source in ("startup", "resume")
        event = event.replace(attended=False, takes_context=event.takes_context and not is_first)
    if not (event.summary or event.kind in (events.PROMPT, events.SUMMARY)):
        return event
    from nafuda.clients import prompts  # not needed at session start

    if is_woken and event.kind == events.PROMPT and (parts := prompts.split_woken(event.text)):
        return event.replace(briefing=parts[0], text=parts[1])
    return prompts.without_injected(event)


def is_foreign_folder(backend: Backend, wiring: str) -> bool:
    """Return whether the user's own wiring runs outside a project, which a server would take for the token's."""
    return wiring == "user" and bool(server_url()) and not project_keys.find_configured_root(backend.start)


def _respond(backend: Backend, event: Event) -> Reply:
    if is_foreign_folder(backend, event.wiring):
        return Reply()
    backend = workflows.in_session(backend, event)
    if event.edits:
        event = workflows.with_project_paths(backend.root, event)
    if event.kind in events.BRIEFING_EVENTS:
        result = workflows.handle_event(backend, event, lambda: _list_client_skills(event))
        cache.save_result(backend.root, event, result)
        return result.reply.extend(notice=_upgrade_notice(backend.root, event) if result.agent else "")
    reply = workflows.respond(backend, event)
    # The check before a tool leaves no record in the store, so a second wiring is recognised here.
    is_duplicate = event.kind == events.BEFORE_TOOL and reply.notice and not cache.is_first_report(event)
    if is_duplicate:  # mail and rules are given only once, to whichever came first
        return Reply(context=reply.context.removeprefix(reply.notice))
    return reply


def _list_client_skills(event: Event) -> list[str]:
    from nafuda.clients import loading  # few prompts need it

    return loading.list_skills(event.client, event.cwd, woken=bool(getenv(events.WOKEN_VARIABLE)))


def _upgrade_notice(root: str, event: Event) -> str:
    """Return a line for a session's start if a feature needs `init` again. `approve` and `doctor` go on saying so."""
    is_wired_for_run = event.wiring == "run" or getenv(events.WIRED_VARIABLE) or getenv(events.WOKEN_VARIABLE)
    if event.source != "startup" or is_wired_for_run:
        return ""
    advice = upgrade_advice(event.client, clients.load(event.client), root)
    return f"nafuda: {advice}" if advice and cache.is_recent_advice(root, advice) else ""


def _encode(output: Json) -> bytes:
    """Return the JSON as ASCII, unless only its escapes would take it past what clients take whole."""
    escaped = compact_json(output).encode()
    if len(escaped) < events.MAX_HOOK_OUTPUT_BYTES:
        return escaped
    plain = compact_json(output, ensure_ascii=False).encode("utf-8", "backslashreplace")
    return plain if len(plain) < events.MAX_HOOK_OUTPUT_BYTES else escaped
