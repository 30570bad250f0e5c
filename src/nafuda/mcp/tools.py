"""The tools that agents work with."""

from collections.abc import Sequence
from typing import Any

from nafuda.base.errors import BadInput
from nafuda.base.text import printable
from nafuda.fleet.mail import KINDS as MAIL_KINDS
from nafuda.fleet.mail import Letter
from nafuda.link import skills
from nafuda.link.connection import Link
from nafuda.mcp.toolbox import FLAG, NUMBER, TEXT, TEXTS, Toolbox, one_of
from nafuda.memory import answers
from nafuda.memory.scopes import ADDRESSES
from nafuda.memory.writing import Draft
from nafuda.ops import mail, notes, plans
from nafuda.store.notes import KINDS

TOOLBOX = Toolbox()
tool = TOOLBOX.tool


@tool(
    "Keep a short note for later sessions. The same key supersedes. ttl: 12h, 7d. "
    "cite: FILE:LINE-LINE, hides it once that code changes. replaces: keys to merge or drop.",
    "text",
    text=TEXT,
    key=TEXT,
    kind=one_of(*KINDS),
    at=one_of(*ADDRESSES),
    ttl=TEXT,
    cite=TEXTS,
    about=TEXT,
    replaces=TEXTS,
)
def remember(link: Link, cite: Sequence[str] = (), replaces: Sequence[str] = (), **fields: Any) -> str:
    return str(notes.remember(link, Draft(citations=link.pin(cite), replaces=tuple(replaces), **fields)))


@tool("Search your notes and their archive.", "query", query=TEXT, limit=NUMBER, history=FLAG)
def recall(link: Link, query: str, **options: Any) -> str:
    return answers.lines(notes.recall(link, query, **options)) or "Nothing found."


@tool("Confirm that a note still holds, so it does not lapse.", "key", key=TEXT, at=TEXT)
def keep(link: Link, key: str, at: str | None = None) -> str:
    note = notes.keep(link, key, at=at)
    return f"Kept {note.key}.{answers.absence(note)}"


@tool("Drop a note that no longer holds.", "key", key=TEXT, at=TEXT)
def forget(link: Link, key: str, at: str | None = None) -> str:
    return f"Forgot {notes.forget(link, key, at=at).key}."


@tool(
    "Load a procedure by name, or find one by query. With name, description and body, save your own.",
    name=TEXT,
    query=TEXT,
    description=TEXT,
    body=TEXT,
    triggers=TEXTS,
)
def skill(
    link: Link,
    name: str = "",
    query: str = "",
    description: str = "",
    body: str = "",
    triggers: Sequence[str] = (),
) -> str:
    library = skills.library(link)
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
    "Mail an agent, human or all; or answer the message reply_to. wake starts the recipient.",
    "text",
    to=TEXT,
    text=TEXT,
    subject=TEXT,
    kind=one_of(*MAIL_KINDS),
    wake=FLAG,
    reply_to=TEXT,
    id=TEXT,
)
def send(link: Link, id: str | None = None, **fields: Any) -> str:
    return str(mail.send(link, Letter(once=id, **fields)))


@tool("Read your unread mail, or one message by id. done: ids that you have dealt with.", done=TEXTS, id=TEXT)
def inbox(link: Link, done: Sequence[str] = (), id: str | None = None) -> str:
    if done:
        mail.read(link, list(done))
    return mail.inbox_text(link, id) or "No unread mail."


@tool(
    "Show your plan. goal begins a new one, steps adds steps, done ticks step numbers, close gives the outcome.",
    goal=TEXT,
    steps=TEXTS,
    done={"type": "array", "items": NUMBER},
    close=TEXT,
)
def plan(
    link: Link, goal: str = "", steps: Sequence[str] = (), done: Sequence[int] = (), close: str = ""
) -> str:
    if goal or steps or done or close:
        return str(plans.revise(link, goal, list(steps), list(done), close))
    return str(plans.show(link))
