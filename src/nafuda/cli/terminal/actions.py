"""What the keys do to a note, a skill or a statement.

An action that needs answers is a generator: it yields a prompt, and the application sends back the answer, or
closes the generator if the person cancels. A refused answer is asked for again, with what was typed still there.
"""

from collections.abc import Callable, Generator
from functools import partial

from nafuda.agents.rule_files import Trigger
from nafuda.base.errors import BadInput, Conflict, Error, NotFound
from nafuda.base.record import Record
from nafuda.base.text import clip, one_line
from nafuda.base.words import parts
from nafuda.cli import editor
from nafuda.cli.terminal.state import ReviewState
from nafuda.memory import scopes
from nafuda.memory.shelves import ShelfFull
from nafuda.memory.writing import quote
from nafuda.review import workflows as review
from nafuda.review.items import ActionResult, ListedNote, SkillFile, Statement, Subject
from nafuda.store.notes import TURN
from nafuda.store.rules import ACTIONS


class ChoicePrompt(Record):
    """A question that is answered with one key."""

    question: str
    choices: dict[str, str]  # the label of each key


class TextPrompt(Record):
    """A question that is answered with a line of text."""

    question: str
    default: str = ""


class Suspend(Record):
    """A request to release the terminal for the rest of the action, so that an editor can use it."""


class Cancelled(Exception):
    """The person left the text as it was."""


Prompt = ChoicePrompt | TextPrompt | Suspend
Dialog = Generator[Prompt, str, None]
_Submit = Callable[[str], ActionResult]

_SPANS = {"d": "1d", "w": "7d", "m": "30d", "n": None}
_SPAN_LABELS = {"d": "a day", "w": "a week", "m": "30 days", "t": "type a span", "n": "no end"}
_ADDRESSES = {address[0]: address for address in scopes.ADDRESSES}
_ADDRESS_LABELS = {"a": "an agent", "b": "this branch", "p": "the project", "g": "global: all projects"}


def keep(state: ReviewState, subject: Subject) -> None:
    state.record(review.keep(state.backend, subject.ref))
    if state.browsing:  # a kept note leaves the queue, but not its shelf
        state.move_by(1)


def forget(state: ReviewState, subject: Subject) -> None:
    state.record(review.forget(state.backend, subject.ref))


def restore(state: ReviewState, subject: Subject) -> Dialog:
    replacing = None if isinstance(subject, Statement) else (yield from _confirm_replacing(state, subject))
    state.record(review.restore(state.backend, subject.ref, replacing))


def edit(state: ReviewState, subject: Subject, *, in_editor: bool = False) -> Dialog:
    """Edit the text in place or, if it has several lines, in the editor."""
    replacing = (yield from _confirm_replacing(state, subject)) if isinstance(subject, ListedNote) else None

    def save(text: str) -> ActionResult:
        if text.strip() == subject.text.strip() and not isinstance(subject, Statement):
            raise Cancelled
        return review.edit(state.backend, subject.ref, text, replacing)

    if in_editor or "\n" in subject.text:
        yield from _compose_in_editor(state, subject.text, save)
    else:
        yield from _compose(state, TextPrompt("Edit the note. It becomes yours.", subject.text), save)


def merge(state: ReviewState, subject: Subject) -> Dialog:
    """Merge the note with the one that is marked, or with the other of its pair. Otherwise mark it."""
    entry, item = _require_note(subject), state.item
    marked, state.merge_mark = state.merge_mark, None
    if marked and marked.note.id != entry.note.id:
        yield from _merge_pair(state, marked, entry)
    elif item and item.entry and item.others:
        yield from _merge_pair(state, entry, item.entry if state.side else item.others[0])
    else:
        state.merge_mark = entry
        hint = f"Go to the note to merge {entry.note.key} with, and press m again. Esc gives up."
        state.set_message(hint, "cyan")


def cancel_merge(state: ReviewState, _subject: Subject) -> None:
    state.merge_mark = None


def set_lifetime(state: ReviewState, subject: Subject) -> Dialog:
    save = partial(review.set_lifetime, state.backend, _require_note(subject).ref)
    key = yield ChoicePrompt("How much longer does it hold?", _SPAN_LABELS)
    if key in _SPANS:
        state.record(save(_SPANS[key]))
    else:
        # A blank answer must be refused, and not taken for "no end".
        yield from _ask(state, TextPrompt("A span, such as 12h or 3d:"), lambda ttl: save(ttl or "?"))


def move(state: ReviewState, subject: Subject) -> Dialog:
    entry = _require_note(subject)
    at = _ADDRESSES[(yield ChoicePrompt("Who is to read it?", _ADDRESS_LABELS))]
    save = partial(review.move, state.backend, entry.ref, at)
    if at != scopes.AGENT:
        state.record(save(None))
    elif len(state.team) == 1:
        state.record(save(state.team[0]))
    else:
        author = entry.note.written_by.name
        default = author if author in state.team and author != entry.agent else ""
        prompt = TextPrompt(clip(f"Which agent? ({', '.join(state.team)})", 200), default)
        yield from _ask(state, prompt, lambda name: save(name or "?"))


def make_skill(state: ReviewState, subject: Subject) -> Dialog:
    entry = _require_note(subject)
    description = yield TextPrompt("When should an agent reach for it?", clip(one_line(entry.text), 200))
    prompt = TextPrompt("The skill's name:", "-".join(parts(entry.note.key)))
    yield from _ask(
        state, prompt, lambda name: review.make_skill(state.backend, entry.ref, name, description)
    )


def make_rule(state: ReviewState, subject: Subject) -> Dialog:
    if isinstance(subject, Statement):  # these are the person's own words already
        return state.record(review.make_rule(state.backend, subject.ref))
    entry = _require_note(subject)
    prompt = TextPrompt(
        f"The rule for {entry.agent or 'every agent'}. It takes effect at once; R gives it a trigger.",
        entry.text,
    )
    yield from _compose(state, prompt, partial(review.make_rule, state.backend, entry.ref))


def make_triggered_rule(state: ReviewState, subject: Subject) -> Dialog:
    ref = subject.ref if isinstance(subject, Statement) else _require_note(subject).ref
    kind = yield ChoicePrompt("What fires the rule?", {"p": "a path", "c": "a command"})
    choices = {action[0]: action for action in ACTIONS}
    action = choices[(yield ChoicePrompt("What happens then?", choices))]
    key, question = (
        ("paths", "Globs, as in src/api/**") if kind == "p" else ("commands", "Commands, as in git push")
    )

    def save(answer: str) -> ActionResult:
        return review.make_rule(
            state.backend, ref, trigger=Trigger(action=action).replace(**{key: (answer,)})
        )

    yield from _ask(state, TextPrompt(f"{question}, with commas between:"), save)


def undo(state: ReviewState) -> None:
    if not state.undo_stack:
        raise BadInput("There is nothing of this review to undo. `nafuda review --undo` goes further back.")
    result, note_id = state.undo_stack.pop()
    try:
        state.set_message(review.undo(state.backend, result.id).summary, "green")
    except Conflict as error:
        raise Conflict(f"{error} Press u again for that.") from None
    state.reload(note_id)


def _require_note(subject: Subject) -> ListedNote:
    if isinstance(subject, SkillFile):
        raise BadInput("That key is for notes. A skill can be kept, edited or removed.")
    if isinstance(subject, Statement):
        raise BadInput("That key is for notes. Press + to make this one first.")
    if subject.note.kind == TURN:
        raise BadInput("That key is for notes. A turn can be kept or forgotten.")
    return subject


def _confirm_replacing(state: ReviewState, subject: Subject) -> Generator[Prompt, str, str | None]:
    """Show the live note that has this one's key, if there is one. Return its ref once the person agrees."""
    if not (holder := review.key_holder(state.backend, _require_note(subject).ref)):
        return None
    state.set_message(f"Another note has its key: {quote(holder.note)}.", "yellow")
    yield ChoicePrompt("Replace that note?", {"y": "replace it"})
    state.set_message()
    return holder.ref


def _merge_pair(state: ReviewState, one: ListedNote, other: ListedNote) -> Dialog:
    save = partial(review.merge, state.backend, [one.ref, other.ref])
    if "\n" in one.text + other.text:
        yield from _compose_in_editor(state, f"{one.text}\n\n{other.text}", save)
        return
    # Of two notes that the queue has paired, one is nearly the answer already.
    paired = [state.item.subject, *state.item.others] if state.item else []
    default = one.text if one in paired and other in paired else f"{one.text} {other.text}"
    question = one_line(f"One note in the place of {one.note.key} and {other.note.key}:")
    yield from _compose(state, TextPrompt(question, default), save)


def _ask(state: ReviewState, prompt: TextPrompt, submit: _Submit) -> Dialog:
    """Ask for a short value until it is accepted."""
    while True:
        answer = yield prompt
        try:
            result = submit(answer)
        except (BadInput, NotFound) as error:
            state.set_message(str(error), "red")
            prompt = prompt.replace(default=answer)
        else:
            return state.record(result)


def _compose(state: ReviewState, prompt: TextPrompt, save: _Submit) -> Dialog:
    """Ask for a note's text until it is accepted. If rewording cannot help, keep the text in a draft."""
    while True:
        text = yield prompt
        try:
            result = save(text)
        except (BadInput, ShelfFull) as error:
            state.set_message(str(error), "red")
            prompt = prompt.replace(default=text)
        except Error as error:
            raise Conflict(f"{error} What you typed is in {editor.create_draft('note', text)}.") from None
        else:
            return state.record(result)


def _compose_in_editor(state: ReviewState, text: str, save: _Submit) -> Dialog:
    """Get a note's text from the editor. The draft is kept only if it was changed and could not be saved."""
    editor.find_editor()
    yield Suspend()
    draft = editor.create_draft("note", f"{text.rstrip()}\n")
    original = draft.read_bytes()
    try:
        result = save(editor.edit_file(draft))
    except (Error, Cancelled) as error:
        if isinstance(error, Error) and draft.exists() and draft.read_bytes() != original:
            raise Error(f"{error} What you typed is in {draft}.") from None
        draft.unlink(missing_ok=True)
        raise
    draft.unlink()
    state.record(result)
