"""Commands that write, list, match and check skills."""

import os

import click

from nafuda.agents import operations as agents
from nafuda.backend.base import Backend
from nafuda.base.errors import BadInput
from nafuda.base.files import read_lines
from nafuda.base.text import clip, count, one_line
from nafuda.cli import output, tables
from nafuda.cli.options import TAKES_TEXT, read_text_argument, with_backend, with_common_options
from nafuda.skills.library import Library
from nafuda.skills.operations import library
from nafuda.skills.skill import SkillProblem

MAX_TABLE_MATCHES = 20

_PLACEHOLDER_BODY = "1. Write the first step here."


@click.group()
@with_common_options(agent=True)
def skill() -> None:
    """Keep procedures that load only when a prompt needs them."""


@skill.command("list")
@with_backend(agent=True)
def list_skills(backend: Backend) -> None:
    """List the skills in use."""
    found = library(backend).skills()
    rows = [(each.name, each.source, clip(each.description, 140)) for each in found]
    empty = "No skills yet. Write one with `nafuda skill new NAME`."
    output.show(found)
    tables.show(("name", "source", "description"), rows, empty=empty)


@skill.command()
@click.argument("name")
@with_backend(agent=True)
def show(backend: Backend, name: str) -> None:
    """Print a skill."""
    skills = library(backend)
    found = skills.find(name)
    body = skills.body(found.path)
    triggers = f"Triggers: {', '.join(found.triggers)}\n" if found.triggers else ""
    text = f"{found.name} ({_relative_path(backend, found.path)})\n{found.description}\n{triggers}\n{body}"
    output.show({**found.as_json(), "body": body}, text)


@skill.command()
@click.argument("name")
@click.option("--description", metavar="TEXT", help="What it does and when to use it.")
@click.option(
    "--trigger", "triggers", metavar="PHRASE", multiple=True, help="A phrase that always selects it."
)
@click.option(
    "--body", metavar="TEXT", default=_PLACEHOLDER_BODY, help='Its steps; "-" reads standard input.'
)
@click.option(
    "--from", "source", metavar="FILE:FIRST-LAST", help="Take its steps from these lines of a file."
)
@click.option("--force", is_flag=True, help="Replace a skill of this name.")
@with_backend(agent=True)
def new(
    backend: Backend,
    name: str,
    description: str | None,
    triggers: tuple[str, ...],
    body: str,
    source: str | None,
    force: bool,
) -> None:
    """Write a skill for the project, or for one agent.

    An agent writes only its own. A person writes the project's, or with --agent that agent's.
    """
    from nafuda.review import workflows as review_workflows  # slow, and no other command here needs it

    if source is not None and body != _PLACEHOLDER_BODY:
        raise BadInput("Give the skill's steps with --body or --from, not both.")
    body = read_text_argument(body) if source is None else read_lines(source)
    skills = Library(backend.root, None, []) if agents.is_project_wide(backend) else library(backend)
    title = name.replace("-", " ").capitalize()
    description = title if description is None else read_text_argument(description)
    saved = skills.save(name, description, body, triggers, replace=force)
    review_workflows.accept_own_skill(backend, saved.path)
    advice = " Edit it to say when to use it, and give its steps." if body == _PLACEHOLDER_BODY else ""
    output.show(saved, f"Wrote {_relative_path(backend, saved.path)}.{advice}")


@skill.command(context_settings=TAKES_TEXT)
@click.argument("prompt")
@click.option("--why", is_flag=True, help="Say why each skill did or did not fire.")
@with_backend(agent=True)
def match(backend: Backend, prompt: str, why: bool) -> None:
    """Show the skills that a prompt would select."""
    skills, prompt = library(backend), read_text_argument(prompt)
    found = skills.explain(prompt) if why else skills.match(prompt)
    rows = [
        (each.name, "sure" if each.sure else "maybe" if each.suggested else "no", each.why) for each in found
    ]
    empty = "There are no skills." if why else "No skill fits. --why gives the reasons."
    output.show(found)
    tables.show(("skill", "fits", "why"), rows[:MAX_TABLE_MATCHES], empty=empty)
    if len(rows) > MAX_TABLE_MATCHES:
        output.say(f"{len(rows) - MAX_TABLE_MATCHES:,} more fit no better; --json lists them all.")


@skill.command()
@click.option("--strict", is_flag=True, help="Fail on warnings too.")
@with_backend(agent=True)
def check(backend: Backend, strict: bool) -> int:
    """List the errors and warnings in each SKILL.md.

    Exits 1 if one is broken. For a person without --agent, every agent's skills are checked.
    """
    team = [agent.name for agent in agents.team(backend)] if agents.is_project_wide(backend) else []
    problems = library(backend).check(other_agents=team)
    broken = sum(problem.broken for problem in problems)
    total = f"{broken:,} broken, {count(len(problems) - broken, 'warning')}."
    output.show(problems, "\n".join([*(_format_problem(backend, problem) for problem in problems), total]))
    return int(bool(problems if strict else broken))


def _format_problem(backend: Backend, problem: SkillProblem) -> str:
    place = _relative_path(backend, problem.path) + (f":{problem.line}" if problem.line else "")
    message = problem.message.replace(backend.root + os.sep, "")
    return f"{place}: {'broken' if problem.broken else 'warning'}: {one_line(message)}"


def _relative_path(backend: Backend, path: str) -> str:
    return one_line(path.removeprefix(backend.root + os.sep))
