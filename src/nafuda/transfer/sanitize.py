"""Making what a source holds fit to store."""

import re
from collections.abc import Mapping
from typing import Any

from nafuda.base.secrets import MASK, mask
from nafuda.base.text import clip, digest, one_line, size, storable
from nafuda.memory import keys

OUR_ID = re.compile(r"[nmp][0-9a-hjkmnp-tv-z]{11}")
_SECRET_FIELD = re.compile(
    r"(?:^|[._ -]|(?-i:(?<=[a-z])(?=[A-Z])))"  # the start of a word, also in camelCase
    r"(?:pass(?:word|wd|phrase)(?:[_-]?hash)?|secret|(?:api|private|secret)[_-]?key"
    r"|(?:access|api|auth|bearer|bot|refresh|session)[_-]?token)$",
    re.IGNORECASE,
)


def prose(text: str) -> str:
    return mask(storable(text))[0]


def label(text: str | None, limit: int = keys.MAX_KEY_BYTES) -> str | None:
    """A short text on one line. One that is cut or masked ends in a digest, so that two stay different."""
    if not text:
        return None
    masked, secrets = mask(one_line(storable(text)))
    if secrets or size(masked) > limit:
        return clip(masked, limit - 8) + digest(text)[:8]
    return masked or None


def key(text: str | None) -> str | None:
    return (cleaned := label(text)) and keys.normalize(cleaned)


def attributes(value: Any, is_secret: bool = False) -> Any:
    """The JSON value with its secrets masked, whether their shape or their field's name gives them away."""
    if isinstance(value, Mapping):
        return {
            prose(name): attributes(item, is_secret or bool(_SECRET_FIELD.search(name)))
            for name, item in value.items()
        }
    if isinstance(value, list | tuple):
        return [attributes(item, is_secret) for item in value]
    if is_secret and value and value is not True:
        return MASK
    return prose(value) if isinstance(value, str) else value
