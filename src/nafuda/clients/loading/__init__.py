"""What each client loads by itself when a session starts: instruction files, memory, skills and subagents.

Each client's module here implements `protocol.LoadingClient`, with help from `files` and `sources`. A hook
calls `skill_folders`, so these modules import slow packages only inside the functions that use them.
"""

from importlib import import_module

from nafuda import clients
from nafuda.clients.loading.protocol import LoadingClient


def load(name: str) -> LoadingClient:
    """Import and return the module that knows what the client with this name loads."""
    clients.load(name)  # refuses an unknown name
    return import_module(f"{__name__}.{name}")
