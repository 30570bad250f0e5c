"""The commands that clients run."""

from importlib import import_module

import click

from nafuda.backend.base import Backend
from nafuda.base.environment import CLIENTS
from nafuda.cli.options import with_backend, with_common_options


@click.command()
@click.option(
    "--as",
    "likeness",
    type=click.Choice(["mcp-memory", "lorekit"], case_sensitive=False),
    help="Offer that server's tools instead.",
)
@with_backend()
def mcp(backend: Backend, likeness: str | None) -> None:
    """Serve the agents' tools by MCP, over standard input and output."""
    from nafuda.mcp import server

    module = import_module(
        f"nafuda.adapters.{likeness.replace('-', '_')}.tools" if likeness else "nafuda.mcp.tools"
    )
    server.serve_stdio(backend, module.TOOLBOX)


@click.command()
@click.argument("client", type=click.Choice(CLIENTS))
@with_common_options(agent=False)
def hook(client: str) -> int:
    """Answer a client's hook, whose payload is on standard input."""
    from nafuda.hook.main import serve

    return serve([client])
