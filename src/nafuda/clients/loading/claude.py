"""What Claude Code loads."""

import os
import re
from collections.abc import Callable, Iterator
from functools import partial, reduce

from nafuda.base import frontmatter
from nafuda.base.text import size
from nafuda.base.variables import absolute_path, getenv
from nafuda.clients import claude, common
from nafuda.clients.loading import files, sources
from nafuda.clients.loading.sources import INSTRUCTIONS, MEMORY, SKILLS, SUBAGENTS, Header, Source
from nafuda.clients.protocol import Json
from nafuda.git.repository import ancestors

TOOL_FRAMING, SERVER_FRAMING = 57, 190
SKILL_GLOB, LISTS_SKILLS_IF_WOKEN = "*", False
MAX_NAME_CHARACTERS = 200  # of a `data_folder`, after which comes a hash
_FILE_FRAMING, _INSTRUCTIONS_FRAMING, _MEMORY_FRAMING = 68, 216, 207
_MAX_IMPORT_DEPTH = 4
_MAX_MEMORY_LINES, _MAX_MEMORY_CHARACTERS = 200, 25_000
_MAX_DESCRIPTION_CHARACTERS = 1536
# The columns of its list of skills: for a model with a large context, for an older one, and of its own skills.
_LIST_BUDGET, _OLDER_LIST_BUDGET, _OWN_SKILLS = 30_000, 8000, 6400
_CODE_OR_IMPORT = re.compile(r"(?s)(`++).*?\1|(?<![^\s*])@((?:\\ |[^\s#*\0])+)")
_COMMENT = re.compile(r"(?s)<!--.*?(?:-->|\Z)")


def _homes(root: str) -> list[str]:
    """Return the user's folder of settings, then the project's, from the top down."""
    project = [os.path.join(folder, ".claude") for folder in files.project_folders(root)]
    return [_user_home(), *project]


def _user_home() -> str:
    return common.user_folder("CLAUDE_CONFIG_DIR", "~/.claude")


def _settings(root: str) -> Json:
    top = files.project_folders(root)[0]
    local = [f"{folder}/.claude/settings.local.json" for folder in (root, top, common.in_main_worktree(top))]
    return files.merged_settings([f"{_user_home()}/settings.json", f"{root}/.claude/settings.json", *local])


def _main_top(root: str) -> str:
    return common.in_main_worktree(files.project_folders(root)[0])


def skill_folders(root: str) -> list[str]:
    return files.existing_folders(_homes(root), "skills")


def subagent_files(root: str) -> list[str]:
    return files.find_files(files.existing_folders(_homes(root), "agents"), ".md")


def memory_files(root: str) -> list[str]:
    if chosen := files.paths_at(_settings(root), "autoMemoryDirectory"):
        return files.memory_in(absolute_path(chosen[0]))
    return files.memory_in(os.path.join(data_folder(_main_top(root)), "memory"))


def data_folder(path: str) -> str:
    """Return where it keeps the sessions that began at this path. It names that by the path's UTF-16 units."""
    units = memoryview(path.encode("utf-16", "surrogatepass")).cast("H")[1:]
    name = re.sub(r"[^a-zA-Z0-9]", "-", "".join(map(chr, units)))
    if len(name) > MAX_NAME_CHARACTERS:
        number = reduce(lambda total, unit: (31 * total + unit) % 2**32, units, 0)  # Java's hash of a string
        number, digits = min(number, 2**32 - number), ""
        while number:
            number, digit = divmod(number, 36)
            digits = "0123456789abcdefghijklmnopqrstuvwxyz"[digit] + digits
        name = f"{name[:MAX_NAME_CHARACTERS]}-{digits}"
    return os.path.join(_user_home(), "projects", name)


def is_memory_on(root: str) -> bool:
    settings, variable = _settings(root), "CLAUDE_CODE_DISABLE_AUTO_MEMORY"
    switched_off = common.is_on(common.text_at(settings, "env", variable) or getenv(variable))
    return not switched_off and settings.get("autoMemoryEnabled") is not False


def list_sources(root: str) -> list[Source]:
    settings = _settings(root)
    plugins = _plugin_folders(settings)
    skills = files.find_files(
        [*skill_folders(root), *files.existing_folders(plugins, "skills")], "/SKILL.md", 1
    )
    skills += files.find_files(files.existing_folders([*_homes(root), *plugins], "commands"), ".md")
    subagents = subagent_files(root)[::-1] + files.find_files(
        files.existing_folders(plugins, "agents"), ".md"
    )
    return [
        *sources.under_heading(_instructions(root, settings), _INSTRUCTIONS_FRAMING),
        *map(_memory, sources.read_all(MEMORY, files.index_of(memory_files(root)) * is_memory_on(root))),
        *_within_budget(sources.list_entries(SKILLS, skills, partial(_skill_entry, plugins)), settings),
        *sources.list_entries(SUBAGENTS, subagents, partial(_subagent_entry, plugins)),
    ]


def _instructions(root: str, settings: Json) -> list[Source]:
    """Return the user's instruction files, then those of every folder down to `root`, each with its imports."""
    from fnmatch import fnmatchcase

    home, folders = _user_home(), ancestors(root)[::-1]
    own = [os.path.join(home, "CLAUDE.md"), *files.find_files([os.path.join(home, "rules")], ".md")]

    def named(*names: str) -> list[str]:
        return [
            path for folder in folders for name in names if (path := os.path.join(folder, name)) not in own
        ]

    paths = named("CLAUDE.md", ".claude/CLAUDE.md", "CLAUDE.local.md")
    if not any(source.bytes for source in sources.read_all(INSTRUCTIONS, paths)):
        paths += named("AGENTS.md", ".claude/AGENTS.md")
    paths += files.find_files(named(".claude/rules"), ".md")

    state = common.peek_settings(claude.settings_files(None)[1].path)
    may_leave = common.dig(state, "projects", _main_top(root), "hasClaudeMdExternalIncludesApproved")
    excluded = files.paths_at(settings, "claudeMdExcludes")
    seen: set[str] = set()

    def admit(path: str, is_allowed: bool) -> bool:
        real = os.path.realpath(path)
        if real in seen or len(seen) > sources.MAX_IMPORTS or not os.path.lexists(path):
            return False
        if not (is_allowed or may_leave or real.startswith(folders[-1] + os.sep)):
            return False
        seen.add(real)
        return not any(fnmatchcase(path, glob) for glob in excluded)

    return [
        source
        for path in (*own, *paths)
        if admit(path, True)
        for source in _with_imports(path, partial(admit, is_allowed=path in own))
    ]


def _with_imports(path: str, admit: Callable[[str], bool], depth: int = 0) -> Iterator[Source]:
    source = sources.read(INSTRUCTIONS, path)
    if "/rules/" in path and sources.parse_header(source).get("paths", "**") not in ("**", ""):
        return  # it is loaded when a file of those paths is read
    text, imports = _parse(source.text)
    yield source.with_text(text).framed(_FILE_FRAMING + size(path))
    for target in imports if depth < _MAX_IMPORT_DEPTH else ():
        target = os.path.join(os.path.dirname(os.path.realpath(path)), os.path.expanduser(target))
        found = next(filter(os.path.isfile, (target, target.rstrip(".,;:!?)"))), None)
        if found and admit(found):
            yield from _with_imports(os.path.normpath(found), admit, depth + 1)


def _parse(text: str) -> tuple[str, list[str]]:
    """Return the text with blank lines for its front matter and its blocks of comment, and what it imports."""
    body, first_line = frontmatter.skip(text)
    text = "\n" * (first_line - 1) + body
    if "@" not in text and "<!--" not in text:
        return text, []

    from markdown_it import MarkdownIt  # slow to import

    lines = text.split("\n")
    imports: list[str] = []
    for token in MarkdownIt().disable("inline").parse(text):
        if token.type == "inline":
            imports += filter(None, (match[2] for match in _CODE_OR_IMPORT.finditer(token.content)))
        elif token.type == "html_block" and token.map and token.content.lstrip().startswith("<!--"):
            block = slice(*token.map)
            lines[block] = _COMMENT.sub(_blank_if_closed, "\n".join(lines[block])).split("\n")
    return "\n".join(lines), [path.replace("\\ ", " ") for path in dict.fromkeys(imports)]


def _blank_if_closed(comment: re.Match[str]) -> str:
    return "\n" * comment[0].count("\n") if comment[0].endswith("-->") else comment[0]


def _memory(index: Source) -> Source:
    text = _parse(index.text)[0].rstrip()
    start = len(text) - len(text.lstrip())
    lines = text[start : start + _MAX_MEMORY_CHARACTERS].split("\n")[:_MAX_MEMORY_LINES]
    why = f"Only its first {_MAX_MEMORY_LINES} lines or {_MAX_MEMORY_CHARACTERS:,} characters are loaded."
    index = index.with_text(text).cut(size("\n".join(lines)), why)
    warning = 230 if index.truncated else 0
    return index.framed(_MEMORY_FRAMING + size(index.path) + len("> ") * len(lines) + warning)


def _plugin_folders(settings: Json) -> dict[str, str]:
    """Return the name of each enabled plugin, by its folder."""
    installed = common.peek_settings(os.path.join(_user_home(), "plugins", "installed_plugins.json"))
    return {
        folder: name.partition("@")[0]
        for name, is_enabled in common.table_at(settings, "enabledPlugins").items()
        for copy in common.items_at(installed, "plugins", name)[:1]
        if is_enabled and (folder := common.text_at(copy, "installPath"))
    }


def _prefix(plugins: dict[str, str], path: str) -> str:
    return next((f"{name}:" for folder, name in plugins.items() if path.startswith(folder + os.sep)), "")


def _skill_entry(plugins: dict[str, str], path: str, header: Header) -> tuple[str, str] | None:
    if common.is_on(header.get("disable-model-invocation")) or header.get("paths"):
        return None
    name = _prefix(plugins, path) + os.path.basename(path.removesuffix("/SKILL.md").removesuffix(".md"))
    about = " - ".join(
        filter(None, (header.get("description") or header[""][:100], header.get("when_to_use")))
    )
    return name, f"- {name}: {about[:_MAX_DESCRIPTION_CHARACTERS]}"


def _subagent_entry(plugins: dict[str, str], path: str, header: Header) -> tuple[str, str] | None:
    if not (header.get("name") and header.get("description")):
        return None
    name = _prefix(plugins, path) + header["name"]
    return name, f"- {name}: {header['description']} (Tools: {header.get('tools') or 'All tools'})"


def _within_budget(skills: list[Source], settings: Json) -> list[Source]:
    """Return the skills with only their names, but for those whose descriptions fit in the list."""
    from rich.cells import cell_len  # slow to import

    model = getenv("ANTHROPIC_MODEL") or common.text_at(settings, "model")
    budget = _OLDER_LIST_BUDGET if re.search(r"[a-z]-[34](-|$)(?!.*\[1m\])", model) else _LIST_BUDGET
    budget = round(budget * 100 * (common.amount_at(settings, "skillListingBudgetFraction") or 0.01))
    names = [skill.text.partition(": ")[0] for skill in skills]
    room, listed = budget - _OWN_SKILLS - sum(len(name) + 1 for name in names), []
    for skill, name in zip(skills, names, strict=True):
        needed = cell_len(skill.text) - cell_len(name)
        listed.append(skill if needed <= room else skill.with_text(name).framed(1))
        room -= needed if needed <= room else 0
    return listed
