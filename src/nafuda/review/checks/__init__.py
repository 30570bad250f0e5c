"""The checks that put notes in the review queue.

To add one, write a function that satisfies `protocol.Check` and list it in `CHECKS`. `note_checks` reads only a
note's fields. `temporary` and `pairs` read its text, by rules for English whose words and patterns are in the
data files here; `pairs` builds on `claims`, `comparison`, `similarity` and `paraphrases`.
"""

from nafuda.review.checks import note_checks, pairs, temporary
from nafuda.review.checks.protocol import Check

# A note's reasons of equal weight are shown in this order.
CHECKS: tuple[Check, ...] = (
    note_checks.check_refused,
    note_checks.check_withheld,
    note_checks.check_lapsing,
    note_checks.check_shared,
    note_checks.check_unread,
    temporary.check_temporary,
    pairs.check_pairs,
)
