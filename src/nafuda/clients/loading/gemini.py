"""What Gemini CLI loads. Its project is the folder where it starts, which need not be the repository's top."""

import os

from nafuda.clients import common
from nafuda.clients.gemini import settings_folder
from nafuda.clients.loading import files


def skill_folders(root: str) -> list[str]:
    return files.existing_folders(
        [os.path.dirname(settings_folder(None)), root], ".gemini/skills", ".agents/skills"
    )


def subagent_files(root: str) -> list[str]:
    folders = files.existing_folders([settings_folder(None), settings_folder(root)], "agents")
    return [path for path in files.find_files(folders, ".md", depth=0) if os.path.basename(path)[0] != "_"]


def memory_files(root: str) -> list[str]:
    home, root = settings_folder(None), os.path.realpath(root)
    name = common.text_at(common.peek_settings(os.path.join(home, "projects.json")), "projects", root)
    return files.memory_in(os.path.join(home, "tmp", name, "memory")) if name else []


def is_memory_on(root: str) -> bool:
    return True  # it has no switch
