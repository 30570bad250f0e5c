"""What opencode loads. It has no memory of its own."""

import os
from collections.abc import Iterator
from itertools import islice

from nafuda.base.text import size
from nafuda.base.variables import getenv
from nafuda.clients import common
from nafuda.clients.loading import files, sources
from nafuda.clients.loading.sources import INSTRUCTIONS, SKILLS, SUBAGENTS, Header, Source
from nafuda.clients.protocol import Json

TOOL_FRAMING, SERVER_FRAMING = 109, 120
SKILL_GLOB, LISTS_SKILLS_IF_WOKEN = "**/*", False
_FILE_FRAMING = 22
_NO_DESCRIPTION = "This subagent should only be called manually by the user."


def _user_home() -> str:
    return os.path.join(common.user_folder("XDG_CONFIG_HOME", "~/.config"), "opencode")


def _homes(root: str) -> list[str]:
    """Return the user's folders of settings, and the project's."""
    dotted = files.existing_folders([os.path.expanduser("~"), *files.project_folders(root)], ".opencode")
    return list(filter(None, [_user_home(), *dotted, getenv("OPENCODE_CONFIG_DIR")]))


def _settings_files(root: str) -> list[str]:
    """Return its files of settings. A later one's values win."""
    user, *others = _homes(root)
    folders = [user, *files.project_folders(root), *others]
    paths = [os.path.join(folder, name) for folder in folders for name in ("opencode.json", "opencode.jsonc")]
    return list(filter(os.path.isfile, [*paths[:2], getenv("OPENCODE_CONFIG"), *paths[2:]]))


def _is_disabled(*features: str) -> bool:
    return any(common.is_on(getenv(f"OPENCODE_DISABLE_{feature}")) for feature in features)


def skill_folders(root: str) -> list[str]:
    others = [] if _is_disabled("CLAUDE_CODE", "CLAUDE_CODE_SKILLS") else [".claude/skills"]
    others = [] if _is_disabled("EXTERNAL_SKILLS") else [*others, ".agents/skills"]
    shared = files.existing_folders([os.path.expanduser("~"), *files.project_folders(root)], *others)
    chosen = files.paths_at(files.merged_settings(_settings_files(root)), "skills", "paths")
    added = files.existing_folders([root], *chosen)
    return [*shared, *files.existing_folders(_homes(root), "skill", "skills"), *added]


def subagent_files(root: str) -> list[str]:
    return files.find_files(files.existing_folders(_homes(root), "agent", "agents"), ".md")


def memory_files(root: str) -> list[str]:
    return []


def is_memory_on(root: str) -> bool:
    return False


def list_sources(root: str) -> list[Source]:
    layers = {path: common.peek_settings(path) for path in _settings_files(root)}
    instructions = sources.read_all(INSTRUCTIONS, _instruction_files(root, list(layers.values())))
    configured = [
        Source(SUBAGENTS, path, size(entry[1]) + 1)
        for path, layer in layers.items()
        for name, agent in common.table_at(layer, "agent").items()
        if common.text_at(agent, "description") and (entry := _subagent_entry(name, agent))
    ]
    return [
        *(source.framed(_FILE_FRAMING + size(source.path)) for source in instructions),
        *sources.list_entries(
            SKILLS, files.find_files(skill_folders(root), "/SKILL.md"), sources.skill_element
        ),
        *sources.list_entries(SUBAGENTS, subagent_files(root)[::-1], _subagent_entry),
        *configured,
    ]


def _instruction_files(root: str, layers: list[Json]) -> Iterator[str]:
    """Yield the user's file, every file of the first name that the project uses, and those that settings name."""
    from glob import iglob

    folders = files.project_folders(root)
    claude = [] if _is_disabled("CLAUDE_CODE", "CLAUDE_CODE_PROMPT") else ["CLAUDE.md"]
    own = [
        os.path.join(_user_home(), "AGENTS.md"),
        *(os.path.expanduser(f"~/.claude/{name}") for name in claude),
    ]
    yield from islice(filter(os.path.exists, own), 1)
    for name in ("AGENTS.md", *claude, "CONTEXT.md"):
        paths = [os.path.join(folder, name) for folder in folders]
        yield from paths
        if any(map(os.path.exists, paths)):
            break
    for pattern in (each for layer in layers for each in files.paths_at(layer, "instructions")):
        for folder in folders:
            found = sorted(islice(iglob(pattern, root_dir=folder, recursive=True), sources.MAX_IMPORTS))
            yield from filter(
                os.path.isfile, (os.path.normpath(os.path.join(folder, path)) for path in found)
            )


def _subagent_entry(path: str, header: Header) -> tuple[str, str] | None:
    if header.get("mode") == "primary" or common.is_on(header.get("disable")):
        return None
    name = header.get("name") or os.path.basename(path).removesuffix(".md")
    return str(name), f"- {name}: {header.get('description') or _NO_DESCRIPTION}"
