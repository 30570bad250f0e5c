"""The state of a review: the queue or an agent's shelves, the selection, and the actions taken so far."""

from nafuda.agents import operations as agents
from nafuda.backend.base import Backend
from nafuda.review import workflows as review
from nafuda.review.items import ActionResult, ListedNote, ReviewItem, ShelfView, Subject


class ReviewState:
    """All that the screen shows, apart from a prompt or a page. It knows nothing of the terminal."""

    def __init__(self, backend: Backend) -> None:
        self.backend = backend
        self.team = [agent.name for agent in agents.team(backend)]
        self.browsing: str | None = None  # the agent whose shelves are open; None for the queue
        self.shelves: list[ShelfView] = []
        self.items: list[ReviewItem] = []
        self.position = 0  # of the selected item
        self.side = 0  # which of that item's notes the keys act on
        self.scroll = 0  # of its detail, in lines
        self.message, self.message_style = "", ""
        self.merge_mark: ListedNote | None = None  # the first note of a merge, while the second is chosen
        self.undo_stack: list[tuple[ActionResult, str | None]] = []  # with the note that was selected
        self.reload()

    @property
    def item(self) -> ReviewItem | None:
        return self.items[self.position] if self.items else None

    @property
    def focus(self) -> Subject | None:
        """What the keys act on."""
        return [self.item.subject, *self.item.others][self.side] if self.item else None

    @property
    def selected_id(self) -> str | None:
        return self.item.entry.note.id if self.item and self.item.entry else None

    def reload(self, note_id: str | None = None) -> None:
        """Read the store again, and select the note with this id or else keep the position."""
        if self.browsing is None:
            self.items = review.queue(self.backend)
        else:
            self.shelves = review.shelves(self.backend, agent=self.browsing)
            self.items = [item for shelf in self.shelves for item in shelf.items]
        ids = [item.entry.note.id if item.entry else "" for item in self.items]
        self.select(ids.index(note_id) if note_id in ids else self.position)

    def select(self, position: int) -> None:
        self.position = max(0, min(position, len(self.items) - 1))
        self.side = self.scroll = 0

    def move_by(self, steps: int) -> None:
        self.select(self.position + steps)

    def scroll_by(self, lines: int) -> None:
        self.scroll = max(0, self.scroll + lines)

    def switch_side(self) -> None:
        if self.item:
            self.side = (self.side + 1) % (1 + len(self.item.others))

    def toggle_shelves(self) -> None:
        """Go from the queue to the shelves of the focused note's agent, or back."""
        if self.browsing:
            self._open(None)
        elif self.team:
            owner = self.focus.agent if self.focus else None
            self._open(owner or (self.backend.hints.chosen or self.team[0]).lower())

    def switch_agent(self, step: int) -> None:
        if self.browsing in self.team:
            self._open(self.team[(self.team.index(self.browsing) + step) % len(self.team)])

    def set_message(self, text: str = "", style: str = "") -> None:
        self.message, self.message_style = text, style

    def record(self, result: ActionResult) -> None:
        """Report an action, remember it for undo, and show its effect."""
        self.undo_stack.append((result, self.selected_id))
        self.set_message(result.summary, "green")
        self.reload()

    def _open(self, agent: str | None) -> None:
        self.browsing, self.position = agent, 0
        if not self.merge_mark:
            self.set_message()
        self.reload()
