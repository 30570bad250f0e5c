"""What Gemini CLI loads. Its project is the folder where it starts, which need not be the repository's top."""

import os
import re
from collections.abc import Iterator
from functools import partial
from itertools import islice

from nafuda.base.text import size
from nafuda.clients import common
from nafuda.clients.gemini import settings_folder
from nafuda.clients.loading import files, sources
from nafuda.clients.loading.sources import INSTRUCTIONS, MEMORY, SKILLS, SUBAGENTS, Header, Source
from nafuda.clients.protocol import Json
from nafuda.git import repository

TOOL_FRAMING, SERVER_FRAMING = 323, 200
SKILL_GLOB, LISTS_SKILLS_IF_WOKEN = "*", True
_FILE_FRAMING, _IMPORT_FRAMING, _FAILED_IMPORT_FRAMING = 55, 53, 70
_USER_FRAMING, _MEMORY_FRAMING = 850, 200  # its advice on precedence is left out when there is memory
_MAX_IMPORT_DEPTH = 5
_CODE_OR_IMPORT = re.compile(r"(?s)(`++).*?\1|(?<!\S)@([./a-zA-Z][^\s\0]*)")


def skill_folders(root: str) -> list[str]:
    return files.existing_folders(
        [os.path.dirname(settings_folder(None)), root], ".gemini/skills", ".agents/skills"
    )


def subagent_files(root: str) -> list[str]:
    folders = files.existing_folders([settings_folder(None), settings_folder(root)], "agents")
    return [path for path in files.find_files(folders, ".md", depth=0) if os.path.basename(path)[0] != "_"]


def memory_files(root: str) -> list[str]:
    home, root = settings_folder(None), os.path.realpath(root)
    names = common.table_at(common.peek_settings(os.path.join(home, "projects.json")), "projects")
    name = common.text_at(names, root)
    if not name:  # its first session here takes the folder's name, unless another project has that
        name = re.sub(r"[^a-z0-9]+", "-", os.path.basename(root).lower()).strip("-")
        owner = repository.read(os.path.join(home, "tmp", name, ".project_root"))
        name = "" if name in names.values() or owner not in ("", root) else name
    return files.memory_in(os.path.join(home, "tmp", name, "memory")) if name else []


def is_memory_on(root: str) -> bool:
    return True  # it has no switch


def list_sources(root: str) -> list[Source]:
    home = settings_folder(None)
    settings = files.merged_settings(
        os.path.join(folder, "settings.json") for folder in (home, settings_folder(root))
    )
    names = [*files.paths_at(settings, "context", "fileName"), "GEMINI.md"]
    extensions = _extensions()
    own = _load(INSTRUCTIONS, [os.path.join(home, name) for name in names])
    memory = _load(MEMORY, files.index_of(memory_files(root)))
    project = [os.path.join(folder, name) for folder in files.project_folders(root) for name in names]
    folders = [*skill_folders(root)[::-1], *files.existing_folders(extensions, "skills")]
    skills = files.find_files(folders, "/SKILL.md", 1)
    is_older = common.text_at(settings, "model", "name").startswith("gemini-2")
    return [
        *sources.under_heading(own, 0 if memory else _USER_FRAMING),
        *_load(INSTRUCTIONS, [*extensions.values(), *project]),
        *sources.under_heading(memory, _MEMORY_FRAMING),
        *sources.list_entries(SKILLS, skills, partial(_skill_entry, settings)),
        *sources.list_entries(SUBAGENTS, subagent_files(root), partial(_subagent_entry, root, is_older)),
    ]


def _extensions() -> dict[str, str]:
    """Return the instruction file of each installed extension, by its folder."""
    manifests = files.find_files(
        [os.path.join(settings_folder(None), "extensions")], "/gemini-extension.json", 1
    )
    names = {
        os.path.dirname(path): common.text_at(common.peek_settings(path), "contextFileName")
        for path in manifests
    }
    return {folder: os.path.join(folder, name or "GEMINI.md") for folder, name in names.items()}


def _load(kind: str, paths: list[str]) -> list[Source]:
    """Return each file once, however many links lead to it, with its imports."""
    loaded: list[Source] = []
    for source in sources.read_all(kind, {os.path.realpath(path): path for path in paths}.values()):
        top = files.project_folders(os.path.dirname(source.path))[0]
        framed = source.framed(_FILE_FRAMING + 2 * size(source.path))
        loaded += islice(_with_imports(framed, top, ()), sources.MAX_IMPORTS)
    return loaded


def _with_imports(source: Source, top: str, chain: tuple[str, ...]) -> Iterator[Source]:
    """Yield the source, then what it imports from within `top`. A file is loaded as often as it is imported."""
    found = _CODE_OR_IMPORT.finditer(source.text) if len(chain) < _MAX_IMPORT_DEPTH else ()
    imports, failures = [], 0
    for target in filter(None, (match[2] for match in found)):
        path = os.path.normpath(os.path.join(os.path.dirname(source.path), target))
        if not (os.path.isfile(path) and os.path.realpath(path).startswith(top + os.sep)):
            failures += _FAILED_IMPORT_FRAMING + size(path)
        elif path not in chain:
            imports.append((target, path))
    yield source.framed(failures)
    for target, path in imports:
        imported = sources.read(source.kind, path).framed(_IMPORT_FRAMING + size(target))
        yield from _with_imports(imported, top, (*chain, path))


def _skill_entry(settings: Json, path: str, header: Header) -> tuple[str, str] | None:
    is_disabled = header.get("name") in common.items_at(settings, "skills", "disabled")
    if is_disabled or common.dig(settings, "skills", "enabled") is False:
        return None
    return sources.skill_element(path, header)


def _subagent_entry(root: str, is_older: bool, path: str, header: Header) -> tuple[str, str] | None:
    name, description, home = header.get("name"), header.get("description"), settings_folder(None)
    accepted = common.peek_settings(os.path.join(home, "acknowledgments", "agents.json"))
    if not (name and description and (path.startswith(home + os.sep) or common.dig(accepted, root, name))):
        return None  # a project's subagent is listed once the person has accepted it
    element = (
        f"  <subagent>\n    <name>{name}</name>\n    <description>{description}</description>\n  </subagent>"
    )
    return name, f"- {name} -> {description}" if is_older else element
