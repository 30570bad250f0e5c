"""AIPass's plan files and its pad of todos, as plans with steps."""

import re
from collections.abc import Iterator
from typing import Any

from nafuda.base import clock
from nafuda.base.text import one_line
from nafuda.transfer.formats.common.fields import Fields
from nafuda.transfer.formats.common.source import Source
from nafuda.transfer.records import NoteEntry, PlanEntry, StepEntry, TransferItem, derive_id

TODO_GOAL = "To do"
FILES = "*PLAN-[0-9]*.md"
_TITLE = re.compile(r"#\s*[A-Z]*PLAN-\d+\s*[-:–—]\s*(.+)", re.IGNORECASE)
_STEP = re.compile(r"^[ \t]*(?:[-*+]|\d+\.)[ \t]+\[([ xX])\][ \t]+(.+)", re.MULTILINE)
_PRIORITY = re.compile(r"(.*) \(priority: (\w+)\)", re.DOTALL)
# The template has checklists of its own about how to use AIPass, and steps that are still blanks.
_TEMPLATE_SECTION = re.compile(
    r"## (?:Agent Prep|Agent Instructions|(?:Final )?Completion Checklist|Execution Philosophy|Status\s*\n"
    r"|What (?:Are|is an? \w+ ?PLAN)|When to Use)",
    re.IGNORECASE,
)
_TEMPLATE_STEP = re.compile(
    r".*: \[\w+\]|.*-____|Created [A-Z]*PLAN-\d+|Memories updated|(?:Step|Item|Test case) \d"
    r"|(?:Item|Issue) description.*|Example resolved issue.*"
)
_TICKED_AS_OVER = re.compile(r"^## Status\s*\n(?:- .*\n)*- \[x\] (?:Complete|Abandoned|Closed)", re.I | re.M)
_DAY = re.compile(r"\d{4}-\d\d-\d\d")
_CLOSED = ("closed", "complete", "done", "archived", "cancel")


def order(file: Source) -> tuple[list[str], str]:
    """A plan's name ends with the day on which it was made."""
    return _DAY.findall(file.name)[-1:], file.name


def read_plan(file: Source, agent: str) -> Iterator[TransferItem]:
    text = file.text().strip()
    number = file.name.partition("_")[0].removesuffix(".md").lower()
    header = {name.lower(): value.strip() for name, value in re.findall(r"\*\*(\w+)\*\*:(.*)", text[:600])}
    created = _DAY.search(header.get("created", "") + file.name)
    created_at = Fields({"Created": created and created[0]}, file.where).time("Created")
    own_sections = [part for part in re.split(r"(?m)^(?=## )", text) if not _TEMPLATE_SECTION.match(part)]
    title = _TITLE.match(text)
    yield PlanEntry(
        id=derive_id("aipass", agent, number),
        agent=agent,
        goal=title[1].strip() if title else file.path.stem,
        where=file.where,
        steps=tuple(
            StepEntry(step.strip(), mark != " ")
            for mark, step in _STEP.findall("".join(own_sections))
            if not _TEMPLATE_STEP.fullmatch(step.strip())
        ),
        closed=header.get("status", "").lower().startswith(_CLOSED) or bool(_TICKED_AS_OVER.search(text)),
        created_at=created_at,
    )
    # A plan here is a goal and steps, so its prose is kept where recall finds it.
    if not re.sub(r"(?m)^(#|\*\*\w+\*\*:|---).*", "", _STEP.sub("", text)).strip():
        return
    yield NoteEntry(
        text,
        file.where,
        key=number,
        kind="journal",
        agent=agent,
        state="archived",
        reason="archived",
        author_type="agent",
        author=agent,
        created_at=created_at,
    )


def todo_step(todo: Fields) -> StepEntry:
    text, priority = (
        todo.first_text("task", "text", "title", "description") or todo.required("text"),
        todo.text("priority"),
    )
    done = todo.take("done") is True or (todo.text("status") or "").lower().startswith(_CLOSED)
    return StepEntry(f"{text} (priority: {priority})" if priority else text, done)


def to_todos(plan: PlanEntry, today: str) -> Iterator[dict[str, Any]]:
    for number, step in enumerate((step for step in plan.steps if not step.done), 1):
        todo = {"number": number, "date": clock.day(plan.created_at or today), "task": step.text}
        match = _PRIORITY.fullmatch(step.text)
        yield (todo | {"task": match[1], "priority": match[2]}) if match else todo


def to_file(plan: PlanEntry, number: int, folder: str, today: str) -> tuple[str, str]:
    """The name and the text of a plan's file."""
    day, slug = (
        clock.day(plan.created_at or today),
        re.sub(r"[^a-z0-9]+", "_", plan.goal.lower())[:40].strip("_"),
    )
    steps = "".join(f"- [{'x' if step.done else ' '}] {one_line(step.text)}\n" for step in plan.steps)
    return f"FPLAN-{number:04}_{slug}_{day}.md", (
        f"# FPLAN-{number:04} - {one_line(plan.goal)}\n\n"
        f"**Created**: {day}\n**Branch**: {folder}\n**Status**: {'Closed' if plan.closed else 'Active'}\n"
        f"**Type**: Standard Plan\n\n---\n\n## Execution Log\n\n{steps}"
    )
