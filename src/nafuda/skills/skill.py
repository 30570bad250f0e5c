"""The records that the library returns."""

from nafuda.base.record import Record

# Where a skill comes from. Of two skills with one name, the one from the earlier source is used.
AGENT, PROJECT, FOLDER = "agent", "project", "folder"


class Skill(Record):
    """A skill that is in use."""

    name: str
    description: str
    path: str
    source: str
    triggers: tuple[str, ...] = ()
    manual: bool = False  # never suggested, only loaded by name
    shared_name: bool = False  # another skill in use has this name too, so only the path finds this one


class Match(Record):
    """How well a skill fits a prompt, and why."""

    name: str
    path: str
    description: str
    sure: bool  # it fits well enough to be given whole
    why: str
    score: float = 0.0
    suggested: bool = True
    shared_name: bool = False


class SkillProblem(Record):
    """An error or a warning about a skill's file or folder."""

    path: str
    line: int | None
    message: str
    broken: bool  # the file gives no skill; otherwise it is used, and this is a warning
