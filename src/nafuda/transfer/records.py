"""What every format reads into and writes from."""

import uuid
from collections.abc import Mapping
from types import MappingProxyType
from typing import Any

from nafuda.base.authors import AGENT, HUMAN, SERVICE, UNKNOWN
from nafuda.base.record import Record
from nafuda.store.notes import ARCHIVED, LIVE, VOID

STATES = (LIVE, ARCHIVED, VOID)
AUTHOR_TYPES = (HUMAN, AGENT, SERVICE, UNKNOWN)
SKILL_SUFFIXES = (".md", ".txt", ".csv", ".tsv", ".json", ".yaml", ".yml")  # never code
NOTHING: Mapping[str, Any] = MappingProxyType({})
_ID_SPACE = uuid.UUID("6e616675-6461-4000-8000-000000000000")


class CitationEntry(Record):
    path: str
    first: int | None = None
    last: int | None = None
    commit: str | None = None
    digest: str | None = None
    fingerprint: str | None = None  # nafuda's own, by which it follows the lines


class NoteEntry(Record):
    """A note in transit. Times are in the stored form, as `values.moment` gives them."""

    text: str
    where: str = ""  # its place in the source, such as "notes.jsonl, line 3"
    id: str | None = None  # the same at every reading, and in no unrelated source; see `derived_id`
    key: str | None = None  # None: made from the text, so that it supersedes nothing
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
    attributes: Mapping[str, Any] = NOTHING  # JSON values; a format's own are named "<format>.<field>"
    injected: bool = False  # the old system showed it in every session, so its shelf grows to hold it
    key_is_made: bool = False  # from the text, by nafuda
    history: Mapping[str, Any] = NOTHING  # the rest of a note's row, which only the `nafuda` format carries


class Tombstone(Record):
    """The source deleted the entry with this id, so it must not be live here."""

    id: str
    where: str = ""
    reason: str | None = None


class Skipped(Record):
    """A well-formed part of the source that is not imported. Damage raises BadInput instead."""

    where: str
    why: str


class AgentProfile(Record):
    """An agent. It comes before the entries, letters and plans that name it."""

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
    passport_file: str = ""  # as it stands in .nafuda/, in place of role, purpose, principles and owns
    attributes: Mapping[str, Any] = NOTHING


class ProjectRules(Record):
    """Standing instructions for every agent."""

    text: str
    where: str = ""


class MessageEntry(Record):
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
    once: str | None = None
    cause: str | None = None  # the id of the letter that led to this one
    hops: int = 0


class StepEntry(Record):
    text: str
    done: bool = False


class PlanEntry(Record):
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
)


def derive_id(*identity: str) -> str:
    """A UUID for what a format identifies by other means, such as ("lorekit", scope, key)."""
    return str(uuid.uuid5(_ID_SPACE, ascii(identity)))
