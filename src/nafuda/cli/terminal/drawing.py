"""What the screen shows, as lines. Every word of a note passes through `printable` or `one_line` here."""

import re
from collections.abc import Sequence

from rich.cells import set_cell_size
from rich.console import Console
from rich.text import Text

from nafuda.base import clock
from nafuda.base.text import one_line, printable
from nafuda.cli import output
from nafuda.review import items
from nafuda.review.items import Entry, Item, ShelfView, SkillFile

# kind: (its word in the list, its colour)
_KINDS = {
    items.CONTRADICTION: ("conflict", "red"),
    items.AGAINST_RULE: ("vs rule", "red"),
    items.DUPLICATE: ("duplicate", "yellow"),
    items.TEMPORARY: ("temporary", "yellow"),
    items.CITATION: ("withheld", "yellow"),
    items.REFUSED: ("refused", "magenta"),
    items.LAPSING: ("lapsing", "magenta"),
    items.SKILL: ("skill", "cyan"),
    items.SHARED: ("shared", "cyan"),
    items.UNREAD: ("unread", "dim"),
}
_WORD = re.compile(r"[\u3040-\u9fff\uac00-\ud7a3]|[^\W\u3040-\u9fff\uac00-\ud7a3]+")

HELP = (
    ("k", "keep it as it is; it stays out of the queue until it changes"),
    ("e E", "edit it here, or in $EDITOR; it becomes your note"),
    ("l", "set a lifetime, or take it away"),
    ("a", "move it to another address or agent"),
    ("m", "merge it with the other note; or press m on one note, then on another"),
    ("f", "forget it; its text stays in the history"),
    ("s r", "make it a skill, or a rule, and free its bytes"),
    ("+", "put a refused write on its shelf"),
    ("u", "undo; again to go further back"),
    ("o", "act on the other note of a pair"),
    ("w", "which sessions were told it"),
    ("↓ ↑", "next and previous; also n and p, home and end"),
    ("] [", "scroll a long text; also page down and page up"),
    ("b", "go through the shelves, or back to the queue; ← → choose the agent"),
    ("q", "quit; every action is saved as you take it"),
)


def spread(left: Text, right: Text, width: int) -> Text:
    return Text.assemble(left, " " * max(2, width - left.cell_len - right.cell_len), right)


def ruler(width: int, words: str = "") -> Text:
    return Text(f"─{f' {words} ' if words else ''}".ljust(width, "─"), "dim")


def legend(keys: Sequence[tuple[str, str]], width: int) -> list[Text]:
    lines = [Text()]
    for key, meaning in keys:
        if lines[-1].cell_len + len(key + meaning) + 2 > width:
            lines.append(Text())
        lines[-1].append(f" {key}", "bold cyan").append(f" {meaning} ")
    return lines


def help_page() -> list[Text]:
    return [Text.assemble((f"  {keys:5}", "bold cyan"), meaning) for keys, meaning in HELP]


def row(item: Item, width: int, *, chosen: bool, placed: bool) -> Text:
    """An item in the list. `placed` gives its shelf, and otherwise its key."""
    word, colour = _KINDS[item.reasons[0].kind] if item.reasons else ("", "")
    subject = item.subject
    name, text = (subject.note.key, subject.note.text) if isinstance(subject, Entry) else ("", subject.name)
    where = one_line(subject.place.removesuffix(" facts") if placed else name)
    where = set_cell_size(where, 13) + "…" if Text(where).cell_len > 14 else set_cell_size(where, 14)
    line = Text.assemble(
        ("› " if chosen else "  ", "bold cyan"),
        (f"{word:10}", colour),
        (f"{where} ", "" if chosen else "dim"),
        (one_line(text[: 2 * width]), "bold" if chosen else ""),
    )
    line.truncate(width - 1, overflow="ellipsis")
    return line


def shelf_heading(view: ShelfView, width: int) -> Text:
    bar = output.bar(view.bytes, view.ceiling, 10)
    assert isinstance(bar, Text)
    figures = Text.assemble((f"{view.bytes:,} of {view.ceiling:,} bytes ", "dim"), bar)
    return spread(Text(f" {one_line(view.place)}", "bold"), figures, width - 1)


def detail(console: Console, item: Item, focus: Entry | SkillFile, width: int) -> list[Text]:
    """The reasons, then each text involved. A bar marks the one that the keys act on."""
    lines: list[Text] = []
    for text, kind in {reason.text: reason.kind for reason in item.reasons}.items():
        lines += _wrapped(console, Text(one_line(text), _KINDS[kind][1]), Text(" "), width)
    subjects = [item.subject, *item.others]
    for subject in subjects:
        edge = Text(" ▌ ", "cyan") if subject == focus else Text("   ")
        body = Text(printable(text_of(subject)).expandtabs(4))
        if item.others:
            _mark_differences(body, text_of(subjects[1] if subject == item.subject else item.subject))
        lines += [Text()] * bool(lines) + _wrapped(console, Text(_label(subject), "dim"), edge, width)
        lines += _wrapped(console, body, edge, width)
    for rule in (reason.rule for reason in item.reasons if reason.rule):
        lines += [
            Text(),
            Text("   the rule", "dim"),
            *_wrapped(console, Text(one_line(rule)), Text("   "), width),
        ]
    return lines


def message(console: Console, text: str, style: str, width: int) -> list[Text]:
    return _wrapped(console, Text(one_line(text), style), Text(" "), width)[:4]


def text_of(subject: Entry | SkillFile) -> str:
    return subject.note.text if isinstance(subject, Entry) else subject.text


def _label(subject: Entry | SkillFile) -> str:
    if isinstance(subject, SkillFile):
        return one_line(subject.path)
    note = subject.note
    facts = [subject.place, note.key, f"by {note.written_by}", clock.day(note.created_at)]
    facts += [f"about {note.about}"] if note.about else []
    facts += [f"until {clock.day(note.expires_at)}"] if note.expires_at else []
    return one_line(" · ".join([*facts, *(f"cites {citation}" for citation in note.citations)]))


def _mark_differences(body: Text, other: str) -> None:
    theirs = set(_WORD.findall(other.lower()))
    for word in _WORD.finditer(body.plain):
        if word[0].lower() not in theirs:
            body.stylize("bold", *word.span())


def _wrapped(console: Console, text: Text, edge: Text, width: int) -> list[Text]:
    return [
        Text.assemble(edge, line) for line in text.wrap(console, width - edge.cell_len - 1, overflow="fold")
    ]
