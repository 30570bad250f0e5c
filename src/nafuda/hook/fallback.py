"""What a hook answers when it could not even read the store.

The person gets a notice of one line, and can go on. The event is kept for later. A session whose agent is certain gets
the last copy of that agent's briefing, and its edits are checked against the last copy of who owns what. Only one
prompt is stopped: that of a session that was started under a name, has never had its identity, and cannot be given a
copy, when the store is more than busy.
"""

import os

from nafuda.backend.connection import connect
from nafuda.base import events, log
from nafuda.base.environment import caller_hints, server_url
from nafuda.base.errors import Error, IdentityUnclear, NoProject, NotAllowed, StoreBusy, StoreError
from nafuda.base.events import Event, Reply
from nafuda.base.text import clip, one_line
from nafuda.base.variables import absolute_path, getenv
from nafuda.git import project_keys
from nafuda.hook import cache
from nafuda.sessions import guard, workflows

_NOT_LOADED = "identity and memory could not be loaded"
_CONSEQUENCES = {
    events.BEFORE_TOOL: "this tool call was not checked",
    events.AFTER_TOOL: "the journal was not updated",
    events.TURN_END: "the journal was not updated",
    events.SUMMARY: "the compaction's summary was not kept",
    events.END: "the session's end was not recorded",
}


def reply(event: Event, error: Exception) -> Reply:
    """Return the reply to an event that failed with this error. Outside any project it is empty."""
    project = getenv("NAFUDA_PROJECT")
    root = project_keys.find_configured_root(absolute_path(project) if project else event.cwd)
    unjoined, briefs = isinstance(error, NoProject), event.kind in events.BRIEFING_EVENTS
    # Only the user's own wiring runs everywhere. A project's may be in a worktree that lacks .nafuda/.
    belongs = project or server_url() or (event.wiring in ("project", "run") and not unjoined)
    if root is None and not belongs:
        return Reply()
    if event.kind == events.AFTER_TOOL and not event.edits:
        return Reply()  # it only looked for mail, which is kept
    if unjoined and not briefs:
        return Reply()
    root, cause = root or event.cwd, _describe(error)
    event = workflows.with_project_paths(root, event)
    verdict = _check_from_cache(root, event) if event.kind == events.BEFORE_TOOL else None
    if event.fingerprint and not cache.is_first_report(event):
        return (verdict or Reply()).replace(context="", notice="")  # another hook has reported it
    is_outage = isinstance(error, StoreError) and event.session not in ("", events.DRY_RUN_SESSION)
    if briefs:
        refused = isinstance(error, IdentityUnclear | NotAllowed)  # by a server, for its token
        answer = _brief_from_cache(root, event, cause, unjoined, refused)
        if answer.refusal and isinstance(error, StoreBusy):
            answer = Reply(notice=answer.refusal)  # the next prompt brings the briefing
    elif verdict:
        answer = verdict
    else:
        answer = Reply(notice=f"nafuda: {_CONSEQUENCES.get(event.kind, _NOT_LOADED)}. {cause}")
    if is_outage and _keep(event, answer) and not (briefs or event.is_check):
        answer = Reply(notice=f"nafuda: this is kept on disk, to be recorded later. {cause}")
    if answer.notice and event.session != events.DRY_RUN_SESSION:
        log.warn(root, cause, "warning" if isinstance(error, Error) else "error")
    return answer


def _check_from_cache(root: str, event: Event) -> Reply | None:
    """Return the guard's answer by the last copy of its scope, if the session's agent is known and has one."""
    agent = cache.load_session(event.session)[1] or caller_hints().named or cache.agent_of_token(event)
    scope = cache.load_scope(root, agent) if agent else None
    if not (scope and (event.edits or scope.rules)):
        return None
    return guard.check(scope, workflows.with_rules(scope.rules, root, event)[0])


def _keep(event: Event, answer: Reply) -> bool:
    """Keep what is to be recorded of the event, and return whether that was possible."""
    try:
        backend = connect(cwd=event.cwd)
        if not answer.refusal:
            workflows.keep_unanswered(backend, event)
        elif event.kind == events.BEFORE_TOOL:
            workflows.keep_denial(backend, event, answer)
    except (OSError, Error):
        return False
    return True


def _brief_from_cache(root: str, event: Event, cause: str, unjoined: bool, refused: bool) -> Reply:
    """Reply to a start or a prompt, with the cached briefing if the session's agent is certain."""
    named = caller_hints().named
    state, bound = cache.load_session(event.session)
    notice = f"nafuda: {_NOT_LOADED}. {cause}"
    if event.kind == events.PROMPT and (state == cache.BRIEFED or event.briefing or event.in_subagent):
        return Reply() if unjoined else Reply(notice=f"nafuda: news could not be loaded. {cause}")

    known = bound or cache.agent_of_token(event)
    agent = named or known
    contradicted = refused or bool(named and known and named.lower() != known)
    day, copy = cache.load_briefing(root, agent) if agent and not (unjoined or contradicted) else ("", "")
    if named and not copy and (contradicted or not bound):
        return Reply(refusal=notice) if event.kind == events.PROMPT else Reply(notice=notice)
    if event.session != events.DRY_RUN_SESSION:
        cache.save_session(event.session, agent.lower(), cache.BRIEFED if event.takes_context else cache.DUE)
    if not event.takes_context:
        return Reply()  # the prompt that follows reports it
    if not copy:
        text = f"This session has no identity: nafuda's {_NOT_LOADED}. {cause}\n"
        return Reply(context=events.BRIEFING_HEADING + text, notice=notice)
    return Reply(
        context=f"{copy}(The above is a cached copy from {day} and may be out of date: {_NOT_LOADED}.)\n",
        notice=f"nafuda: {_NOT_LOADED}, so {agent} has a cached copy from {day}. {cause}",
    )


def _describe(error: Exception) -> str:
    if isinstance(error, Error):
        return clip(one_line(str(error)), 400)
    import traceback  # slow, and only for a bug

    # Only where it happened: the exception's own text might quote the prompt.
    frame = traceback.extract_tb(error.__traceback__)[-1]
    where = f"{os.path.basename(frame.filename)}, line {frame.lineno}"
    reason = error.strerror if isinstance(error, OSError) else type(error).__name__
    return f"nafuda itself failed ({reason} in {where}). Run `nafuda doctor`."
