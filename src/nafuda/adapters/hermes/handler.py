"""nafuda's side of the provider: one of its requests becomes a hook's event, or a call of an agent's tool."""

import os
from collections import Counter
from pathlib import Path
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
from nafuda.base.text import storable
from nafuda.hook import cache, fallback
from nafuda.sessions import workflows as sessions_workflows

_PREFIX = "nafuda_"
_STORE_TIMEOUT = 4.0
_LARGEST_SOUL = 2**20
_AFTER_IDENTITY = ("# Rules", "# Memory")
_WHICH_TOOL = f"The `memory` tool is switched off: use {_PREFIX}remember.\n"


class Request(Record):
    kind: str  # "tools", "call", or that of an event
    home: str
    session: str
    attended: bool = True
    source: str = ""
    text: str = ""
    edits: list[str] | None = None
    tool: str = ""
    arguments: dict[str, Any] | None = None


def handle_request(request: Request) -> dict[str, Any]:
    if request.kind == "tools":
        return {"tools": _schemas()}
    agent = os.environ.get("NAFUDA_AGENT", "")
    session = f"hermes-{agent}-{request.session}"
    claim = CallerHints(agent or None, (session,), in_client=True)
    if request.kind == "call":
        with connect(hints=claim) as backend:
            return _call(backend, request)
    event = Event(request.kind, "hermes", session, os.getcwd(), request.source, request.text)
    event = event.replace(attended=request.attended, wiring="project")
    try:
        with connect(hints=claim, timeout=_STORE_TIMEOUT) as backend:
            reply = _report(backend, event, request.edits or [])
    except Error as error:
        reply = fallback.reply(event, error)
    # Hermes lets no provider stop a prompt, so both the model and the person are told instead.
    context = reply.context or reply.refusal or (reply.notice if event.kind == events.START else "")
    if context.startswith(events.BRIEFING_HEADING):
        context = _without(context, _soul(request.home)) + _WHICH_TOOL
    return {"context": context, "notice": reply.notice or reply.refusal}


def _report(backend: Backend, event: Event, edits: list[str]) -> Reply:
    top = os.path.join(backend.root, "")
    if inside := [path.removeprefix(top) for path in map(os.path.realpath, edits) if path.startswith(top)]:
        sessions_workflows.handle_event(backend, event.replace(kind=events.AFTER_TOOL, edits=tuple(inside)))
    answered = sessions_workflows.handle_event(backend, event)
    cache.save_result(backend.root, event, answered)
    return answered.reply


def _schemas() -> list[dict[str, Any]]:
    from nafuda.mcp.tools import TOOLBOX

    return [
        {"name": _PREFIX + tool.name, "description": tool.description, "parameters": tool.schema}
        for tool in TOOLBOX.tools.values()
    ]


def _call(backend: Backend, request: Request) -> dict[str, Any]:
    from nafuda.mcp.tools import TOOLBOX

    result = TOOLBOX.call(backend, request.tool.removeprefix(_PREFIX), request.arguments or {})
    return {"success": not result.failed, "error" if result.failed else "result": result.text}


def _soul(home: str) -> str:
    try:
        return mask(storable(read_text(Path(home, "SOUL.md"), _LARGEST_SOUL)))[0]
    except BadInput:
        return ""


def _without(briefing: str, soul: str) -> str:
    """The briefing without the lines of its passport that Hermes has already given from SOUL.md."""
    heading, *lines = briefing.split("\n")
    said = Counter(filter(None, map(str.strip, soul.splitlines())))
    kept = [heading]
    for number, line in enumerate(lines):
        if said[line.strip()]:
            said[line.strip()] -= 1
        elif line in _AFTER_IDENTITY:
            return "\n".join(kept + lines[number:])
        else:
            kept.append(line)
    return "\n".join(kept)
