"""Recognising an erased note in an imported turn. Only its digest is left, so each likely passage is tried."""

import re
from collections.abc import Iterator

from nafuda.base.text import size
from nafuda.store import notes

_SENTENCE_BREAK = re.compile(r'(?<=[.!?:。])\s+|["“”`]|^[-*>] ')
_CLAUSE_BREAK = re.compile(
    r"""(?mx) ^[ \t]*+[-*>\#]+[ ] | (?<=[.!?])\s | [,;:](?=\s) | [\n"“”«»`()\[\]|—–。，、；：] | \*+ | [ ]-[ ]
    | [ ](?:and|because|but|since|so|that|which)(?=[ ])"""
)
_MAX_CLAUSES = 8  # in a run
_MIN_QUOTE_BYTES = 12  # a shorter match may be chance


def is_quoted(digests: set[str], text: str) -> bool:
    """Whether the text, or one of its lines, sentences or runs of clauses, has one of the digests."""
    passages = {each.strip() for each in _passages(text)} if digests else ()
    return any(
        notes.text_digest(variant) in digests
        for passage in passages
        if size(passage) >= _MIN_QUOTE_BYTES
        for variant in {passage, passage[0].upper() + passage[1:]}  # within a sentence it loses its capital
    )


def _passages(text: str) -> Iterator[str]:
    yield text
    for line in text.split("\n"):
        yield line
        yield from _SENTENCE_BREAK.split(line)
    breaks = [found.span() for found in _CLAUSE_BREAK.finditer(text)]
    starts, ends = [0, *(after for _, after in breaks)], [*(before for before, _ in breaks), len(text)]
    for number, start in enumerate(starts):
        yield from (text[start:end] for end in ends[number : number + _MAX_CLAUSES])
