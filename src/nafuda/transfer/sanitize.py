"""Making foreign text safe to store: valid Unicode, bounded in size, and with secrets masked."""

import re
from collections.abc import Mapping
from typing import Any

from nafuda.base.secrets import MASK, mask
from nafuda.base.text import clip, digest, one_line, size, storable
from nafuda.memory import keys

_SECRET_FIELD = re.compile(
    r"(?:^|[._ -]|(?-i:(?<=[a-z])(?=[A-Z])))"  # the start of a word, also in camelCase
    r"(?:pass(?:word|wd|phrase)(?:[_-]?hash)?|secret|(?:api|private|secret)[_-]?key"
    r"|(?:access|api|auth|bearer|bot|refresh|session)[_-]?token)$",
    re.IGNORECASE,
)


def prose(text: str) -> str:
    """Return free text with its secrets masked."""
    return mask(storable(text))[0]


def label(text: str | None, max_bytes: int = keys.MAX_KEY_BYTES) -> str | None:
    """Return the text on one short line. If it is cut or masked it ends in a digest, to stay distinct."""
    if not text:
        return None
    masked, secrets = mask(one_line(storable(text)))
    if secrets or size(masked) > max_bytes:
        return clip(masked, max_bytes - 8) + digest(text)[:8]
    return masked or None


def key(text: str | None) -> str | None:
    """Return the text as a normalized key."""
    return (cleaned := label(text)) and keys.normalize(cleaned)


def attributes(value: Any, is_secret: bool = False) -> Any:
    """Return a JSON value with its secrets masked, found by their shape or by their field's name."""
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
