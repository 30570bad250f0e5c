"""Parsing untrusted TOML, with a line number for every error."""

import re
import tomllib
from typing import Any

_MAX_KEY_DEPTH = 100
_KEY_PART = r"""(?:[\w-]++|"(?:[^"\\\n]|\\.)*+"|'[^'\n]*+')"""
_DEEP_KEY = re.compile(rf"(?:\.[ \t]*+{_KEY_PART}[ \t]*+){{{_MAX_KEY_DEPTH}}}")


class TomlError(ValueError):
    """The text is not valid TOML, or is past a limit. `line` counts from 1."""

    def __init__(self, line: int, cause: str) -> None:
        super().__init__(cause)
        self.line = line


def loads(text: str) -> dict[str, Any]:
    """Parse the text, or raise TomlError."""
    # tomllib's time and memory grow with the square of a dotted key's length.
    if key := _DEEP_KEY.search(text):
        raise TomlError(
            text.count("\n", 0, key.start()) + 1, f"A key is nested past the limit of {_MAX_KEY_DEPTH}"
        )
    last_line = text.rstrip().count("\n") + 1
    try:
        return tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        position = re.search(r"at line (\d+)", str(error))
        raise TomlError(
            int(position[1]) if position else last_line, str(error).partition(" (at ")[0]
        ) from None
    except (RecursionError, ValueError):
        raise TomlError(last_line, "It is nested too deeply, or a number is too long") from None
