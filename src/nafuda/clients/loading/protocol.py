"""The interface that each client's module in this package implements."""

from typing import Protocol

from nafuda.clients.loading.sources import Source


class LoadingClient(Protocol):
    """What a client loads when it starts in the folder `root`. Every path is absolute, and exists."""

    # The bytes that it adds to the name, description and schema of an MCP tool, and to a server's instructions.
    TOOL_FRAMING: int
    SERVER_FRAMING: int
    SKILL_GLOB: str  # the folders that it takes for skills, below each of `skill_folders`
    LISTS_SKILLS_IF_WOKEN: bool  # or else the tool that lists them is among those that a woken run is denied

    def skill_folders(self, root: str) -> list[str]:
        """Return the folders, the project's and the user's, whose skills the client lists by itself."""

    def subagent_files(self, root: str) -> list[str]:
        """Return the files that define its subagents, the project's and the user's."""

    def memory_files(self, root: str) -> list[str]:
        """Return the files of its own memory for this project, with the index that it loads first."""

    def is_memory_on(self, root: str) -> bool:
        """Return whether it loads its own memory."""

    def list_sources(self, root: str) -> list[Source]:
        """Return all that it puts before the model by itself, and the files that it would but for a fault."""
