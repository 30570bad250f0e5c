"""The commands that clients run."""

from importlib import import_module

import click

from nafuda.backend.base import Backend
from nafuda.base.environment import CLIENTS
from nafuda.cli.options import with_backend, with_common_options
from nafuda.hook.main import serve


@click.command()
@click.option(
    "--as",
    "imitated",
    type=click.Choice(["mcp-memory", "lorekit"], case_sensitive=False),
    help="Offer that server's tools instead.",
)
@with_backend()
def mcp(backend: Backend, imitated: str | None) -> None:
    """Serve the agents' tools by MCP, over standard input and output."""
    from nafuda.hook import warm_server  # slow, as is the next, and `--help` loads this module
    from nafuda.mcp import server

    module = import_module(
        f"nafuda.adapters.{imitated.replace('-', '_')}.tools" if imitated else "nafuda.mcp.tools"
    )
    with warm_server.serving(backend.start):
        server.serve_stdio(backend, module.TOOLBOX)


@click.command()
@click.argument("client", type=click.Choice(CLIENTS))
@with_common_options(agent=False)
def hook(client: str) -> int:
    """Answer a client's hook, whose payload is on standard input."""
    return serve([client])
