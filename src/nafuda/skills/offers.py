"""The text that puts matched skills in front of an agent."""

from __future__ import annotations

from nafuda.base.text import clip, one_line, quote_lines, size, storable
from nafuda.skills.skill import Match

_DESCRIPTION_BYTES = 160


def offer(matches: list[Match], bodies: dict[str, str], budget: int) -> tuple[str, list[str]]:
    """Text of at most `budget` bytes, and the paths of the skills that it offers.

    In order of rank, a sure match is given whole if it fits in what is left, and any other gets a pointer.
    """
    blocks, offered, room = [], [], budget + 1  # the last block needs no newline
    for match in matches:
        body = bodies.get(match.path, "") if match.sure else ""
        choices = [_whole(match, body)] if body.strip() and len(body) <= room else []
        choices += [_pointer(match, _DESCRIPTION_BYTES), _pointer(match, 0)]
        if block := next((choice for choice in choices if size(choice) < room), ""):
            blocks.append(block)
            offered.append(match.path)
            room -= size(block) + 1
    return storable("\n".join(blocks)), offered  # a path need not be UTF-8


def _whole(match: Match, body: str) -> str:
    """Every line is quoted, so none can close the block or pass for one of nafuda's own."""
    heading = f"The skill {one_line(match.name)!r} fits this prompt. Its steps, from {one_line(match.path)}:"
    return f"{heading}\n{quote_lines(body)}"


def _pointer(match: Match, description_bytes: int) -> str:
    handle = one_line(match.path if match.shared_name else match.name)
    description = clip(one_line(match.description), description_bytes)
    return f"The skill {handle!r} may help; load it with the `skill` tool. {description}".rstrip()
