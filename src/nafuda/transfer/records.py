"""The neutral records that every format reads into and writes from.

Most field names are also the JSON of nafuda's own format, so they cannot be renamed.
"""

import uuid
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from types import MappingProxyType
from typing import Any

from nafuda.base.authors import AGENT, HUMAN, SERVICE, UNKNOWN
from nafuda.base.record import Record
from nafuda.store.notes import ARCHIVED, LIVE, VOID

STATES = (LIVE, ARCHIVED, VOID)
AUTHOR_TYPES = (HUMAN, AGENT, SERVICE, UNKNOWN)
SKILL_SUFFIXES = (".md", ".txt", ".csv", ".tsv", ".json", ".yaml", ".yml")  # never code

# The fields of a note that an export may lose. "author" is name and type; "state" includes the reason.
NOTE_FIELDS = frozenset(
    {
        "id", "key", "kind", "at", "agent", "about", "state", "author", "session",
        "created_at", "expires_at", "supersedes", "citations", "attributes",
    }
)  # fmt: skip
# What a project has besides notes.
PROJECT_PARTS = frozenset({"passports", "rules", "rules on a trigger", "mail", "plans", "skills", "turns"})

_EMPTY: Mapping[str, Any] = MappingProxyType({})
_ID_NAMESPACE = uuid.UUID("6e616675-6461-4000-8000-000000000000")


class CitationEntry(Record):
    """A file that a note cites, and perhaps a range of its lines."""

    path: str
    first: int | None = None
    last: int | None = None
    commit: str | None = None
    digest: str | None = None
    fingerprint: str | None = None  # nafuda's own, by which it tracks the lines


class NoteEntry(Record):
    """A note in transit. Times are in the stored form, which `parse_time` returns."""

    text: str
    where: str = ""  # its place in the source, such as "notes.jsonl, line 3"
    id: str | None = None  # the same at every reading, and in no unrelated source; see `derive_id`
    key: str | None = None  # None: generated from the text, so that it supersedes nothing
    kind: str = "fact"
    at: str = "agent"
    agent: str | None = None  # whose shelf; None: the agent that the person names
    branch: str | None = None
    about: str | None = None
    state: str = "live"
    reason: str | None = None
    author_type: str = "unknown"
    author: str | None = None
    session: str | None = None
    created_at: str | None = None
    updated_at: str | None = None
    expires_at: str | None = None
    supersedes: tuple[str, ...] = ()  # ids of other entries, before or after this one, or nowhere
    citations: tuple[CitationEntry, ...] = ()
    attributes: Mapping[str, Any] = _EMPTY  # JSON values; a format's own are named "<format>.<field>"
    injected: bool = False  # the other tool showed it in every session, so its shelf grows to hold it
    in_reading_order: bool = False  # its source is read from the top, so the first notes get the room
    former_origin: str | None = None  # by which earlier releases knew it, if they gave it another text
    key_is_made: bool = False  # nafuda generated the key from the text
    history: Mapping[str, Any] = _EMPTY  # the rest of a note's row, which only the `nafuda` format carries

    def archived(self, reason: str = "archived") -> "NoteEntry":
        """Return a copy that goes into the archive."""
        return self.replace(state=ARCHIVED, reason=reason)


class TurnEntry(Record):
    """A turn in transit, or a compaction's summary. One that was erased has no text."""

    session: str
    created_at: str
    where: str = ""
    prompt: str = ""
    answer: str = ""
    speaker_type: str = "unknown"
    speaker: str | None = None
    client: str = ""
    files: tuple[str, ...] = ()
    branch: str | None = None
    is_summary: bool = False
    is_woken: bool = False  # the prompt is mail, for which nafuda woke the agent
    # Only a transcript has these.
    answered_at: str | None = None
    earlier_answers: tuple[str, ...] = ()  # the digests of what the agent said on its way to the answer
    is_copy: bool = False  # a fork's copy of another session's turn, or a summary that follows one
    # Only the `nafuda` format has these.
    id: str | None = None
    agent: str | None = None
    state: str = "archived"
    reason: str | None = None
    ended_at: str | None = None
    ended_by: str | None = None
    run: str | None = None
    branch_marker: str = ""
    # These two are what imports know it by, if its text has changed or gone.
    origin: str | None = None
    digest: str | None = None
    sources: tuple[str, ...] = ()  # the ids of the notes that it follows
    dependents: tuple[str, ...] = ()  # the ids of the journal entries that quote it


class SessionTombstone(Record):
    """The session's turns were erased, so none from up to that time may be imported."""

    session: str
    erased_at: str
    where: str = ""


class Tombstone(Record):
    """The source deleted the entry with this id, so it must not be live here."""

    id: str
    where: str = ""
    reason: str | None = None


class Skipped(Record):
    """A well-formed part of the source that is not imported. Malformed input raises BadInput instead."""

    where: str
    why: str

    @classmethod
    def for_error(cls, where: str, error: Exception) -> "Skipped":
        """Return an error as the reason for skipping, without the place with which its message may begin."""
        return cls(where, str(error).removeprefix(where).lstrip(",: "))


class AgentProfile(Record):
    """An agent. A reader yields it before the notes, messages and plans that name it."""

    name: str
    where: str = ""
    role: str = ""
    purpose: str = ""
    principles: str = ""
    rules: str = ""
    owns: tuple[str, ...] = ()
    skill_folders: tuple[str, ...] = ()
    retired: bool = False
    is_default: bool = False
    passport_file: str = ""  # the text of the file in .nafuda/; overrides role, purpose, principles and owns
    attributes: Mapping[str, Any] = _EMPTY


class ProjectRules(Record):
    """Standing instructions for every agent."""

    text: str
    where: str = ""


class MessageEntry(Record):
    """A mail message in transit."""

    id: str
    sender: str
    to: str
    subject: str
    text: str
    where: str = ""
    kind: str = "task"
    thread: str | None = None
    sent_at: str | None = None
    read_at: str | None = None
    sender_type: str | None = None
    wake: bool = False
    once: str | None = None  # the sender's idempotency key
    cause: str | None = None  # the id of the message that led to this one
    hops: int = 0


class StepEntry(Record):
    text: str
    done: bool = False


class PlanEntry(Record):
    """An agent's plan in transit."""

    id: str
    agent: str
    goal: str
    where: str = ""
    steps: tuple[StepEntry, ...] = ()
    closed: bool = False
    created_at: str | None = None
    closed_at: str | None = None


class ProjectFile(Record):
    """config.toml, or a page of a skill or of a retired agent, by its path from .nafuda/."""

    path: str
    text: str
    where: str = ""


TransferItem = (
    NoteEntry | Tombstone | Skipped | AgentProfile | ProjectRules | MessageEntry | PlanEntry | ProjectFile
    | TurnEntry | SessionTombstone
)  # fmt: skip


class Export(Record):
    """Everything that a format is given to write. Each callable streams, oldest first, as often as needed."""

    entries: Callable[[], Iterator[NoteEntry]]
    project: str = "project"
    repository: str | None = None  # such as "github.com/acme/shop"
    now: str = "1970-01-01T00:00:00.000Z"
    profiles: tuple[AgentProfile, ...] = ()
    rules: str = ""
    messages: Callable[[], Iterator[MessageEntry]] = lambda *_: iter(())
    plans: tuple[PlanEntry, ...] = ()
    tombstones: Callable[[], Iterator[Tombstone]] = lambda *_: iter(())
    turns: Callable[[], Iterator[TurnEntry]] = lambda *_: iter(())
    erased_sessions: tuple[SessionTombstone, ...] = ()
    files: tuple[ProjectFile, ...] = ()
    existing: Path | None = None  # the target, if it exists and the format merges into it


def derive_id(*identity: str) -> str:
    """Return a stable UUID for what a format identifies by other means, such as ("lorekit", scope, key)."""
    return str(uuid.uuid5(_ID_NAMESPACE, ascii(identity)))
