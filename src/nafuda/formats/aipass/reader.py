"""Reading an AIPass project. Agents edit its files by hand, so shape decides, and never a version number."""

import glob
import os
import re
from collections.abc import Iterator

from nafuda.formats.aipass import passport, plans
from nafuda.formats.records import Entry, Item, Letter, Plan, Rules, Skipped, derived_id
from nafuda.formats.source import Source
from nafuda.formats.values import Fields

_PASSPORT = ".trinity/passport.json"
_PROMPT = ".aipass/aipass_local_prompt.md"
_PROJECT_PROMPTS = ("aipass_global_prompt.md", "tier0_kernel.md", "tier1_navmap.md")
_MAIL_FOOTER = re.compile(r"\n---\n(?:▶.*\n+)?⚠\ufe0f? TASK CHECKLIST[\s\S]*\n---\s*\Z")
_LEFT_BEHIND = {
    ".ai_mail.local/deleted": "closed mail is not imported",
    ".ai_mail.local/sent": "copies of sent mail are not imported",
    ".chroma": "what AIPass rolled over into ChromaDB is not imported",
    ".aipass/skills": "AIPass's skills are programs, and code is never imported",
}


def detect(source: Source) -> bool:
    return (source / _PASSPORT).is_file or bool(_registries(_project(source)))


def _project(source: Source) -> Source:
    """The source, or the one project that is directly in it."""
    is_project = _registries(source) or (source / _PASSPORT).is_file
    inside = [] if is_project else [child for child in source.children() if _registries(child)]
    return inside[0] if len(inside) == 1 else source


def _registries(source: Source) -> list[Source]:
    """Other tools have registries too. A damaged one counts by its name in capitals, so that it is reported."""
    files = source.children("*_REGISTRY.json")
    return [file for file in files if file.name.endswith("_REGISTRY.json") or '"branches"' in file.head()]


def read(source: Source) -> Iterator[Item]:
    source = _project(source)
    homes: dict[str, tuple[Source, Fields]] = {}
    unlisted = {file.parent.parent.path: file.parent.parent for file in _passports(source)}
    for registry in _registries(source):
        for listing in Fields(registry.json(), registry.where).each("branches"):
            name = listing.required("name").lower()
            if home := _home(source, listing.required("path"), name, list(unlisted.values())):
                homes[name] = unlisted.pop(home.path, home), listing
            else:
                yield Skipped(listing.where, f"{name} has no {_PASSPORT} inside this project")
    if not _registries(source):
        homes = {_own_name(home): (home, Fields({}, home.where)) for home in unlisted.values()}
    else:
        yield from (Skipped(home.where, "this agent is not in the registry") for home in unlisted.values())
    if not homes:
        raise source.is_not("an AIPass project", f"agent's folder with {_PASSPORT}")
    prompts = [file for name in _PROJECT_PROMPTS if (file := source / f".aipass/{name}").is_file]
    yield from (Rules(file.text(), file.where) for file in prompts)
    for name, (home, listing) in homes.items():
        yield from _agent(source, name, home, listing)
    if all(home.path != source.path for home, _ in homes.values()):
        yield from _mail(source, "human")
    if (status := source / "STATUS.local.md").is_file:
        yield Entry(
            status.text(), status.where, key="status", at="project", state="archived", reason="archived"
        )


def _passports(source: Source) -> Iterator[Source]:
    for file in source.files("passport.json"):
        is_copy = re.search(r"(^|/)(\.backup|\.archive|templates|fixtures|site-packages)/", file.where)
        if file.parent.name.lower() == ".trinity" and not is_copy:
            yield file


def _home(source: Source, listed: str, name: str, found: list[Source]) -> Source | None:
    """The agent's folder. An absolute path goes stale when the project moves, so then its name decides."""
    home = source / (os.path.relpath(listed, source.path) if os.path.isabs(listed) else listed)
    if (home / _PASSPORT).is_file and home.path.is_relative_to(source.path):
        return home
    return next((other for other in found if other.name.lower() == name), None)


def _document(file: Source) -> Fields:
    return Fields(file.json() if file.is_file else {}, file.where)


def _own_name(home: Source) -> str:
    return (_document(home / _PASSPORT).child("branch_info").text("branch_name") or home.name).lower()


def _agent(source: Source, name: str, home: Source, listing: Fields) -> Iterator[Item]:
    profile = passport.to_profile(_document(home / _PASSPORT), name, listing.text("description"))
    local = _document(home / ".trinity/local.json")
    observed = _document(home / ".trinity/observations.json")
    notes = [*_sessions(local, name), *_learnings(local, name), *_observations(observed, name)]
    todos = [plans.todo_step(todo) for todo in _oldest_first(local, "todos", "task")]
    yield profile.replace(
        rules=(home / _PROMPT).text().strip() if (home / _PROMPT).is_file else "",
        owns=()
        if home.path == source.path
        else (f"{glob.escape(home.path.relative_to(source.path).as_posix())}/**",),
        attributes={
            **profile.attributes,
            "aipass.listing": listing.raw,
            "aipass.local": local.rest(),
            "aipass.observations": observed.rest(),
        },
    )
    yield from notes
    if todos:
        yield Plan(derived_id("aipass", name, "todos"), name, plans.TODO_GOAL, local.where, tuple(todos))
    for rolled in _document(source / f".backup/todo/{name}/backlog.json").each("entries"):
        text = f"To do: {plans.todo_step(rolled.child('entry')).text}"
        yield _note(rolled, name, text, "journal").replace(state="archived", reason="rolled")
    for file in home.children(plans.FILES):
        yield from plans.read_plan(file, name)
    yield from _mail(home, name)
    yield from (
        Skipped((home / left).where, why) for left, why in _LEFT_BEHIND.items() if (home / left).children()
    )
    yield from home.links_out(_PROMPT, ".trinity/local.json", ".trinity/observations.json")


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


def _note(entry: Fields, agent: str, text: str, kind: str) -> Entry:
    created_at = _date(entry)
    entry.take("number"), entry.take("session_number")  # places in a list, which an export counts afresh
    return Entry(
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


def _sessions(local: Fields, agent: str) -> Iterator[Item]:
    for session in _oldest_first(local, "sessions", "summary"):
        summary = session.text("summary")
        yield (
            _note(session, agent, summary, "journal") if summary else Skipped(session.where, "has no summary")
        )


def _learnings(local: Fields, agent: str) -> Iterator[Item]:
    keys: set[str | None] = set()
    for learning in _oldest_first(local, "key_learnings", "value"):
        key, value = learning.text("key"), learning.text("value")
        if not value:
            yield Skipped(learning.where, "has no value")
            continue
        # AIPass shows two learnings with one key side by side, so neither may supersede the other.
        yield _note(learning, agent, value, "fact").replace(key=None if key in keys else key)
        keys.add(key)


def _observations(observed: Fields, agent: str) -> Iterator[Item]:
    for entry in _oldest_first(observed, "observations", "note"):
        text = entry.text("note") or entry.text("pattern") or entry.text("observation")
        yield _note(entry, agent, text, "observation") if text else Skipped(entry.where, "has no note")


def _mail(home: Source, to: str) -> Iterator[Item]:
    for message in reversed(list(_document(home / ".ai_mail.local/inbox.json").each("messages"))):
        status = (message.text("status") or "").strip().lower()
        is_read = status in ("opened", "closed") or (status != "new" and message.take("read") is True)
        sent_at, text = message.time("timestamp"), _MAIL_FOOTER.sub("", message.text("message") or "")
        yield Letter(
            id=message.text("nafuda_id")
            or derived_id("aipass", to, message.text("id") or f"{sent_at}{text}"),
            sender=message.required("from").lstrip("@").lower(),
            to=to,
            subject=message.text("subject") or "",
            text=text,
            where=message.where,
            sent_at=sent_at,
            read_at=(sent_at or "1970-01-01T00:00:00.000Z") if is_read else None,
        )
