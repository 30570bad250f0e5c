"""The coding clients that nafuda runs inside.

To add one, write a module here with the members of `protocol.Client`, and give it a line in `CLIENTS`.
"""

from __future__ import annotations

from nafuda.base.environment import CLIENTS
from nafuda.clients.protocol import Client

__all__ = ["CLIENTS", "load"]


def load(name: str) -> Client:
    """By name, because a hook has time to import only its own client."""
    if name not in CLIENTS:
        from nafuda.base.errors import BadInput

        raise BadInput(f"{name[:40]!r} is not a client that nafuda knows. Use one of {', '.join(CLIENTS)}.")
    client: Client = __import__(f"{__name__}.{name}", fromlist=["TITLE"])
    return client
