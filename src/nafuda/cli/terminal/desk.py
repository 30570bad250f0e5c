"""What is in front of the person: the queue or an agent's shelves, the chosen item, and any question."""

from collections.abc import Sequence

from rich.text import Text

from nafuda.agents import operations as agents
from nafuda.backend.base import Backend
from nafuda.base.text import count
from nafuda.cli.terminal import drawing
from nafuda.cli.terminal.field import Field
from nafuda.cli.terminal.screen import Screen
from nafuda.review import workflows as review_workflows
from nafuda.review.items import Entry, Item, ShelfView, SkillFile
from nafuda.store.notes import ARCHIVED

_ON_A_NOTE = (
    ("k", "keep"), ("e", "edit"), ("l", "lifetime"), ("a", "address"), ("m", "merge"), ("f", "forget"),
    ("s", "skill"), ("r", "rule"),
)  # fmt: skip
_ON_A_SKILL = (("k", "keep"), ("e", "edit"), ("f", "remove"))


class Cancelled(Exception):
    """The person backed out of a question."""


class Desk:
    def __init__(self, backend: Backend, screen: Screen) -> None:
        self.backend, self.screen = backend, screen
        self.team = [agent.name for agent in agents.team(backend)]
        self.browsing: str | None = None  # the agent whose shelves are open; None for the queue
        self.shelves: list[ShelfView] = []
        self.items: list[Item] = []
        self.at = self.side = self.scroll = 0
        self.message = ("", "")  # its text and its style
        self.load()

    @property
    def item(self) -> Item | None:
        return self.items[self.at] if self.items else None

    @property
    def focus(self) -> Entry | SkillFile | None:
        return [self.item.subject, *self.item.others][self.side] if self.item else None

    def load(self, find: str | None = None) -> None:
        """Read the store again. The choice goes to the note with the id `find`, or stays in its place."""
        if self.browsing is None:
            self.items = review_workflows.queue(self.backend)
        else:
            self.shelves = review_workflows.shelves(self.backend, agent=self.browsing)
            self.items = [item for shelf in self.shelves for item in shelf.items]
        ids = [item.entry.note.id if item.entry else "" for item in self.items]
        self.choose(ids.index(find) if find in ids else self.at)

    def choose(self, at: int) -> None:
        self.at, self.side, self.scroll = max(0, min(at, len(self.items) - 1)), 0, 0

    def paint(self) -> None:
        self._paint(drawing.legend(self._keys(), self.screen.size[0]))

    def page(self, lines: list[Text]) -> None:
        """Show the lines in place of the list, until a key is pressed."""
        while True:
            width, height = self.screen.size
            top = [self._title(width), drawing.ruler(width), *lines][: height - 1]
            self.screen.paint([*top, *[Text()] * (height - len(top) - 1), Text(" Any key goes back.", "dim")])
            if self.screen.key().name != "resize":
                return

    def pick(self, question: str, choices: Sequence[tuple[str, str]]) -> str:
        """One of the keys."""
        while True:
            keys = drawing.legend([*choices, ("esc", "cancel")], self.screen.size[0])
            self._paint([Text(f" {question}", "bold"), *keys])
            if (name := self.screen.key().name) in dict(choices):
                return name
            if name in ("escape", "ctrl-c", "q"):
                raise Cancelled

    def ask(self, question: str, text: str = "") -> str:
        field = Field(text)
        while True:
            width, height = self.screen.size
            if not self.screen.keys_wait:
                rows, (row, column) = field.rows(width - 4, max(1, height // 4))
                typed = [
                    Text.assemble((" > " if at == 0 else "   ", "cyan"), each) for at, each in enumerate(rows)
                ]
                keys = drawing.legend([("enter", "done"), ("esc", "cancel"), ("ctrl-u", "clear")], width)
                foot = [Text(f" {question}", "bold"), *typed, *keys]
                self._paint(foot, (height - len(foot) + 1 + row, column + 3))
            key = self.screen.key()
            if key.name == "enter":
                return field.text.strip()
            if key.name in ("escape", "ctrl-c"):
                raise Cancelled
            field.press(key)

    def _paint(self, foot: list[Text], cursor: tuple[int, int] | None = None) -> None:
        width, height = self.screen.size
        foot = [*drawing.message(self.screen.console, *self.message, width), *foot]
        listing = self._listing(width, max(1, (height - 8) * 2 // (4 if self.browsing else 5)))
        top = [self._title(width), drawing.ruler(width), *listing, drawing.ruler(width)]
        room = max(0, height - len(top) - len(foot) - 1)
        detail = self._detail(width)
        self.scroll = max(0, min(self.scroll, len(detail) - room))
        below = len(detail) - room - self.scroll
        more = f"{count(below, 'more line')}: press ]" if below > 0 else ""
        body = [*top, *[*detail[self.scroll :], *[Text()] * room][:room], drawing.ruler(width, more)]
        self.screen.paint([*body[: max(0, height - len(foot))], *foot][-height:], cursor)

    def _title(self, width: int) -> Text:
        whose = self.backend.hints.chosen
        view = (
            f"the shelves of {self.browsing}"
            if self.browsing
            else f"the queue{f' of {whose}' if whose else ''}"
        )
        place = Text(f"{self.at + 1} of {len(self.items)}" if self.items else "", "dim")
        return drawing.spread(Text.assemble((" nafuda review", "bold"), f"  {view}"), place, width - 1)

    def _listing(self, width: int, height: int) -> list[Text]:
        rows: list[ShelfView | Item] = [*self.items]
        if self.browsing:
            rows = []
            for shelf in self.shelves:
                rows += [shelf, *shelf.items]
        chosen = next((at for at, each in enumerate(rows) if each is self.item), 0)
        first = max(0, min(chosen - height // 2, len(rows) - height))
        return [
            drawing.shelf_heading(each, width)
            if isinstance(each, ShelfView)
            else drawing.row(each, width, chosen=each is self.item, placed=not self.browsing)
            for each in rows[first : first + height]
        ] or [Text("  Nothing needs review.", "green")]

    def _detail(self, width: int) -> list[Text]:
        if self.item and self.focus:
            return drawing.detail(self.screen.console, self.item, self.focus, width)
        return [Text("  No notes yet." if self.browsing else "  Press b to read through the shelves.", "dim")]

    def _keys(self) -> list[tuple[str, str]]:
        focus = self.focus
        keys = [*(_ON_A_NOTE if isinstance(focus, Entry) else _ON_A_SKILL if focus else ())]
        if isinstance(focus, Entry) and focus.note.state == ARCHIVED:
            keys[:1] = [("k", "leave"), ("+", "shelve")]
        keys += [("o", "other note")] if self.item and self.item.others else []
        keys += [("u", "undo"), ("↓↑", "move")]
        keys += [("←→", "agent")] if self.browsing and len(self.team) > 1 else []
        return [*keys, ("b", "queue" if self.browsing else "shelves"), ("?", "help"), ("q", "quit")]
