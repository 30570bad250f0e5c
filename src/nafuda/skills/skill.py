"""The records that the library hands out."""

from __future__ import annotations

from nafuda.base.record import Record

AGENT, PROJECT, FOLDER = "agent", "project", "folder"  # the earlier wins on a name


class Skill(Record):
    name: str
    description: str
    path: str
    source: str
    triggers: tuple[str, ...] = ()
    manual: bool = False  # never suggested, only loaded by name
    shared_name: bool = False  # another skill in use has this name too, so only the path finds this one


class Match(Record):
    name: str
    path: str
    description: str
    sure: bool
    why: str
    score: float = 0.0
    suggested: bool = True
    shared_name: bool = False


class Problem(Record):
    path: str
    line: int | None
    message: str
    broken: bool  # the file gives no skill; otherwise it is used, and this is a warning
