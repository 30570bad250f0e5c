"""The shapes in /openapi.json. Requests are checked against theirs; a response is its record's own `as_json`."""

from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field

from nafuda.memory.plans import MAX_STEPS

Time = Annotated[str, Field(json_schema_extra={"format": "date-time"})]
Kind = Literal["fact", "observation", "journal"]
Address = Literal["agent", "branch", "project", "global"]
AuthorType = Literal["human", "agent", "service", "unknown"]
MailKind = Literal["task", "status", "bug"]


def _field(text: str, **more: Any) -> Any:
    return Field(description=text, **more)


class _Request(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True)


class NewNote(_Request):
    text: str = _field("At most 64 KiB. Secrets in it are masked.", examples=["Orders use integer cents"])
    key: str | None = _field("Writing a key again supersedes its note.", default=None, examples=["money"])
    kind: Kind | None = None
    at: Address | None = _field("By default `agent`, and for a service, `project`.", default=None)
    ttl: str | None = _field("How long it holds.", default=None, examples=["7d"])
    about: str | None = _field("Whom an observation is about.", default=None)
    replaces: list[str] = _field(
        "Keys or ids of notes that this one supersedes.", default=[], max_length=1000
    )
    if_version: int | None = _field(
        "The `version` of the key's live note as it was read, or 0 for none. Any other gives a conflict.",
        default=None,
        ge=0,
    )
    archive: list[str] = _field(
        "Keys or ids of notes that still hold, to move to the archive to make room.",
        default=[],
        max_length=1000,
    )


class NewMessage(_Request):
    text: str = _field("At most 256 KiB.", examples=["The cart API changed"])
    to: str | None = _field(
        "An agent, `human` or `all`. A reply needs none.", default=None, examples=["human"]
    )
    subject: str | None = _field("By default, the first line.", default=None)
    kind: MailKind | None = None
    wake: bool = _field("Have `nafuda up` start the recipient.", default=False)
    id: str | None = _field("The sender's own id for it. The same id sends once.", default=None)
    reply_to: str | None = _field("The id of the message that this answers.", default=None)
    after: tuple[str, ...] = _field(
        "Tasks that must end before the one that this opens.", default=(), max_length=100
    )


class NewPlan(_Request):
    goal: str = Field(examples=["Move orders to integer cents"])
    steps: list[str] = Field(default=[], max_length=MAX_STEPS)


class NewSteps(_Request):
    steps: list[str] = Field(max_length=MAX_STEPS, examples=[["Migrate the table"]])


class Closing(_Request):
    outcome: str = _field("For the agent's journal.", default="")


class Author(BaseModel):
    type: AuthorType
    name: str


class Note(BaseModel):
    id: str
    key: str
    text: str
    kind: Kind
    at: Address
    state: Literal["live", "archived", "withheld", "void", "erased"] = _field(
        "Only a change can be `erased`. It has no key or text: remove your copy of that id."
    )
    reason: str | None = _field("Why it is not live.")
    written_by: Author
    created_at: Time
    expires_at: Time | None
    lease_ends_at: Time | None
    version: int = _field("Counts up each time that the key is given another note.")
    about: str | None
    branch: str | None
    ended_at: Time | None
    ended_by: str | None
    superseded_by: str | None
    citations: list[str] = _field("As FILE:LINE-LINE. The server has no checkout, and does not check them.")
    agent: str | None = _field(
        "Whose it is. Only of a turn, and of what a search of the team finds.", default=None
    )


class Turn(Note):
    kind: Literal["turn"]  # type: ignore[assignment]
    text: str = _field("The prompt, with `> ` before each line, then a blank line and the final answer.")
    written_by: Author = _field("Who gave the prompt.")
    session: str


class WrittenNote(Note):
    notices: list[str] = _field("What the writer should know.")


class Erased(BaseModel):
    erased: int = _field("How many notes.")
    notices: list[str] = _field("What the person should know.")


class Change(BaseModel):
    cursor: int
    note: Note


class Changes(BaseModel):
    changes: list[Change]
    cursor: int = _field("Give this as `after` to go on.")
    more: bool = _field("Whether further changes are waiting already.")


class Message(BaseModel):
    id: str
    sender: str = Field(alias="from")
    from_type: AuthorType
    to: str
    kind: str
    subject: str
    text: str
    thread: str
    sent_at: Time
    read_at: Time | None
    wake: bool
    task: str | None


class SentMessage(Message):
    duplicate: bool = _field(
        "Whether nothing was sent, because the id had been used. This is then the earlier one."
    )
    delivered: dict[str, str] = _field("The id of each recipient's copy.")
    notices: list[str]


class Step(BaseModel):
    number: int
    text: str
    done: bool


class Plan(BaseModel):
    id: str
    goal: str
    steps: list[Step]
    created_at: Time
    closed_at: Time | None


class Identity(BaseModel):
    type: AuthorType
    name: str
    agent: str | None = _field("Whose shelves the caller works on. A service has none.")
    role: str | None
    project: str
    session: str | None


class Agent(BaseModel):
    name: str
    role: str
    purpose: str
    owns: list[str]
    client: str | None
    command: str | None


class Section(BaseModel):
    name: str
    bytes: int
    ceiling: int


class Briefing(BaseModel):
    agent: str
    text: str
    bytes: int
    ceiling: int
    sections: list[Section]


class Problem(BaseModel):
    error: str = _field("A code for programs.")
    message: str = _field("The cause and the next step.")
    notes: list[Note] = _field("For `shelf_full`: the whole shelf.", default=[])
    bytes: int = _field("For `shelf_full`: what the shelf holds.", default=0)
    ceiling: int = _field("For `shelf_full`: what it may hold.", default=0)
    needed: int = _field("For `shelf_full`: what must be freed.", default=0)


class About(BaseModel):
    name: str
    version: str
    openapi: str


class Health(BaseModel):
    status: Literal["ok", "unavailable"]
