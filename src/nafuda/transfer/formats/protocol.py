"""What a format is: a module with `detect` and `read` and, if it can be written, `HOLDS` and `write`."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Protocol, runtime_checkable

from nafuda.base.record import Record
from nafuda.transfer.formats.common.source import Source
from nafuda.transfer.records import (
    AgentProfile,
    MessageEntry,
    NoteEntry,
    PlanEntry,
    ProjectFile,
    Tombstone,
    TransferItem,
)

# What an export may lose. "author" is the name and the type; "state" includes the reason.
FIELDS = frozenset(
    {
        "id", "key", "kind", "at", "agent", "about", "state", "author", "session",
        "created_at", "expires_at", "supersedes", "citations", "attributes",
    }
)  # fmt: skip

# What there is besides notes. A format that writes any of it lists that in CARRIES.
PARTS = frozenset({"passports", "rules", "mail", "plans", "skills"})


class Export(Record):
    """What is to be written. `entries()` streams, oldest first, and may be called again."""

    entries: Callable[[], Iterator[NoteEntry]]
    project: str = "project"
    repository: str | None = None  # such as "github.com/acme/shop"
    now: str = "1970-01-01T00:00:00.000Z"
    profiles: tuple[AgentProfile, ...] = ()
    rules: str = ""
    letters: Callable[[], Iterator[MessageEntry]] = lambda *_: iter(())
    plans: Callable[[], Iterator[PlanEntry]] = lambda *_: iter(())
    tombstones: Callable[[], Iterator[Tombstone]] = lambda *_: iter(())
    files: tuple[ProjectFile, ...] = ()
    existing: Source | None = None  # what is at the target now, for a format that sets MERGES = True


class Format(Protocol):
    def detect(self, source: Source) -> bool:
        """Whether this looks like the format, from names and `source.head()`. A damaged file still does."""

    def read(self, source: Source) -> Iterator[TransferItem]:
        """Everything in the source. Damage raises BadInput, with its place."""


@runtime_checkable
class Writable(Format, Protocol):
    HOLDS: frozenset[str]  # those of FIELDS that come back; without "state", only live entries are given

    def write(self, export: Export, path: Path) -> None:
        """Make a file or a folder at `path`, a draft with the target's name that does not exist yet."""
