"""The interface of a format, and every format by name. A format's module is imported only when it is needed."""

from collections.abc import Iterator
from importlib import import_module
from pathlib import Path
from typing import Protocol, cast, runtime_checkable

from nafuda.base.errors import BadInput
from nafuda.base.text import did_you_mean
from nafuda.transfer.formats.common.source import Source
from nafuda.transfer.records import Export, TransferItem

# From name to module, in the order of detection: the formats that are surest to recognize come first.
FORMATS = {
    "nafuda": "native",
    "aipass": "aipass",
    "openclaw": "openclaw",
    "hermes": "hermes",
    "mem": "mem",
    "cogx": "cogx",
    "transcript": "transcript",
    "omp-2.0": "omp_2_0",
    "omp-0.6": "omp_0_6",
    "letta": "letta",
    "copilot": "copilot",
    "mcp-memory": "mcp_memory",
    "agent-memory": "agent_memory",
    "lorekit": "lorekit",
    "graphiti": "graphiti",
    "langgraph": "langgraph",
    "mem0": "mem0",
    "notes": "notes",
    "claude-memory": "claude_memory",
    "agents-md": "agents_md",
    "anthropic-memory": "anthropic_memory",
}


class Format(Protocol):
    """A module that reads a format."""

    def detect(self, source: Source) -> bool:
        """Return whether file names and `source.head()` look like the format. A damaged file still does."""

    def read(self, source: Source) -> Iterator[TransferItem]:
        """Yield everything in the source. Malformed input raises BadInput, which names its place."""


@runtime_checkable
class WritableFormat(Format, Protocol):
    """A module that also writes its format.

    It may set `KEPT_PARTS`, those of `PROJECT_PARTS` that it writes, and `MERGES_INTO_TARGET`, if it adds to
    what is at `Export.existing` instead of replacing it.
    """

    # Those of `NOTE_FIELDS` that survive a round trip. Without "state", it is given only live notes.
    KEPT_FIELDS: frozenset[str]

    def write(self, export: Export, path: Path) -> None:
        """Create a file or a folder at `path`, a draft that has the target's name and does not exist yet."""


def reader(name: str) -> Format:
    """Return the format of this name."""
    if name not in FORMATS:
        raise BadInput(
            f"{name[:40]!r} is not a format.{did_you_mean(name, list(FORMATS))} "
            f"The formats are {', '.join(sorted(FORMATS))}."
        )
    return cast(Format, import_module(f"{__package__}.{FORMATS[name]}"))


def writer(name: str) -> WritableFormat:
    """Return the format of this name, which must be one that can be written."""
    module = reader(name)
    if not isinstance(module, WritableFormat):
        writable = sorted(other for other in FORMATS if isinstance(reader(other), WritableFormat))
        raise BadInput(f"{name} can only be imported. Export as one of {', '.join(writable)}.")
    return module


def detect(source: Source) -> str:
    """Return the name of the source's format."""
    if name := _first_match(source):
        return name
    children = source.children("[!.]*", limit=20)
    if exports := [f"{child.where} ({name})" for child in children if (name := _first_match(child))]:
        raise BadInput(f"{source.where} is no export itself. Import what it holds: {', '.join(exports)}.")
    raise BadInput(
        f"{source.where} is in no format that nafuda recognises. "
        f"Name one with --format: {', '.join(sorted(FORMATS))}."
    )


def _first_match(source: Source) -> str | None:
    return next((name for name in FORMATS if reader(name).detect(source)), None)
