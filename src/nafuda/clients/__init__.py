"""The coding clients that nafuda runs inside.

Each of `claude`, `codex`, `gemini` and `opencode` implements `protocol.Client`, with help from `common`. To
add a client, write such a module and one in `jobs`, and list it in `base.environment.CLIENTS`. `install` puts
nafuda into a client's settings, `worktrees` repeats that in other worktrees, and `launching` starts a client as
an agent.

A hook imports this package and one client's module. Those therefore import what only installing and launching
need (`settings`, tomlkit and the like) inside the functions that use it.
"""

from importlib import import_module

from nafuda.base.environment import CLIENTS
from nafuda.base.errors import BadInput
from nafuda.clients.protocol import Client

__all__ = ["CLIENTS", "load"]


def load(name: str) -> Client:
    """Import and return the module of the client with this name."""
    if name not in CLIENTS:
        raise BadInput(f"{name[:40]!r} is not a client that nafuda knows. Use one of {', '.join(CLIENTS)}.")
    return import_module(f"{__name__}.{name}")
