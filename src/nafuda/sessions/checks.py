"""A turn's `before_finish` checks: which are due, and what follows from their results. `hook.finish` runs them."""

from nafuda.backend import callers
from nafuda.backend.context import Context
from nafuda.backend.operation import ANYONE, operation
from nafuda.base.events import Event, Reply
from nafuda.base.record import Record
from nafuda.base.text import clip, digest, one_line
from nafuda.rules import replies
from nafuda.rules.operations import list_for_agent
from nafuda.sessions import injection
from nafuda.sessions.given import GivenText
from nafuda.store import sessions
from nafuda.store.rules import Rule
from nafuda.store.sessions import Session

MAX_RETURNS = 2  # in one turn, since Codex and Gemini CLI would go on for ever


class DueChecks(Record):
    project: str
    rules: list[Rule]
    seconds: int  # for all of them


def mark_due(ctx: Context, session: Session, event: Event) -> Session:
    """Return the session with the checks due that this finished edit calls for."""
    rules = list_for_agent(ctx, session.agent) if event.rules else ()
    fired = (rule.id for rule in rules if rule.before_finish and rule.id in event.rules)
    return session.replace(checks_due=tuple(dict.fromkeys((*session.checks_due, *fired))))


def start_turn(session: Session) -> Session:
    """Return the session without its last turn's checks. A prompt typed in the middle of a turn keeps them."""
    has_ended = session.is_idle or session.check_failures
    return session.replace(checks_due=(), check_failures=0) if has_ended else session


@operation("sessions.due_checks", who=ANYONE)
def list_due(ctx: Context, session_id: str, queued: list[str]) -> DueChecks:
    """Return the checks that are due. `queued` has the rules fired by calls that are still to be recorded."""
    session = sessions.get(ctx.db, ctx.project.id, session_id)
    if not (session and (fired := {*session.checks_due, *queued})):
        return DueChecks(ctx.project.id, [], 0)
    ctx = callers.as_session(ctx, session)
    due = [rule for rule in list_for_agent(ctx, session.agent) if rule.before_finish and rule.id in fired]
    return DueChecks(ctx.project.id, due, ctx.settings.seconds("rules.check_limit"))


@operation("sessions.checked", writes=True, who=ANYONE, session_only=True)
def report(ctx: Context, event: Event, failed: dict[str, str], skipped: list[str]) -> Reply:
    """Record the checks' results, and return a reply that sends failures back or else tells the person.

    `failed` has the output of each rule that failed, by its id. `skipped` says why any did not run to its end.
    """
    if not (session := sessions.get(ctx.db, ctx.project.id, event.session)):
        return Reply()
    ctx = callers.as_session(ctx, session)
    failures = [(rule, failed[rule.id]) for rule in list_for_agent(ctx, session.agent) if rule.id in failed]
    text = replies.check_failed(failures, ctx.settings.number("ceilings.prompt")) if failures else ""
    goes_back = bool(failures) and event.takes_context and session.check_failures < MAX_RETURNS
    if goes_back:
        session = session.replace(check_failures=session.check_failures + 1, is_idle=False)
        injection.record(ctx, session, [GivenText(injection.CHECK, text, rules=tuple(failed))])
    else:
        session = session.replace(checks_due=(), check_failures=0)
    sessions.save(ctx.db, ctx.project.id, session)
    problems = list(skipped)
    if failures and not goes_back:
        commands = ", ".join(f"`{rule.before_finish}` (the rule {rule.name})" for rule, _ in failures)
        problems.append(f"{ctx.agent.name} has finished, and this still fails: {commands}.")
    if (notice := clip(one_line(" ".join(problems)), 1000)) and not (event.attended or ctx.is_read_only):
        from nafuda.mail.messages import notify_person  # slow to import

        notify_person(ctx, notice, digest(f"{session.id} {notice}"), about=ctx.agent)
    return Reply(refusal=text if goes_back else "", notice=notice and f"nafuda: {notice}")
