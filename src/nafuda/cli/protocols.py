"""The commands that clients run."""

from importlib import import_module

import click

from nafuda.base.environment import CLIENTS
from nafuda.cli.options import linked, with_common_options
from nafuda.link.connection import Link


@click.command()
@click.option(
    "--as",
    "likeness",
    type=click.Choice(["mcp-memory", "lorekit"], case_sensitive=False),
    help="Offer that server's tools instead.",
)
@linked()
def mcp(link: Link, likeness: str | None) -> None:
    """Serve the agents' tools by MCP, over standard input and output."""
    from nafuda.mcp import server

    module = import_module(f"nafuda.mcp.{(likeness or 'tools').replace('-', '_')}")
    server.serve_stdio(link, module.TOOLBOX)


@click.command()
@click.argument("client", type=click.Choice(CLIENTS))
@with_common_options(agent=False)
def hook(client: str) -> int:
    """Answer a client's hook, whose payload is on standard input."""
    from nafuda.hook import main

    return main([client])
