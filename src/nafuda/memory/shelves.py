"""Shelves: the live notes of one kind at one address, and the lines that their ceiling counts."""

from nafuda.backend.context import Context
from nafuda.base import clock
from nafuda.base.authors import AGENT, PERSON, SERVICE, Author
from nafuda.base.errors import Error
from nafuda.base.labels import escape_labels
from nafuda.base.record import Record
from nafuda.base.text import one_line, size
from nafuda.memory import scopes
from nafuda.store import notes, sessions
from nafuda.store.notes import ARCHIVED, FACT, JOURNAL, OBSERVATION, Note

ROLLED = "rolled"  # the reason for archiving a note to make room
_AGENT_SHELVES = {FACT: "facts", OBSERVATION: "observations", JOURNAL: "journal"}


class ShelfFull(Error):
    """A note does not fit. The shelf, `notes`, holds `bytes` of `ceiling`; `needed` more must be freed."""

    code = "shelf_full"
    exit_code = 3

    def __init__(self, message: str, *, notes: list[Note], bytes: int, ceiling: int, needed: int) -> None:
        super().__init__(message)
        self.notes, self.bytes, self.ceiling, self.needed = notes, bytes, ceiling, needed


class Shelf(Record):
    """A shelf with its settings and its live notes."""

    name: str  # as in the settings: facts, observations, journal, branch, project or global
    ceiling: int
    rolls: bool  # when full, it archives its oldest notes instead of refusing
    owner: Author | None  # of an agent's shelf
    notes: list[Note]  # oldest first

    def size(self, note: Note) -> int:
        """Return the bytes that the note takes on this shelf."""
        return size(line(note, self.owner))

    @property
    def bytes(self) -> int:
        return sum(map(self.size, self.notes))


def line(note: Note, owner: Author | None, bullet: str = "-") -> str:
    """Format a note as an agent reads it."""
    return f"{bullet} {label(note, owner)} {escape_labels(one_line(note.text))}\n"


def label(note: Note, owner: Author | None = None) -> str:
    """Return a note's key, date and author. A shared one always names its author, so it is one size for all readers."""
    author = "" if note.written_by == owner and note.at == scopes.AGENT else f" by {note.written_by}"
    about = f" about {note.about}" if note.about else ""
    return f"{label_start(note)}{clock.day(note.created_at)}{author}{about}]"


def label_start(note: Note) -> str:
    """Return the label up to its date, which depends on the reader's time zone."""
    return f"[{note.key} "


def name_of(note: Note) -> str:
    """Return the name of the shelf that the note belongs on."""
    return _AGENT_SHELVES[note.kind] if note.at == scopes.AGENT else note.at


def ceiling(ctx: Context, name: str, scope: str = "") -> int:
    """Return the ceiling of the named shelf, in bytes."""
    if name == scopes.GLOBAL and ctx.project.global_ceiling is not None:
        return ctx.project.global_ceiling
    return ctx.settings_of(scopes.agent_of(ctx, scope)).number(f"ceilings.{name}")


def load(ctx: Context, scope: str, kind: str) -> Shelf:
    agent = scopes.agent_of(ctx, scope)
    name = _AGENT_SHELVES[kind] if agent else scope.partition(":")[0]
    return Shelf(
        name=name,
        ceiling=ceiling(ctx, name, scope),
        rolls=ctx.settings_of(agent).text(f"when_full.{name}") == "roll",
        owner=Author(AGENT, agent.name) if agent else None,
        notes=[note for note in notes.list_live(ctx.db, [scope]) if note.kind == kind],
    )


def make_room(ctx: Context, shelf: Shelf, note: Note) -> bool:
    """Archive the oldest notes that may roll until `note` fits. If it cannot, change nothing and return False."""
    staying = [other for other in shelf.notes if other.id != note.id]
    excess = sum(map(shelf.size, staying)) + shelf.size(note) - shelf.ceiling
    leaving = _take_until_freed(shelf, _rollable(ctx, shelf, staying, note), excess) if excess > 0 else []
    if sum(map(shelf.size, leaving)) < excess:
        return False
    for old in leaving:
        archive(ctx, old, ROLLED)
    return True


def enforce_ceilings(ctx: Context) -> list[Note]:
    """Archive and return the notes that do not fit, after a ceiling was lowered or a name grew longer."""
    archived = []
    everywhere = scopes.accessible(ctx.with_caller(PERSON, None))
    for scope, kind in {(note.scope, note.kind): None for note in notes.list_live(ctx.db, everywhere)}:
        shelf = load(ctx, scope, kind)
        for note in _take_until_freed(shelf, _persons_last(shelf.notes), shelf.bytes - shelf.ceiling):
            archived.append(archive(ctx, note, f"no room under the ceiling of {shelf.ceiling:,} bytes"))
    return archived


def archive(ctx: Context, note: Note, reason: str) -> Note:
    return notes.update(ctx.db, note, state=ARCHIVED, reason=reason, ended_at=ctx.now)


def _rollable(ctx: Context, shelf: Shelf, staying: list[Note], new_note: Note) -> list[Note]:
    """Return the notes that may be archived to make room, in the order in which they go."""
    if not shelf.rolls:
        # A service cannot consolidate, so it rolls its own notes.
        is_service = ctx.author.type == SERVICE
        return [note for note in staying if is_service and note.written_by == ctx.author]
    if agent := new_note.kind == JOURNAL and scopes.agent_of(ctx, new_note.scope):
        latest_work = sessions.latest_work_entry(ctx.db, agent.id)
        return [note for note in staying if note.id != latest_work]
    return [note for note in _persons_last(staying) if ctx.author.is_person or not note.written_by.is_person]


def _persons_last(candidates: list[Note]) -> list[Note]:
    return sorted(candidates, key=lambda note: note.written_by.is_person and note.kind != JOURNAL)


def _take_until_freed(shelf: Shelf, candidates: list[Note], excess: int) -> list[Note]:
    """Return the first of the candidates that together free `excess` bytes."""
    taken = []
    for note in candidates:
        if excess <= 0:
            break
        taken.append(note)
        excess -= shelf.size(note)
    return taken
