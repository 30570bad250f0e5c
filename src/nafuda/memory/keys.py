"""Keys: one word that names a note. They are in every line, so made ones are short."""

from __future__ import annotations

from nafuda.backend.context import Context
from nafuda.base.errors import BadInput
from nafuda.base.text import digest, one_line, size
from nafuda.memory import scopes
from nafuda.store import notes

MAX_KEY_BYTES = 600
_MADE_BYTES = 22


def normalize(key: str) -> str:
    """The key as it is stored: with no space or bracket, which would let it pass for more of the label."""
    return one_line(key).replace(" ", "-").replace("[", "(").replace("]", ")")


def mask_secrets(key: str) -> tuple[str, list[str]]:
    """The key without secrets, and their kinds. It then ends in a digest, or two would supersede each other."""
    from nafuda.base.secrets import mask

    text, secrets = mask(key[: MAX_KEY_BYTES + 1])
    return text + digest(key)[:8] if secrets else text, secrets


def clean(key: str) -> str:
    return checked(mask_secrets(key)[0])


def checked(key: str) -> str:
    if not 0 < size(key.strip()) <= MAX_KEY_BYTES:
        raise BadInput(f"A key takes 1 to {MAX_KEY_BYTES} bytes. Give a short one, such as db-port, or none.")
    return normalize(key)


def from_text(text: str) -> str:
    """The first few telling words."""
    from nafuda.base.words import STOP_WORDS

    words = "".join(letter if letter.isalnum() else " " for letter in text[:200].lower()).split()
    telling = [word for word in words if word not in STOP_WORDS] or words or ["note"]
    key = telling[0].encode()[:_MADE_BYTES].decode(errors="ignore")
    for word in telling[1:3]:
        if size(f"{key}-{word}") > _MADE_BYTES:
            break
        key = f"{key}-{word}"
    return key


def make_unique(ctx: Context, scope: str, key: str, note_id: str) -> str:
    """The key, with as much of the note's id as makes it unlike any that a reader of `scope` has seen."""
    shared = scope.partition(":")[0] != scopes.AGENT
    neighbours = [scope, *scopes.for_briefing(ctx), *map(scopes.of_agent, ctx.team if shared else [])]
    candidates = (key, *(f"{key}-{note_id[-length:]}" for length in range(2, len(note_id))))
    return next(each for each in candidates if not notes.has_key(ctx.db, neighbours, each))
