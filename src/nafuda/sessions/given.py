"""The records that carry an event from its reply to its recording. They import little, since every command may."""

from nafuda.base.record import Record
from nafuda.store.sessions import Session


class GivenText(Record):
    """One text that a session was given."""

    occasion: str
    text: str
    notes: tuple[str, ...] = ()  # the ids of those in it
    lapsing: tuple[str, ...] = ()  # and of those of which it is a lease warning
    mail: tuple[str, ...] = ()  # the ids of the messages that it holds whole
    rules: tuple[str, ...] = ()  # the ids of those on a trigger that fired with it


class Given(Record):
    """What the reply to an event gave its session."""

    session: Session | None = None  # as that left it, without its turns
    injections: tuple[GivenText, ...] = ()


class Circumstances(Record):
    """When and where an event happened."""

    time: str
    folder: str  # from the project's root
    branch: str | None
    branch_marker: str
