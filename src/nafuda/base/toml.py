"""Reading TOML that anyone may have written."""

import re
import tomllib
from typing import Any

_DEEPEST = 100
_PART = r"""(?:[\w-]++|"(?:[^"\\\n]|\\.)*+"|'[^'\n]*+')"""
_TOO_DEEP = re.compile(rf"(?:\.[ \t]*+{_PART}[ \t]*+){{{_DEEPEST}}}")


class TomlError(ValueError):
    def __init__(self, line: int, cause: str) -> None:
        super().__init__(cause)
        self.line = line


def loads(text: str) -> dict[str, Any]:
    # tomllib's time and memory grow with the square of a dotted key's length.
    if key := _TOO_DEEP.search(text):
        raise TomlError(text.count("\n", 0, key.start()) + 1, f"A key is nested past the limit of {_DEEPEST}")
    last_line = text.rstrip().count("\n") + 1
    try:
        return tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        place = re.search(r"at line (\d+)", str(error))
        raise TomlError(int(place[1]) if place else last_line, str(error).partition(" (at ")[0]) from None
    except (RecursionError, ValueError):
        raise TomlError(last_line, "It is nested too deeply, or a number is too long") from None
