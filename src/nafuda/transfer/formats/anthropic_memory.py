"""The `memories` folder of Anthropic's memory tool: text files that the model named and wrote as it liked."""

import re
from collections.abc import Iterator
from pathlib import PurePosixPath

from nafuda.transfer.formats.common.source import Source
from nafuda.transfer.records import NoteEntry, Skipped, TransferItem

PATH_ATTRIBUTE = "anthropic-memory.path"
_PROSE_AND_DATA = re.compile(r"|\.(md|markdown|txt|text|log|xml|jsonl?|ya?ml|csv)")


def detect(source: Source) -> bool:
    folder = _folder(source)
    # Hermes has a folder of this name, and so has an OMP archive.
    other = any((folder / name).is_file for name in ("MEMORY.md.lock", "../SOUL.md", "../manifest.json"))
    return folder.is_dir and folder.name.lower() == "memories" and not other


def _folder(source: Source) -> Source:
    return source / "memories" if (source / "memories").is_dir and source.name != "memories" else source


def read(source: Source) -> Iterator[TransferItem]:
    folder = _folder(source)
    for file in folder.files():
        path = PurePosixPath(file.name if file is folder else file.path.relative_to(folder.path))
        if any(part.startswith(".") for part in path.parts):
            yield Skipped(file.where, "is hidden, so the tool never listed it")
        elif not _PROSE_AND_DATA.fullmatch(file.suffix) or "\0" in file.head():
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
