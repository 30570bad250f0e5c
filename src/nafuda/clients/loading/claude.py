"""What Claude Code loads."""

import os
import re

from nafuda.base.variables import absolute_path, getenv
from nafuda.clients import claude, common
from nafuda.clients.loading import files


def _homes(root: str) -> list[str]:
    """Return the user's folder of settings, then the project's, from the top down."""
    project = [os.path.join(folder, ".claude") for folder in files.project_folders(root)]
    return [_user_home(), *project]


def _user_home() -> str:
    return common.user_folder("CLAUDE_CONFIG_DIR", "~/.claude")


def skill_folders(root: str) -> list[str]:
    return files.existing_folders(_homes(root), "skills")


def subagent_files(root: str) -> list[str]:
    return files.find_files(files.existing_folders(_homes(root), "agents"), ".md")


def memory_files(root: str) -> list[str]:
    if chosen := common.text_at(claude.effective_setting(root, "autoMemoryDirectory")):
        return files.memory_in(absolute_path(chosen))
    project = common.in_main_worktree(files.project_folders(root)[0])
    return files.memory_in(
        os.path.join(_user_home(), "projects", re.sub(r"[^a-zA-Z0-9]", "-", project), "memory")
    )


def is_memory_on(root: str) -> bool:
    switched_off = common.is_on(getenv("CLAUDE_CODE_DISABLE_AUTO_MEMORY"))
    return not switched_off and claude.effective_setting(root, "autoMemoryEnabled") is not False
