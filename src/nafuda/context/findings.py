"""All the findings about a session's sources."""

import os
from collections.abc import Iterator

from nafuda.clients.loading.sources import BRIEFING, INSTRUCTIONS, MEMORY, Source
from nafuda.context import duplicates, paths, sections
from nafuda.context.documents import Document, Finding
from nafuda.context.totals import Total

UNREADABLE, TRUNCATED = "unreadable", "truncated"

_PROSE_ENDINGS = ("", ".md", ".mdc", ".mdx", ".markdown", ".txt")
_MAX_BYTES = 512 * 1024  # of text to look through


def find(total: Total, cwd: str) -> list[Finding]:
    """Return what could not be counted, then what could go, file by file. Its commands are to be run in `cwd`."""
    found = [Finding(UNREADABLE, each.path, each.unreadable) for each in total.sources if each.unreadable]
    found += [Finding(TRUNCATED, each.path, each.truncated) for each in total.sources if each.truncated]
    documents, tree = list(_read_prose(total.sources)), paths.Tree(total.root)
    suggester = sections.Suggester(tree, total.settings.number("ceilings.prompt"), cwd)
    repeats = list(duplicates.find(documents, total.root))
    by_path = {each.source.path: each for each in documents if each.source.kind != BRIEFING}
    for path, document in by_path.items():
        here = [finding for finding in repeats if finding.path == path]
        repeated = {line for each in here if each.lines for line in range(each.lines[0], each.lines[1] + 1)}
        here += paths.find_missing(document, tree)
        if document.source.kind == INSTRUCTIONS and _is_shared(path, total.root):
            here += suggester.find(document, repeated)
        found += sorted(here, key=lambda finding: finding.lines or (0, 0))
    return list(dict.fromkeys(found))


def _read_prose(sources: list[Source]) -> Iterator[Document]:
    """Yield the briefing, the instructions and the memory, but no code or data that they import."""
    room = _MAX_BYTES
    for source in sources:
        is_prose = source.kind == BRIEFING or os.path.splitext(source.path)[1].lower() in _PROSE_ENDINGS
        if source.kind in (BRIEFING, INSTRUCTIONS, MEMORY) and is_prose and source.text and room > 0:
            yield Document(source.cut(room, ""))
            room -= source.bytes


def _is_shared(path: str, root: str) -> bool:
    """Return whether the file is the project's. A person's own text must not move into files that others get."""
    return path.startswith(root + os.sep) and ".local." not in os.path.basename(path) and path.isprintable()
