"""Answering an event: its operation in the store, then the parts that need the caller's own files.

An event is answered and recorded in one write. If that cannot be made now, it is answered from a read, and
`deferring` keeps it. A check of a tool call starts with the read, which is usually all that it needs.
"""

from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import partial

from nafuda.agents import layout
from nafuda.backend.base import Backend
from nafuda.base import clock, events, log
from nafuda.base.cache import Cache
from nafuda.base.environment import server_url
from nafuda.base.errors import BadInput, StoreBusy, StoreError
from nafuda.base.events import Event, Reply
from nafuda.base.text import digest, elide, new_id, one_line
from nafuda.git import project_keys
from nafuda.rules import matching, replies
from nafuda.rules import operations as rules
from nafuda.sessions import deferring, injection, operations
from nafuda.sessions.deferring import Deferred
from nafuda.sessions.given import Given, GivenText
from nafuda.sessions.subscribers import EventResult
from nafuda.store.rules import Rule

_TOOL_CALLS = Cache("tool-calls")  # counted here, so that most calls need no write to the store
_DRAIN_SECONDS = 0.7  # that a hook gives to earlier events
_DRAIN_WAIT_SECONDS = 0.2  # that it waits for another hook that is recording them
_TURN_SECONDS = 1.0  # that it waits for another hook of its session to defer

ClientSkills = Callable[[], list[str]]  # returns the SKILL.md files that the session's client lists by itself
_Step = Callable[[EventResult], EventResult]


def respond(backend: Backend, event: Event) -> Reply:
    """Return the reply to any event."""
    return handle_event(backend, event).reply


def handle_event(backend: Backend, event: Event, client_skills: ClientSkills = list) -> EventResult:
    """Return the whole result of any event. Raise StoreError if the store cannot even be read."""
    backend, result = in_session(backend, event), EventResult()
    if event.call:
        event, notice = with_rules(rules.list_all(backend), backend.root, event)
        result = _with_notice(result, notice)
    for step in _split(event.replace(id=event.id or new_id("e"))):
        before = result.reply
        if step.kind == events.AFTER_TOOL:
            step = step.replace(tool_calls=_count_tool_call(step))
        # The guard's warning, if there is one, has taken this reply's bytes.
        step = step.replace(takes_context=step.takes_context and not before.context)
        result = _handle(backend, step, partial(_offer_skills, backend, step.text, client_skills))
        if result.reply.refusal:
            break
        if before != Reply():
            reply = result.reply.replace(context=before.context + result.reply.context)
            result = result.replace(reply=reply.extend(notice=before.notice))
    if result.approved_digests is not None:
        return _with_notice(result, _drift_notice(backend, result.approved_digests))
    return result


def keep_unanswered(backend: Backend, event: Event) -> None:
    """Keep an event to which the store gave no reply. Raise OSError if it cannot be kept."""
    for step in _split(event):
        if step.edits or not step.is_check:
            deferring.keep(in_session(backend, event), step, Given(), None)


def keep_denial(backend: Backend, event: Event, denial: Reply) -> None:
    """Keep the record of a denial for later, so that nothing stands between the guard and its answer."""
    given = Given(
        None, (GivenText(injection.DENIED, denial.refusal, rules=(denial.rule,) if denial.rule else ()),)
    )
    with suppress(OSError):
        deferring.keep(in_session(backend, event), _addendum(event), given, None)


def in_session(backend: Backend, event: Event) -> Backend:
    return backend.with_hints(backend.hints.replace(sessions=(event.session,), in_client=True))


def with_project_paths(root: str, event: Event) -> Event:
    """Return the event with its edits in the project, from the root. The guard also gets each link to them."""
    links = event.kind == events.BEFORE_TOOL
    return event.replace(edits=project_keys.resolve_within(root, event.cwd, event.edits, links=links))


def with_rules(candidates: Iterable[Rule], root: str, event: Event) -> tuple[Event, str]:
    """Return the event with the rules that its call fires in place of the call, and a notice of any that were slow."""
    fired, unchecked = matching.match(candidates, event.call, root, event.cwd) if event.call else ([], [])
    notice = replies.unchecked(unchecked) if event.kind == events.BEFORE_TOOL else ""
    return event.replace(call=None, rules=tuple(rule.id for rule in fired)), notice


def _count_tool_call(event: Event) -> int:
    count = _TOOL_CALLS.increment(name := digest(f"{event.session} {event.subagent} {event.wiring}"))
    if count == 1 and name.startswith("00"):  # for one session in 256
        _TOOL_CALLS.sweep()
    return count


def _split(event: Event) -> list[Event]:
    """Return the events that a client has reported as one."""
    steps = [event]
    if event.summary:
        steps.insert(0, event.replace(kind=events.SUMMARY, text=event.summary))
    if event.kind == events.BEFORE_TOOL and event.edits and event.is_last_event:
        steps = [event.replace(takes_context=False), event.replace(kind=events.AFTER_TOOL)]
    return [each.replace(summary="") for each in steps]


def _handle(backend: Backend, event: Event, offer_skills: _Step) -> EventResult:
    event = event.replace(text=elide(event.text.strip(), deferring.MAX_TEXT_CHARS))
    if event.is_check:
        result = _preview(backend, event, deferring.list_pending(backend, event.session))
        if result.reply.refusal:
            keep_denial(backend, event, result.reply)
        if result.reply.refusal or not result.given:
            return result
    try:
        # After a denial, which is queued, a call's hooks would otherwise race, and each give the same rule.
        wait = _DRAIN_WAIT_SECONDS if event.is_check else 0
        refusal = deferring.drain(backend, wait=wait, seconds=_DRAIN_SECONDS)
        if deferring.list_pending(backend, event.session):
            return _defer(backend, event, offer_skills, refusal)
        result = operations.handle(backend, event)
    except StoreError as error:
        return _defer(backend, event, offer_skills, error)
    result = offer_skills(result)
    if result.given and result.given.injections:
        _record_addendum(backend, _addendum(event), result.given, result.agent)
    return result


def _preview(backend: Backend, event: Event, pending: list[Deferred]) -> EventResult:
    # An entry with the same id was left by a process that died before it could answer.
    others = (
        each for each in reversed(pending) if (each.event.id, each.event.kind) != (event.id, event.kind)
    )
    return operations.preview(
        backend, event, next(filter(None, (each.given.session for each in others)), None)
    )


def _defer(backend: Backend, event: Event, offer_skills: _Step, error: StoreError | None) -> EventResult:
    """Answer from a read and keep the event. The person hears of it only if the store is more than busy."""
    with deferring.lock_session(event.session, _TURN_SECONDS):
        pending = deferring.list_pending(backend, event.session)
        result = offer_skills(_preview(backend, event, pending))
        if result.reply.refusal or not result.given:
            return result
        try:
            deferring.keep(backend, event, result.given, result.agent)
        except OSError as failure:
            cause = f"{error or ''} Nor could it be kept for later ({failure.strerror}).".lstrip()
            log.warn(backend.root, cause)
            return _with_notice(result, f"nafuda: this was not recorded in the journal. {cause}")
    is_stuck = pending and clock.age(pending[0].circumstances.time, clock.now()) > clock.MINUTE
    is_busy = isinstance(error, StoreBusy) or server_url()  # which has just answered the read
    if error and event.kind in events.BRIEFING_EVENTS and (is_stuck or not is_busy):
        log.warn(backend.root, str(error))
        return _with_notice(result, f"nafuda: this session is kept on disk, to be recorded later. {error}")
    return result


def _addendum(event: Event) -> Event:
    return event.replace(kind=events.ADDENDUM, text="", summary="", briefing="", edits=())


def _record_addendum(backend: Backend, event: Event, given: Given, agent: str | None) -> None:
    try:
        operations.record(backend, event, deferring.describe(backend, event), given)
    except StoreError:
        with suppress(OSError):
            deferring.keep(backend, event, given, agent)


def _with_notice(result: EventResult, notice: str) -> EventResult:
    return result.replace(reply=result.reply.extend(notice=notice))


def _offer_skills(
    backend: Backend, prompt: str, client_skills: ClientSkills, result: EventResult
) -> EventResult:
    """Return the result with the skills that the prompt calls for, in its reply and in what it gave."""
    if not ((request := result.skills) and (given := result.given) and given.session):
        return result
    from nafuda.skills.library import Library, offer  # slow to import, and only a prompt needs it

    library = Library(backend.root, result.agent, request.folders)
    found = library.match(prompt, refresh=request.refresh)
    matches = [match for match in found if match.path not in request.offered]
    if matches and request.folders:
        matches = library.without_listed(matches, client_skills())
    if not matches:
        return result
    try:
        bodies = {match.path: library.body(match.path) for match in matches if match.sure}
    except BadInput:
        return result  # a file has gone since the session began
    text, offered = offer(matches, bodies, request.budget)
    if not text:
        return result
    session = given.session.replace(skills_offered=(*request.offered, *offered))
    given = Given(session, (*given.injections, GivenText(injection.SKILLS, text)))
    return result.replace(reply=result.reply.extend(context=text), given=given)


def _drift_notice(backend: Backend, approved: dict[str, str]) -> str:
    """Return a notice if files in .nafuda/ differ from their approved copies."""
    if not (changed := layout.find_unapproved(backend.root, approved)):
        return ""
    files = one_line(layout.display_path(changed[0]))
    if changed[1:]:
        files += f" and {len(changed) - 1} more"
    return f"nafuda: the change to {files} is not in effect until you run `nafuda approve`."
