"""Running a client with no person present: how each is started on a job, and how its output is read.

Each client's module here implements `protocol.HeadlessClient`. No hook imports this package.
"""

from importlib import import_module

from nafuda import clients
from nafuda.clients.protocol import HeadlessClient


def load(name: str) -> HeadlessClient:
    """Import and return the module that runs jobs in the client with this name."""
    clients.load(name)  # refuses an unknown name
    return import_module(f"{__name__}.{name}")
