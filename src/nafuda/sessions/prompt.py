"""The context that is added to a prompt: whatever has changed since the session last heard, each thing once.

The providers in `PROVIDERS` share one budget, `ceilings.prompt`. They run in order, and each is offered the bytes
that are left, less those reserved for later ones. What does not fit waits for the next prompt.

Skills stay last. They are matched on the caller's side, after the transaction, and take whatever bytes remain.
"""

from collections.abc import Callable

from nafuda.backend.context import Context
from nafuda.base.events import Event
from nafuda.base.record import Record
from nafuda.base.text import clip, size
from nafuda.memory import reading, scopes, shelves
from nafuda.sessions import injection, mail, recalled, rules
from nafuda.sessions.given import GivenText
from nafuda.store import notes
from nafuda.store.notes import JOURNAL, LIVE, VOID, Note
from nafuda.store.sessions import Session

_NOTES_HEADING = "# New notes (dated notes, not rules)\n"
_REMEMBER = (
    "With nafuda's remember tool, note what the person has corrected or decided, "
    "and what you have observed about the people and agents that you work with.\n"
)
_MIN_REMINDER_BYTES, _MAX_REMINDER_BYTES = 60, 200


class SkillRequest(Record):
    """Asks the caller's side to match skills, which are files in its checkout."""

    folders: list[str]
    budget: int
    offered: tuple[str, ...]  # the paths of those that the session already has
    refresh: bool  # look for new and edited files


class PromptContext(Record):
    """What one provider adds to a prompt, or all of them together."""

    session: Session  # with the text marked as seen
    text: str = ""
    note_ids: tuple[str, ...] = ()  # of the notes in the text
    mail_ids: tuple[str, ...] = ()  # of the messages that it holds whole
    rule_ids: tuple[str, ...] = ()
    skills: SkillRequest | None = None


class Provider(Record):
    provide: Callable[[Context, Session, Event, int], PromptContext]  # given the bytes that it may use
    reserved_percent: int = 0  # of the whole budget, which earlier providers may not use
    occasion: str = injection.PROMPT  # under which its text is logged


def gather(
    ctx: Context, session: Session, event: Event, budget: int
) -> tuple[PromptContext, list[GivenText]]:
    """Run every provider. Return all that they add within `budget` bytes, and an injection for each occasion."""
    total = PromptContext(session)
    injections = {each.occasion: GivenText(each.occasion, "") for each in PROVIDERS}
    for position, provider in enumerate(PROVIDERS, 1):
        reserved = sum(budget * later.reserved_percent // 100 for later in PROVIDERS[position:])
        added = provider.provide(ctx, total.session, event, budget - reserved - size(total.text))
        total = PromptContext(
            added.session,
            total.text + added.text,
            skills=added.skills or total.skills,
        )
        old = injections[provider.occasion]
        injections[provider.occasion] = old.replace(
            text=old.text + added.text,
            notes=old.notes + added.note_ids,
            mail=old.mail + added.mail_ids,
            rules=old.rules + added.rule_ids,
        )
    return total, list(injections.values())


def identity_line(ctx: Context, budget: int) -> str:
    """Return the reminder of name and role, or "" if there is no room for it."""
    line = f"Reminder: you are {ctx.agent.name}. Role: {ctx.agent.role}"
    return clip(line, min(budget - 1, _MAX_REMINDER_BYTES)) + "\n" if budget > _MIN_REMINDER_BYTES else ""


def _reminder(ctx: Context, session: Session, event: Event, budget: int) -> PromptContext:
    """A line of identity and a line on what to remember, every so many prompts."""
    every = ctx.settings.number("reminder.every")
    if not every or session.prompts % every or not (text := identity_line(ctx, budget)):
        return PromptContext(session)
    return PromptContext(session, text + _REMEMBER if size(text + _REMEMBER) <= budget else text)


def _waiting_rules(ctx: Context, session: Session, event: Event, budget: int) -> PromptContext:
    text, fired, session = rules.deliver(ctx, session, event, budget)
    return PromptContext(session, text, rule_ids=fired)


def _new_notes(ctx: Context, session: Session, event: Event, budget: int) -> PromptContext:
    """Notes that others have written since the briefing, and the keys of those that others have ended."""
    budget -= size(_NOTES_HEADING)
    live = [note for note in notes.list_live(ctx.db, scopes.for_briefing(ctx)) if note.kind != JOURNAL]
    unseen = [note for note in live if note.id not in session.notes_seen]
    own = [note.id for note in unseen if _is_own(ctx, session, note)]
    others = reading.mark_withheld(ctx, [note for note in unseen if note.id not in own])
    text, note_ids = _fit_notes([note for note in others if note.state == LIVE], budget)

    ended = set(session.notes_seen) - {note.id for note in live}
    retraction = _retraction(ctx, ended, {note.key for note in live})
    if size(text + retraction) <= budget:
        text += retraction
    elif retraction:
        ended = set()  # it waits for the next prompt
    seen = (*(note_id for note_id in session.notes_seen if note_id not in ended), *own, *note_ids)
    return PromptContext(session.replace(notes_seen=seen), text and _NOTES_HEADING + text, note_ids)


def _is_own(ctx: Context, session: Session, note: Note) -> bool:
    return note.session == session.id or (note.at == scopes.AGENT and note.written_by == ctx.author)


def _fit_notes(candidates: list[Note], budget: int) -> tuple[str, tuple[str, ...]]:
    """Return the lines and ids of the notes that fit. The first is cut to fit, or it would wait for ever."""
    text, note_ids = "", []
    for note in candidates:
        line = shelves.line(note, None)
        if not text:
            line = clip(line[:-1], budget - 1) + "\n"
        if line != "\n" and size(text + line) <= budget:
            text += line
            note_ids.append(note.id)
    return text, tuple(note_ids)


def _retraction(ctx: Context, ended_ids: set[str], live_keys: set[str]) -> str:
    """Return a line with the keys of the notes that someone else made void, and did not replace."""
    ended = filter(None, (notes.get(ctx.db, note_id) for note_id in sorted(ended_ids)))
    void = [note for note in ended if note.state == VOID and note.ended_by not in (None, str(ctx.author))]
    ctx.invalidated += map(shelves.label_start, void)  # it may have been done on another machine
    keys = [note.key for note in void if note.key not in live_keys]
    return f"No longer true: {', '.join(keys)}\n" if keys else ""


def _new_mail(ctx: Context, session: Session, event: Event, budget: int) -> PromptContext:
    text, whole, session = mail.deliver(ctx, session, budget)
    return PromptContext(session, text, mail_ids=whole)


def _recalled(ctx: Context, session: Session, event: Event, budget: int) -> PromptContext:
    text, note_ids, session = recalled.for_prompt(ctx, session, event.text, budget)
    return PromptContext(session, text, tuple(note_ids))


def _skills(ctx: Context, session: Session, event: Event, budget: int) -> PromptContext:
    # Every briefing empties skills_offered, so a resumed session looks for new skills as a new one does.
    offered = session.skills_offered
    request = SkillRequest(ctx.settings.items("skills.folders"), budget, offered, refresh=not offered)
    return PromptContext(session, skills=request)


PROVIDERS = [
    Provider(_reminder),
    Provider(_waiting_rules, occasion=injection.RULES),
    Provider(_new_notes),
    Provider(_new_mail),
    Provider(_recalled, occasion=injection.RECALLED),
    Provider(_skills, reserved_percent=20),
]
