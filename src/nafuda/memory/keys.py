"""Keys: the one word that names a note. Every line of a briefing has one, so generated keys are short."""

import re

from nafuda.backend.context import Context
from nafuda.base.errors import BadInput
from nafuda.base.text import digest, one_line, size
from nafuda.memory import scopes
from nafuda.store import notes

MAX_KEY_BYTES = 600
_MAX_GENERATED_BYTES = 22


def normalize(key: str) -> str:
    """Return the key without spaces or square brackets, which would let it pass for more of a note's label."""
    return one_line(key).replace(" ", "-").replace("[", "(").replace("]", ")")


def mask_secrets(key: str) -> tuple[str, list[str]]:
    """Return the key with its secrets masked, and their kinds.

    A masked key ends in a digest of the original, so that two different ones do not supersede each other.
    """
    from nafuda.base.secrets import mask  # not needed at session start

    text, secrets = mask(key[: MAX_KEY_BYTES + 1])
    return (text + digest(key)[:8] if secrets else text), secrets


def clean(key: str) -> str:
    """Return a caller's key as it is stored, or raise BadInput."""
    key, _ = mask_secrets(key)
    if not 0 < size(key.strip()) <= MAX_KEY_BYTES:
        raise BadInput(f"A key takes 1 to {MAX_KEY_BYTES} bytes. Give a short one, such as db-port, or none.")
    return normalize(key)


def from_text(text: str) -> str:
    """Generate a key from the first few words that are not stop words."""
    from nafuda.base.words import STOP_WORDS  # not needed at session start

    words: list[str] = re.findall(r"[^\W_]+", text[:200].lower())
    keywords = [word for word in words if word not in STOP_WORDS] or words or ["note"]
    key = keywords[0].encode()[:_MAX_GENERATED_BYTES].decode(errors="ignore")
    for word in keywords[1:3]:
        if size(f"{key}-{word}") > _MAX_GENERATED_BYTES:
            break
        key = f"{key}-{word}"
    return key


def make_unique(ctx: Context, scope: str, key: str, note_id: str) -> str:
    """Return the key, with as much of the note's id appended as makes it new to every reader of `scope`."""
    shared = scope.partition(":")[0] != scopes.AGENT
    neighbours = [scope, *scopes.for_briefing(ctx), *map(scopes.of_agent, ctx.team if shared else [])]
    candidates = (key, *(f"{key}-{note_id[-length:]}" for length in range(2, len(note_id))))
    return next(each for each in candidates if not notes.has_key(ctx.db, neighbours, each))
