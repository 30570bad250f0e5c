"""Serving the provider's requests: each becomes a hook's event, or a call of one of an agent's tools."""

import os
from collections import Counter
from typing import Any

from nafuda.backend.base import Backend
from nafuda.backend.connection import connect
from nafuda.base import events
from nafuda.base.environment import CallerHints
from nafuda.base.errors import BadInput, Error
from nafuda.base.events import Event, Reply
from nafuda.base.files import read_text
from nafuda.base.record import Record
from nafuda.base.secrets import mask
from nafuda.base.text import new_id, storable
from nafuda.clients.prompts import without_injected
from nafuda.hook import cache, fallback
from nafuda.sessions import deferring
from nafuda.sessions import workflows as sessions_workflows

_TOOL_PREFIX = "nafuda_"
_STORE_TIMEOUT_SECONDS = 4.0
_MAX_SOUL_BYTES = 2**20
_HEADINGS_AFTER_PASSPORT = ("# Rules", "# Memory")
_TOOL_NOTICE = f"The `memory` tool is switched off: use {_TOOL_PREFIX}remember.\n"


class Request(Record):
    """What the provider sends. Copies of it stay in users' profiles, so keep accepting these fields."""

    kind: str  # "tools", "call", or that of an event
    home: str
    session: str
    attended: bool = True
    source: str = ""
    text: str = ""
    summary: str = ""
    edits: list[str] | None = None
    tool: str = ""
    arguments: dict[str, Any] | None = None


def handle_request(request: Request) -> dict[str, Any]:
    """Return the JSON answer to one of the provider's requests."""
    agent = os.environ.get("NAFUDA_AGENT", "")
    session = f"hermes-{agent}-{request.session}"
    hints = CallerHints(agent or None, (session,), in_client=True)
    if request.kind in ("tools", "call"):
        return _handle_tool_request(request, hints)
    event = Event(request.kind, "hermes", session, os.getcwd(), request.source, request.text)
    event = without_injected(
        event.replace(summary=request.summary, attended=request.attended, wiring="project", id=new_id("e"))
    )
    try:
        with connect(hints=hints, timeout=_STORE_TIMEOUT_SECONDS) as backend:
            reply = _handle_event(backend, event, request.edits or [])
    except Error as error:
        reply = fallback.reply(event, error)
    # Hermes lets no provider stop a prompt, so both the model and the person are told instead.
    context = reply.context or reply.refusal or (reply.notice if event.kind == events.START else "")
    if context.startswith(events.BRIEFING_HEADING):
        context = _drop_soul_lines(context, _read_soul(request.home)) + _TOOL_NOTICE
    return {"context": context, "notice": reply.notice or reply.refusal}


def _handle_event(backend: Backend, event: Event, edits: list[str]) -> Reply:
    top = os.path.join(backend.root, "")
    if inside := [path.removeprefix(top) for path in map(os.path.realpath, edits) if path.startswith(top)]:
        # Hermes reports edits only at the turn's end, when it is too late to tell the model anything.
        edit = event.replace(
            kind=events.AFTER_TOOL, text="", summary="", edits=tuple(inside), takes_context=False
        )
        sessions_workflows.handle_event(backend, edit)
    result = sessions_workflows.handle_event(backend, event)
    cache.save_result(backend.root, event, result)
    return result.reply


def _handle_tool_request(request: Request, hints: CallerHints) -> dict[str, Any]:
    """List the tools, or call one."""
    from nafuda.mcp.tools import TOOLBOX  # slow to load, and an event does not need it

    if request.kind == "tools":
        schemas = [
            {"name": _TOOL_PREFIX + tool.name, "description": tool.description, "parameters": tool.schema}
            for tool in TOOLBOX.tools.values()
        ]
        return {"tools": schemas}
    with connect(hints=hints) as backend:
        backend.prepare = deferring.catch_up
        result = TOOLBOX.call(backend, request.tool.removeprefix(_TOOL_PREFIX), request.arguments or {})
    return {"success": not result.failed, "error" if result.failed else "result": result.text}


def _read_soul(home: str) -> str:
    try:
        return mask(storable(read_text(os.path.join(home, "SOUL.md"), _MAX_SOUL_BYTES)))[0]
    except BadInput:
        return ""


def _drop_soul_lines(briefing: str, soul: str) -> str:
    """Return the briefing without the lines of its passport that Hermes has already given from SOUL.md."""
    heading, *lines = briefing.split("\n")
    in_soul = Counter(filter(None, map(str.strip, soul.splitlines())))
    kept = [heading]
    for number, line in enumerate(lines):
        if in_soul[line.strip()]:
            in_soul[line.strip()] -= 1
        elif line in _HEADINGS_AFTER_PASSPORT:
            return "\n".join(kept + lines[number:])
        else:
            kept.append(line)
    return "\n".join(kept)
