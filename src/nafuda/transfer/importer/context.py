"""The state of one import on the store's side, and the report in which it ends."""

from collections import Counter
from collections.abc import Callable

from nafuda.backend import callers, names
from nafuda.backend.context import Context
from nafuda.base.errors import IdentityUnclear
from nafuda.base.record import Record
from nafuda.memory import scopes
from nafuda.store import notes, transfer
from nafuda.store.agents import Agent
from nafuda.store.notes import ERASED, FACT, LIVE, Note
from nafuda.store.staging import Staging
from nafuda.transfer import sanitize
from nafuda.transfer.importer.transaction import ImportTransaction
from nafuda.transfer.records import NoteEntry, Skipped

ALREADY_HERE = "already here"
NOT_KEPT = "turns are not kept here"
MAX_LISTED_SKIPS = 1000
_MAX_UNLISTED_REASONS = 20
_BATCH_SIZE = 500

# The notice for each of the tally's counts that the report has no field for.
_NOTICES = {
    "masked": "Secrets were masked in {:,} of the records.",
    "no room": "No room under the ceilings for {:,} of the notes: `recall` finds them in the archive.",
    "ended turns": "The import ended {:,} of the turns that were here, as their source has.",
    "completed": "The import brought the final answer for {:,} of the turns that were here.",
    "ended": "The import superseded or deleted {:,} of the notes that were here: `notes --all` shows them.",
    "displaced": "The imported settings lower a ceiling, which archived {:,} of the notes that were here.",
}


class RaisedCeiling(Record):
    agent: str | None  # None for a ceiling that the project shares
    name: str
    before: int
    after: int


class ImportReport(Record):
    """What an import did, or with `dry_run` would do."""

    format: str = ""
    live: int = 0
    archived: int = 0
    void: int = 0
    skipped: tuple[Skipped, ...] = ()
    skipped_count: int = 0
    agents: tuple[str, ...] = ()
    messages: int = 0
    plans: int = 0
    ceilings: tuple[RaisedCeiling, ...] = ()
    notices: tuple[str, ...] = ()
    dry_run: bool = False
    turns: int = 0


class Tally:
    """Collects a report, whose size stays bounded however much is skipped."""

    def __init__(self) -> None:
        self.counts: Counter[str] = Counter()
        self._listed: list[Skipped] = []
        self._unlisted: Counter[str] = Counter()

    def skip(self, where: str, why: str) -> None:
        # Duplicates have a quota of their own, so that they cannot crowd out what the person needs to know.
        quota = "duplicates" if why == ALREADY_HERE else "other skips"
        self.counts[quota] += 1
        if self.counts[quota] <= MAX_LISTED_SKIPS:
            self._listed.append(Skipped(where, why))
        elif why in self._unlisted or len(self._unlisted) < _MAX_UNLISTED_REASONS:
            self._unlisted[why] += 1
        else:
            self._unlisted["other reasons"] += 1

    def report(self) -> ImportReport:
        counts = self.counts
        unlisted = (Skipped(f"{number:,} more", why) for why, number in self._unlisted.items())
        return ImportReport(
            live=counts["live"],
            archived=counts["archived"],
            void=counts["void"],
            skipped=(*self._listed, *unlisted),
            skipped_count=counts["duplicates"] + counts["other skips"],
            messages=counts["messages"],
            plans=counts["plans"],
            turns=counts["turns"],
            notices=tuple(notice.format(counts[name]) for name, notice in _NOTICES.items() if counts[name]),
        )


class ImportContext:
    """What the steps of one import share. `agent`, if given, receives every agent's notes."""

    def __init__(
        self,
        ctx: Context,
        transaction: ImportTransaction,
        staging: Staging,
        agent: str | None,
        as_person: bool,
    ) -> None:
        self.ctx = ctx
        self.transaction = transaction
        self.staging = staging
        self.as_person = as_person
        self.tally = Tally()
        self._chosen_agent = names.find(ctx.agents, agent, IdentityUnclear) if agent else None
        self.agents = {each.name: each for each in ctx.agents}
        self.last_old_seq = notes.latest_seq(ctx.db)  # notes up to this one were here before the import
        self.project_scope = scopes.resolve(ctx, scopes.PROJECT)
        self.global_scope = scopes.resolve(ctx, scopes.GLOBAL)
        self.shared_scopes = (self.project_scope, self.global_scope)
        self.occupied_scopes = [
            scope for scope in scopes.accessible(ctx) if transfer.has_notes(ctx.db, scope)
        ]
        self._default_agent = self._chosen_agent or callers.agent_of_folder(ctx)
        self._branch = ctx.checkout.branch()
        self._deferred: dict[tuple[object, ...], list[object]] = {}

    def defer_in_batches(self, function: Callable[..., object], *arguments: object, item: object) -> None:
        """Defer one of many like changes. The function gets the arguments, and then a list of items, in order.

        Others wait while the deferred changes are made, so they must not take a statement each.
        """

        def run(items: list[object]) -> None:
            for start in range(0, len(items), _BATCH_SIZE):
                function(*arguments, items[start : start + _BATCH_SIZE])

        if not (items := self._deferred.setdefault((function, *arguments), [])):
            self.transaction.defer(run, items)
        items.append(item)

    def agent_for(self, name: str | None) -> Agent:
        """Return the agent that receives what belonged to `name` at the source."""
        agent = self._chosen_agent or self.agents.get(name or "") or self._default_agent
        return agent or self.ctx.with_caller(self.ctx.author, None).agent  # its error says how to choose one

    def scope_for(self, entry: NoteEntry) -> str:
        """Return the scope in which an entry is stored."""
        if entry.at == scopes.AGENT or entry.kind != FACT:  # only facts are shared
            return scopes.of_agent(self.agent_for(entry.agent))
        if entry.at != scopes.BRANCH:
            return self.global_scope if entry.at == scopes.GLOBAL else self.project_scope
        if branch := sanitize.label(entry.branch) or (entry.state == LIVE and self._branch):
            return scopes.of_branch(self.ctx, branch)
        return self.project_scope if entry.state == LIVE else scopes.of_ended_branches(self.ctx)

    def find_by_origin(self, origin: str, scope: str | None = None) -> list[Note]:
        """Return the stored notes with this origin or id that bear on `scope`, or on any scope.

        Each agent may have a copy of its own, so another agent's counts only if it was erased, or was moved
        there from `scope`.
        """
        return [
            note
            for note in transfer.list_by_origin(self.ctx.db, origin)
            if note.project == self.ctx.project.id or note.scope in self.shared_scopes
            if scope in (None, note.scope, *self.shared_scopes)
            or note.at != scopes.AGENT
            or note.state == ERASED
            or transfer.was_moved_from(self.ctx.db, note, str(scope))
        ]
