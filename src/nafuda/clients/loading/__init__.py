"""What each client loads by itself when a session starts: instruction files, memory, skills and subagents.

Each client's module here implements `protocol.LoadingClient`, with help from `files` and `sources`. A hook
calls `list_skills`, so these modules import slow packages only inside the functions that use them.
"""

from glob import glob
from importlib import import_module

from nafuda import clients
from nafuda.clients.loading.protocol import LoadingClient


def load(name: str) -> LoadingClient:
    """Import and return the module that knows what the client with this name loads."""
    clients.load(name)  # refuses an unknown name
    return import_module(f"{__name__}.{name}")


def list_skills(name: str, folder: str, *, woken: bool) -> list[str]:
    """Return the SKILL.md files that the client lists by itself in a session that starts in this folder."""
    client = load(name)
    folders = client.skill_folders(folder) if client.LISTS_SKILLS_IF_WOKEN or not woken else []
    pattern = f"{client.SKILL_GLOB}/SKILL.md"
    return [f"{each}/{path}" for each in folders for path in glob(pattern, root_dir=each, recursive=True)]
