"""Who wrote a note or a message."""

from nafuda.base.record import Record

HUMAN, AGENT, SERVICE, UNKNOWN = "human", "agent", "service", "unknown"
MAX_NAME_CHARS = 64


class Author(Record):
    """A writer: one of the four types above, and a name."""

    type: str
    name: str

    @property
    def is_person(self) -> bool:
        return self.type == HUMAN

    def __str__(self) -> str:
        """Return a label that no name can forge: the type comes first, and the name is one word."""
        name = "".join(
            letter if letter.isalnum() or letter in "-_.@" else "_" for letter in self.name[:MAX_NAME_CHARS]
        )
        return self.type if name in ("", self.type) else f"{self.type}:{name}"


PERSON = Author(HUMAN, "human")
CI = Author(SERVICE, "ci")
NAFUDA = Author(SERVICE, "nafuda")
WATCHER = Author(SERVICE, "watcher")
