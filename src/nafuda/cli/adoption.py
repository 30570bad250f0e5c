"""`nafuda adopt`, whose questions `init` asks too."""

import click
from rich.console import Console

from nafuda.adoption import memory, workflows
from nafuda.adoption.workflows import Adoption
from nafuda.backend.base import Backend
from nafuda.base.errors import BadInput
from nafuda.base.text import count, one_line
from nafuda.cli import output
from nafuda.cli.approving import offer_to_approve
from nafuda.cli.options import with_backend
from nafuda.context.documents import display_path
from nafuda.transfer.records import Skipped

_MAX_SKIPPED_SHOWN = 10
_PROPOSED = "The commands wait in .nafuda/config.toml, and will not run until you run `nafuda approve`."
_STILL_LOADED = (
    "\nClaude Code still loads its own memory, which has no ceiling. If that is off in this project, its notes can\n"
    "go in the briefing instead. `nafuda uninstall` switches it on again.\nSwitch it off?"
)


@click.command()
@click.option("--yes", is_flag=True, help="Do not ask. No command is approved, and nothing is switched off.")
@click.option("--dry-run", is_flag=True, help="Say what would happen, and change nothing.")
@with_backend(agent=True)
def adopt(backend: Backend, yes: bool, dry_run: bool) -> None:
    """Take over the subagents, skills, memory and sessions that the clients have here.

    The project's test and set-up commands are proposed as settings. No source is changed, and running it again adds
    only what is new.
    """
    plan = make_plan(backend)
    if dry_run:
        output.show(plan, _describe(plan, "Would adopt"))
    elif output.is_interactive() and not yes:
        ask_and_adopt(backend, plan)
    elif yes or not plan.adopted:
        done = workflows.carry_out(backend, plan) if yes else plan
        output.show(done, _describe(done, "Adopted"))
        output.say(_PROPOSED if _has(done, "checks") else "", color="yellow")
    else:
        output.say(_describe(plan, "Would adopt"))
        raise BadInput("Nothing was adopted. Answer yes at a terminal, or run `nafuda adopt --yes`.")


def make_plan(backend: Backend) -> Adoption:
    with Console(stderr=True).status("Reading what your clients have here"):  # shown only at a terminal
        return workflows.plan(backend)


def ask_and_adopt(backend: Backend, plan: Adoption) -> None:
    """Show the plan and ask. Then offer to approve the commands, and to switch off a client's own memory."""
    output.say(_describe(plan, "\nnafuda can take over what is already here, and changes none of it"))
    if plan.adopted and not click.confirm("Adopt these?", default=True):
        output.say("Nothing was adopted. To do it later: nafuda adopt")
        return
    done = workflows.carry_out(backend, plan)
    output.say("\n".join(_describe_skipped(done.skipped[len(plan.skipped) :])), color="yellow")
    output.say("Adopted." if done.adopted else "", color="green")
    if _has(done, "checks") and not offer_to_approve(backend):
        output.say(_PROPOSED, color="yellow")
    if memory.can_switch_off(backend.root) and click.confirm(_STILL_LOADED):
        output.say(f"Switched off. {count(memory.switch_off(backend), 'note')} came into the briefing.")


def _has(adoption: Adoption, kind: str) -> bool:
    return any(step.kind == kind for step in adoption.adopted)


def _describe(adoption: Adoption, heading: str) -> str:
    lines = [f"{heading}:" if adoption.adopted else "There is nothing new to adopt."]
    for step in adoption.adopted:
        lines.append(f"  {step.kind:13}{step.summary} ({one_line(display_path(step.path))})")
    return "\n".join([*lines, *_describe_skipped(adoption.skipped)])


def _describe_skipped(skipped: list[Skipped]) -> list[str]:
    lines = [
        one_line(f"Skipped {display_path(each.where)}: {each.why}") for each in skipped[:_MAX_SKIPPED_SHOWN]
    ]
    more = len(skipped) - len(lines)
    return lines + ([f"Skipped {more:,} more, which --json lists."] if more else [])
