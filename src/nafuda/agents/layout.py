"""The files in .nafuda/ that take effect on approval. A path here is relative to that folder."""

import os

from nafuda.base.errors import BadInput
from nafuda.base.files import read_text
from nafuda.base.text import digest

FOLDER = ".nafuda"
CONFIG, RULES, PASSPORT = "config.toml", "rules.md", "passport.md"
MAX_FILE_BYTES = 256 * 1024


def passport_path(agent: str) -> str:
    return f"agents/{agent}/{PASSPORT}"


def rules_path(agent: str) -> str:
    return f"agents/{agent}/{RULES}"


def rule_path(name: str, agent: str | None) -> str:
    """Return the path of a rule on a trigger, of one agent or else of the project."""
    return f"agents/{agent}/rules/{name}.md" if agent else f"rules/{name}.md"


def parse_rule_path(path: str) -> tuple[str, str | None] | None:
    """Return the name and the agent of the rule on a trigger at this path, or None if it is another kind of file."""
    *folders, file = path.split("/")
    name, agent = file.removesuffix(".md"), folders[1] if len(folders) == 3 else None
    return (name, agent) if path == rule_path(name, agent) and not file.startswith(".") else None


def is_passport(path: str) -> bool:
    return path.endswith(f"/{PASSPORT}") and not parse_rule_path(path)


def display_path(path: str) -> str:
    """Return the path as messages show it: from the project's root."""
    return f"{FOLDER}/{path}"


def needs_approval(path: str) -> bool:
    """Return whether the path is that of config.toml, a passport, a rules file or a rule on a trigger."""
    parts = path.lower().split("/")
    is_agents = len(parts) == 3 and parts[0] == "agents" and parts[2] in (PASSPORT, RULES)
    return is_agents or parts in ([CONFIG], [RULES]) or bool(parse_rule_path(path.lower()))


def locate(root: str) -> dict[str, str]:
    """Map each lower-case path to its file in this checkout, whatever case that was saved in."""
    base = os.path.join(root, FOLDER)
    agents = [name for name in _list_folder(f"{base}/agents") if not name.startswith(".")]
    folders = ["", *(f"agents/{name}/" for name in agents)]
    paths = [folder + name for folder in folders for name in _list_folder(f"{base}/{folder}")]
    rule_folders = [path for path in paths if os.path.basename(path).lower() == "rules"]
    paths += (f"{folder}/{name}" for folder in rule_folders for name in _list_folder(f"{base}/{folder}"))
    return {path.lower(): f"{base}/{path}" for path in paths if needs_approval(path)}


def read_files(root: str) -> dict[str, str]:
    """Return the text of each file in this checkout, by path."""
    return {path: read_text(file, MAX_FILE_BYTES, display_path(path)) for path, file in locate(root).items()}


def find_unapproved(root: str, approved_digests: dict[str, str]) -> list[str]:
    """Return the paths that differ from their approved copies. A worktree with no .nafuda/ has none."""
    files = locate(root)
    paths = sorted(files.keys() | approved_digests.keys()) if files else []
    return [path for path in paths if _file_digest(files.get(path)) != approved_digests.get(path)]


def _file_digest(file: str | None) -> str | None:
    try:
        return digest(read_text(file, MAX_FILE_BYTES)) if file else None
    except BadInput:
        return "unreadable"


def _list_folder(folder: str) -> list[str]:
    try:
        return sorted(os.listdir(folder))
    except OSError:
        return []
