"""Answering one hook: the operation for its event, then the parts that need the caller's own files."""

from __future__ import annotations

from nafuda.backend.base import Backend
from nafuda.base import events
from nafuda.base.events import Event, Reply
from nafuda.sessions.operations import EventResult, SkillRoom


def respond(backend: Backend, event: Event) -> Reply:
    if event.kind != events.BEFORE_TOOL:
        return handle_event(backend, event).reply
    from nafuda.sessions import tool_calls

    reply = tool_calls.check(_in_session(backend, event), event)
    if event.edits and event.only_report and not reply.refusal:
        handle_event(backend, event.replace(kind=events.AFTER_TOOL))
    return reply


def handle_event(backend: Backend, event: Event) -> EventResult:
    """The reply to an event in the session's life, with what the hook may want to keep."""
    from nafuda.sessions import operations

    backend = _in_session(backend, event)
    # The journal reads only the start of a prompt, and the store may be on a server.
    answer = operations.handle(backend, event.replace(text=event.text.lstrip()[:8000]))
    reply = answer.reply
    if answer.skills:
        reply = reply.replace(
            context=reply.context + _skills(backend, answer.agent, answer.skills, event.text)
        )
    if answer.approved_digests is not None and (drift := _drift(backend, answer.approved_digests)):
        reply = reply.replace(notice=f"{reply.notice}\n{drift}".strip())
    return answer.replace(reply=reply)


def _in_session(backend: Backend, event: Event) -> Backend:
    return backend.with_hints(backend.hints.replace(sessions=(event.session,), in_client=True))


def _skills(backend: Backend, agent: str | None, room: SkillRoom, prompt: str) -> str:
    from nafuda.skills.library import Library

    library = Library(backend.root, agent, room.folders)
    matches = [m for m in library.match(prompt, refresh=room.refresh) if m.path not in room.offered]
    if not matches:
        return ""
    from nafuda.base.errors import BadInput
    from nafuda.sessions import operations
    from nafuda.skills.offers import offer

    try:
        bodies = {match.path: library.body(match.path) for match in matches if match.sure}
    except BadInput:
        return ""  # its file has gone since the session began
    text, offered = offer(matches, bodies, room.bytes)
    if text:
        operations.offer_skills(backend, text, offered)
    return text


def _drift(backend: Backend, approved: dict[str, str]) -> str:
    from nafuda.agents import layout
    from nafuda.base.text import one_line

    if not (changed := layout.find_unapproved(backend.root, approved)):
        return ""
    files = one_line(layout.display_path(changed[0])) + (
        f" and {len(changed) - 1} more" if changed[1:] else ""
    )
    return f"nafuda: the change to {files} is not in effect until you run `nafuda approve`."
