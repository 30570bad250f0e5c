"""Editing text that has characters which cannot be shown, such as escapes."""

import re
from collections.abc import Callable
from difflib import SequenceMatcher

from nafuda.base.text import printable

_TOKEN = re.compile(r"\w+|.", re.DOTALL)


def restore_untouched(original: str, edited: str, show: Callable[[str], str] = printable) -> str:
    """Return the edited text, with the original's own characters wherever they were left as `show` gave them."""
    source = _TOKEN.findall(original.replace("\r\n", "\n"))
    shown = [show(f".{token}.")[1:-1] for token in source]  # the dots keep a line break from being dropped
    if shown == source:
        return edited
    typed = _TOKEN.findall(edited)
    result = list(typed)
    # One comparison matches only what has kept its order. The next finds a passage that was moved.
    while matches := SequenceMatcher(None, shown, typed).get_matching_blocks()[:-1]:
        for old, new, length in matches:
            result[new : new + length] = source[old : old + length]
            shown[old : old + length], typed[new : new + length] = ["(shown)"] * length, ["(typed)"] * length
        if "\ufffd" not in typed:
            break
    return "".join(result)
