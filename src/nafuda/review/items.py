"""The records of a review. Every interface shows these, and names the one to act on by its `ref`.

A ref is an id or a path plus a hash of what was shown, so an action fails if its subject has changed since.
"""

from typing import Any

from nafuda.base.record import Record, to_json
from nafuda.base.text import digest
from nafuda.store.notes import LIVE, WITHHELD, Note

# The kinds of reason.
CONTRADICTION = "contradiction"
AGAINST_RULE = "against_rule"
DUPLICATE = "duplicate"
TEMPORARY = "temporary"
LAPSING = "lapsing"
CITATION = "citation"
REFUSED = "refused"
SHARED = "shared"
SKILL = "skill"
UNREAD = "unread"
SAID = "said"
RECALLED = "recalled"

SHARED_SKILLS = ".nafuda/skills/"


class Reason(Record):
    """Why an item is in the queue."""

    kind: str
    text: str
    weight: float  # from 0 to 1
    key: str  # stored when a person waives the reason; changes only when its grounds do
    other: str | None = None  # the id of the other note, if it is about two
    rule: str | None = None  # the text of the rule, if it is about one

    def as_json(self) -> dict[str, Any]:
        return {name: value for name, value in super().as_json().items() if name != "key"}


class ListedNote(Record):
    """A note, with the shelf that it is on."""

    note: Note
    agent: str | None  # the shelf's owner; None for a shared shelf
    shelf: str  # facts, observations, journal, branch, project or global; turns, for a turn
    withheld_from: tuple[str, ...] = ()  # the agents for whom another note with its key overrides it

    @property
    def ref(self) -> str:
        return note_ref(self.note)

    @property
    def text(self) -> str:
        return self.note.text

    @property
    def place(self) -> str:
        return format_place(self.agent, self.shelf, self.note.branch)

    def as_json(self) -> dict[str, Any]:
        return {**self.note.as_json(), "agent": self.agent, "shelf": self.shelf, "ref": self.ref}


class SkillFile(Record):
    """A skill as it is on disk, in an agent's own folder or in the project's."""

    agent: str | None  # its owner; for a project's skill, the last agent seen to edit it
    name: str
    path: str  # from the project's root
    text: str

    @property
    def ref(self) -> str:
        return f"{self.path}@{digest(self.text)[:12]}"

    @property
    def is_shared(self) -> bool:
        return self.path.startswith(SHARED_SKILLS)

    @property
    def place(self) -> str:
        return format_place("project" if self.is_shared else self.agent, "skills", None)


class Statement(Record):
    """Something that the person has said in several sessions. In JSON it has a note's fields."""

    note: Note  # the latest turn that says it, with only those words as its text
    agent: str | None  # to whom it was said; None if to several
    keys: tuple[str, ...]  # stored once it is dealt with; one for each of its wordings

    @property
    def ref(self) -> str:
        return f"{SAID}@{reason_key(self.text, self.place)}"

    @property
    def text(self) -> str:
        return self.note.text

    @property
    def shelf(self) -> str:
        """Where a note of it goes."""
        return "facts" if self.agent else "project"

    @property
    def place(self) -> str:
        return format_place(self.agent, self.shelf, None)

    def as_json(self) -> dict[str, Any]:
        return {**self.note.as_json(), "agent": self.agent, "shelf": self.shelf, "ref": self.ref}


class Quote(Record):
    """Words that were said in a session, or recalled into it."""

    text: str
    at: str
    session: str
    turn: str | None = None  # the id of the one in which they were said


Subject = ListedNote | SkillFile | Statement


class ReviewItem(Record):
    """One item of the queue: its subject, its reasons (heaviest first), and the other notes involved."""

    entry: ListedNote | None
    skill: SkillFile | None
    reasons: list[Reason]
    others: list[ListedNote]
    statement: Statement | None = None
    quotes: tuple[Quote, ...] = ()  # newest first

    @property
    def subject(self) -> Subject:
        subject = self.entry or self.skill or self.statement
        assert subject
        return subject

    @property
    def score(self) -> float:
        """The weight of the heaviest reason. The others only break ties, and never add up to a serious one."""
        weights = [reason.weight for reason in self.reasons] or [0.0]
        return round(weights[0] + min(0.02, 0.02 * sum(weights[1:])), 3)

    def as_json(self) -> dict[str, Any]:
        return {
            "type": "skill" if self.skill else "note",
            **self.subject.as_json(),
            "ref": self.subject.ref,
            "score": self.score,
            "reasons": to_json(self.reasons),
            "others": to_json(self.others),
            "quotes": to_json(self.quotes),
        }


class ShelfView(Record):
    """A shelf and all of its notes, including those with no reason to be reviewed."""

    agent: str | None
    name: str
    branch: str | None
    bytes: int
    ceiling: int
    items: list[ReviewItem]

    @property
    def place(self) -> str:
        return format_place(self.agent, self.name, self.branch)


class FileChange(Record):
    """A file's text before and after an action. None means that there is no file."""

    path: str  # from the project's root
    before: str | None
    after: str | None


class ActionResult(Record):
    """What an action did. Pass its `id` to undo it."""

    id: str
    summary: str
    note: Note | None  # after the action
    files: list[FileChange]


def format_place(agent: str | None, shelf: str, branch: str | None) -> str:
    """Return a shelf's full name, such as "api facts" or "branch main"."""
    return " ".join(filter(None, (agent, shelf, branch)))


def note_ref(note: Note) -> str:
    """Return the note's id and a hash of all that a person judges it by. Renewing its lease changes neither."""
    state = LIVE if note.state == WITHHELD else note.state
    shown = (note.text, note.scope, note.key, state, note.expires_at, *map(str, note.citations))
    return f"{note.id}@{digest(repr(shown))[:12]}"


def reason_key(*grounds: str) -> str:
    """Return the key of a reason that rests on these values."""
    return digest("\n".join(grounds))[:12]


def read_key(note: Note) -> str:
    """Return the key that is shared by all the reasons that reading the note settles."""
    return reason_key("read", note_ref(note))


def skill_key(skill: SkillFile) -> str:
    """Return the key of the reason that this version of the skill is unread."""
    return reason_key(SKILL, skill.ref)
