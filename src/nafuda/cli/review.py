"""Commands with which a person reads and corrects the shelves."""

import click

from nafuda.backend.base import Backend
from nafuda.base import clock
from nafuda.base.errors import Conflict
from nafuda.base.text import clip, count, one_line
from nafuda.cli import editor, output
from nafuda.cli.options import with_backend
from nafuda.review import workflows
from nafuda.review.items import ActionResult, ReviewItem, SkillFile, Statement, Subject


def _announce_console(url: str) -> None:
    output.show(
        {"url": url}, f"The console is at {url}\nThe link is its key: keep it to yourself. Ctrl-C stops it."
    )


@click.command()
@click.option("--web", is_flag=True, help="In the browser, with the rest of the console.")
@click.option("--port", type=click.IntRange(0, 65535), metavar="P", help="The port for --web.")
@click.option("--no-browser", is_flag=True, help="With --web, only print the link.")
@click.option("--undo", is_flag=True, help="Undo the latest action of a review or an edit.")
@click.option(
    "--skip", is_flag=True, help="With --undo, let that action stand, so that earlier ones can be undone."
)
@with_backend(agent=True)
def review(backend: Backend, web: bool, port: int | None, no_browser: bool, undo: bool, skip: bool) -> None:
    """Go through the notes that need a person's attention.

    One key acts on each. With no terminal, or with --json, the queue is printed.
    """
    if (port is not None or no_browser) and not web:
        raise click.UsageError("--port and --no-browser go with --web.")
    if skip and not undo:
        raise click.UsageError("--skip goes with --undo.")
    if web and undo:
        raise click.UsageError("Give --web or --undo, not both.")
    if web:
        from nafuda.web.console import launch  # slow

        launch.serve(backend, port, not no_browser, _announce_console)
    elif undo:
        result = workflows.skip_undo(backend) if skip else _undo(backend)
        output.show(result, result.summary)
    elif output.is_interactive():
        from nafuda.cli.terminal import app as terminal  # slow

        output.say(terminal.run(backend))
    else:
        queue = workflows.queue(backend)
        listing = "".join(_format_item(number, item) for number, item in enumerate(queue, 1))
        ending = f"{count(len(queue), 'item')}. Run `nafuda review` in a terminal to act on them."
        output.show(queue, listing + ending if queue else "Nothing needs review.")


def _undo(backend: Backend) -> ActionResult:
    try:
        return workflows.undo(backend)
    except Conflict as error:
        raise Conflict(f"{error} For that, run `nafuda review --undo --skip`.") from None


def _format_item(number: int, item: ReviewItem) -> str:
    lines = [f"{number}. {_format_subject(item.subject)}"]
    others = {other.note.id: other for other in item.others}
    for reason in item.reasons:
        lines.append(f"   {one_line(reason.text)}")
        if reason.other or reason.rule:
            lines.append(f"     {_format_subject(others[reason.other]) if reason.other else reason.rule}")
    lines += (f"     {clock.day(quote.at)}  {one_line(quote.text)}" for quote in item.quotes)
    return "\n".join(lines) + "\n\n"


def _format_subject(subject: Subject) -> str:
    if isinstance(subject, SkillFile):
        return one_line(subject.path)
    if isinstance(subject, Statement):
        return one_line(f"for {subject.place}: {subject.text}")
    return one_line(f"{subject.place} [{subject.note.key}] {clip(subject.text, 500)}")


@click.command()
@click.option("--resume", is_flag=True, help="Open the latest edit that could not be saved.")
@with_backend(agent=True)
def edit(backend: Backend, resume: bool) -> None:
    """Open the shelves as one Markdown file in $EDITOR.

    Plain prose becomes a note of yours. All of your changes are saved, or none.
    """
    result = editor.edit_shelves(backend, resume=resume)
    summary = result.summary if result else "Nothing changed."
    undo = " To undo: nafuda review --undo" if result else ""
    output.show({"changed": bool(result), "summary": summary}, summary + undo)
