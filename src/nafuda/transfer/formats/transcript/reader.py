"""Finding the transcripts in a file or a folder, and choosing those that are this project's."""

import os
import re
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import NamedTuple, Protocol

from nafuda.base.errors import BadInput
from nafuda.base.text import clip, one_line
from nafuda.git import project_keys
from nafuda.transfer.formats.common.json_files import field_names
from nafuda.transfer.formats.common.source import Source
from nafuda.transfer.formats.transcript import claude, codex, gemini, opencode
from nafuda.transfer.formats.transcript.assembly import Assembler
from nafuda.transfer.formats.transcript.steps import Answer, Origin, Prompt, Step
from nafuda.transfer.records import Skipped, TransferItem

_DATABASE = re.compile(r"opencode(-\w+)?\.db(-wal|-shm)?")
_CREDENTIALS = re.compile(r"(.*[-_.])?(auth|creds|credentials|tokens)\.json")
_EXPORT_FIRST = (
    "is opencode's database, which also holds credentials, so nafuda does not open it. "
    "Run `opencode export ID > ID.json` for each session in `opencode session list`, and import those files"
)
# Where a long first record hides the fields by which a client is known, its names for its files tell.
_FILE_NAMES = {"claude": r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}\.jsonl", "codex": r"rollout-.*\.jsonl"}
_LONG_RECORD_CHARACTERS = 2**15
_STEPS_TRIED = 200


class _Transcript(NamedTuple):
    """What is kept of a file between finding and reading it."""

    path: Path
    client: str
    folder: str
    size: int


class Reader(Protocol):
    """A module that reads one client's transcripts."""

    def detect(self, names: frozenset[str]) -> bool:
        """Return whether a file that opens with these `field_names` is this client's."""

    def read(self, file: Source) -> Iterator[Step]:
        """Yield the steps of the main conversation, and none of a subagent's."""


_READERS: dict[str, Reader] = {"gemini": gemini, "claude": claude, "codex": codex, "opencode": opencode}


def refuse_database(path: Path) -> None:
    """Raise BadInput for opencode's database, or for its folder if that has no exports, without opening it."""
    database = path / "opencode.db" if os.path.isdir(path) else path
    is_database = _DATABASE.fullmatch(database.name) and os.path.isfile(database)
    if is_database and (database == path or not detect(Source(path))):
        raise BadInput(f"{database} {_EXPORT_FIRST}.")


def detect(source: Source) -> bool:
    # A checkout is imported for its instruction files, whatever test data it has.
    return not (source / ".git").path.exists() and any(map(client_of, source.files()))


def read(source: Source) -> Iterator[TransferItem]:
    source.meter.limit = None  # no transcript is held in memory
    if source.is_file and source.head() and not client_of(source, is_expected=True):
        raise source.wrong_format("a transcript", "record of Claude Code, Codex, Gemini CLI or opencode")
    transcripts = []
    for file in source.files():
        if client := client_of(file, is_expected=True):
            transcripts.append(
                _Transcript(file.path, client, folder_of(file, client), file.path.stat().st_size)
            )
        elif _DATABASE.fullmatch(file.name):
            yield Skipped(file.where, _EXPORT_FIRST)
        elif file.suffix == ".jsonl":
            yield Skipped(file.where, "is no transcript that nafuda knows")
    others = _find_other_projects(source, {each.folder for each in transcripts} - {""})
    source.meter.expected, done = sum(each.size for each in transcripts), 0
    for path, client, folder, size in transcripts:
        source.meter.done, done = done, done + size
        file = source if source.is_file else source.at(path)
        if folder in others:
            yield Skipped(
                file.where, f"was recorded in another project, {folder[:200]}; name the file to import it"
            )
        else:
            yield from read_file(file, client, source.destination_root)


def read_file(file: Source, client: str, root: str) -> Iterator[TransferItem]:
    is_empty = True
    for item in Assembler(client, root).assemble(_READERS[client].read(file)):
        is_empty = False
        yield item
    if is_empty and any(isinstance(step, Prompt) for step in _READERS[client].read(file)):
        yield Skipped(file.where, "has no prompt or answer that nafuda can read")


def client_of(file: Source, *, is_expected: bool = False) -> str | None:
    """Return the name of the client whose transcript the file is. One that `is_expected` is looked at harder."""
    if not file.is_top and (file.suffix not in (".json", ".jsonl") or _CREDENTIALS.fullmatch(file.name)):
        return None
    names = field_names(file.head()[max(file.head().find("{", 0, 200), 0) :])
    by_content = (client for client, reader in _READERS.items() if reader.detect(names))
    by_name = (
        client for client, name in _FILE_NAMES.items() if "type" in names and re.fullmatch(name, file.name)
    )
    if client := next(by_content, None) or next(by_name, None):
        return client
    is_cut_short = "\n" not in file.head()[-_LONG_RECORD_CHARACTERS:] and file.suffix == ".jsonl"
    if names and (is_cut_short or (is_expected and (file.is_top or file.suffix == ".jsonl"))):
        return next((client for client, reader in _READERS.items() if _finds_answer(reader, file)), None)
    return None


def _finds_answer(reader: Reader, file: Source) -> bool:
    """Whether the reader finds a dated step of the model's near the start of the file."""
    done = file.meter.done
    is_found = any(isinstance(step, Answer) and step.at for step in islice(reader.read(file), _STEPS_TRIED))
    file.meter.done = done
    return is_found


def folder_of(file: Source, client: str) -> str:
    """Return the folder in which a transcript's session began, or "" if that is unknown."""
    return next((step.folder for step in _READERS[client].read(file) if isinstance(step, Origin)), "")


def _find_other_projects(source: Source, folders: set[str]) -> set[str]:
    """Return those of the folders whose transcripts are left out.

    Transcripts from elsewhere are taken for this project's own, from before it moved, and the report says so. That is
    unless some were recorded here, or they come from several folders and one of those still exists.
    """
    others = {folder for folder in folders if not is_in_project(folder, source.destination_root)}
    if others != folders or (len(others) > 1 and any(map(os.path.isdir, others))):
        return others
    if others:
        named = one_line(", ".join(sorted(others)))
        source.notices.append(f"Recorded in {clip(named, 300)}, and taken for this project's.")
    return set()


def is_in_project(folder: str, root: str) -> bool:
    """Whether the folder is the root, is below it, or is the same in another worktree."""
    any_file = os.path.join(os.path.realpath(folder), "file")
    return os.path.isabs(folder) and project_keys.path_within(root, any_file) is not None
