"""The parts of the screen, as lines of styled text.

Every text from a note passes through `printable` or `one_line` here, so nothing in it can drive the terminal.
"""

import re
from collections.abc import Mapping

from rich.cells import cell_len, set_cell_size
from rich.console import Console
from rich.text import Text

from nafuda.base import clock
from nafuda.base.text import count, one_line, printable
from nafuda.cli import output, tables
from nafuda.cli.terminal.state import ReviewState
from nafuda.review import items
from nafuda.review.items import ListedNote, ReviewItem, ShelfView, SkillFile, Statement, Subject
from nafuda.sessions.history import SessionSummary
from nafuda.store.notes import ARCHIVED, TURN

MAX_MESSAGE_LINES = 4

_CONSOLE = Console(markup=False, highlight=False, emoji=False)
# For each kind of reason: its label in the list, and its colour.
_REASON_STYLES = {
    items.CONTRADICTION: ("conflict", "red"),
    items.AGAINST_RULE: ("vs rule", "red"),
    items.DUPLICATE: ("duplicate", "yellow"),
    items.TEMPORARY: ("temporary", "yellow"),
    items.CITATION: ("withheld", "yellow"),
    items.REFUSED: ("refused", "magenta"),
    items.LAPSING: ("lapsing", "magenta"),
    items.SKILL: ("skill", "cyan"),
    items.SHARED: ("shared", "cyan"),
    items.SAID: ("said", "green"),
    items.RECALLED: ("recalled", "blue"),
    items.UNREAD: ("unread", "dim"),
}
# A run of letters, or one character of Chinese, Japanese or Korean.
_WORD = re.compile(r"[\u3040-\u9fff\uac00-\ud7a3]|[^\W\u3040-\u9fff\uac00-\ud7a3]+")
_NOTE_KEYS = {
    "e": "edit", "l": "lifetime", "a": "address", "m": "merge", "f": "forget", "s": "skill", "r": "rule",
}  # fmt: skip
_HELP = {
    "k": "keep it as it is; it stays out of the queue until it changes",
    "e E": "edit it here, or in $EDITOR; it becomes your note",
    "l": "set a lifetime, or take it away",
    "a": "move it to another address or agent",
    "m": "merge it with the other note; or press m on one note, then on another",
    "f": "forget it, so that it is not recalled; its text stays in the history",
    "s r R": "make it a skill, a rule, or a rule on a trigger, and free its bytes",
    "+": "put an archived note on its shelf, or make a note of what you said",
    "u": "undo; again to go further back",
    "o": "act on the other note of a pair",
    "w": "which sessions were told it",
    "↓ ↑": "next and previous; also n and p, home and end",
    "] [": "scroll a long text; also page down and page up",
    "b": "go through the shelves, or back to the queue; ← → choose the agent",
    "q": "quit; every action is saved as you take it",
}


def to_ansi(lines: list[Text], width: int) -> str:
    """Return the lines, cut to the width, with their styles as escape sequences."""
    with _CONSOLE.capture() as capture:
        for line in lines:
            clipped = line.copy()
            clipped.truncate(width, overflow="ellipsis")
            _CONSOLE.print(clipped, soft_wrap=True)
    return capture.get().removesuffix("\n")


def header(state: ReviewState, width: int) -> list[Text]:
    if state.browsing:
        view = f"the shelves of {state.browsing}"
    elif agent := state.backend.hints.chosen:
        view = f"the queue of {agent}"
    else:
        view = "the queue"
    position = Text(f"{state.position + 1} of {len(state.items)}" if state.items else "", "dim")
    return [_justify(Text.assemble((" nafuda review", "bold"), f"  {view}"), position, width), ruler(width)]


def item_list(state: ReviewState, width: int, height: int) -> list[Text]:
    """Return up to `height` rows of the queue or of the shelves, centred on the selection."""
    rows: list[ShelfView | ReviewItem] = [*state.items]
    if state.browsing:
        rows = []
        for shelf in state.shelves:
            rows += [shelf, *shelf.items]
    selected = next((number for number, row in enumerate(rows) if row is state.item), 0)
    first = max(0, min(selected - height // 2, len(rows) - height))
    return [
        _shelf_row(row, width) if isinstance(row, ShelfView) else _item_row(state, row, width)
        for row in rows[first : first + height]
    ] or [Text("  Nothing needs review.", "green")]


def detail(state: ReviewState, width: int, height: int) -> list[Text]:
    """Return `height` lines about the selection and a ruler, clamping the state's scroll to what there is."""
    if state.item:
        lines = _describe_item(state.item, state.focus, width)
    else:
        lines = [
            Text("  No notes yet." if state.browsing else "  Press b to read through the shelves.", "dim")
        ]
    state.scroll = max(0, min(state.scroll, len(lines) - height))
    visible = lines[state.scroll : state.scroll + height]
    below = len(lines) - height - state.scroll
    more = f"{count(below, 'more line')}: press ]" if below > 0 else ""
    return [*visible, *[Text()] * (height - len(visible)), ruler(width, more)]


def message(state: ReviewState, width: int) -> list[Text]:
    return _wrap(Text(one_line(state.message), state.message_style), width, Text(" "))[:MAX_MESSAGE_LINES]


def available_keys(state: ReviewState) -> dict[str, str]:
    """Return the keys to offer for the selection, each with its label."""
    keys = {}
    if isinstance(state.focus, SkillFile):
        keys = {"k": "keep", "e": "edit", "f": "remove"}
    elif isinstance(state.focus, Statement):
        keys = {"+": "note", "r": "rule", "e": "edit as a note", "f": "dismiss"}
    elif state.focus and state.focus.note.kind == TURN:
        keys = {"k": "keep", "f": "forget", "w": "sessions"}
    elif state.focus:
        keys = {"k": "leave", "+": "shelve"} if state.focus.note.state == ARCHIVED else {"k": "keep"}
        keys |= _NOTE_KEYS
    if state.item and state.item.others:
        keys["o"] = "other note"
    keys |= {"u": "undo", "↓↑": "move"}
    if state.browsing and len(state.team) > 1:
        keys["←→"] = "agent"
    return keys | {"b": "queue" if state.browsing else "shelves", "?": "help", "q": "quit"}


def legend(keys: Mapping[str, str], width: int) -> list[Text]:
    lines = [Text()]
    for key, label in keys.items():
        if lines[-1].cell_len + len(key + label) + 2 > width:
            lines.append(Text())
        lines[-1].append(f" {key}", "bold cyan").append(f" {label} ")
    return lines


def ruler(width: int, label: str = "") -> Text:
    return Text((f"─ {label} " if label else "").ljust(width, "─"), "dim")


def help_page() -> list[Text]:
    return [Text.assemble((f"  {keys:5}", "bold cyan"), meaning) for keys, meaning in _HELP.items()]


def sessions_page(entry: ListedNote, sessions: list[SessionSummary]) -> list[Text]:
    """Return the page that lists the sessions that were told a note."""
    lines = [Text(one_line(f"Sessions that were told {entry.note.key} (times in UTC):"), "bold")]
    if sessions:
        lines.append(Text("`nafuda sessions ID` shows all that one was told.", "dim"))
    else:
        lines.append(Text("None on record."))
    for session in sessions:
        started = output.format_minute(session.started_at)
        lines.append(Text(one_line(f"{session.id[:8]} {started} {session.agent} {session.asked}")))
    return [Text.assemble("  ", line) for line in lines]


def _item_row(state: ReviewState, item: ReviewItem, width: int) -> Text:
    label, color = _REASON_STYLES[item.reasons[0].kind] if item.reasons else ("", "")
    subject, is_selected = item.subject, item is state.item
    key, text = ("", subject.name) if isinstance(subject, SkillFile) else (subject.note.key, subject.text)
    where = one_line(key if state.browsing else subject.place.removesuffix(" facts"))
    where = set_cell_size(where, 13) + "…" if cell_len(where) > 14 else set_cell_size(where, 14)
    row = Text.assemble(
        ("› " if is_selected else "  ", "bold cyan"),
        (f"{label:10}", color),
        (f"{where} ", "" if is_selected else "dim"),
        (one_line(text[: 2 * width]), "bold" if is_selected else ""),
    )
    row.truncate(width - 1, overflow="ellipsis")
    return row


def _shelf_row(shelf: ShelfView, width: int) -> Text:
    figures = Text(f"{shelf.bytes:,} of {shelf.ceiling:,} bytes ", "dim")
    usage = Text.assemble(figures, tables.usage_bar(shelf.bytes, shelf.ceiling, width=10))
    return _justify(Text(f" {one_line(shelf.place)}", "bold"), usage, width)


def _describe_item(item: ReviewItem, focus: Subject | None, width: int) -> list[Text]:
    """Return the reasons and the quotations, then each text involved. A bar marks the one that the keys act on."""
    lines: list[Text] = []
    for text, kind in {reason.text: reason.kind for reason in item.reasons}.items():
        lines += _wrap(Text(one_line(text), _REASON_STYLES[kind][1]), width, Text(" "))
    for quote in item.quotes:
        lines += _wrap(
            Text.assemble((clock.day(quote.at), "dim"), "  ", one_line(quote.text)), width, Text("   ")
        )
    for subject in (item.subject, *item.others):
        margin = Text(" ▌ ", "cyan") if subject == focus else Text("   ")
        body = Text(printable(subject.text).expandtabs(4))
        if item.others:
            _highlight_differences(body, (item.others[0] if subject == item.subject else item.subject).text)
        if lines:
            lines.append(Text())
        lines += _wrap(Text(_caption(subject), "dim"), width, margin) + _wrap(body, width, margin)
    for reason in item.reasons:
        if reason.rule:
            lines += [Text(), Text("   the rule", "dim")]
            lines += _wrap(Text(one_line(reason.rule)), width, Text("   "))
    return lines


def _caption(subject: Subject) -> str:
    if isinstance(subject, SkillFile):
        return one_line(subject.path)
    if isinstance(subject, Statement):
        return f"as a note or a rule, for {subject.agent or 'every agent'}"
    note = subject.note
    facts = [subject.place, note.key, f"by {note.written_by}", clock.day(note.created_at)]
    if subject.withheld_from:
        facts.append(f"overridden for {', '.join(subject.withheld_from)}")
    if note.about:
        facts.append(f"about {note.about}")
    if note.expires_at:
        facts.append(f"until {clock.day(note.expires_at)}")
    facts += [f"cites {citation}" for citation in note.citations]
    return one_line(" · ".join(facts))


def _highlight_differences(body: Text, other: str) -> None:
    other_words = set(_WORD.findall(other.lower()))
    for word in _WORD.finditer(body.plain):
        if word[0].lower() not in other_words:
            body.stylize("bold", *word.span())


def _justify(left: Text, right: Text, width: int) -> Text:
    return Text.assemble(left, " " * max(2, width - 1 - left.cell_len - right.cell_len), right)


def _wrap(text: Text, width: int, margin: Text) -> list[Text]:
    lines = text.wrap(_CONSOLE, width - margin.cell_len - 1, overflow="fold")
    return [Text.assemble(margin, line) for line in lines]
