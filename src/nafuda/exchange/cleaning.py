"""Making what a source holds fit to store."""

import re
from collections.abc import Mapping
from typing import Any

from nafuda.base.secret_shapes import MASK
from nafuda.base.secrets import mask
from nafuda.base.text import clip, digest, one_line, size, storable
from nafuda.memory import keys

OUR_ID = re.compile(r"[nmp][0-9a-hjkmnp-tv-z]{11}")
_SECRET_FIELD = re.compile(
    r"(^|[._-])(pass(word|wd|phrase)([_-]?hash)?|secret|(api|private|secret)[_-]?key|(access|auth|refresh)[_-]?token)$",
    re.IGNORECASE,
)


def prose(text: str) -> str:
    return mask(storable(text))[0]


def label(text: str | None, limit: int = keys.LONGEST) -> str | None:
    """A short text on one line. One that is cut or masked ends in a digest, so that two stay different."""
    if not text:
        return None
    masked, secrets = mask(one_line(storable(text)))
    if secrets or size(masked) > limit:
        return clip(masked, limit - 8) + digest(text)[:8]
    return masked or None


def key(text: str | None) -> str | None:
    return (cleaned := label(text)) and keys.spelled(cleaned)


def attributes(value: Any, name: str = "") -> Any:
    """The JSON value with its secrets masked, whether their shape or their field's name gives them away."""
    if isinstance(value, Mapping):
        return {prose(field): attributes(item, field) for field, item in value.items()}
    if isinstance(value, list | tuple):
        return [attributes(item, name) for item in value]
    if isinstance(value, str):
        return MASK if value and _SECRET_FIELD.search(name) else prose(value)
    return value
