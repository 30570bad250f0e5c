"""Answering one hook: the operation for its event, then the parts that need the caller's own files."""

from __future__ import annotations

from nafuda.base import events
from nafuda.base.events import Event, Reply

TYPE_CHECKING = False
if TYPE_CHECKING:
    from nafuda.link.connection import Link
    from nafuda.ops.sessions import Answer, SkillRoom


def respond(link: Link, event: Event) -> Reply:
    if event.kind != events.BEFORE_TOOL:
        return answer_to(link, event).reply
    from nafuda.ops import tool_calls

    reply = tool_calls.check(_in_session(link, event), event)
    if event.edits and event.only_report and not reply.refusal:
        answer_to(link, event.replace(kind=events.AFTER_TOOL))
    return reply


def answer_to(link: Link, event: Event) -> Answer:
    """The reply to an event in the session's life, with what the hook may want to keep."""
    from nafuda.ops import sessions

    link = _in_session(link, event)
    # The journal reads only the start of a prompt, and the store may be on a server.
    answer = sessions.handle(link, event.replace(text=event.text.lstrip()[:8000]))
    reply = answer.reply
    if answer.skills:
        reply = reply.replace(context=reply.context + _skills(link, answer.agent, answer.skills, event.text))
    if answer.approved_digests is not None and (drift := _drift(link, answer.approved_digests)):
        reply = reply.replace(notice=f"{reply.notice}\n{drift}".strip())
    return answer.replace(reply=reply)


def _in_session(link: Link, event: Event) -> Link:
    return link.claiming(link.claim.replace(sessions=(event.session,), in_client=True))


def _skills(link: Link, agent: str | None, room: SkillRoom, prompt: str) -> str:
    from nafuda.skills.library import Library

    library = Library(link.root, agent, room.folders)
    matches = [m for m in library.match(prompt, refresh=room.refresh) if m.path not in room.offered]
    if not matches:
        return ""
    from nafuda.base.errors import BadInput
    from nafuda.ops import sessions
    from nafuda.skills.offers import offer

    try:
        bodies = {match.path: library.body(match.path) for match in matches if match.sure}
    except BadInput:
        return ""  # its file has gone since the session began
    text, offered = offer(matches, bodies, room.bytes)
    if text:
        sessions.offer_skills(link, text, offered)
    return text


def _drift(link: Link, approved: dict[str, str]) -> str:
    from nafuda.base.text import one_line
    from nafuda.identity import layout

    if not (changed := layout.drift(link.root, approved)):
        return ""
    files = one_line(layout.shown(changed[0])) + (f" and {len(changed) - 1} more" if changed[1:] else "")
    return f"nafuda: the change to {files} is not in effect until you run `nafuda approve`."
