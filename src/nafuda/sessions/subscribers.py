"""What is done at each event of a session that has an identity.

`SUBSCRIBERS` lists the functions for each kind of event. They run in order, in the event's transaction, and each
may change the session and add to the result. Those marked `@_composes` make the reply, and only read. The others
record the event. If the store cannot be written, the first kind run at once and the second later.
"""

from collections.abc import Callable

from nafuda.backend.context import Context
from nafuda.base import events
from nafuda.base.authors import PERSON
from nafuda.base.events import MAX_HOOK_OUTPUT_BYTES, Event, Reply
from nafuda.base.record import Record
from nafuda.base.text import size
from nafuda.memory import journal, lifetimes, turns
from nafuda.sessions import briefing, checks, guard, injection, mail, notices, prompt, recalled, rules
from nafuda.sessions.given import Given, GivenText
from nafuda.sessions.prompt import SkillRequest
from nafuda.store import messages, projects, runs
from nafuda.store.sessions import Session


class EventResult(Record):
    """The reply to an event, and what is left for the caller's side to do."""

    reply: Reply = Reply()
    agent: str | None = None
    briefing: str = ""  # to cache for when the store cannot be reached
    approved_digests: dict[str, str] | None = None  # to compare with the checkout's files
    skills: SkillRequest | None = None
    warning: str = ""  # for nafuda's log
    scope: guard.Scope | None = None  # to cache, like the briefing
    given: Given | None = None  # None if a preview leaves nothing to record


class EventState:
    """One event, with its session and result as the subscribers so far have left them."""

    def __init__(self, event: Event, session: Session, result: EventResult) -> None:
        self.event, self.session, self.result = event, session, result
        self.injections: list[GivenText] = []

    def add_reply(self, *, context: str = "", notice: str = "") -> None:
        self.result = self.result.replace(reply=self.result.reply.extend(context=context, notice=notice))

    def add_injections(self, *injections: GivenText) -> None:
        self.injections += (each for each in injections if each.text)

    def add_context(self, given: GivenText) -> None:
        self.add_injections(given)
        self.add_reply(context=given.text)


Subscriber = Callable[[Context, EventState], None]
_COMPOSERS: set[Subscriber] = set()


def publish(ctx: Context, state: EventState, *, composing: bool = True, recording: bool = True) -> None:
    """Run the event's subscribers, of one kind or both. The caller records the injections and saves the session."""
    if not (state.event.kind == events.PROMPT and state.event.in_subagent):  # not the session's own prompt
        for subscriber in SUBSCRIBERS.get(state.event.kind, ()):
            if composing if subscriber in _COMPOSERS else recording:
                subscriber(ctx, state)


def _composes(subscriber: Subscriber) -> Subscriber:
    _COMPOSERS.add(subscriber)
    return subscriber


def _unroll_journal_entry(ctx: Context, state: EventState) -> None:
    state.session = journal.unroll(ctx, state.session)


@_composes
def _forget_rules(ctx: Context, state: EventState) -> None:
    if state.event.keeps_context or not state.session.briefing_due:  # or it is the same start, reported again
        state.session = state.session.replace(rules_given=())


@_composes
def _brief_at_start(ctx: Context, state: EventState) -> None:
    event = state.event
    if event.takes_context:
        _brief(ctx, state, event.source[:40] or "startup")
    state.session = state.session.replace(briefing_due=not (event.takes_context and event.keeps_context))


@_composes
def _brief_if_due(ctx: Context, state: EventState) -> None:
    if state.session.briefing_due:
        _brief(ctx, state, "briefing", state.event.briefing)


def _brief(ctx: Context, state: EventState, occasion: str, given: str = "") -> None:
    assembled, injected, state.session = injection.compose_briefing(ctx, state.session, occasion, given)
    state.add_injections(injected)
    state.result = state.result.replace(briefing=briefing.cacheable_text(assembled))
    if not given:
        state.add_reply(context=assembled.text)


@_composes
def _brief_subagent(ctx: Context, state: EventState) -> None:
    state.add_context(GivenText(injection.SUBAGENT, briefing.for_subagent(ctx)))


@_composes
def _request_drift_check(ctx: Context, state: EventState) -> None:
    if state.event.source != "compact":
        state.result = state.result.replace(
            approved_digests=projects.approved_digests(ctx.db, ctx.project.id)
        )


@_composes
def _notify_person(ctx: Context, state: EventState) -> None:
    if state.event.source != "compact" and state.session.attended:
        state.add_reply(notice=notices.review_overdue(ctx))
        if ctx.db.writing:  # it is said only once, so it waits for a start that can record that
            state.add_reply(notice=notices.turns_kept(ctx))


@_composes
def _add_prompt_context(ctx: Context, state: EventState) -> None:
    budget = ctx.settings.number("ceilings.prompt")
    # A briefing in the same reply counts towards the client's limit, unless it is sent in parts anyway.
    if (used := size(state.result.reply.context)) <= MAX_HOOK_OUTPUT_BYTES:
        budget = min(budget, MAX_HOOK_OUTPUT_BYTES - used)
    session = state.session.replace(prompts=state.session.prompts + 1, tool_bytes=0)
    added, injections = prompt.gather(ctx, session, state.event, budget)
    state.add_injections(*injections)
    state.session, state.result = added.session, state.result.replace(skills=added.skills)
    state.add_reply(context=added.text)


@_composes
def _share_scope(ctx: Context, state: EventState) -> None:
    state.result = state.result.replace(scope=guard.scope_of(ctx))


def _report_edits(ctx: Context, state: EventState) -> None:
    guard.report_edits(ctx, state.event.edits)


def _begin_turn(ctx: Context, state: EventState) -> None:
    """Start a turn. In a run that nafuda woke, the prompt is the words of whoever sent the mail."""
    running = [] if state.event.attended else runs.list_running(ctx.db, ctx.project.id)
    run = next((run for run in running if run.agent == ctx.agent.id), None)
    mail = (run.cause, *run.mail) if run else ()
    speaker = messages.sender_of(ctx.db, ctx.project.id, mail) if run or state.event.briefing else PERSON
    state.session = turns.begin(ctx, state.session, state.event.text, speaker, run.id if run else None)


def _add_files_to_turn(ctx: Context, state: EventState) -> None:
    if state.event.edits:
        state.session = turns.add_files(ctx, state.session, state.event.edits)


@_composes
def _add_tool_context(ctx: Context, state: EventState) -> None:
    """Add a reminder, rules, new mail, and after an edit the notes that cite it. A call's events share a budget."""
    event, is_before = state.event, state.event.kind == events.BEFORE_TOOL
    ceiling = ctx.settings.number("ceilings.prompt") - (0 if is_before else state.session.tool_bytes)

    def budget() -> int:
        return ceiling - size(state.result.reply.context)

    every = ctx.settings.number("reminder.tool_calls")
    if event.takes_context and event.tool_calls and every and event.tool_calls % every == 0:
        state.add_context(GivenText(injection.TOOL, prompt.identity_line(ctx, budget())))
    text, fired, state.session = rules.deliver(ctx, state.session, event, budget())
    state.add_context(GivenText(injection.RULES, text, rules=fired))
    if not event.takes_context:
        return
    if not event.in_subagent:
        text, whole, state.session = mail.deliver(ctx, state.session, budget())
        state.add_context(GivenText(injection.TOOL, text, mail=whole))
    if not (event.in_subagent or is_before):
        text, note_ids, state.session = recalled.for_edit(ctx, state.session, event.edits, budget())
        state.add_context(GivenText(injection.RECALLED, text, tuple(note_ids)))
    state.session = state.session.replace(tool_bytes=size(state.result.reply.context) if is_before else 0)


def _mark_checks_due(ctx: Context, state: EventState) -> None:
    state.session = checks.mark_due(ctx, state.session, state.event)


def _reset_checks(ctx: Context, state: EventState) -> None:
    if state.event.text:  # or it may be a failed check that comes back as a prompt
        state.session = checks.start_turn(state.session)


def _finish_turn(ctx: Context, state: EventState) -> None:
    if not state.event.in_subagent:
        state.session = turns.finish(ctx, state.session, state.event.text)


def _become_busy(ctx: Context, state: EventState) -> None:
    state.session = state.session.replace(is_idle=False)


def _become_idle(ctx: Context, state: EventState) -> None:
    if not state.event.in_subagent:
        state.session = state.session.replace(is_idle=True)


def _end_session_run(ctx: Context, state: EventState) -> None:
    """End the run of a turn that nafuda started. A turn that the person interrupts reports no end itself."""
    event = state.event
    if not state.session.waiter or event.in_subagent or (event.kind == events.PROMPT and not event.text):
        return
    from nafuda.sessions import session_runs  # only for a session that has delegated

    for run in session_runs.list_live(ctx):
        if run.session == state.session.id and event.kind == events.TURN_END and not event.has_failed:
            mail.mark_answers_read(ctx, state.session, run.mail)
            session_runs.end(ctx, run, runs.SUCCEEDED)
        elif run.session == state.session.id:
            session_runs.end(ctx, run, runs.FAILED if event.has_failed else runs.STOPPED)


def _settle_tasks(ctx: Context, state: EventState) -> None:
    """Bring the tasks that the turn has handled up to date, since there may be no waker to do it."""
    if not ctx.is_read_only and messages.has_stale_task(ctx.db, ctx.project.id):
        from nafuda.tasks import states  # slow to import

        states.settle_stale(ctx)


def _store_summary(ctx: Context, state: EventState) -> None:
    if not state.event.in_subagent:
        turns.add_summary(ctx, state.session, state.event.text)


def _follow_branch(ctx: Context, state: EventState) -> None:
    lifetimes.track_branch(ctx)


SUBSCRIBERS: dict[str, list[Subscriber]] = {
    events.START: [
        _unroll_journal_entry,
        _forget_rules,
        _brief_at_start,
        _request_drift_check,
        _notify_person,
        _share_scope,
    ],
    events.PROMPT: [
        _reset_checks,
        _become_busy,
        _end_session_run,
        _brief_if_due,
        _add_prompt_context,
        _begin_turn,
        _share_scope,
    ],
    events.BEFORE_TOOL: [_report_edits, _add_tool_context],
    events.AFTER_TOOL: [_add_files_to_turn, _mark_checks_due, _add_tool_context],
    events.SUBAGENT_START: [_brief_subagent],
    events.TURN_END: [_follow_branch, _finish_turn, _become_idle, _end_session_run, _settle_tasks],
    events.END: [_end_session_run],
    events.SUMMARY: [_store_summary],
}
