"""What Codex loads."""

import os

from nafuda.clients import common
from nafuda.clients.loading import files
from nafuda.clients.protocol import Json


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
