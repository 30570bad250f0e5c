"""Converting AIPass's plan files and its list of todos to plans with steps, and back."""

import re
from collections.abc import Iterator
from typing import Any

from nafuda.base import clock
from nafuda.base.text import one_line
from nafuda.transfer.formats.common.fields import Fields, parse_time
from nafuda.transfer.formats.common.source import Source
from nafuda.transfer.records import NoteEntry, PlanEntry, StepEntry, TransferItem, derive_id

TODO_GOAL = "To do"  # the goal of the plan that holds an agent's todos
FILE_PATTERN = "*PLAN-[0-9]*.md"

_TITLE = re.compile(r"#\s*[A-Z]*PLAN-\d+\s*[-:–—]\s*(.+)", re.IGNORECASE)
_STEP = re.compile(r"^[ \t]*(?:[-*+]|\d+\.)[ \t]+\[([ xX])\][ \t]+(.+)", re.MULTILINE)
_HEADING_OR_HEADER = re.compile(r"^(#|\*\*\w+\*\*:|---).*", re.MULTILINE)
_WITH_PRIORITY = re.compile(r"(.*) \(priority: (\w+)\)", re.DOTALL)
_DAY = re.compile(r"\d{4}-\d\d-\d\d")
_CLOSED_STATUSES = ("closed", "complete", "done", "archived", "cancel")
_TICKED_AS_CLOSED = re.compile(
    r"^## Status\s*\n(?:- .*\n)*- \[x\] (?:Complete|Abandoned|Closed)", re.I | re.M
)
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


def by_date(file: Source) -> tuple[list[str], str]:
    """Return a sort key for plan files, whose names end with the day on which they were made."""
    return _DAY.findall(file.name)[-1:], file.name


def read_plan(file: Source, agent: str) -> Iterator[TransferItem]:
    """Yield the file's goal and steps as a plan, and any prose as an archived note that recall can find."""
    text = file.text().strip()
    number = file.name.partition("_")[0].removesuffix(".md").lower()
    header = {name.lower(): value.strip() for name, value in re.findall(r"\*\*(\w+)\*\*:(.*)", text[:600])}
    day = _DAY.search(header.get("created", "") + file.name)
    created_at = parse_time(day and day[0], f"{file.where}, `Created`")
    title = _TITLE.match(text)
    has_closed_status = header.get("status", "").lower().startswith(_CLOSED_STATUSES)
    yield PlanEntry(
        id=derive_id("aipass", agent, number),
        agent=agent,
        goal=title[1].strip() if title else file.path.stem,
        where=file.where,
        steps=tuple(_read_steps(text)),
        closed=has_closed_status or bool(_TICKED_AS_CLOSED.search(text)),
        created_at=created_at,
    )
    if _HEADING_OR_HEADER.sub("", _STEP.sub("", text)).strip():
        yield NoteEntry(
            text=text,
            where=file.where,
            key=number,
            kind="journal",
            agent=agent,
            author_type="agent",
            author=agent,
            created_at=created_at,
        ).archived()


def _read_steps(text: str) -> Iterator[StepEntry]:
    sections = [
        section for section in re.split(r"(?m)^(?=## )", text) if not _TEMPLATE_SECTION.match(section)
    ]
    for tick, step in _STEP.findall("".join(sections)):
        if not _TEMPLATE_STEP.fullmatch(step.strip()):
            yield StepEntry(step.strip(), done=tick != " ")


def read_todo(todo: Fields) -> StepEntry:
    """Return a todo as a step, with its priority in its text."""
    text = todo.first_text("task", "text", "title", "description") or todo.required("text")
    priority = todo.text("priority")
    done = todo.take("done") is True or (todo.text("status") or "").lower().startswith(_CLOSED_STATUSES)
    return StepEntry(f"{text} (priority: {priority})" if priority else text, done)


def to_todos(plan: PlanEntry, today: str) -> Iterator[dict[str, Any]]:
    """Yield a todo for each step that is not done."""
    for number, step in enumerate((step for step in plan.steps if not step.done), 1):
        todo = {"number": number, "date": clock.utc_day(plan.created_at or today), "task": step.text}
        match = _WITH_PRIORITY.fullmatch(step.text)
        yield (todo | {"task": match[1], "priority": match[2]}) if match else todo


def to_file(plan: PlanEntry, number: int, folder: str, today: str) -> tuple[str, str]:
    """Return the name and the text of a plan's file."""
    day = clock.utc_day(plan.created_at or today)
    slug = re.sub(r"[^a-z0-9]+", "_", plan.goal.lower())[:40].strip("_")
    steps = "".join(f"- [{'x' if step.done else ' '}] {one_line(step.text)}\n" for step in plan.steps)
    text = (
        f"# FPLAN-{number:04} - {one_line(plan.goal)}\n\n"
        f"**Created**: {day}\n**Branch**: {folder}\n**Status**: {'Closed' if plan.closed else 'Active'}\n"
        f"**Type**: Standard Plan\n\n---\n\n## Execution Log\n\n{steps}"
    )
    return f"FPLAN-{number:04}_{slug}_{day}.md", text
