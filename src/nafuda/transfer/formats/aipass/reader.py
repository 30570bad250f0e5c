"""Reading an AIPass project. Agents edit its files by hand, so shape decides, and never a version number."""

import glob
import os
import re
from collections.abc import Iterator

from nafuda.transfer.formats.aipass import memories, passport, plans
from nafuda.transfer.formats.common.fields import Fields
from nafuda.transfer.formats.common.source import Source
from nafuda.transfer.formats.documents import as_object
from nafuda.transfer.records import (
    MessageEntry,
    NoteEntry,
    PlanEntry,
    ProjectRules,
    Skipped,
    TransferItem,
    derive_id,
)

_PASSPORT = ".trinity/passport.json"
_PROMPT = ".aipass/aipass_local_prompt.md"
_PROJECT_PROMPTS = ("aipass_global_prompt.md", "tier0_kernel.md", "tier1_navmap.md")
_MAIL_FOOTER = re.compile(r"\n---\n(?:▶.*\n+)?⚠\ufe0f? TASK CHECKLIST[\s\S]*\n---\s*\Z")
_COPY = re.compile(r"(^|/)(\.backup|\.archive|processed_plans|templates|fixtures|site-packages)/")
_ENDED = ("retired", "archived", "deleted")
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
    inside = [] if is_project else [child for child in source.children(most=200) if _registries(child)]
    return inside[0] if len(inside) == 1 else source


def _registries(source: Source) -> list[Source]:
    """Other tools have registries too. A damaged one counts by its name in capitals, so that it is reported."""
    files = source.children("*_REGISTRY.json")
    return [file for file in files if file.name.endswith("_REGISTRY.json") or '"branches"' in file.head()]


def read(source: Source) -> Iterator[TransferItem]:
    source = _project(source)
    homes: dict[str, tuple[Source, Fields]] = {}
    unlisted = {file.parent.parent.path: file.parent.parent for file in _passports(source)}
    for registry in _registries(source):
        for listing in _listings(registry):
            name = listing.required("name").lower()
            home = _home(source, listing.required("path"), name, list(unlisted.values()))
            if home and (state := str(listing.peek("status")).lower()) in _ENDED:
                yield Skipped(unlisted.pop(home.path, home).where, f"this agent is {state} in the registry")
            elif home:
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
    yield from (ProjectRules(file.text(), file.where) for file in prompts)
    for name, (home, listing) in homes.items():
        yield from _agent(source, name, home, listing)
    yield from _plans(source, {name: home for name, (home, _) in homes.items()})
    if all(home.path != source.path for home, _ in homes.values()):
        yield from _mail(source, "human")
    if (status := source / "STATUS.local.md").is_file:
        yield NoteEntry(
            status.text(), status.where, key="status", at="project", state="archived", reason="archived"
        )


def _listings(registry: Source) -> Iterator[Fields]:
    """AIPass's installer writes them by name, and its commands as a list."""
    listed = _document(registry).take("branches")
    if isinstance(listed, dict):
        listed = [{"name": name, **as_object(listing)} for name, listing in listed.items()]
    return Fields({"branches": listed}, registry.where).each("branches")


def _passports(source: Source) -> Iterator[Source]:
    for file in source.files("passport.json"):
        if file.parent.name.lower() == ".trinity" and not _COPY.search(file.where):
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


def _agent(source: Source, name: str, home: Source, listing: Fields) -> Iterator[TransferItem]:
    profile = passport.to_profile(_document(home / _PASSPORT), name, listing.text("description"))
    local = _document(home / ".trinity/local.json")
    observed = _document(home / ".trinity/observations.json")
    notes, todos = list(memories.notes(local, observed, name)), memories.todos(local)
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
        yield PlanEntry(derive_id("aipass", name, "todos"), name, plans.TODO_GOAL, local.where, todos)
    for rolled in _document(source / f".backup/todo/{name}/backlog.json").each("entries"):
        yield memories.rolled_todo(rolled, name)
    yield from _mail(home, name)
    yield from (
        Skipped((home / left).where, why)
        for left, why in _LEFT_BEHIND.items()
        if (home / left).children(most=1)
    )
    yield from home.links_out(_PROMPT, ".trinity/local.json", ".trinity/observations.json")


def _plans(source: Source, homes: dict[str, Source]) -> Iterator[TransferItem]:
    """Oldest first, so that the newest is current. Each is the agent's whose folder is nearest above it."""
    nearest_first = sorted(homes, key=lambda name: -len(homes[name].path.parts))
    for file in sorted(source.files(plans.FILES), key=plans.order):
        owner = next((name for name in nearest_first if file.path.is_relative_to(homes[name].path)), None)
        if not _COPY.search(file.where):
            yield from plans.read_plan(file, owner) if owner else [Skipped(file.where, "is no agent's plan")]


def _inbox(file: Source) -> list[Fields]:
    """Older ones are a bare list, or call it `inbox`."""
    value = file.json() if file.is_file else []
    inbox = Fields({"messages": value} if isinstance(value, list) else value, file.where)
    return list(inbox.each("messages" if inbox.has("messages") else "inbox"))


def _mail(home: Source, to: str) -> Iterator[TransferItem]:
    for message in reversed(_inbox(home / ".ai_mail.local/inbox.json")):
        status = (message.text("status") or "").strip().lower()
        is_read = status in ("opened", "closed") or (status != "new" and message.take("read") is True)
        sent_at, text = message.time("timestamp"), _MAIL_FOOTER.sub("", message.text("message") or "")
        yield MessageEntry(
            id=message.text("nafuda_id") or derive_id("aipass", to, message.text("id") or f"{sent_at}{text}"),
            sender=message.required("from").lstrip("@").lower(),
            to=to,
            subject=message.text("subject") or "",
            text=text,
            where=message.where,
            sent_at=sent_at,
            read_at=(sent_at or "1970-01-01T00:00:00.000Z") if is_read else None,
        )
