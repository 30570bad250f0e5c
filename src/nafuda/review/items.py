"""The records of a review. Every door shows these, and names what it acts on by its `ref`."""

from typing import Any

from nafuda.base.record import Record, to_json
from nafuda.base.text import digest
from nafuda.store.notes import LIVE, WITHHELD, Note

CONTRADICTION, AGAINST_RULE, DUPLICATE = "contradiction", "against_rule", "duplicate"
TEMPORARY, LAPSING, CITATION, REFUSED = "temporary", "lapsing", "citation", "refused"
SHARED, SKILL, UNREAD = "shared", "skill", "unread"
SHARED_SKILLS = ".nafuda/skills/"


class Reason(Record):
    """Why something is in the queue."""

    kind: str
    text: str
    weight: float  # from 0 to 1
    key: str  # the same for as long as nothing that it rests on changes
    other: str | None = None  # the id of the other note, if it is about two
    rule: str | None = None  # the words of the rule, if it is about one

    def as_json(self) -> dict[str, Any]:
        return {name: value for name, value in super().as_json().items() if name != "key"}


class Entry(Record):
    """A note, and where it lies."""

    note: Note
    agent: str | None  # whose shelf; None for a shared one
    shelf: str  # facts, observations, journal, branch, project or global

    @property
    def ref(self) -> str:
        return ref_of(self.note)

    @property
    def place(self) -> str:
        return place(self.agent, self.shelf, self.note.branch)

    def as_json(self) -> dict[str, Any]:
        return {**self.note.as_json(), "agent": self.agent, "shelf": self.shelf, "ref": self.ref}


class SkillFile(Record):
    """A skill as it is on disk: in an agent's own folder, or in the project's."""

    agent: str | None  # whose it is; for one of the project's, who was last seen to edit it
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
        return place("project" if self.is_shared else self.agent, "skills", None)


class Item(Record):
    """One place in the queue: a note or a skill, the other notes involved, and the reasons, weightiest first."""

    entry: Entry | None
    skill: SkillFile | None
    reasons: list[Reason]
    others: list[Entry]

    @property
    def subject(self) -> Entry | SkillFile:
        subject = self.entry or self.skill
        assert subject
        return subject

    @property
    def score(self) -> float:
        """Further reasons break ties; they never add up to a graver one."""
        weights = [reason.weight for reason in self.reasons] or [0.0]
        return round(weights[0] + min(0.02, 0.02 * sum(weights[1:])), 3)

    def as_json(self) -> dict[str, Any]:
        return {
            "type": "note" if self.entry else "skill",
            **self.subject.as_json(),
            "ref": self.subject.ref,
            "score": self.score,
            "reasons": to_json(self.reasons),
            "others": to_json(self.others),
        }


class ShelfView(Record):
    """One shelf from top to bottom. Its items need have no reason."""

    agent: str | None
    name: str
    branch: str | None
    bytes: int
    ceiling: int
    items: list[Item]

    @property
    def place(self) -> str:
        return place(self.agent, self.name, self.branch)


class FileChange(Record):
    """A file that an action changed. None is no file."""

    path: str  # from the project's root
    before: str | None
    after: str | None


class Done(Record):
    """An action that was taken. `id` undoes it."""

    id: str
    summary: str
    note: Note | None  # as it now is
    files: list[FileChange]


def place(agent: str | None, shelf: str, branch: str | None) -> str:
    return " ".join(filter(None, (agent, shelf, branch)))


def ref_of(note: Note) -> str:
    """The id, and a stamp of all that a person would have judged the note by. A renewed lease is no change."""
    state = LIVE if note.state == WITHHELD else note.state
    judged = (note.text, note.scope, note.key, state, note.expires_at, *map(str, note.citations))
    return f"{note.id}@{digest(repr(judged))[:12]}"


def key_of(*grounds: str) -> str:
    return digest("\n".join(grounds))[:12]
