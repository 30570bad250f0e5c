"""Reading patterns.txt. Its format is simpler than TOML, whose parser a hook would take too long to import."""

import os
import re
from collections import defaultdict
from functools import cache

Row = dict[str, str]


@cache
def rows() -> dict[str, Row]:
    """Return the fields of each section, by its name. A field that is given twice has a line for each."""
    with open(os.path.join(os.path.dirname(__file__), "patterns.txt"), encoding="utf-8") as file:
        lines = file.read().replace("\n    ", "").splitlines()
    sections: dict[str, Row] = {}
    for line in lines:
        if line.startswith("["):
            row = sections[line.strip("[]")] = defaultdict(str)
        elif line and not line.startswith("#"):
            field, _, value = line.partition(" = ")
            row[field] += f"\n{value}" if row[field] else value
    return sections


def _expand(text: str) -> str:
    return re.sub(r"\{([a-z ]+)\}", lambda name: _expand(rows()["terms"][name[1]]), text)


@cache
def compile_pattern(pattern: str) -> re.Pattern[str]:
    """Compile a pattern in which {name} stands for a term of the table."""
    return re.compile(_expand(pattern))


@cache
def names_by_hint() -> dict[str, list[str]]:
    """Return the names of the rows that each hint calls for."""
    names = defaultdict(list)
    for name, row in rows().items():
        for hint in filter(None, _expand(row["hints"]).split("|")):
            names[hint].append(name)
    return names
