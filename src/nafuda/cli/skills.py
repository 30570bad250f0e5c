"""Commands on skills."""

import os

import click

from nafuda.base.authors import AGENT
from nafuda.base.text import clip, count, one_line
from nafuda.cli import output
from nafuda.cli.options import TAKES_TEXT, linked, text_argument, with_common_options
from nafuda.link.connection import Link
from nafuda.link.skills import library
from nafuda.ops import agents
from nafuda.skills.library import Library, Problem

_TO_BE_WRITTEN = "1. Write the first step here."
_MOST_REASONS = 20


@click.group()
@with_common_options(agent=True)
def skill() -> None:
    """Keep procedures that load only when a prompt needs them."""


@skill.command("list")
@linked(agent=True)
def listing(link: Link) -> None:
    """List the skills in use."""
    found = library(link).skills()
    rows = [(each.name, each.source, clip(each.description, 140)) for each in found]
    none = "No skills yet. Write one with `nafuda skill new NAME`."
    output.show(found, (lambda: output.table(("name", "source", "description"), rows)) if found else none)


@skill.command()
@click.argument("name")
@linked(agent=True)
def show(link: Link, name: str) -> None:
    """Print a skill."""
    skills = library(link)
    found = skills.find(name)
    body = skills.body(found.path)
    triggers = f"Triggers: {', '.join(found.triggers)}\n" if found.triggers else ""
    text = f"{found.name} ({_shown(link, found.path)})\n{found.description}\n{triggers}\n{body}"
    output.show({**found.as_json(), "body": body}, text)


@skill.command()
@click.argument("name")
@click.option("--description", metavar="TEXT", help="What it does and when to use it.")
@click.option("--trigger", "triggers", metavar="PHRASE", multiple=True, help="Words that always bring it.")
@click.option("--body", metavar="TEXT", default=_TO_BE_WRITTEN, help='Its steps; "-" reads standard input.')
@click.option("--force", is_flag=True, help="Replace a skill of this name.")
@linked(agent=True)
def new(
    link: Link, name: str, description: str | None, triggers: tuple[str, ...], body: str, force: bool
) -> None:
    """Write a skill for the project, or for one agent.

    An agent writes only its own. A person writes the project's, or with --agent that agent's.
    """
    from nafuda.link import review

    skills = Library(link.root, None, []) if _speaks_for_all(link) else library(link)
    description = name.replace("-", " ").capitalize() if description is None else text_argument(description)
    saved = skills.save(name, description, text_argument(body), triggers, replace=force)
    review.skill_written(link, saved.path)
    advice = " Edit it to say when to use it, and give its steps." if body == _TO_BE_WRITTEN else ""
    output.show(saved, f"Wrote {_shown(link, saved.path)}.{advice}")


@skill.command(context_settings=TAKES_TEXT)
@click.argument("prompt")
@click.option("--why", is_flag=True, help="Say why each skill did or did not fire.")
@linked(agent=True)
def match(link: Link, prompt: str, why: bool) -> None:
    """Show the skills that a prompt would bring."""
    skills, prompt = library(link), text_argument(prompt)
    found = skills.explain(prompt) if why else skills.match(prompt)
    rows = [(m.name, "sure" if m.sure else "maybe" if m.suggested else "no", m.why) for m in found]
    none = "There are no skills." if why else "No skill fits. --why gives the reasons."
    headings = ("skill", "fits", "why")
    output.show(found, (lambda: output.table(headings, rows[:_MOST_REASONS])) if found else none)
    if rows[_MOST_REASONS:]:
        output.say(f"{len(rows) - _MOST_REASONS:,} more fit no better; --json lists them all.")


@skill.command()
@click.option("--strict", is_flag=True, help="Fail on warnings too.")
@linked(agent=True)
def check(link: Link, strict: bool) -> int:
    """Name each broken or doubtful SKILL.md.

    Exits 1 if one is broken. For a person without --agent, every agent's skills are checked.
    """
    problems = library(link).check()
    if _speaks_for_all(link):
        others = (Library(link.root, agent.name, []) for agent in agents.team(link))
        problems = list(dict.fromkeys(problems + [problem for each in others for problem in each.check()]))
    broken = sum(problem.broken for problem in problems)
    total = f"{broken:,} broken, {count(len(problems) - broken, 'warning')}."
    output.show(problems, "\n".join([*(_line(link, problem) for problem in problems), total]))
    return int(bool(problems if strict else broken))


def _speaks_for_all(link: Link) -> bool:
    return not link.claim.chosen and agents.whoami(link).type != AGENT


def _line(link: Link, problem: Problem) -> str:
    place = _shown(link, problem.path) + (f":{problem.line}" if problem.line else "")
    message = problem.message.replace(link.root + os.sep, "")
    return f"{place}: {'broken' if problem.broken else 'warning'}: {one_line(message)}"


def _shown(link: Link, path: str) -> str:
    return one_line(path.removeprefix(link.root + os.sep))
