"""An agent's local.json and observations.json. Agents write them by hand, and older versions had other shapes."""

from collections.abc import Iterator
from typing import Any

from nafuda.transfer.formats.aipass import plans
from nafuda.transfer.formats.aipass.passport import wording
from nafuda.transfer.formats.common.fields import Fields
from nafuda.transfer.records import NoteEntry, Skipped, StepEntry, TransferItem

# The fields that may hold an entry's text, besides the one that its kind has today.
_TEXTS = ("pattern", "observation", "activities", "entries", "content", "text", "message")
_BOOKKEEPING = ("date", "created", "number", "session_number", "session", "key", "status", "tags", "source")


def notes(local: Fields, observed: Fields, agent: str) -> Iterator[TransferItem]:
    tasks = _active_tasks(local)
    for session in _oldest_first(local, "sessions", "summary"):
        yield _note(session, "summary", agent, "journal")
    keys: set[str | None] = set()
    for holder in (tasks, local):
        for learning in _oldest_first(holder, "key_learnings", "value"):
            key = learning.text("key")
            # AIPass shows two learnings with one key side by side, so neither may supersede the other.
            yield _note(learning, "value", agent, "fact", None if key in keys else key)
            keys.add(key)
    # The rest of it has no dates, so it must not pass for the latest session.
    for name, said in tasks.rest().items():
        if said and name != "pending":
            entry = _entry(Fields({}, tasks.where), f"{name}: {wording(said)}", agent, "journal")
            yield entry.replace(state="archived", reason="archived")
    for observation in _oldest_first(observed, "observations", "note"):
        yield _note(observation, "note", agent, "observation")


def todos(local: Fields) -> tuple[StepEntry, ...]:
    pending = _oldest_first(_active_tasks(local), "pending", "task")
    return tuple(map(plans.todo_step, (*pending, *_oldest_first(local, "todos", "task"))))


def rolled_todo(rolled: Fields, agent: str) -> NoteEntry:
    text = f"To do: {plans.todo_step(rolled.child('entry')).text}"
    return _entry(rolled, text, agent, "journal").replace(state="archived", reason="rolled")


def _active_tasks(local: Fields) -> Fields:
    """Where the first versions kept todos, finished work and, for some agents, learnings."""
    tasks = local.take("active_tasks")
    return Fields(tasks if isinstance(tasks, dict) else {"pending": tasks}, f"{local.where}, active_tasks")


def _oldest_first(document: Fields, name: str, text_field: str) -> list[Fields]:
    """The entries of a list, which AIPass keeps newest first. A bare text stands for an entry."""
    value = document.take(name)
    if isinstance(value, dict):
        value = [
            {"key": key, **(item if isinstance(item, dict) else {text_field: item})}
            for key, item in reversed(value.items())
        ]
    if isinstance(value, list):
        value = [{text_field: item} if isinstance(item, str) else item for item in value]
    entries = list(Fields({name: value}, document.where).each(name))[::-1]
    if all(_date(entry) for entry in entries):
        entries.sort(key=lambda entry: _date(entry) or "")
    return entries


def _date(entry: Fields) -> str | None:
    return entry.time("date") or entry.time("created")


def _note(entry: Fields, text_field: str, agent: str, kind: str, key: str | None = None) -> TransferItem:
    if text := _text(entry, text_field):
        return _entry(entry, text, agent, kind).replace(key=key)
    return Skipped(entry.where, f"has no {text_field}")


def _text(entry: Fields, usual: str) -> str:
    """With no field that AIPass knows, it is all that the entry says."""
    value: Any = next((entry.take(name) for name in (usual, *_TEXTS) if entry.peek(name)), None)
    if value is None:
        value = {name: said for name, said in entry.rest().items() if said and name not in _BOOKKEEPING}
        entry.drop(*value)
    return value if isinstance(value, str) else wording(value)


def _entry(entry: Fields, text: str, agent: str, kind: str) -> NoteEntry:
    created_at = _date(entry)
    entry.drop("number", "session_number")  # places in a list, which an export counts afresh
    return NoteEntry(
        text,
        entry.where,
        kind=kind,
        agent=agent,
        author_type="agent",
        author=agent,
        created_at=created_at,
        attributes=entry.rest("aipass."),
        injected=kind != "journal",
    )
