"""Commands that share a store with other machines: the server, and its tokens."""

import ipaddress
import sys

import click

from nafuda.agents import operations as agents
from nafuda.agents import tokens
from nafuda.backend.base import Backend
from nafuda.backend.tokens import TYPE_NAMES, digest, format_token, is_active, new_secret
from nafuda.base import clock
from nafuda.base.authors import HUMAN, SERVICE
from nafuda.base.errors import BadInput
from nafuda.base.text import count, did_you_mean
from nafuda.cli import output, tables
from nafuda.cli.options import complete_agent_names, with_backend, with_common_options
from nafuda.store.tokens import Token

DEFAULT_PORT = 8737
DEFAULT_REQUESTS_PER_MINUTE = 6000


@click.command()
@click.option("--host", default="127.0.0.1", show_default=True, help="The address to listen on.")
@click.option(
    "--port",
    type=click.IntRange(0, 65535),
    default=DEFAULT_PORT,
    show_default=True,
    help="0 takes a free one.",
)
@click.option(
    "--rate-limit",
    metavar="N",
    type=click.IntRange(1, 10**9),
    default=DEFAULT_REQUESTS_PER_MINUTE,
    show_default=True,
    help="Requests a minute, for each token.",
)
@click.option(
    "--workers",
    metavar="N",
    type=click.IntRange(1, 64),
    help="How many processes answer. By default, on Linux, one for each core, up to four.",
)
@with_common_options(agent=False)
def serve(host: str, port: int, rate_limit: int, workers: int | None) -> None:
    """Serve this machine's store to holders of tokens.

    It offers remote mode, a JSON API, MCP and the console, for every project in the store.
    """
    from nafuda.web.server import HttpServer  # slow, and no other command here needs it
    from nafuda.web.workers import default_count

    server = HttpServer(host, port, rate_limit, workers or default_count())
    output.show({"url": server.url}, f"Serving at {server.url}. To let a caller in: nafuda token add NAME")
    if not ipaddress.ip_address(server.address).is_loopback:
        output.warn(
            "This is plain HTTP, open to other machines. Put a reverse proxy with TLS in front of it."
        )
    sys.stdout.flush()
    server.run()


@click.group()
@with_common_options(agent=False)
def token() -> None:
    """Create, list and revoke the tokens for `nafuda serve`."""


@token.command()
@click.argument("name", shell_complete=complete_agent_names)
@click.option("--person", is_flag=True, help="For a person of this name, who may do anything in the project.")
@click.option("--service", is_flag=True, help="For a service, and fail if an agent has this name.")
@click.option("--read-only", is_flag=True, help="It can read and be briefed, and cannot write.")
@click.option(
    "--ttl",
    "--expires",
    metavar="SPAN",
    help="How long it lasts, such as 12h or 90d. By default, until revoked.",
)
@with_backend()
def add(backend: Backend, name: str, person: bool, service: bool, read_only: bool, ttl: str | None) -> None:
    """Create a token. It is shown only once.

    NAME is an agent, or human. Any other name is a service, which has the shared notes and can send mail.
    """
    if person and service:
        raise BadInput("A token is for a person or for a service. Give one of the two options.")
    secret = new_secret()
    holder_type = HUMAN if person else SERVICE if service else None
    issued = tokens.add(backend, name, digest(secret), type=holder_type, read_only=read_only, ttl=ttl)
    text = format_token(issued, secret)
    # The token alone is on standard output, for $(...) and for pipes.
    output.show({"token": text, **issued.as_json()}, text)
    if not output.wants_json():
        guessed = issued.type == SERVICE and not service
        nearest = did_you_mean(issued.name, [agent.name for agent in agents.team(backend)]) if guessed else ""
        output.warn(
            f"This token is for the {TYPE_NAMES[issued.type]} {issued.name}, and will not be shown again.{nearest}"
        )


@token.command("list")
@click.option("--all", "everything", is_flag=True, help="The revoked and expired ones too.")
@with_backend()
def list_tokens(backend: Backend, everything: bool) -> None:
    """List the project's tokens, without their secrets."""
    found = tokens.list_tokens(backend, everything=everything)
    headings = ("id", "name", "for", "may", "made", "ends")
    output.show(found)
    tables.show(headings, map(_token_row, found), empty="No tokens. Make one with `nafuda token add NAME`.")


def _token_row(token: Token) -> tuple[str, ...]:
    access = "read" if token.read_only else "read, write"
    created = clock.day(token.created_at)
    return token.id, token.name, TYPE_NAMES[token.type], access, created, _describe_end(token)


def _describe_end(token: Token) -> str:
    if token.revoked_at:
        return f"revoked {clock.day(token.revoked_at)}"
    if token.expires_at:
        return f"{'' if is_active(token, clock.now()) else 'expired '}{clock.day(token.expires_at)}"
    return ""


@token.command()
@click.argument("which", metavar="ID|NAME|TOKEN")
@with_backend()
def revoke(backend: Backend, which: str) -> None:
    """Revoke a token at once. A name revokes all of its tokens."""
    ended = tokens.revoke(backend, tokens.digest_if_token(which))
    text = f"Revoked {count(len(ended), 'token')} of {ended[0].name}." if ended else "It was revoked already."
    output.show(ended, text)
