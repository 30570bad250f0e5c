"""The `memories` folder of Anthropic's memory tool: text files that the model named and wrote as it liked."""

import re
from collections.abc import Iterator
from pathlib import PurePosixPath

from nafuda.base.files import detect_encoding
from nafuda.transfer.formats.common.source import Source
from nafuda.transfer.records import NoteEntry, Skipped, TransferItem

PATH_ATTRIBUTE = "anthropic-memory.path"

_TEXT_SUFFIX = re.compile(r"|\.(md|markdown|txt|text|log|xml|jsonl?|ya?ml|csv)")
# Hermes has a folder of this name too, and so has an OMP archive.
_OTHER_TOOLS_FILES = ("MEMORY.md.lock", "../SOUL.md", "../manifest.json")


def detect(source: Source) -> bool:
    folder = _memories_folder(source)
    is_another_tools = any((folder / name).is_file for name in _OTHER_TOOLS_FILES)
    return folder.is_dir and folder.name.lower() == "memories" and not is_another_tools


def read(source: Source) -> Iterator[TransferItem]:
    """Read each file as one note, whose key is its path."""
    folder = _memories_folder(source)
    for file in folder.files():
        path = PurePosixPath(file.name if file is folder else file.path.relative_to(folder.path))
        if any(part.startswith(".") for part in path.parts):
            yield Skipped(file.where, "is hidden, so the tool never listed it")
        elif not _TEXT_SUFFIX.fullmatch(file.suffix) or _is_binary(file):
            yield Skipped(file.where, "may be code, a key or binary data, which are never imported")
        else:
            yield NoteEntry(
                text=file.text().removesuffix("\n"),
                where=file.where,
                key=str(path),
                author_type="agent",
                author="claude",
                attributes={PATH_ATTRIBUTE: f"/memories/{path}"},
            )


def _is_binary(file: Source) -> bool:
    # Decoding hides the zero bytes of a file that passes for unmarked UTF-32, or for one character of UTF-16.
    start = file.first_bytes(4)
    hides_zeros = detect_encoding(start) in ("utf-32-be", "utf-32-le") or (len(start) == 2 and b"\0" in start)
    return hides_zeros or "\0" in file.head()


def _memories_folder(source: Source) -> Source:
    return source / "memories" if (source / "memories").is_dir and source.name != "memories" else source
