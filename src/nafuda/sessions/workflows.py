"""Answering an event: its operation in the store, then the parts that need the caller's own files."""

from contextlib import suppress

from nafuda.agents import layout
from nafuda.backend.base import Backend
from nafuda.base import events
from nafuda.base.errors import BadInput, Error
from nafuda.base.events import Event, Reply
from nafuda.base.text import elide, one_line
from nafuda.sessions import operations
from nafuda.sessions.prompt import SkillRequest
from nafuda.sessions.subscribers import EventResult

_MAX_TEXT_CHARS = 24_000  # as much as is masked of a turn; the store may be on a server


def respond(backend: Backend, event: Event) -> Reply:
    """Return the reply to any event."""
    if event.kind != events.BEFORE_TOOL and (event.edits or event.kind != events.AFTER_TOOL):
        return handle_event(backend, event).reply
    if not (event.edits and event.is_last_event):
        return _check_tool_call(backend, event)
    reply = _check_tool_call(backend, event.replace(takes_context=False))
    if reply.refusal:
        return reply
    # The guard's warning, if there is one, has taken this reply's bytes.
    after = event.replace(kind=events.AFTER_TOOL, takes_context=event.takes_context and not reply.context)
    return reply.extend(context=handle_event(backend, after).reply.context)


def _check_tool_call(backend: Backend, event: Event) -> Reply:
    reply = operations.check_tool_call(in_session(backend, event), event)
    if reply.refusal:
        with suppress(Error):  # a denial stands even if the store cannot be written
            operations.record_denial(in_session(backend, event), reply.refusal)
    return reply


def handle_event(backend: Backend, event: Event) -> EventResult:
    """Return the whole result of any event but the one before a tool."""
    backend = in_session(backend, event)
    if event.summary:
        # Without the id, or the event itself would be taken for a second try.
        handle_event(backend, event.replace(kind=events.SUMMARY, text=event.summary, summary="", id=""))
    text = elide(event.text.strip(), _MAX_TEXT_CHARS)
    result = operations.handle(backend, event.replace(text=text, summary=""))
    reply = result.reply
    if result.skills:
        reply = reply.extend(context=_offer_skills(backend, result.agent, result.skills, event.text))
    if result.approved_digests is not None:
        reply = reply.extend(notice=_drift_notice(backend, result.approved_digests))
    return result.replace(reply=reply)


def in_session(backend: Backend, event: Event) -> Backend:
    return backend.with_hints(backend.hints.replace(sessions=(event.session,), in_client=True))


def _offer_skills(backend: Backend, agent: str | None, request: SkillRequest, prompt: str) -> str:
    """Return the text that offers the skills which the prompt calls for, and record it."""
    from nafuda.skills.library import Library, offer  # slow to import, and only a prompt needs it

    library = Library(backend.root, agent, request.folders)
    found = library.match(prompt, refresh=request.refresh)
    if not (matches := [match for match in found if match.path not in request.offered]):
        return ""
    try:
        bodies = {match.path: library.body(match.path) for match in matches if match.sure}
    except BadInput:
        return ""  # a file has gone since the session began
    text, offered = offer(matches, bodies, request.budget)
    if text:
        operations.record_skills_offered(backend, text, offered)
    return text


def _drift_notice(backend: Backend, approved: dict[str, str]) -> str:
    """Return a notice if files in .nafuda/ differ from their approved copies."""
    if not (changed := layout.find_unapproved(backend.root, approved)):
        return ""
    files = one_line(layout.display_path(changed[0]))
    if changed[1:]:
        files += f" and {len(changed) - 1} more"
    return f"nafuda: the change to {files} is not in effect until you run `nafuda approve`."
