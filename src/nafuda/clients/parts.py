"""Cutting a briefing into numbered parts, for a client that cuts one hook's output short."""

from nafuda.base.text import size

_LABEL_BYTES = 60
_SLACK_BYTES = 1000  # a part ends at a line's end if there is one within this many bytes of the limit


def count_parts(briefing_bytes: int, limit: int | None) -> int:
    """Return how many parts are sure to hold any text of this size."""
    if limit is None or briefing_bytes <= limit:
        return 1
    return -(-briefing_bytes // (limit - _LABEL_BYTES - _SLACK_BYTES))


def split(text: str, limit: int, max_parts: int) -> list[str]:
    """Return labelled parts of at most `limit` bytes. Lines stay whole, unless that takes too many parts."""
    room = limit - _LABEL_BYTES
    pieces = _cut_into_pieces(text, room, slack=room)
    first, *later = pieces if len(pieces) <= max_parts else _cut_into_pieces(text, room, _SLACK_BYTES)
    total = len(later) + 1
    labelled = (f"(nafuda briefing, part {n} of {total})\n{piece}" for n, piece in enumerate(later, 2))
    return [f"{first}(nafuda briefing, end of part 1 of {total})", *labelled]


def _cut_into_pieces(text: str, room: int, slack: int) -> list[str]:
    rest, pieces = text.encode("utf-8", "replace"), []
    while len(rest) > room:
        end = rest.rfind(b"\n", room - slack, room) + 1 or rest.rfind(b" ", room - _SLACK_BYTES, room) + 1
        pieces.append(rest[: end or room].decode("utf-8", "ignore"))
        rest = rest[size(pieces[-1]) :]
    return [*pieces, rest.decode()]
