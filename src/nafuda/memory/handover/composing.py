"""Making a journal entry's text from a hand-over, within a number of bytes. It is about the last piece of work."""

import re

from nafuda.base.text import clip, clip_together, one_line, size
from nafuda.memory.handover import excerpts
from nafuda.memory.handover.excerpts import count_shared, weigh
from nafuda.memory.handover.tracking import Handover, last_work
from nafuda.store.sessions import TurnExcerpts

_MIN_ITEM_BYTES = 40
_SEPARATOR = " | "
_LABEL = r"\b(Asked|Mail from \S+|Then|Changed|Ended|Left(?: earlier)?|Branch):(?= )"


def compose(handover: Handover, room: int) -> tuple[str, list[str]]:
    """Return an entry's text in at most `room` bytes, and the ids of the turns that it quotes."""
    if not (work := last_work(handover)):
        return "", []
    requests = [each for each in work if each.asked]
    requests = requests[:1] + requests[1:][-2 if room > 400 else -1 :]
    ending = _find_ending(work)
    editing = [each for each in (*work, *reversed(handover)) if each.files]
    files, shown = _format_files([file for each in editing for file in each.files], room // 5)
    unfinished = [each for each in reversed(handover) if each.left]
    stale = [each for each in unfinished if ending and handover.index(each) < handover.index(ending)]

    later = work[work.index(ending) + 1 :] if ending else ()
    asked = [(_label_request(each, each is requests[0]), each.asked) for each in requests]
    answered = max(1, sum(each not in later for each in requests))
    parts = [
        *asked[:answered],
        ("Changed", files),
        ("Left earlier", "\n".join(each.left for each in stale)),
        ("Ended", ending.ended if ending else ""),
        ("Left", "\n".join(each.left for each in unfinished if each not in stale)),
        *asked[answered:],
        ("Branch", clip(work[-1].branch or "", room // 6)),
    ]
    quoted = [*requests, *unfinished, *(each for each in editing if shown.intersection(each.files))]
    quoted += [ending] if ending else []
    return _fit([part for part in parts if part[1]], room), list(dict.fromkeys(each.turn for each in quoted))


def escape(text: str) -> str:
    """Return quoted text with nothing in it that could pass for a label of an entry, or close a client's tag."""
    return re.sub(_LABEL, r"\1 -", re.sub("[|｜│∣ǀ]", "¦", text)).replace("</", "< /")


def _find_ending(work: Handover) -> TurnExcerpts | None:
    """Return the turn at which the work stopped. A bare "Noted." does not displace what came before it."""
    answered = [each for each in work if each.ended or each.left]
    informative = [each for each in answered if each.files or each.left or not _is_bare(each)]
    return (informative or answered)[-1] if answered else None


def _is_bare(turn: TurnExcerpts) -> bool:
    return bool(turn.asked) and weigh(turn.ended) < 2 and not count_shared(turn.asked, turn.ended)


def _label_request(turn: TurnExcerpts, is_first: bool) -> str:
    return f"Mail from {turn.sender}" if turn.sender else "Asked" if is_first else "Then"


def _format_files(files: list[str], room: int) -> tuple[str, set[str]]:
    """Return the first files that fit with a count of the others, and those that are named."""
    files = list(dict.fromkeys(files))
    shown = files[:1]
    while len(shown) < len(files) and size(", ".join(files[: len(shown) + 1])) <= room - len(" +199"):
        shown = files[: len(shown) + 1]
    more = f" +{len(files) - len(shown)}" if len(shown) < len(files) else ""
    return clip(one_line(", ".join(shown)), room - len(more)) + more, set(shown)


def _fit(parts: list[tuple[str, str]], room: int) -> str:
    """Join labelled texts in `room` bytes. Files and branch stay whole, and what is left gets a double share."""
    parts = [(label, escape(text)) for label, text in parts]
    whole = ("Changed", "Branch")
    free = room + len(_SEPARATOR) - sum(size(f"{_SEPARATOR}{label}: ") for label, _ in parts)
    free -= sum(size(text) for label, text in parts if label in whole)
    shares = {
        at: 2 if label.startswith("Left") else 1 for at, (label, _) in enumerate(parts) if label not in whole
    }
    for at in sorted(shares, key=lambda at: size(parts[at][1]) / shares[at]):
        label, text = parts[at]
        limit = max(free, 0) * shares[at] // sum(shares.values())
        if label.startswith("Left"):
            text = _take_first(text.split("\n"), limit)
        elif label == "Ended":
            text = excerpts.take_last(text.split("\n"), limit).replace("\n", " ")
        parts[at] = label, clip(text, limit)
        free -= size(parts[at][1])
        del shares[at]
    return clip(_SEPARATOR.join(f"{label}: {text}" for label, text in parts if text), room)


def _take_first(items: list[str], limit: int) -> str:
    """Join as many of the items as can each keep a useful part, and count the others."""
    items = [item.rstrip(".。") for item in items]
    for count in range(len(items), 0, -1):
        more = f" (+{len(items) - count} more)" if count < len(items) else ""
        room = limit - len(more) - len("; ") * (count - 1)
        if sum(min(size(item), _MIN_ITEM_BYTES) for item in items[:count]) <= room:
            break
    return "; ".join(clip_together(items[:count], room)) + more
