"""Importing turns. Each keeps its date, and its lifetime starts now."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator

from nafuda.base.authors import AGENT, UNKNOWN, Author
from nafuda.base.text import new_id, size, storable
from nafuda.memory import scopes
from nafuda.memory.turns import MAX_ANSWER_CHARS, MAX_FILES, MAX_PROMPT_CHARS, are_kept, clean
from nafuda.store import key_values, links, messages, notes, sessions, transfer, turns
from nafuda.store.agents import Agent
from nafuda.store.notes import ARCHIVED, ERASED, VOID
from nafuda.store.sessions import Session
from nafuda.store.transfer import TurnMatch
from nafuda.store.turns import Turn
from nafuda.transfer import conversion, sanitize
from nafuda.transfer.importer import turn_matching
from nafuda.transfer.importer.context import ALREADY_HERE, NOT_KEPT, ImportContext
from nafuda.transfer.records import SessionTombstone, TurnEntry
from nafuda.transfer.spool import Spool

_TURN_ID = re.compile(r"t[0-9a-hjkmnp-tv-z]{11}")
_SENTENCE_BREAK = re.compile(r'(?<=[.!?:。])\s+|["“”`]|^[-*>] ')
_MIN_QUOTE_BYTES = 12  # a shorter match with an erased note may be chance
_ERASED_HERE = "was erased here"


def import_turns(importing: ImportContext, spool: Spool) -> None:
    """Store the spool's turns that are new here."""
    ctx = importing.ctx
    for tombstone in spool.of_type(SessionTombstone):
        session = _label(tombstone.session)
        if tombstone.erased_at > turns.erased_until(ctx.db, ctx.project.id, session):
            key_values.put(ctx.db, ctx.project.id, turns.ERASED_SESSION + session, tombstone.erased_at)
    writer = _TurnWriter(importing)
    entries = _drop_unwanted(importing, map(_sanitize, spool.of_type(TurnEntry)))
    for entry, match in turn_matching.pair_with_stored(importing, entries):
        if match:
            _follow_source(importing, entry, match)
            importing.tally.skip(entry.where, _ERASED_HERE if match.state == ERASED else ALREADY_HERE)
        elif not turn_matching.mark_seen(importing, entry) or turn_matching.is_stored_elsewhere(
            importing, entry
        ):
            importing.tally.skip(entry.where, ALREADY_HERE)
        else:
            writer.add(entry)


def _sanitize(entry: TurnEntry) -> TurnEntry:
    optional = ("speaker", "branch", "reason", "ended_by", "run", "origin", "digest")
    return entry.replace(
        session=_label(entry.session),
        client=_label(entry.client),
        prompt=clean(entry.prompt, MAX_PROMPT_CHARS),
        answer=clean(entry.answer, MAX_ANSWER_CHARS),
        files=tuple(filter(None, map(sanitize.label, entry.files[:MAX_FILES]))),
        branch_marker=storable(entry.branch_marker),
        **{name: sanitize.label(getattr(entry, name)) for name in optional},
    )


def _label(text: str) -> str:
    return sanitize.label(text, 200) or UNKNOWN


def _drop_unwanted(importing: ImportContext, entries: Iterable[TurnEntry]) -> Iterator[TurnEntry]:
    ctx = importing.ctx
    erased_until = key_values.get_by_prefix(ctx.db, ctx.project.id, turns.ERASED_SESSION)
    is_kept = are_kept(ctx)
    for entry in entries:
        if not is_kept:
            importing.tally.skip(entry.where, NOT_KEPT)
        elif entry.state == ERASED:
            yield entry
        elif entry.created_at <= erased_until.get(entry.session, ""):
            turn_matching.mark_seen(importing, entry)
            importing.tally.skip(entry.where, _ERASED_HERE)
        elif entry.prompt or entry.answer:
            yield entry
        else:
            importing.tally.skip(entry.where, "has no text")


def _follow_source(importing: ImportContext, entry: TurnEntry, match: TurnMatch) -> None:
    """End a stored turn that its source has ended, or complete one that was imported while it went on."""
    ctx, counts = importing.ctx, importing.tally.counts
    has_news = entry.state != ARCHIVED or (entry.earlier_answers and match.created_at == entry.created_at)
    if not (has_news and match.state == ARCHIVED and (note := notes.get(ctx.db, match.id))):
        return
    [turn] = turns.from_notes(ctx.db, [note])
    if entry.state != ARCHIVED:
        notes.update(
            ctx.db, note, state=VOID, reason=entry.reason or "deleted at its source", ended_at=ctx.now
        )
        counts["ended turns"] += 1
    elif turn.answer != entry.answer and notes.text_digest(turn.answer) in entry.earlier_answers:
        turns.update(ctx.db, turn.replace(answer=entry.answer, files=entry.files))
        counts["completed"] += 1


class _TurnWriter:
    """Stores new turns, with their sessions and their links."""

    def __init__(self, importing: ImportContext) -> None:
        self._importing, self._ctx = importing, importing.ctx
        self._erased_digests = transfer.list_erased_digests(self._ctx.db, self._ctx.project.id)
        self._notes_by_session = defaultdict(list)
        for session, *note in transfer.list_session_notes(self._ctx.db, self._ctx.project.id):
            self._notes_by_session[session].append(note)

    def add(self, entry: TurnEntry) -> None:
        ctx = self._ctx
        written = {
            note_id: state
            for created_at, note_id, state in self._notes_by_session.get(entry.session, ())
            if entry.created_at <= created_at <= (entry.answered_at or "")
        }
        if ERASED in written.values() or self._quotes_erased_note(entry):
            self._importing.tally.skip(entry.where, "holds a note that was erased here")
            return
        agent = self._record_session(entry)
        turn = self._to_turn(entry, agent)
        scope = scopes.of_turns(agent, None if entry.is_woken else ctx.person)
        turns.insert(ctx.db, ctx.project.id, scope, turn, entry.origin)
        if entry.state != ARCHIVED:
            transfer.set_turn_end(ctx.db, turn.id, entry.ended_at, entry.ended_by, entry.digest)
        if entry.state == ERASED:
            turns.erase(ctx.db, transfer.list_by_origin(ctx.db, turn.id))
            return
        if sources := [*written, *self._find(entry.sources)]:
            links.add(ctx.db, turn.id, sources)
        for dependent in self._find(entry.dependents):
            links.add(ctx.db, dependent, [turn.id])
        self._importing.tally.counts["turns"] += 1

    def _quotes_erased_note(self, entry: TurnEntry) -> bool:
        """Whether a text, line or sentence of the turn is an erased note, of which only the digest is left."""
        if not self._erased_digests:
            return False
        lines = f"{entry.prompt}\n{entry.answer}".split("\n")
        pieces = {
            entry.prompt,
            entry.answer,
            *lines,
            *(piece for line in lines for piece in _SENTENCE_BREAK.split(line)),
        }
        return any(
            notes.text_digest(each) in self._erased_digests
            for each in pieces
            if size(each) >= _MIN_QUOTE_BYTES
        )

    def _record_session(self, entry: TurnEntry) -> Agent:
        """Return the agent of the entry's session. One that no hook has reported is stored, as one that has ended."""
        ctx, start, end = self._ctx, entry.created_at, entry.answered_at or entry.created_at
        session = sessions.get(ctx.db, ctx.project.id, entry.session)
        bound = next((agent for agent in ctx.agents if session and agent.id == session.agent), None)
        agent = bound or self._importing.agent_for(entry.agent)
        session = session or Session(
            entry.session, agent.id, entry.client, start, end, end, not entry.is_woken
        )
        if session.ended_at and not session.last_event:
            start, end = min(start, session.started_at), max(end, session.ended_at)
            prompts = session.prompts + bool(entry.prompt)
            sessions.save(
                ctx.db,
                ctx.project.id,
                session.replace(started_at=start, seen_at=end, ended_at=end, prompts=prompts),
            )
        return agent

    def _to_turn(self, entry: TurnEntry, agent: Agent) -> Turn:
        ctx = self._ctx
        is_id_free = (
            entry.id and _TURN_ID.fullmatch(entry.id) and not transfer.has_id(ctx.db, "notes", entry.id)
        )
        default_name = agent.name if entry.speaker_type == AGENT else entry.speaker_type
        speaker, run = Author(entry.speaker_type, entry.speaker or default_name), entry.run
        if entry.is_woken and not entry.speaker:
            run, mail = transfer.find_run(ctx.db, ctx.project.id, entry.session)
            speaker = messages.sender_of(ctx.db, ctx.project.id, mail)
        same = (
            "session",
            "created_at",
            "prompt",
            "answer",
            "files",
            "is_summary",
            "branch",
            "branch_marker",
            "state",
            "reason",
        )
        return Turn(
            id=str(entry.id) if is_id_free else new_id("t"),
            agent=agent.id,
            speaker=speaker,
            stored_at=ctx.now,
            run=run,
            **{name: getattr(entry, name) for name in same},
        )

    def _find(self, names: Iterable[str]) -> list[str]:
        """Return the ids here of the notes that an export names."""
        return [
            note.id for name in names for note in self._importing.find_by_origin(conversion.origin_of(name))
        ]
