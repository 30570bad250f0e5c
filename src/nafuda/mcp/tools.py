"""The tools that agents work with."""

from collections.abc import Sequence
from typing import Any

from nafuda.backend.base import Backend
from nafuda.base.errors import BadInput
from nafuda.base.text import printable
from nafuda.mail import operations as mail
from nafuda.mail.messages import KINDS as MAIL_KINDS
from nafuda.mail.messages import NewMessage
from nafuda.mcp.toolbox import ADDS, DESTROYS, FLAG, NUMBER, READS, TEXT, TEXTS, Toolbox, enum_schema
from nafuda.memory import operations as memory
from nafuda.memory import plans, render
from nafuda.memory.scopes import ADDRESSES
from nafuda.memory.writing import NewNote
from nafuda.review import operations as review
from nafuda.skills import operations as skills
from nafuda.store.notes import KINDS

TOOLBOX = Toolbox(
    # A client that defers tools may show the model nothing else.
    instructions="Your memory, skills, mail and plan: remember, recall, keep, forget, skill, send, inbox, plan."
)
tool = TOOLBOX.tool


@tool(
    ADDS,
    "Keep a note for later sessions. Same key supersedes. ttl: 7d. cite: FILE:LINE-LINE it rests on. "
    "replaces, archive: keys to make room.",
    "text",
    text=TEXT,
    key=TEXT,
    kind=enum_schema(*KINDS),
    at=enum_schema(*ADDRESSES),
    ttl=TEXT,
    cite=TEXTS,
    about=TEXT,
    replaces=TEXTS,
    archive=TEXTS,
)
def remember(backend: Backend, cite: Sequence[str] = (), **fields: Any) -> str:
    return str(memory.remember(backend, NewNote(citations=backend.pin(cite), **fields)))


@tool(
    READS,
    "Search notes and earlier sessions.",
    "query",
    query=TEXT,
    limit=NUMBER,
    history=FLAG,
    team=FLAG,
)
def recall(backend: Backend, query: str, **options: Any) -> str:
    return render.lines(memory.recall(backend, query, turns=True, **options)) or "Nothing found."


@tool(ADDS, "Confirm that a note still holds.", "key", key=TEXT, at=TEXT)
def keep(backend: Backend, key: str, at: str | None = None) -> str:
    note = review.keep_note(backend, key, at=at)
    return f"Kept {note.key}.{render.withheld_notice(note)}"


@tool(DESTROYS, "Drop a wrong note or turn.", "key", key=TEXT, at=TEXT)
def forget(backend: Backend, key: str, at: str | None = None) -> str:
    return f"Forgot {memory.forget(backend, key, at=at).key}."


@tool(
    DESTROYS,
    "Load a procedure by name, find by query, or save a body.",
    name=TEXT,
    query=TEXT,
    description=TEXT,
    body=TEXT,
    triggers=TEXTS,
)
def skill(
    backend: Backend,
    name: str = "",
    query: str = "",
    description: str = "",
    body: str = "",
    triggers: Sequence[str] = (),
) -> str:
    library = skills.library(backend)
    if name and body:
        return f"Saved the skill {library.save(name, description, body, triggers).name}."
    if name:
        path = library.find(name).path
        return printable(f"From {path}:\n{library.body(path)}")
    if query:
        return (
            "\n".join(f"{match.name}: {match.description}" for match in library.match(query)) or "None fits."
        )
    raise BadInput("Give the name of a skill, or a query.")


@tool(
    ADDS,
    "Mail an agent, human or all. wake starts them.",
    "text",
    to=TEXT,
    text=TEXT,
    subject=TEXT,
    kind=enum_schema(*MAIL_KINDS),
    wake=FLAG,
    reply_to=TEXT,
    id=TEXT,
)
def send(backend: Backend, id: str | None = None, **fields: Any) -> str:
    return str(mail.send(backend, NewMessage(idempotency_key=id, **fields)))


@tool(
    ADDS,
    "Read unread mail, or id. done: ids dealt with.",
    done=TEXTS,
    id=TEXT,
)
def inbox(backend: Backend, done: Sequence[str] = (), id: str | None = None) -> str:
    if done:
        mail.read(backend, list(done))
    return mail.inbox_text(backend, id) or "No unread mail."


@tool(
    ADDS,
    "Show your plan. goal begins one, steps adds, done ticks, close: outcome.",
    goal=TEXT,
    steps=TEXTS,
    done={"type": "array", "items": NUMBER},
    close=TEXT,
)
def plan(
    backend: Backend, goal: str = "", steps: Sequence[str] = (), done: Sequence[int] = (), close: str = ""
) -> str:
    if goal or steps or done or close:
        return str(plans.revise(backend, goal, list(steps), list(done), close))
    return str(plans.show(backend))
