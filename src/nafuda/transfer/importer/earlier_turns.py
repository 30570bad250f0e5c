"""What became of an import's turns so far, so that a copy or a summary of one ends with it."""

from functools import lru_cache

from nafuda.base.authors import PERSON
from nafuda.memory import repeats
from nafuda.store import transfer, turns
from nafuda.store.notes import ARCHIVED, TURN, Note
from nafuda.store.transfer import TurnLog
from nafuda.transfer.importer.context import ImportContext
from nafuda.transfer.importer.turn_matching import identity_of
from nafuda.transfer.records import TurnEntry

# A summary is compared with every turn that has ended, and this many others. Older ones reach it by earlier summaries.
_TURNS_COMPARED = 400


class EarlierTurns:
    """The entries that have been dealt with. An erased turn has no text in the store, but its entry has."""

    def __init__(self, importing: ImportContext, log: TurnLog) -> None:
        self._importing, self._log = importing, log
        self._stored_before = lru_cache(maxsize=1)(self._load_stored)

    def add(self, entry: TurnEntry, turn_id: str, state: str) -> None:
        """Record the stored turn that an entry is. One that was skipped as erased has no id."""
        text = turns.join_text(entry.prompt, entry.answer)
        self._log.add(identity_of(entry), _conversation(entry), entry.created_at, turn_id, state, text)

    def add_if_copy(self, entry: TurnEntry) -> bool:
        """Return whether this import has dealt with the same turn already. If so, the entry shares its fate."""
        if fate := self._log.find(identity_of(entry)):
            self.add(entry, *fate)
        return bool(fate)

    def find_sources(self, summary: TurnEntry) -> dict[str, str]:
        """Return the id and the state of each turn that the summary draws on."""
        blank = Note("", "", "", TURN, "", "", PERSON, "", state=ARCHIVED)
        logged = (
            blank.replace(id=turn_id, state=state, text=text)
            for turn_id, state, text in self._log.list_before(
                _conversation(summary), summary.created_at, _TURNS_COMPARED
            )
        )
        stored = (
            each for each in self._stored_before(summary.session) if each.created_at <= summary.created_at
        )
        return {
            turn.id: turn.state
            for earlier in (stored, logged)
            for turn in repeats.filter_summarized(earlier, summary.answer)
        }

    def _load_stored(self, session: str) -> list[Note]:
        ctx, up_to = self._importing.ctx, self._importing.last_old_seq
        return transfer.list_session_turns(ctx.db, ctx.project.id, session, up_to, _TURNS_COMPARED)


def _conversation(entry: TurnEntry) -> str:
    """Return an export's session, or a transcript's file, which in a fork has turns of other sessions too."""
    return entry.session if entry.origin else entry.where.rpartition(", ")[0]
