"""The actions that need an answer from the person. A refusal asks again, with what they typed still there."""

from collections.abc import Callable

from nafuda.base.errors import BadInput, Conflict, Error, NotFound
from nafuda.base.text import clip, count, one_line
from nafuda.base.words import parts
from nafuda.cli import editor
from nafuda.cli.terminal.desk import Cancelled, Desk
from nafuda.cli.terminal.drawing import text_of
from nafuda.memory import scopes
from nafuda.memory.shelves import ShelfFull
from nafuda.review import workflows as review_workflows
from nafuda.review.items import Done, Entry, SkillFile


def edit(desk: Desk, subject: Entry | SkillFile, *, in_editor: bool = False) -> Done:
    present = text_of(subject)

    def save(text: str) -> Done:
        if text.strip() == present.strip():
            raise Cancelled
        return review_workflows.edit(desk.backend, subject.ref, text)

    if in_editor or "\n" in present:
        return _in_editor(desk, present, save)
    return _typed(desk, "Edit the note. It becomes yours.", present, save)


def merge(desk: Desk, one: Entry, other: Entry) -> Done:
    def save(text: str) -> Done:
        return review_workflows.merge(desk.backend, [one.ref, other.ref], text)

    texts = one.note.text, other.note.text
    if "\n" in "".join(texts):
        return _in_editor(desk, "\n\n".join(texts), save)
    # Of two that are alike, one is nearly the answer already.
    alike = desk.item and all(each in (desk.item.subject, *desk.item.others) for each in (one, other))
    question = f"One note in the place of {one.note.key} and {other.note.key}:"
    return _typed(desk, one_line(question), texts[0] if alike else " ".join(texts), save)


def lifetime(desk: Desk, entry: Entry) -> Done:
    spans = {"d": "1d", "w": "7d", "m": "30d", "n": None}
    choices = [("d", "a day"), ("w", "a week"), ("m", "30 days"), ("t", "type a span"), ("n", "no end")]
    if (key := desk.pick("How much longer does it hold?", choices)) in spans:
        return review_workflows.set_lifetime(desk.backend, entry.ref, spans[key])
    return _insist(
        desk,
        "A span, such as 12h or 3d:",
        "",
        lambda ttl: review_workflows.set_lifetime(desk.backend, entry.ref, ttl or "?"),
    )


def move(desk: Desk, entry: Entry) -> Done:
    readers = ("an agent", "this branch", "the project", "global: all projects")
    addresses = {address[0]: address for address in scopes.ADDRESSES}
    at = addresses[desk.pick("Who is to read it?", list(zip(addresses, readers, strict=True)))]
    if at != scopes.AGENT or len(desk.team) == 1:
        return review_workflows.move(
            desk.backend, entry.ref, at, desk.team[0] if at == scopes.AGENT else None
        )
    author = entry.note.written_by.name
    likely = author if author in desk.team and author != entry.agent else ""
    question = clip(f"Which agent? ({', '.join(desk.team)})", 200)
    return _insist(
        desk, question, likely, lambda name: review_workflows.move(desk.backend, entry.ref, at, name or "?")
    )


def skill(desk: Desk, entry: Entry) -> Done:
    when = desk.ask("When should an agent reach for it?", clip(one_line(entry.note.text), 200))
    name = "-".join(parts(entry.note.key))
    return _insist(
        desk,
        "The skill's name:",
        name,
        lambda name: review_workflows.make_skill(desk.backend, entry.ref, name, when),
    )


def rule(desk: Desk, entry: Entry) -> Done:
    question = f"The rule for {entry.agent or 'every agent'}. It takes effect at once."
    return _typed(
        desk,
        question,
        entry.note.text,
        lambda text: review_workflows.make_rule(desk.backend, entry.ref, text),
    )


def explained(error: Error) -> str:
    """A full shelf's own message is meant for an agent."""
    if not isinstance(error, ShelfFull):
        return str(error)
    figures = f"The shelf holds {error.bytes:,} of {error.ceiling:,} bytes"
    return f"{figures}, and this needs {count(error.needed, 'byte')} more than are free. Shorten it, or make room."


def _insist(desk: Desk, question: str, text: str, act: Callable[[str], Done]) -> Done:
    while True:
        text = desk.ask(question, text)
        try:
            return act(text)
        except (BadInput, NotFound) as error:
            desk.message = explained(error), "red"


def _typed(desk: Desk, question: str, text: str, save: Callable[[str], Done]) -> Done:
    while True:
        text = desk.ask(question, text)
        try:
            return save(text)
        except (BadInput, ShelfFull) as error:
            desk.message = explained(error), "red"
        except Error as error:
            raise Conflict(f"{error} What you typed is in {editor.new_draft('note', text)}.") from None


def _in_editor(desk: Desk, text: str, save: Callable[[str], Done]) -> Done:
    editor.command()
    file = editor.new_draft("note", f"{text.rstrip()}\n")
    opened = file.read_bytes()
    try:
        with desk.screen.lent():
            typed = editor.run(file)
        done = save(typed)
    except (Error, Cancelled) as error:
        if isinstance(error, Error) and file.exists() and file.read_bytes() != opened:
            raise Error(f"{explained(error)} What you typed is in {file}.") from None
        file.unlink(missing_ok=True)
        raise
    file.unlink()
    return done
