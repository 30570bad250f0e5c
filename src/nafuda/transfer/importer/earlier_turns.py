"""What became of an import's turns so far, so that a copy or a summary of one ends with it."""

from nafuda.store import turns
from nafuda.store.notes import ARCHIVED
from nafuda.store.transfer import TurnLog
from nafuda.transfer.importer.context import ImportContext
from nafuda.transfer.importer.turn_matching import identity_of
from nafuda.transfer.records import TurnEntry

# A summary is linked to every turn that has ended, and this many others. Older ones reach it by earlier summaries.
_TURNS_LINKED = 400


class EarlierTurns:
    """The entries that have been dealt with."""

    def __init__(self, importing: ImportContext, log: TurnLog) -> None:
        self._importing, self._log = importing, log

    def add(self, entry: TurnEntry, turn_id: str, state: str) -> None:
        """Record the stored turn that an entry is. One that was skipped as erased has no id."""
        self._log.add(identity_of(entry), _conversation(entry), entry.created_at, turn_id, state)

    def add_if_copy(self, entry: TurnEntry) -> bool:
        """Return whether this import has dealt with the same turn already. If so, the entry shares its fate."""
        if fate := self._log.find(identity_of(entry)):
            self.add(entry, *fate)
        return bool(fate)

    def find_sources(self, summary: TurnEntry) -> dict[str, str]:
        """Return the id and the state of each turn before a summary, also of those that only the hooks stored."""
        ctx, moment = self._importing.ctx, summary.created_at
        stored = turns.list_ids_before(ctx.db, ctx.project.id, summary.session, moment)
        logged = self._log.list_before(_conversation(summary), moment, _TURNS_LINKED)
        return dict.fromkeys(stored, ARCHIVED) | dict(logged)


def _conversation(entry: TurnEntry) -> str:
    """Return an export's session, or a transcript's file, which in a fork has turns of other sessions too."""
    return entry.session if entry.origin else entry.where.rpartition(", ")[0]
