"""The command that counts all that a session starts with."""

import os
from collections.abc import Iterator
from itertools import groupby

import click

from nafuda.backend.base import Backend
from nafuda.base.environment import CLIENTS
from nafuda.base.text import count, one_line
from nafuda.cli import output, tables
from nafuda.cli.options import with_backend
from nafuda.clients import load
from nafuda.clients.loading.sources import SKILLS, SUBAGENTS, Source
from nafuda.context import findings, totals
from nafuda.context.documents import Finding, display_path

NOT_COUNTED = (
    "the client's own system prompt, tools and skills",
    "other MCP servers' tools",
    "other hooks' output",
)
OVER_CEILING = 3

_MAX_FINDINGS_SHOWN = 30


@click.command()
@click.option(
    "--client",
    type=click.Choice(list(CLIENTS), case_sensitive=False),
    help="By default, the one of this project's that loads most.",
)
@click.option("--check", is_flag=True, help="Exit with 3 if the total is over ceilings.context.")
@with_backend(agent=True)
def context(backend: Backend, client: str | None, check: bool) -> int:
    """Count all that a session starts with, and find what could go.

    That is nafuda's briefing and tools, and the instruction files, memory, skills and subagents that the client
    loads when it starts in this folder. No file is changed.
    """
    total, *others = totals.measure(backend, [client] if client else [])
    sources = [source for source in total.sources if source.bytes]
    found = findings.find(total, backend.cwd)
    report = {"client": total.client, "agent": total.agent, "bytes": total.bytes, "ceiling": total.ceiling}
    output.show(
        report | {"sources": sources, "findings": found, "not_counted": NOT_COUNTED},
        f"A session of {total.agent} in {load(total.client).TITLE} starts with:\n ",
    )
    rows = [*_rows(sources, total.root), ("whole", total.bytes, f"of {total.ceiling:,}")]
    tables.show(
        ("source", "", "  bytes", ""),
        [(kind, tables.usage_bar(used, total.ceiling), f"{used:>7,}", what) for kind, used, what in rows],
    )
    output.say(f"\nNot counted: {'; '.join(NOT_COUNTED)}.")
    if others:
        output.say(f"With --client: {', '.join(f'{each.client} {each.bytes:,}' for each in others)}.")
    _show_findings(found, total.root)
    if total.bytes <= total.ceiling:
        return 0
    excess = count(total.bytes - total.ceiling, "byte")
    output.say(
        f"\nThat is {excess} over the ceiling. Cut as much, or raise ceilings.context.", color="yellow"
    )
    return OVER_CEILING if check else 0


def _rows(sources: list[Source], root: str) -> Iterator[tuple[str, int, str]]:
    """Yield a row for each source, but one for a whole folder of skills or subagents."""

    def place(source: Source) -> tuple[str, str]:
        folder = os.path.dirname(source.path.removesuffix("/SKILL.md"))
        return source.kind, folder if source.kind in (SKILLS, SUBAGENTS) else source.path

    for (kind, path), group in groupby(sources, place):
        sizes = [source.bytes for source in group]
        number = f" ({len(sizes):,})" if len(sizes) > 1 else ""
        yield kind, sum(sizes), one_line(display_path(path, root)) + number


def _show_findings(found: list[Finding], root: str) -> None:
    for path, group in groupby(found[:_MAX_FINDINGS_SHOWN], lambda finding: finding.path):
        output.say(f"\n{one_line(display_path(path, root))}")
        for finding in group:
            output.say("  " + finding.text.replace("\n", "\n    "))
    if len(found) > _MAX_FINDINGS_SHOWN:
        output.say(f"\n{len(found) - _MAX_FINDINGS_SHOWN:,} more; --json lists them all.")
    if any(finding.command for finding in found):
        output.say(
            "\nRun the commands that you want. Then delete their lines, starting from the end of the file."
        )
