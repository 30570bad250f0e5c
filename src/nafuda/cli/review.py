"""Commands with which a person reads and corrects the shelves."""

from typing import TYPE_CHECKING

import click

from nafuda.backend.base import Backend
from nafuda.base.text import clip, count, one_line
from nafuda.cli import output
from nafuda.cli.options import with_backend

if TYPE_CHECKING:
    from nafuda.review.items import Entry, Item


def _announce(url: str) -> None:
    output.show(
        {"url": url}, f"The console is at {url}\nThe link is its key: keep it to yourself. Ctrl-C stops it."
    )


@click.command()
@click.option("--web", is_flag=True, help="In the browser, with the rest of the console.")
@click.option("--port", type=click.IntRange(0, 65535), metavar="P", help="The port for --web.")
@click.option("--no-browser", is_flag=True, help="With --web, only print the link.")
@click.option("--undo", is_flag=True, help="Take back the latest action of a review or an edit.")
@with_backend(agent=True)
def review(backend: Backend, web: bool, port: int | None, no_browser: bool, undo: bool) -> None:
    """Go through the notes that need a person's look.

    One key acts on each. With no terminal, or with --json, the queue is printed.
    """
    from nafuda.review import workflows as review_workflows

    if (port is not None or no_browser) and not web:
        raise click.UsageError("--port and --no-browser go with --web.")
    if web and undo:
        raise click.UsageError("Give --web or --undo, not both.")
    if web:
        from nafuda.web.console import launch

        launch.serve(backend, port, not no_browser, _announce)
    elif undo:
        done = review_workflows.undo(backend)
        output.show(done, done.summary)
    elif output.can_ask():
        from nafuda.cli.terminal.loop import Review

        output.say(Review(backend).run())
    else:
        queue = review_workflows.queue(backend)
        listing = "".join(_listed(place, item) for place, item in enumerate(queue, 1))
        ending = f"{count(len(queue), 'item')}. Run `nafuda review` in a terminal to act on them."
        output.show(queue, listing + ending if queue else "Nothing needs review.")


def _listed(place: int, item: "Item") -> str:
    lines = [
        f"{place}. {_quoted(item.entry) if item.entry else one_line(item.skill.path if item.skill else '')}"
    ]
    others = {other.note.id: other for other in item.others}
    for reason in item.reasons:
        lines.append(f"   {one_line(reason.text)}")
        if reason.other or reason.rule:
            lines.append(f"     {_quoted(others[reason.other]) if reason.other else reason.rule}")
    return "\n".join(lines) + "\n\n"


def _quoted(entry: "Entry") -> str:
    return one_line(f"{entry.place} [{entry.note.key}] {clip(entry.note.text, 500)}")


@click.command()
@click.option("--resume", is_flag=True, help="Open the latest edit that could not be saved.")
@with_backend(agent=True)
def edit(backend: Backend, resume: bool) -> None:
    """Open the shelves as one Markdown file in $EDITOR.

    Plain prose becomes a note of yours. All of your changes are saved, or none.
    """
    from nafuda.cli import editor

    done = editor.edit_shelves(backend, resume=resume)
    summary = done.summary if done else "Nothing changed."
    undo = " To undo: nafuda review --undo" if done else ""
    output.show({"changed": bool(done), "summary": summary}, summary + undo)
