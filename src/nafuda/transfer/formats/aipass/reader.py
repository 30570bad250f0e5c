"""Reading an AIPass project. Agents edit its files by hand, so shape decides, and never a version number.

A registry at the top lists the agents. Each has a home folder, with its passport and memories in `.trinity/`.
"""

import glob
import os
import re
from collections.abc import Iterator

from nafuda.transfer.formats.aipass import passport, plans
from nafuda.transfer.formats.common.fields import Fields, as_object
from nafuda.transfer.formats.common.json_files import read_json
from nafuda.transfer.formats.common.source import Source
from nafuda.transfer.records import (
    MessageEntry,
    NoteEntry,
    PlanEntry,
    ProjectRules,
    Skipped,
    StepEntry,
    TransferItem,
    derive_id,
)

_PASSPORT = "passport.json"
_LOCAL = "local.json"
_OBSERVATIONS = "observations.json"
_AGENT_PROMPT = ".aipass/aipass_local_prompt.md"
_PROJECT_PROMPTS = ("aipass_global_prompt.md", "tier0_kernel.md", "tier1_navmap.md")
_FOLDER_OF_COPIES = re.compile(r"(^|/)(\.backup|\.archive|processed_plans|templates|fixtures|site-packages)/")
_MAIL_FOOTER = re.compile(r"\n---\n(?:▶.*\n+)?⚠\ufe0f? TASK CHECKLIST[\s\S]*\n---\s*\Z")
_ENDED_STATUSES = ("retired", "archived", "deleted")
_NOT_IMPORTED = {
    ".ai_mail.local/deleted": "closed mail is not imported",
    ".ai_mail.local/sent": "copies of sent mail are not imported",
    ".chroma": "what AIPass rolled over into ChromaDB is not imported",
    ".aipass/skills": "AIPass's skills are programs, and code is never imported",
}
# The fields that may hold a memory's text, besides the one that its kind has in 2.8.
_OTHER_TEXT_FIELDS = ("pattern", "observation", "activities", "entries", "content", "text", "message")
_METADATA_FIELDS = (
    "date",
    "created",
    "number",
    "session_number",
    "session",
    "key",
    "status",
    "tags",
    "source",
)


def detect(source: Source) -> bool:
    return _is_home(source) or bool(_registries(_project_folder(source)))


def read(source: Source) -> Iterator[TransferItem]:
    project = _project_folder(source)
    agents, skipped = _find_agents(project)
    yield from skipped
    if not agents:
        raise project.wrong_format("an AIPass project", f"agent's folder with .trinity/{_PASSPORT}")
    for name in _PROJECT_PROMPTS:
        if (prompt := project / f".aipass/{name}").is_file:
            yield ProjectRules(prompt.text(), prompt.where)
    for name, (home, listing) in agents.items():
        yield from _read_agent(project, name, home, listing)
    homes = {name: home for name, (home, _) in agents.items()}
    yield from _read_plans(project, homes)
    if all(home.path != project.path for home in homes.values()):
        yield from _read_inbox(project, "human")
    if (status := project / "STATUS.local.md").is_file:
        yield NoteEntry(status.text(), status.where, key="status", at="project").archived()


def _trinity(home: Source) -> Source:
    """Return the folder of an agent's passport and memories, which may have been named by itself."""
    return home if home.is_top and _is_trinity(home) else home / ".trinity"


def _is_trinity(folder: Source) -> bool:
    """Return whether it is such a folder, or a copy of one under another name."""
    files = [file for name in (_PASSPORT, _LOCAL, _OBSERVATIONS) if (file := folder / name).is_file]
    return any(folder.name.lower() == ".trinity" or '"document_metadata"' in file.head() for file in files)


def _is_home(folder: Source) -> bool:
    return (_trinity(folder) / _PASSPORT).is_file or (folder.is_top and _is_trinity(_trinity(folder)))


def _project_folder(source: Source) -> Source:
    """Return the source, or the one project that is directly in it."""
    if _registries(source) or _is_home(source):
        return source
    projects = [child for child in source.children(limit=200) if _registries(child)]
    return projects[0] if len(projects) == 1 else source


def _registries(folder: Source) -> list[Source]:
    # Other tools have registries too. A damaged one counts by its name in capitals, so that it is reported.
    files = folder.children("*_REGISTRY.json")
    return [file for file in files if file.name.endswith("_REGISTRY.json") or '"branches"' in file.head()]


def _find_agents(project: Source) -> tuple[dict[str, tuple[Source, Fields]], list[Skipped]]:
    """Return each agent's home and listing by its name, and the agents that are not imported."""
    unlisted = {home.path: home for home in _folders_with_passports(project)}
    registries = _registries(project)
    if not registries:
        return {_name_in_passport(home): (home, Fields({}, home.where)) for home in unlisted.values()}, []
    agents, skipped = {}, []
    for listing in (listing for registry in registries for listing in _read_registry(registry)):
        name, status = listing.required("name").lower(), str(listing.peek("status")).lower()
        home = _find_home(project, listing.required("path"), name, list(unlisted.values()))
        if not home:
            skipped.append(Skipped(listing.where, f"{name} has no .trinity/{_PASSPORT} inside this project"))
            continue
        home = unlisted.pop(home.path, home)
        if status in _ENDED_STATUSES:
            skipped.append(Skipped(home.where, f"this agent is {status} in the registry"))
        else:
            agents[name] = home, listing
    skipped += [Skipped(home.where, "this agent is not in the registry") for home in unlisted.values()]
    return agents, skipped


def _read_registry(registry: Source) -> Iterator[Fields]:
    listings = _read_document(registry).take("branches")
    if isinstance(listings, dict):  # AIPass's installer writes them by name, and its commands as a list
        listings = [{"name": name, **as_object(listing)} for name, listing in listings.items()]
    return Fields({"branches": listings}, registry.where).each("branches")


def _folders_with_passports(project: Source) -> Iterator[Source]:
    if _is_home(project):
        yield project
    for file in project.files(_PASSPORT):
        is_below = project.path not in (file.path.parent, file.path.parent.parent)
        if is_below and file.parent.name.lower() == ".trinity" and not _FOLDER_OF_COPIES.search(file.where):
            yield file.parent.parent


def _find_home(project: Source, listed_path: str, name: str, candidates: list[Source]) -> Source | None:
    """Return the agent's folder. An absolute path goes stale when the project moves, and then its name decides."""
    relative = os.path.relpath(listed_path, project.path) if os.path.isabs(listed_path) else listed_path
    home = project / relative
    if _is_home(home) and home.path.is_relative_to(project.path):
        return home
    return next((candidate for candidate in candidates if candidate.name.lower() == name), None)


def _name_in_passport(home: Source) -> str:
    name = _read_document(_trinity(home) / _PASSPORT).child("branch_info").text("branch_name")
    return (name or (home.path.parent if home.name.lower() == ".trinity" else home.path).name).lower()


def _read_document(file: Source) -> Fields:
    return Fields(read_json(file) if file.is_file else {}, file.where)


def _read_agent(project: Source, name: str, home: Source, listing: Fields) -> Iterator[TransferItem]:
    trinity = _trinity(home)
    profile = passport.to_profile(_read_document(trinity / _PASSPORT), name, listing.text("description"))
    local, observations = _read_document(trinity / _LOCAL), _read_document(trinity / _OBSERVATIONS)
    # These come first, so that the profile keeps only what they leave.
    memories, todos = list(_read_memories(local, observations, name)), _read_todos(local)
    folder = glob.escape(home.path.relative_to(project.path).as_posix())
    yield profile.replace(
        rules=(home / _AGENT_PROMPT).text().strip() if (home / _AGENT_PROMPT).is_file else "",
        owns=() if home.path == project.path else (f"{folder}/**",),
        attributes={
            **profile.attributes,
            "aipass.listing": listing.raw,
            "aipass.local": local.rest(),
            "aipass.observations": observations.rest(),
        },
    )
    yield from memories
    if todos:
        yield PlanEntry(derive_id("aipass", name, "todos"), name, plans.TODO_GOAL, local.where, todos)
    for rolled in _read_document(project / f".backup/todo/{name}/backlog.json").each("entries"):
        text = f"To do: {plans.read_todo(rolled.child('entry')).text}"
        yield _entry(rolled, text, name, "journal").archived("rolled")
    yield from _read_inbox(home, name)
    for relative, why in _NOT_IMPORTED.items():
        if (home / relative).children(limit=1):
            yield Skipped((home / relative).where, why)
    yield from home.skipped_links(_AGENT_PROMPT) + trinity.skipped_links(_LOCAL, _OBSERVATIONS)
    if trinity is home:
        home.notices.append(
            "An agent's prompt, mail and plans are beside .trinity, and need the folder above."
        )


def _read_memories(local: Fields, observations: Fields, agent: str) -> Iterator[TransferItem]:
    tasks = _active_tasks(local)
    for session in _oldest_first(local, "sessions", "summary"):
        yield _read_memory(session, "summary", agent, "journal")
    keys: set[str | None] = set()
    for document in (tasks, local):
        for learning in _oldest_first(document, "key_learnings", "value"):
            key = learning.text("key")
            # AIPass shows two learnings with one key side by side, so neither may supersede the other.
            yield _read_memory(learning, "value", agent, "fact", None if key in keys else key)
            keys.add(key)
    # The rest of the tasks have no dates, so they must not pass for the latest session.
    for name, value in tasks.rest().items():
        if value and name != "pending":
            text = f"{name}: {passport.flatten(value)}"
            yield _entry(Fields({}, tasks.where), text, agent, "journal").archived()
    for observation in _oldest_first(observations, "observations", "note"):
        yield _read_memory(observation, "note", agent, "observation")


def _read_todos(local: Fields) -> tuple[StepEntry, ...]:
    pending = _oldest_first(_active_tasks(local), "pending", "task")
    return tuple(map(plans.read_todo, pending + _oldest_first(local, "todos", "task")))


def _active_tasks(local: Fields) -> Fields:
    """Return the object in which the first versions kept todos, finished work and some agents' learnings."""
    tasks = local.take("active_tasks")
    return Fields(tasks if isinstance(tasks, dict) else {"pending": tasks}, f"{local.where}, active_tasks")


def _oldest_first(document: Fields, name: str, text_field: str) -> list[Fields]:
    """Return the records of a list, which AIPass keeps newest first. A bare text stands for a record."""
    value = document.take(name)
    if isinstance(value, dict):
        value = [
            {"key": key, **(item if isinstance(item, dict) else {text_field: item})}
            for key, item in reversed(value.items())
        ]
    if isinstance(value, list):
        value = [{text_field: item} if isinstance(item, str) else item for item in value]
    records = list(Fields({name: value}, document.where).each(name))[::-1]
    if all(map(_read_date, records)):
        records.sort(key=lambda record: _read_date(record) or "")
    return records


def _read_date(record: Fields) -> str | None:
    return record.time("date") or record.time("created")


def _read_memory(
    record: Fields, text_field: str, agent: str, kind: str, key: str | None = None
) -> TransferItem:
    present = (name for name in (text_field, *_OTHER_TEXT_FIELDS) if record.peek(name))
    value = next(map(record.take, present), None)
    if value is None:  # with no field that AIPass knows, the text is all that the record says
        value = {name: item for name, item in record.rest().items() if item and name not in _METADATA_FIELDS}
        record.drop(*value)
    text = value if isinstance(value, str) else passport.flatten(value)
    if not text:
        return Skipped(record.where, f"has no {text_field}")
    return _entry(record, text, agent, kind).replace(key=key)


def _entry(record: Fields, text: str, agent: str, kind: str) -> NoteEntry:
    created_at = _read_date(record)
    record.drop("number", "session_number")  # positions in a list, which an export counts afresh
    return NoteEntry(
        text=text,
        where=record.where,
        kind=kind,
        agent=agent,
        author_type="agent",
        author=agent,
        created_at=created_at,
        attributes=record.rest("aipass."),
        injected=kind != "journal",
    )


def _read_plans(project: Source, homes: dict[str, Source]) -> Iterator[TransferItem]:
    """Read plans oldest first, so the newest is current. Each belongs to the agent whose home is nearest."""
    deepest_first = sorted(homes, key=lambda name: -len(homes[name].path.parts))
    for file in sorted(project.files(plans.FILE_PATTERN), key=plans.by_date):
        if _FOLDER_OF_COPIES.search(file.where):
            continue
        owners = (name for name in deepest_first if file.path.is_relative_to(homes[name].path))
        if owner := next(owners, None):
            yield from plans.read_plan(file, owner)
        else:
            yield Skipped(file.where, "is no agent's plan")


def _read_inbox(home: Source, recipient: str) -> Iterator[MessageEntry]:
    file = home / ".ai_mail.local/inbox.json"
    value = read_json(file) if file.is_file else []
    # Older inboxes are a bare list, or call it `inbox`.
    inbox = Fields({"messages": value} if isinstance(value, list) else value, file.where)
    newest_first = list(inbox.each("messages" if inbox.has("messages") else "inbox"))
    return (_read_message(message, recipient) for message in reversed(newest_first))


def _read_message(message: Fields, recipient: str) -> MessageEntry:
    status = (message.text("status") or "").strip().lower()
    is_read = status in ("opened", "closed") or (status != "new" and message.take("read") is True)
    sent_at, text = message.time("timestamp"), _MAIL_FOOTER.sub("", message.text("message") or "")
    id = message.text("nafuda_id") or derive_id("aipass", recipient, message.text("id") or f"{sent_at}{text}")
    return MessageEntry(
        id=id,
        sender=message.required("from").lstrip("@").lower(),
        to=recipient,
        subject=message.text("subject") or "",
        text=text,
        where=message.where,
        sent_at=sent_at,
        read_at=(sent_at or "1970-01-01T00:00:00.000Z") if is_read else None,
    )
