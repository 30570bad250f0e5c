"""A Hermes home, or one profile of it: SOUL.md, MEMORY.md, USER.md and where its skills are."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

import yaml

from nafuda.transfer.formats.common.fields import Fields
from nafuda.transfer.formats.common.source import Source
from nafuda.transfer.formats.documents import as_object
from nafuda.transfer.formats.protocol import Export
from nafuda.transfer.records import AgentProfile, NoteEntry, Skipped, TransferItem

HOLDS = frozenset({"agent"})
CARRIES = frozenset({"passports", "rules", "skills"})
_SEPARATOR, _SEPARATOR_LINE = "\n§\n", re.compile(r"(?m)^§(?=[ \t]*$)")
_ROOT_PROFILE = "default"
_STOCK_ROLE, _STOCK_PURPOSE = "Assistant", "Carry on the work that began in Hermes."
# For each file: the kind of its notes, the setting that turns it off, its limit and that limit's default.
_MEMORIES = {
    "MEMORY.md": ("fact", "memory_enabled", "memory_char_limit", 2200),
    "USER.md": ("observation", "user_profile_enabled", "user_char_limit", 1375),
}
_LEFT_BEHIND = {
    ".env": "secrets are never imported",
    "auth.json": "secrets are never imported",
    "plugins": "code is never imported",
    "cron": "schedules are not imported",
    "sessions": "transcripts are not imported",
    "state.db": "transcripts are not imported",
}


def detect(source: Source) -> bool:
    return any(_homes(source)) or any(
        _SEPARATOR_LINE.search(file.head()) or (file.parent / f"{file.name}.lock").is_file
        for file in _loose_files(source)
    )


def _loose_files(source: Source) -> list[Source]:
    """Memory files that were named without the home around them."""
    if source.is_file:
        return [source] * (source.suffix == ".md")
    return [file for name in _MEMORIES if (file := source / name).is_file]


def _root(source: Source) -> Source:
    return source / ".hermes" if (source / ".hermes").is_dir else source


def _homes(source: Source) -> Iterator[tuple[str, Source]]:
    root = _root(source)
    if _has_state(root):
        is_profile = root.path.parent.name == "profiles" or (root / "profile.yaml").is_file
        yield (root.name if is_profile else _ROOT_PROFILE), root
    for home in (root / "profiles").children("[!.]*"):
        if _has_state(home) or (home / "profile.yaml").is_file or (home / "memories").is_dir:
            yield home.name, home


def _has_state(home: Source) -> bool:
    return any((home / name).is_file for name in ("SOUL.md", "memories/MEMORY.md", "memories/USER.md"))


def read(source: Source) -> Iterator[TransferItem]:
    if not any(_homes(source)):
        if not _loose_files(source):
            raise source.is_not("a Hermes home", "SOUL.md, memories/ or profiles/")
        for loose in _loose_files(source):
            yield from _memories(
                loose, None, "observation" if loose.name.lower() == "user.md" else "fact", True
            )
    active = (_root(source) / "active_profile").head().strip().lower() or _ROOT_PROFILE
    for name, home in _homes(source):
        config = _settings(home / "config.yaml")
        profile = _profile(name, home, config)
        yield profile.replace(is_default=name == active)
        for file, (kind, switch, _, _) in _MEMORIES.items():
            shown = str(_section(config, "memory").take(switch)).lower() not in ("false", "no", "off")
            yield from _memories(_memory_file(home, file), profile.name, kind, shown)
        yield from (Skipped(file.where, "is not a file that Hermes reads") for file in _strays(home))
        for left, why in _LEFT_BEHIND.items():
            if (home / left).is_file or (home / left).children(most=1):
                yield Skipped((home / left).where, why)
        yield from home.links_out("SOUL.md", "memories/MEMORY.md", "memories/USER.md")


def _memory_file(home: Source, name: str) -> Source:
    """Backups, and agents that came from other programs, may have it beside SOUL.md."""
    usual = home / f"memories/{name}"
    return usual if usual.is_file else home / name


def _strays(home: Source) -> Iterator[Source]:
    """What looks like memory, and was not read as such."""
    taken = {_memory_file(home, name).path for name in _MEMORIES}
    folders = (home / name for name in ("memories", "memory"))
    for file in (*(home / name for name in _MEMORIES), *(f for each in folders for f in each.files("*.md"))):
        if file.is_file and file.path not in taken:
            yield file


def _settings(file: Source) -> Fields:
    return Fields(file.yaml() if file.is_file else {}, file.where)


def _section(config: Fields, name: str) -> Fields:
    """Hermes passes over a section that is not a mapping."""
    return Fields(as_object(config.peek(name)), f"{config.where}, {name}")


def _profile(name: str, home: Source, config: Fields) -> AgentProfile:
    about = _settings(home / "profile.yaml")
    soul = (home / "SOUL.md").text().strip() if (home / "SOUL.md").is_file else ""
    heading = re.match(r"#+ +(.{1,80})$", soul, re.MULTILINE)
    listed = _section(config, "skills").texts("external_dirs")
    elsewhere = (os.path.expanduser(os.path.expandvars(folder)) for folder in listed)
    folders = [(home / "skills").path, *(home.path / folder for folder in elsewhere)]
    return AgentProfile(
        name=about.text("nafuda_agent") or name,
        where=(home / "SOUL.md").where,
        role=heading[1].strip() if heading else _STOCK_ROLE,
        purpose=about.text("description") or _STOCK_PURPOSE,
        principles=soul,
        rules=_section(config, "agent").text("system_prompt") or "",
        skill_folders=tuple(os.path.normpath(folder) for folder in folders if os.path.isdir(folder)),
        attributes={"hermes.profile": about.rest()},
    )


def _memories(file: Source, agent: str | None, kind: str, shown: bool) -> Iterator[TransferItem]:
    if not file.is_file:
        return
    seen: set[str] = set()
    for number, text in enumerate(_SEPARATOR_LINE.split(file.text()), 1):
        where, text = f"{file.where}, entry {number}", text.strip()
        if text in seen:
            yield Skipped(where, "repeats an earlier entry")
        elif text:
            seen.add(text)
            entry = NoteEntry(
                text, where, kind=kind, agent=agent, author_type="agent", author=agent, injected=shown
            )
            yield entry if shown else entry.replace(state="archived", reason="archived")


def write(export: Export, path: Path) -> None:
    """One agent makes a home of its own; several make a home with a profile for each."""
    path.mkdir()
    for profile in export.profiles:
        at_root = len(export.profiles) == 1 or profile.name == _ROOT_PROFILE
        _write_home(export, profile, path if at_root else path / "profiles" / profile.name)


def _write_home(export: Export, profile: AgentProfile, home: Path) -> None:
    (home / "memories").mkdir(parents=True)
    limits = {}
    for file, (kind, _, limit, usual) in _MEMORIES.items():
        # Hermes has no escape for its separator, so a lone § is moved off the margin.
        texts = (
            _SEPARATOR_LINE.sub(" §", entry.text)
            for entry in export.entries()
            if entry.agent in (None, profile.name)
            and (entry.kind == "observation") == (kind == "observation")
        )
        joined = _SEPARATOR.join(dict.fromkeys(texts))
        (home / "memories" / file).write_text(joined, encoding="utf-8")
        limits[limit] = max(usual, len(joined))
    about = {**as_object(profile.attributes.get("hermes.profile")), "nafuda_agent": profile.name}
    if profile.purpose != _STOCK_PURPOSE:
        about["description"] = profile.purpose
    config = {"memory": limits, "skills": {"external_dirs": list(profile.skill_folders)}}
    (home / "SOUL.md").write_text(_soul(export, profile), encoding="utf-8")
    for name, settings in (("profile.yaml", about), ("config.yaml", config)):
        (home / name).write_text(yaml.safe_dump(settings, allow_unicode=True), encoding="utf-8")


def _soul(export: Export, profile: AgentProfile) -> str:
    opening = [] if "hermes.profile" in profile.attributes else [f"# {profile.role}", profile.purpose]
    parts = (part.strip() for part in (*opening, profile.principles, export.rules, profile.rules))
    return "\n\n".join(filter(None, parts)) + "\n"
