"""What Codex loads."""

import os
from collections.abc import Iterator
from functools import partial

from nafuda.base.files import read_or_empty
from nafuda.base.text import size
from nafuda.clients import common
from nafuda.clients.loading import files, sources
from nafuda.clients.loading.sources import INSTRUCTIONS, MEMORY, SKILLS, SUBAGENTS, Header, Source
from nafuda.clients.protocol import Json

TOOL_FRAMING, SERVER_FRAMING = 75, 160
SKILL_GLOB, LISTS_SKILLS_IF_WOKEN = "**/*", True
_INSTRUCTIONS_FRAMING, _MEMORY_FRAMING, _FOLDER_FRAMING = 100, 7000, 12
_SUBAGENTS_FRAMING = 2350  # its own roles are listed only beside the user's
_MAX_INSTRUCTION_BYTES, _MAX_MEMORY_BYTES = 32 * 1024, 10_000
_MAX_LIST_BYTES = 21_200  # of skills: 2% of the usual model's context
_MAX_DESCRIPTION_CHARACTERS = 1024
_NAMES = ("AGENTS.override.md", "AGENTS.md")


def _homes(root: str) -> list[str]:
    """Return the user's folder of settings, then the project's, from the top down."""
    project = [os.path.join(folder, ".codex") for folder in files.project_folders(root)]
    return [common.user_folder("CODEX_HOME", "~/.codex"), *project]


def _settings(root: str) -> Json:
    return files.merged_settings(os.path.join(home, "config.toml") for home in _homes(root))


def skill_folders(root: str) -> list[str]:
    shared = files.existing_folders([os.path.expanduser("~"), *files.project_folders(root)], ".agents/skills")
    return [*files.existing_folders(_homes(root), "skills"), *shared]


def subagent_files(root: str) -> list[str]:
    return files.find_files(files.existing_folders(_homes(root), "agents"), ".toml")


def memory_files(root: str) -> list[str]:
    return []  # it has one memory for all projects


def is_memory_on(root: str) -> bool:
    return bool(common.dig(_settings(root), "features", "memories"))


def list_sources(root: str) -> list[Source]:
    settings, home = _settings(root), _homes(root)[0]
    config = os.path.join(home, "config.toml")
    added = Source(INSTRUCTIONS, config, size(common.text_at(settings, "developer_instructions")))
    summaries = sources.read_all(
        MEMORY, [os.path.join(home, "memories", "memory_summary.md")] * is_memory_on(root)
    )
    why = f"Only {_MAX_MEMORY_BYTES:,} bytes of it are loaded."
    subagents = sources.list_entries(SUBAGENTS, subagent_files(root)[::-1], _subagent_entry)
    for name, role in common.table_at(settings, "agents").items():
        if description := common.text_at(role, "description"):
            subagents.append(Source(SUBAGENTS, config, size(f"{name}: {{\n{description}\n}}\n")))
    return [
        added,
        *sources.under_heading(list(_instructions(root, settings)), _INSTRUCTIONS_FRAMING + size(root)),
        *(summary.cut(_MAX_MEMORY_BYTES, why).framed(_MEMORY_FRAMING) for summary in summaries),
        *_skills(root, settings),
        *sources.under_heading(subagents, _SUBAGENTS_FRAMING),
    ]


def _instructions(root: str, settings: Json) -> Iterator[Source]:
    """Yield the user's file, then one for each folder from the top down, until the project's budget is spent."""
    own = sources.read_all(INSTRUCTIONS, (os.path.join(_homes(root)[0], name) for name in _NAMES))
    yield from [source for source in own if source.bytes or source.unreadable][:1]
    names = [*_NAMES, *files.paths_at(settings, "project_doc_fallback_filenames")]
    chosen = common.amount_at(settings, "project_doc_max_bytes")
    room = budget = _MAX_INSTRUCTION_BYTES if chosen is None else int(chosen)
    why = f"Codex loads only {budget:,} bytes of instructions. Shorten them, or raise project_doc_max_bytes."
    for folder in files.project_folders(root):
        for source in sources.read_all(INSTRUCTIONS, (os.path.join(folder, name) for name in names)):
            source = source.cut(room, why)
            room -= source.bytes
            yield source
            if os.path.isfile(source.path):
                break


def _skills(root: str, settings: Json) -> Iterator[Source]:
    if common.dig(settings, "skills", "include_instructions") is False:
        return
    is_described = common.dig(settings, "features", "omit_skill_descriptions") is False
    entries = common.items_at(settings, "skills", "config")
    disabled = {common.text_at(entry, "path") for entry in entries if common.dig(entry, "enabled") is False}
    room = _MAX_LIST_BYTES
    for folder in skill_folders(root):
        found = files.find_files([folder], "/SKILL.md")
        paths = [path for path in found if "/." not in path.removeprefix(folder) and path not in disabled]
        skills = sources.list_entries(SKILLS, paths, partial(_skill_entry, folder, is_described))
        for skill in sources.under_heading(skills, _FOLDER_FRAMING + size(folder)):
            yield skill.replace(bytes=min(skill.bytes, room))
            room -= min(skill.bytes, room)


def _skill_entry(folder: str, is_described: bool, path: str, header: Header) -> tuple[str, str] | None:
    policy = read_or_empty(os.path.join(os.path.dirname(path), "agents", "openai.yaml"))
    if not header.get("description") or b"allow_implicit_invocation: false" in policy:
        return None
    name = header.get("name") or os.path.basename(os.path.dirname(path))
    about = f"{header['description'][:_MAX_DESCRIPTION_CHARACTERS]} " if is_described else ""
    return path, f"- {name}: {about}(file: r0{path.removeprefix(folder)})"


def _subagent_entry(_path: str, header: Header) -> tuple[str, str] | None:
    name, description = header.get("name"), header.get("description")
    return (name, f"{name}: {{\n{description}\n}}") if name and description else None
