"""Defusing text that looks like an author's label, such as `[key 2027-03-01 by human]` or `[from agent:api]`.

Text is compared by its skeleton, which has no case, accents, width or invisible characters. No table of look-alikes is
complete, so any character outside ASCII may stand for any letter of a label.
"""

import re

_BRACKETS = "］﹈】〕〗〙〛⟧⟭⦌⦎⦐⦘❳⁆⌉⌋⸣⸥⎤⎦"  # three bytes each, as is what replaces them
_FOREIGN, _LATIN = (
    "\x01",
    "\x02",
)  # in a skeleton: any other character, and any other letter of the Latin script
_BLANKS = "\u115f\u1160\u2800\ufffd"  # they are no format characters, yet show as nothing or stand for one
_IN_ASCII = {"m": "|rn", "o": "|0", "i": "|l|1"}


def _like(*words: str) -> str:
    spelled = ("".join(f"(?:[{each}\x01\x02]{_IN_ASCII.get(each, '')})" for each in word) for word in words)
    return f"(?:{'|'.join(spelled)})"


# A lookahead, so that a near miss cannot use up the start of a label.
_LABEL = (
    rf"(?<![a-z])(?=({_like('by', 'from')}[ \x01]?({_like('human')}|{_like('agent', 'service')}(?= ?[:\x01])))"
    rf"(?:[ .!?;*_]{{0,3}}[]:]|[ \x01]{_like('about')}|(?:,|\x01| to )[^][]{{0,120}}\]))"
)
_OPENING = r"(?:\d{4}-\d\d-\d\d \S+|\[from) \S+$"


def escape_labels(line: str) -> str:
    """Return the line, at the same size, with a round bracket in place of each that would close a label."""
    if "]" not in line and (line.isascii() or not any(each in line for each in _BRACKETS)):
        return line
    skeleton, origins = (line.lower(), range(len(line))) if line.isascii() else _skeleton(line)
    characters = list(line)
    for label in re.finditer(_LABEL, skeleton[: skeleton.rfind("]") + 1]):
        # A word that is wholly of another script is just that, unless it stands where only an author would.
        if label[2].strip(_FOREIGN) or re.search(
            _OPENING, skeleton[max(label.start() - 11, 0) : label.end(1)]
        ):
            at = origins[skeleton.index("]", label.end(1))]
            characters[at] = ")" if line[at] == "]" else "）"
    return "".join(characters)


def _skeleton(line: str) -> tuple[str, list[int]]:
    """Return the line's skeleton, and where in the line each character of that comes from."""
    import unicodedata  # most lines have no use for it

    skeleton, origins = [" "], [0]
    for at, character in enumerate(line):
        for part in "]" if character in _BRACKETS else unicodedata.normalize("NFKD", character).casefold():
            if part in _BLANKS or unicodedata.category(part) in ("Cf", "Mn", "Me", "Cn"):
                continue
            if not part.isascii():
                part = _LATIN if "LATIN" in unicodedata.name(part, "") else _FOREIGN
            if part != " " or skeleton[-1] != " ":
                skeleton.append(part)
                origins.append(at)
    return "".join(skeleton), origins
