"""Distinguishing a procedure, which belongs in a skill, from a fact, which belongs in a note."""

from pathlib import Path

_SEQUENCE_WORDS = frozenset({"first", "then", "next", "afterwards", "finally", "lastly"})
_UNSPACED_SEQUENCE_WORDS = (
    "まず", "次に", "その後", "それから", "最後に", "首先", "然后", "接着", "最后", "먼저", "다음", "마지막",
)  # fmt: skip


def reads_like_procedure(text: str) -> bool:
    """Return whether the text is a series of steps: numbered, in sequence, or one command after another."""
    text = text[:8000].lower()
    words = text.split()
    sequence = sum(word.strip(",.:;()") in _SEQUENCE_WORDS for word in words)
    commands = _count_commands(text)
    return (
        _count_numbered_steps(words) >= (2 if commands else 3)
        or commands >= 3
        or (commands >= 2 and (sequence >= 1 or text.lstrip().startswith(("to ", "how to "))))
        or (commands >= 1 and sequence >= 2)
        or sum(word in text for word in _UNSPACED_SEQUENCE_WORDS) >= 2
        or all(mark in text for mark in "①②")
        or text.count(" && ") + text.count("\n$ ") >= 2
    )


def _count_numbered_steps(words: list[str]) -> int:
    """Return how far the text counts from one, as in `1.`, `(2)` or `step 3`."""
    steps = 0
    for before, word in zip(["", *words], words, strict=False):
        number = str(steps + 1)
        steps += word in (f"{number}.", f"{number})", f"({number})") or (
            before == "step" and word.rstrip(".:,") == number
        )
    return steps


def _count_commands(text: str) -> int:
    """Return how many clauses begin with an imperative verb."""
    verbs = Path(__file__).with_name("verbs.txt").read_text("utf-8").split()
    for mark in (". ", ", ", "; ", ": ", ") ", " then ", " and ", "->", "→"):
        text = text.replace(mark, "\n")
    clauses = ([word for word in line.split() if word not in _SEQUENCE_WORDS] for line in text.split("\n"))
    clauses = (words[1:] if words[:1] in (["-"], ["*"], ["and"]) else words for words in clauses)
    return sum(len(words) > 1 and words[0] in verbs for words in clauses)
