"""`nafuda approve`, whose question other commands ask too."""

import difflib
from collections.abc import Iterator

import click

from nafuda.agents import allowlist, layout, projects
from nafuda.agents.approvals import Approved
from nafuda.agents.projects import Proposal
from nafuda.backend.base import Backend
from nafuda.base.errors import BadInput
from nafuda.cli import output
from nafuda.cli.agents import say_archived
from nafuda.cli.options import with_backend
from nafuda.clients import install
from nafuda.sessions import operations as sessions

MAX_DIFF_LINES = 2000  # difflib can take minutes over many more

_DIFF_COLORS = {"+": "green", "-": "red", "@": "cyan"}


@click.command()
@click.option("--yes", is_flag=True, help="Approve without asking.")
@with_backend()
def approve(backend: Backend, yes: bool) -> None:
    """Put changed passports, rules and settings into effect.

    They are checked first, and the difference is shown.
    """
    proposal = projects.propose(backend)
    approved = Approved([], []) if proposal.is_empty else _show_and_approve(backend, proposal, yes=yes)
    if approved is None:
        raise BadInput("Nothing was approved. Answer yes at a terminal, or run `nafuda approve --yes`.")
    advice = install.upgrade_advice(backend.root)
    result = {
        **approved.as_json(),
        "joined": proposal.joins,
        "warnings": _warnings(proposal) + advice,
        "difference": "".join(f"{line}\n" for line in _diff_lines(proposal)),
    }
    output.show(result, "Nothing has changed." if proposal.is_empty else "Approved.")
    for line in advice:
        output.say(line, color="yellow")


def offer_to_approve(backend: Backend) -> Approved | None:
    """At a terminal, show the changes that are waiting, and ask. Return None if nothing was approved."""
    proposal = projects.propose(backend)
    return None if proposal.is_empty else _show_and_approve(backend, proposal, yes=False)


def _show_and_approve(backend: Backend, proposal: Proposal, *, yes: bool) -> Approved | None:
    for line in _diff_lines(proposal):
        output.say(line, color=_DIFF_COLORS.get(line[:1]))
    for warning in _warnings(proposal):
        output.say(warning, color="yellow")
    if not (yes or (output.is_interactive() and click.confirm("Approve?"))):
        return None
    approved = projects.approve(backend, proposal)
    install.refresh(proposal.root, sessions.max_briefing_bytes(backend))
    say_archived(approved.archived)
    return approved


def _diff_lines(proposal: Proposal) -> Iterator[str]:
    for change in proposal.changes:
        name = layout.display_path(change.path)
        before, after = ((text or "").splitlines() for text in (change.approved, change.proposed))
        is_long = min(len(before), len(after)) > MAX_DIFF_LINES
        for old, new in [(before, []), ([], after)] if is_long else [(before, after)]:
            yield from difflib.unified_diff(old, new, f"{name} (approved)", name, lineterm="")


def _warnings(proposal: Proposal) -> list[str]:
    return [
        *([f"This checkout joins the project {proposal.project}."] if proposal.joins else []),
        *filter(None, (change.warning for change in proposal.changes)),
        *(f"nafuda will be able to run: {command}" for command in proposal.commands),
        *filter(None, map(allowlist.shell_warning, proposal.commands)),
    ]
