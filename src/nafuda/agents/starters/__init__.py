"""Passports to begin from, one file each in this folder."""

from pathlib import Path

from nafuda.agents import passports
from nafuda.agents.passports import Passport
from nafuda.base.errors import NotFound


def every() -> dict[str, Passport]:
    files = sorted(Path(__file__).parent.glob("*.md"))
    return {file.stem: passports.parse(file.read_text("utf-8"), file.name) for file in files}


def named(name: str) -> Passport:
    starters = every()
    if name not in starters:
        raise NotFound(f"There is no starter passport {name[:40]!r}. Choose one of {', '.join(starters)}.")
    return starters[name]
