"""A Hermes home, or one profile of it: SOUL.md, MEMORY.md, USER.md and where its skills are."""

import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import yaml

from nafuda.base import yaml_headers
from nafuda.transfer.formats.common import markdown
from nafuda.transfer.formats.common.fields import Fields, as_object
from nafuda.transfer.formats.common.source import Source
from nafuda.transfer.records import AgentProfile, Export, NoteEntry, Skipped, TransferItem

KEPT_FIELDS = frozenset({"agent"})
KEPT_PARTS = frozenset({"passports", "rules", "skills"})


class _MemoryFile(NamedTuple):
    name: str
    kind: str  # of its notes
    enabled_setting: str
    limit_setting: str
    default_limit: int


_MEMORY_FILES = (
    _MemoryFile("MEMORY.md", "fact", "memory_enabled", "memory_char_limit", 2200),
    _MemoryFile("USER.md", "observation", "user_profile_enabled", "user_char_limit", 1375),
)
_STATE_FILES = ("SOUL.md", "memories/MEMORY.md", "memories/USER.md")
_NOT_IMPORTED = {
    ".env": "secrets are never imported",
    "auth.json": "secrets are never imported",
    "plugins": "code is never imported",
    "cron": "schedules are not imported",
    "sessions": "transcripts are not imported",
    "state.db": "transcripts are not imported",
}
_SEPARATOR = "\n§\n"
_SEPARATOR_LINE = re.compile(r"(?m)^§(?=[ \t]*$)")
_PROFILE_ATTRIBUTE = "hermes.profile"
_ROOT_PROFILE = "default"
_DEFAULT_ROLE = "Assistant"
_DEFAULT_PURPOSE = "Carry on the work that began in Hermes."


def detect(source: Source) -> bool:
    return any(_homes(source)) or any(
        _SEPARATOR_LINE.search(file.head()) or (file.parent / f"{file.name}.lock").is_file
        for file in _loose_files(source)
    )


def read(source: Source) -> Iterator[TransferItem]:
    """Read each profile as an agent, or memory files alone as notes."""
    homes = list(_homes(source))
    if not homes:
        files = _loose_files(source)
        if not files:
            raise source.wrong_format("a Hermes home", "SOUL.md, memories/ or profiles/")
        for file in files:
            kind = "observation" if file.name.lower() == "user.md" else "fact"
            yield from _read_memories(file, None, kind, enabled=True)
    active = (_root(source) / "active_profile").head().strip().lower() or _ROOT_PROFILE
    for name, home in homes:
        yield from _read_home(name, home, is_default=name == active)


def _root(source: Source) -> Source:
    return source / ".hermes" if (source / ".hermes").is_dir else source


def _homes(source: Source) -> Iterator[tuple[str, Source]]:
    """Yield the name and the folder of each profile."""
    root = _root(source)
    if _has_state(root):
        is_profile = root.path.parent.name == "profiles" or (root / "profile.yaml").is_file
        yield (root.name if is_profile else _ROOT_PROFILE), root
    for home in (root / "profiles").children("[!.]*"):
        if _has_state(home) or (home / "profile.yaml").is_file or (home / "memories").is_dir:
            yield home.name, home


def _has_state(home: Source) -> bool:
    return any((home / name).is_file for name in _STATE_FILES)


def _loose_files(source: Source) -> list[Source]:
    """Return the memory files that were named without the home around them."""
    if source.is_file:
        return [source] if source.suffix == ".md" else []
    return [file for memory in _MEMORY_FILES if (file := source / memory.name).is_file]


def _read_home(name: str, home: Source, *, is_default: bool) -> Iterator[TransferItem]:
    config = _read_yaml(home / "config.yaml")
    profile = _read_profile(name, home, config)
    yield profile.replace(is_default=is_default)
    for memory in _MEMORY_FILES:
        setting = _section(config, "memory").take(memory.enabled_setting)
        enabled = str(setting).lower() not in ("false", "no", "off")
        if (file := _locate(home, memory)).is_file:
            yield from _read_memories(file, profile.name, memory.kind, enabled=enabled)
    yield from (Skipped(file.where, "is not a file that Hermes reads") for file in _unread_files(home))
    for relative, why in _NOT_IMPORTED.items():
        if (home / relative).is_file or (home / relative).children(limit=1):
            yield Skipped((home / relative).where, why)
    yield from home.skipped_links(*_STATE_FILES)


def _locate(home: Source, memory: _MemoryFile) -> Source:
    """Return a memory file. Backups, and agents that came from other programs, may have it beside SOUL.md."""
    usual = home / f"memories/{memory.name}"
    return usual if usual.is_file else home / memory.name


def _unread_files(home: Source) -> Iterator[Source]:
    """Yield the pages that may hold memory or instructions, and were not read."""
    already_read = {(home / "SOUL.md").path, *(_locate(home, memory).path for memory in _MEMORY_FILES)}
    for file in (
        *home.children("*.md"),
        *(home / "memories").files("*.md"),
        *(home / "memory").files("*.md"),
    ):
        if file.is_file and file.path not in already_read:
            yield file


def _read_yaml(file: Source) -> Fields:
    return Fields(yaml_headers.load_yaml(file.text(), file.where) if file.is_file else {}, file.where)


def _section(config: Fields, name: str) -> Fields:
    """Return a section of config.yaml. Like Hermes, ignore one that is not a mapping."""
    return Fields(as_object(config.peek(name)), f"{config.where}, {name}")


def _read_profile(name: str, home: Source, config: Fields) -> AgentProfile:
    about, soul_file = _read_yaml(home / "profile.yaml"), home / "SOUL.md"
    soul = soul_file.text().strip() if soul_file.is_file else ""
    external = _section(config, "skills").texts("external_dirs")
    skill_folders = [
        (home / "skills").path,
        *(home.path / os.path.expanduser(os.path.expandvars(folder)) for folder in external),
    ]
    return AgentProfile(
        name=about.text("nafuda_agent") or name,
        where=soul_file.where,
        role=markdown.title(soul) or _DEFAULT_ROLE,
        purpose=about.text("description") or _DEFAULT_PURPOSE,
        principles=soul,
        rules=_section(config, "agent").text("system_prompt") or "",
        skill_folders=tuple(os.path.normpath(folder) for folder in skill_folders if os.path.isdir(folder)),
        attributes={_PROFILE_ATTRIBUTE: about.rest()},
    )


def _read_memories(file: Source, agent: str | None, kind: str, *, enabled: bool) -> Iterator[TransferItem]:
    seen: set[str] = set()
    for number, text in enumerate(map(str.strip, _SEPARATOR_LINE.split(file.text())), 1):
        where = f"{file.where}, entry {number}"
        if text in seen:
            yield Skipped(where, "repeats an earlier entry")
        elif text:
            seen.add(text)
            entry = NoteEntry(text, where, kind=kind, agent=agent, author_type="agent", author=agent)
            yield entry.replace(injected=True) if enabled else entry.archived()


def write(export: Export, path: Path) -> None:
    """Write one agent as a home of its own, and several as a home with a profile for each."""
    path.mkdir()
    for profile in export.profiles:
        at_root = len(export.profiles) == 1 or profile.name == _ROOT_PROFILE
        _write_home(export, profile, path if at_root else path / "profiles" / profile.name)


def _write_home(export: Export, profile: AgentProfile, home: Path) -> None:
    (home / "memories").mkdir(parents=True)
    limits = {}
    for memory in _MEMORY_FILES:
        text = _to_memory_text(export, profile.name, observations=memory.kind == "observation")
        (home / "memories" / memory.name).write_text(text, encoding="utf-8")
        limits[memory.limit_setting] = max(memory.default_limit, len(text))
    about = {**as_object(profile.attributes.get(_PROFILE_ATTRIBUTE)), "nafuda_agent": profile.name}
    if profile.purpose != _DEFAULT_PURPOSE:
        about["description"] = profile.purpose
    config = {"memory": limits, "skills": {"external_dirs": list(profile.skill_folders)}}
    (home / "SOUL.md").write_text(_to_soul(export, profile), encoding="utf-8")
    for name, settings in (("profile.yaml", about), ("config.yaml", config)):
        (home / name).write_text(yaml.safe_dump(settings, allow_unicode=True), encoding="utf-8")


def _to_memory_text(export: Export, agent: str, *, observations: bool) -> str:
    """Return either the agent's observations or its other notes, with the shared ones, as a memory file."""
    # Hermes has no escape for its separator, so a lone § is moved off the margin.
    texts = (
        _SEPARATOR_LINE.sub(" §", entry.text)
        for entry in export.entries()
        if entry.agent in (None, agent) and (entry.kind == "observation") == observations
    )
    return _SEPARATOR.join(dict.fromkeys(texts))


def _to_soul(export: Export, profile: AgentProfile) -> str:
    came_from_hermes = _PROFILE_ATTRIBUTE in profile.attributes  # so its principles are a whole SOUL.md
    opening = [] if came_from_hermes else [f"# {profile.role}", profile.purpose]
    parts = (part.strip() for part in (*opening, profile.principles, export.rules, profile.rules))
    return "\n\n".join(filter(None, parts)) + "\n"
