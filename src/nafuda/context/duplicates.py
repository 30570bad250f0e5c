"""Finding text that is loaded twice.

Sentences are compared by their words, so wrapping, bullets, emphasis and letter case make no difference, and one
changed word does.
"""

import os
import re
from collections.abc import Iterator
from itertools import groupby

from nafuda.base.words import parts
from nafuda.clients.loading.sources import BRIEFING
from nafuda.context.documents import HEADING, PARAGRAPH, Block, Document, Finding, display_path

DUPLICATE = "duplicate"
_MIN_WORDS = 4
_MIN_WORDS_IN_ONE_FILE = 25  # a file may well repeat a command or a caution under two headings
_SENTENCE_END = re.compile(r"(?<=[.!?\]])\s+|(?<=[。！？])")  # a note's label ends in a bracket

Sentence = tuple[str, ...]


def find(documents: list[Document], root: str) -> Iterator[Finding]:
    """Yield each run of blocks that only says what an earlier place says."""
    seen: dict[Sentence, tuple[Document, int]] = {}
    for document in documents:
        marked = []
        for block in _split_at_line_ends(document.blocks):
            places = [seen.get(sentence) for sentence in _sentences(block.text)]
            marked.append((block, places[0] if places and all(places) else None))
            # The briefing has no blank lines, so there one line may be a paragraph.
            lines = block.text.split("\n") if document.source.kind == BRIEFING else []
            for text in (block.text, *lines):
                for sentence in _sentences(text):
                    seen.setdefault(sentence, (document, block.first))
        for _, group in groupby(marked, key=lambda each: each[1] and each[1][0]):
            run = list(group)
            if (place := run[0][1]) and document.source.kind != BRIEFING:
                yield from _report(document, [block for block, _ in run], *place, root)


def _split_at_line_ends(blocks: list[Block]) -> Iterator[Block]:
    """Yield the blocks, with each paragraph split wherever a sentence and a line end together."""
    for block in blocks:
        if block.kind != PARAGRAPH:
            yield block
            continue
        first = block.first
        for text in re.split(r"(?<=[.!?。！？])\n", block.text):
            yield Block(PARAGRAPH, text, first, first + text.count("\n"))
            first += text.count("\n") + 1


def _report(
    document: Document, run: list[Block], origin: Document, line: int, root: str
) -> Iterator[Finding]:
    while run and run[-1].kind == HEADING:  # it belongs to what follows
        run.pop()
    words = sum(len(parts(block.text)) for block in run if block.kind != HEADING)
    if words < (_MIN_WORDS_IN_ONE_FILE if origin is document else _MIN_WORDS):
        return
    other = origin.source.path
    if origin.source.kind == BRIEFING:
        advice = "here and in nafuda's briefing. Keep one of them."
    elif origin is not document and os.path.realpath(other) == os.path.realpath(document.source.path):
        advice = f"since {display_path(other, root)} is loaded already. Remove an import or a link."
    else:
        advice = f"here and from line {line} of {display_path(other, root)}. Keep one of them."
    yield document.finding(DUPLICATE, run[0].first, run[-1].last, f"loaded twice, {advice}")


def _sentences(text: str) -> list[Sentence]:
    return [words for sentence in _SENTENCE_END.split(text) if (words := tuple(parts(sentence)))]
