"""The checks that put notes in the review queue, and what they take and return.

To add one, write a `Check` and list it in `queue.CHECKS`. `note_checks` reads only a note's fields. `temporary` and
`pairs` read its text, by rules for English whose words and patterns are in the data files here; `pairs` builds on
`claims`, `comparison` and `similarity`. `repeats` reads prompts instead of notes, for `review/statements.py`.
"""

from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

from nafuda.backend.context import Context
from nafuda.base.record import Record
from nafuda.review.items import ListedNote, Reason
from nafuda.store.agents import Agent
from nafuda.store.notes import ARCHIVED


class Batch(Record):
    """What a check is given."""

    ctx: Context
    entries: list[ListedNote]  # the notes to check
    peers: list[ListedNote]  # the notes to compare them with, themselves included
    team: Sequence[Agent]  # the agents whose rules to compare them with
    exhaustive: bool = False  # report even the pairs that are too unlikely to show

    @property
    def shelved(self) -> list[ListedNote]:
        """The entries that are on a shelf, as opposed to refused writes."""
        return [entry for entry in self.entries if entry.note.state != ARCHIVED]


class Flag(NamedTuple):
    """A note, and one reason to review it."""

    entry: ListedNote
    reason: Reason


# Finds reasons to review the notes of a batch. The queue ranks them, and drops those that are waived.
Check = Callable[[Batch], Iterable[Flag]]
