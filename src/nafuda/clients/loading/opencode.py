"""What opencode loads. It has no memory of its own."""

import os

from nafuda.base.variables import getenv
from nafuda.clients import common
from nafuda.clients.loading import files


def _user_home() -> str:
    return os.path.join(common.user_folder("XDG_CONFIG_HOME", "~/.config"), "opencode")


def _homes(root: str) -> list[str]:
    """Return the user's folders of settings, and the project's."""
    dotted = files.existing_folders([os.path.expanduser("~"), *files.project_folders(root)], ".opencode")
    return list(filter(None, [_user_home(), *dotted, getenv("OPENCODE_CONFIG_DIR")]))


def _is_disabled(*features: str) -> bool:
    return any(common.is_on(getenv(f"OPENCODE_DISABLE_{feature}")) for feature in features)


def skill_folders(root: str) -> list[str]:
    others = [] if _is_disabled("CLAUDE_CODE", "CLAUDE_CODE_SKILLS") else [".claude/skills"]
    others = [] if _is_disabled("EXTERNAL_SKILLS") else [*others, ".agents/skills"]
    shared = files.existing_folders([os.path.expanduser("~"), *files.project_folders(root)], *others)
    return [*shared, *files.existing_folders(_homes(root), "skill", "skills")]


def subagent_files(root: str) -> list[str]:
    return files.find_files(files.existing_folders(_homes(root), "agent", "agents"), ".md")


def memory_files(root: str) -> list[str]:
    return []


def is_memory_on(root: str) -> bool:
    return False
