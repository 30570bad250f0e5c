"""Importing turns. Each keeps its date, and its lifetime starts now."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import closing

from nafuda.base.authors import AGENT, UNKNOWN, Author
from nafuda.base.text import new_id, storable
from nafuda.memory import scopes
from nafuda.memory.turns import MAX_ANSWER_CHARS, MAX_FILES, MAX_PROMPT_CHARS, are_kept, clean
from nafuda.store import erasing, key_values, links, messages, notes, sessions, transfer, turns
from nafuda.store.agents import Agent
from nafuda.store.notes import ARCHIVED, ERASED, JOURNAL, VOID, Note
from nafuda.store.sessions import Session
from nafuda.store.transfer import TurnLog, TurnMatch
from nafuda.store.turns import Turn
from nafuda.transfer import conversion, sanitize
from nafuda.transfer.importer import erased_notes, turn_matching
from nafuda.transfer.importer.context import ALREADY_HERE, NOT_KEPT, ImportContext
from nafuda.transfer.importer.earlier_turns import EarlierTurns
from nafuda.transfer.records import SessionTombstone, TurnEntry
from nafuda.transfer.spool import Spool

_TURN_ID = re.compile(r"t[0-9a-hjkmnp-tv-z]{11}")
_ERASED_HERE = "was erased here"
_HOLDS_ERASED = "holds a note that was erased here"
_SUMMARIZES_ERASED = "summarizes a turn that was erased here"


def import_turns(importing: ImportContext, spool: Spool) -> None:
    """Store the spool's turns that are new here."""
    ctx = importing.ctx
    erased_until = key_values.get_by_prefix(ctx.db, ctx.project.id, turns.ERASED_SESSION)
    for tombstone in spool.of_type(SessionTombstone):
        session, moment = _label(tombstone.session), tombstone.erased_at
        if moment > erased_until.get(session, ""):
            erased_until[session] = moment
            importing.transaction.defer(
                key_values.put, ctx.db, ctx.project.id, turns.ERASED_SESSION + session, moment
            )
    with closing(TurnLog()) as log:
        earlier = EarlierTurns(importing, log)
        writer = _TurnWriter(importing, earlier)
        entries = _drop_unwanted(importing, earlier, erased_until, map(_sanitize, spool.of_type(TurnEntry)))
        for entry, match in turn_matching.pair_with_stored(importing, entries):
            importing.transaction.pause(write=True)
            if match:
                writer.follow_source(entry, match)
                importing.tally.skip(entry.where, _ERASED_HERE if match.state == ERASED else ALREADY_HERE)
            elif earlier.add_if_copy(entry):
                importing.tally.skip(entry.where, ALREADY_HERE)
            elif original := turn_matching.find_elsewhere(importing, entry):
                earlier.add(entry, original.id, original.state)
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


def _drop_unwanted(
    importing: ImportContext,
    earlier: EarlierTurns,
    erased_until: dict[str, str],
    entries: Iterable[TurnEntry],
) -> Iterator[TurnEntry]:
    is_kept = are_kept(importing.ctx)
    for entry in entries:
        importing.transaction.pause(write=False)
        if not is_kept:
            importing.tally.skip(entry.where, NOT_KEPT)
        elif entry.state == ERASED:
            yield entry
        elif entry.created_at <= erased_until.get(entry.session, ""):
            earlier.add(entry, "", ERASED)
            importing.tally.skip(entry.where, _ERASED_HERE)
        elif entry.prompt or entry.answer:
            yield entry
        else:
            importing.tally.skip(entry.where, "has no text")


def _is_unreported(session: Session) -> bool:
    """Whether only imports have told of the session."""
    return bool(session.ended_at and not session.last_event)


class _TurnWriter:
    """Stores new turns, with their sessions and their links, and what is new of stored ones."""

    def __init__(self, importing: ImportContext, earlier: EarlierTurns) -> None:
        self._importing, self._ctx, self._earlier = importing, importing.ctx, earlier
        self._transaction = importing.transaction
        self._sessions: dict[str, Session] = {}
        self._erased_digests = transfer.list_erased_digests(self._ctx.db, self._ctx.project.id)
        self._notes_by_session = defaultdict(list)
        for session, *note in transfer.list_session_notes(self._ctx.db, self._ctx.project.id):
            self._notes_by_session[session].append(note)

    def add(self, entry: TurnEntry) -> None:
        ctx = self._ctx
        sources = self._written_in(entry) | {note.id: note.state for note in self._find(entry.sources)}
        summarized = self._earlier.find_sources(entry) if entry.is_summary else {}
        holds_erased = ERASED in sources.values() or self._quotes_erased_note(entry.prompt, entry.answer)
        if holds_erased or ERASED in summarized.values():
            self._earlier.add(entry, "", ERASED)
            self._importing.tally.skip(entry.where, _HOLDS_ERASED if holds_erased else _SUMMARIZES_ERASED)
            return
        agent = self._record_session(entry)
        turn = self._to_turn(entry, agent)
        scope = scopes.of_turns(agent, None if entry.is_woken else ctx.person)
        self._transaction.add(turns.to_note(ctx.project.id, scope, turn, entry.origin))
        self._transaction.flush()
        turns.insert_own_row(ctx.db, ctx.project.id, turn)
        self._earlier.add(entry, turn.id, entry.state)
        if entry.state != ARCHIVED:
            transfer.set_turn_end(ctx.db, turn.id, entry.ended_at, entry.ended_by, entry.digest)
        if entry.state == ERASED:
            erasing.erase_turns(ctx.db, transfer.list_by_origin(ctx.db, turn.id))
            return
        if sources or summarized:
            links.add(ctx.db, turn.id, sources | summarized)
        for dependent in self._find(entry.dependents):
            links.add(ctx.db, dependent.id, [turn.id])
        self._importing.tally.counts["turns"] += 1

    def follow_source(self, entry: TurnEntry, match: TurnMatch) -> None:
        """End a stored turn that its source has ended, or complete one that was stored while it went on."""
        self._earlier.add(entry, match.id, match.state)
        self._link_new_entries(entry, match)
        has_news = entry.state != ARCHIVED or match.digest != turn_matching.digest_of(entry)
        if has_news and match.state == ARCHIVED:
            if entry.state != ARCHIVED:
                self._transaction.defer(self._end, match.id, entry.reason or "deleted at its source")
            elif self._find_incomplete(entry, match.id):
                self._transaction.defer(self._complete, entry, match.id)

    def _end(self, turn_id: str, reason: str) -> None:
        if (note := notes.get(self._ctx.db, turn_id)) and note.state == ARCHIVED:
            notes.update(self._ctx.db, note, state=VOID, reason=reason, ended_at=self._ctx.now)
            self._importing.tally.counts["ended turns"] += 1

    def _find_incomplete(self, entry: TurnEntry, turn_id: str) -> Turn | None:
        """Return the stored turn, if the entry has its answer and it has none, or one that only seemed final."""
        turn = turns.get(self._ctx.db, turn_id)
        if not turn or entry.answer in ("", turn.answer):
            return None
        was_early = (
            turn.created_at == entry.created_at and notes.text_digest(turn.answer) in entry.earlier_answers
        )
        return turn if was_early or not turn.answer else None

    def _complete(self, entry: TurnEntry, turn_id: str) -> None:
        if not (turn := self._find_incomplete(entry, turn_id)):  # its own hook may have come since
            return
        written = self._written_in(entry)
        if ERASED not in written.values() and not self._quotes_erased_note(entry.answer):
            files = tuple(dict.fromkeys((*turn.files, *entry.files)))[:MAX_FILES]
            turns.update(self._ctx.db, turn.replace(answer=entry.answer, files=files))
            links.add(self._ctx.db, turn.id, written)
            self._importing.tally.counts["completed"] += 1

    def _link_new_entries(self, entry: TurnEntry, match: TurnMatch) -> None:
        """Make the journal entries that this import brought follow a turn that was already here."""
        for dependent in self._find(entry.dependents):
            if dependent.kind == JOURNAL and self._transaction.has_added(dependent):
                links.add(self._ctx.db, dependent.id, [match.id])
                if match.state == ERASED and dependent.state != ERASED:
                    self._transaction.defer(erasing.erase_notes, self._ctx.db, [dependent])

    def _written_in(self, entry: TurnEntry) -> dict[str, str]:
        """Return the id and the state of each note that was written while the turn went on."""
        return {
            note_id: state
            for created_at, note_id, state in self._notes_by_session.get(entry.session, ())
            if entry.created_at <= created_at <= (entry.answered_at or "")
        }

    def _quotes_erased_note(self, *texts: str) -> bool:
        return any(erased_notes.is_quoted(self._erased_digests, text) for text in texts)

    def _record_session(self, entry: TurnEntry) -> Agent:
        """Return the agent of the entry's session. One that no hook has reported is stored, as one that has ended."""
        ctx, start, end = self._ctx, entry.created_at, entry.answered_at or entry.created_at
        session = self._sessions.get(entry.session) or sessions.get(ctx.db, ctx.project.id, entry.session)
        bound = next((agent for agent in ctx.agents if session and agent.id == session.agent), None)
        agent = bound or self._importing.agent_for(entry.agent)
        session = session or Session(
            entry.session, agent.id, entry.client, start, end, end, not entry.is_woken
        )
        if _is_unreported(session):
            start, end = min(start, session.started_at), max(end, str(session.ended_at))
            prompts = session.prompts + bool(entry.prompt)
            if session.id not in self._sessions:
                self._importing.defer_in_batches(self._save_sessions, item=session.id)
            self._sessions[session.id] = session.replace(
                started_at=start, seen_at=end, ended_at=end, prompts=prompts
            )
        return agent

    def _save_sessions(self, ids: list[str]) -> None:
        db, project = self._ctx.db, self._ctx.project.id
        stored = sessions.get_many(db, project, ids)
        sessions.load(db, project, [self._sessions[each] for each in ids if each not in stored])
        for session in filter(_is_unreported, stored.values()):
            sessions.save(db, project, self._sessions[session.id])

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

    def _find(self, names: Iterable[str]) -> list[Note]:
        """Return the notes here that an export names."""
        return [note for name in names for note in self._importing.find_by_origin(conversion.origin_of(name))]
