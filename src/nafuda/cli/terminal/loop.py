"""Which key does what."""

from rich.text import Text

from nafuda.backend.base import Backend
from nafuda.base.errors import BadInput, Error
from nafuda.base.text import count, one_line
from nafuda.cli.terminal import dialogs, drawing
from nafuda.cli.terminal.desk import Cancelled, Desk
from nafuda.cli.terminal.screen import Screen
from nafuda.review import workflows as review_workflows
from nafuda.review.items import Done, Entry, SkillFile
from nafuda.sessions import history

_QUIT = ("q", "ctrl-c", "ctrl-d")
_STEPS = {"down": 1, "n": 1, " ": 1, "up": -1, "p": -1, "home": -(10**9), "end": 10**9}
_SCROLLS = {"]": 5, "page down": 5, "[": -5, "page up": -5}
_DIALOGS = {"l": dialogs.lifetime, "a": dialogs.move, "s": dialogs.skill, "r": dialogs.rule}


class Review:
    def __init__(self, backend: Backend) -> None:
        self._backend, self._desk = backend, Desk(backend, Screen())
        self._taken: list[tuple[Done, str | None]] = []  # each action, and the id of the note that was chosen
        self._to_merge: Entry | None = None

    def run(self) -> str:
        """Gives the words to leave behind."""
        desk = self._desk
        with desk.screen:
            while True:
                try:
                    desk.paint()
                    if (key := desk.screen.key().name) in _QUIT:
                        break
                    self._press(key)
                except EOFError:
                    break
        left = len(review_workflows.queue(self._backend))
        waiting = f"{count(left, 'item')} left in the queue." if left else "Nothing needs review."
        return f"{count(len(self._taken), 'action')} taken. {waiting}" if self._taken else waiting

    def _press(self, key: str) -> None:
        desk = self._desk
        if key == "resize" or self._look_around(key):
            return
        desk.message = "", ""
        try:
            if key == "u":
                self._undo()
            elif desk.focus and (done := self._act(key, desk.focus)):
                self._after(done, key)
        except Cancelled:
            desk.message = "Nothing was changed.", "dim"
        except Error as error:
            desk.message = dialogs.explained(error), "red"
            desk.load(self._chosen_id())

    def _look_around(self, key: str) -> bool:
        """Whether it was a key that changes nothing in the store."""
        desk = self._desk
        if key in _STEPS:
            desk.choose(desk.at + _STEPS[key])
        elif key in _SCROLLS:
            desk.scroll += _SCROLLS[key]
        elif key in ("o", "tab") and desk.item:
            desk.side = (desk.side + 1) % (1 + len(desk.item.others))
        elif key == "b" and desk.team:
            owner = desk.focus.agent if desk.focus else None
            self._open(
                None if desk.browsing else owner or (self._backend.hints.chosen or desk.team[0]).lower()
            )
        elif key in ("left", "right") and desk.browsing in desk.team:
            step = 1 if key == "right" else -1
            self._open(desk.team[(desk.team.index(desk.browsing) + step) % len(desk.team)])
        elif key == "?":
            desk.page(drawing.help_page())
        elif key == "w" and isinstance(desk.focus, Entry):
            self._show_readers(desk.focus)
        else:
            return False
        return True

    def _act(self, key: str, subject: Entry | SkillFile) -> Done | None:
        desk = self._desk
        if key == "escape":
            self._to_merge = None
        elif key == "k":
            return review_workflows.keep(self._backend, subject.ref)
        elif key == "f":
            return review_workflows.forget(self._backend, subject.ref)
        elif key in ("e", "E"):
            return dialogs.edit(desk, subject, in_editor=key == "E")
        elif key in (*_DIALOGS, "m", "+") and isinstance(subject, SkillFile):
            raise BadInput("That key is for notes. A skill can be kept, edited or removed.")
        elif isinstance(subject, Entry):
            if key == "m":
                return self._merge(subject)
            if key == "+":
                return review_workflows.restore(self._backend, subject.ref)
            if key in _DIALOGS:
                return _DIALOGS[key](desk, subject)
        return None

    def _merge(self, entry: Entry) -> Done | None:
        desk, marked, self._to_merge = self._desk, self._to_merge, None
        if marked and marked.note.id != entry.note.id:
            return dialogs.merge(desk, marked, entry)
        if desk.item and desk.item.entry and desk.item.others:
            return dialogs.merge(desk, entry, desk.item.entry if desk.side else desk.item.others[0])
        self._to_merge = entry
        desk.message = (
            f"Go to the note to merge {entry.note.key} with, and press m again. Esc gives up.",
            "cyan",
        )
        return None

    def _after(self, done: Done, key: str) -> None:
        desk = self._desk
        self._taken.append((done, self._chosen_id()))
        desk.message = done.summary, "green"
        desk.load()
        if desk.browsing and key == "k":
            desk.choose(desk.at + 1)

    def _undo(self) -> None:
        if not self._taken:
            raise BadInput(
                "There is nothing of this sitting to undo. `nafuda review --undo` goes further back."
            )
        done, chosen = self._taken.pop()
        self._desk.message = review_workflows.undo(self._backend, done.id).summary, "green"
        self._desk.load(chosen)

    def _open(self, agent: str | None) -> None:
        desk = self._desk
        desk.browsing, desk.at = agent, 0
        desk.message = desk.message if self._to_merge else ("", "")
        desk.load()

    def _show_readers(self, entry: Entry) -> None:
        found = history.sessions_given_note(self._backend, entry.note.id, limit=self._desk.screen.size[1])
        rows = [
            f"{each.id[:8]}  {each.started_at[:16].replace('T', ' ')}  {each.agent}  {each.asked}"
            for each in found
        ]
        heading = Text(one_line(f"Sessions that were told {entry.note.key}:"), "bold")
        lines = [heading, *(Text(one_line(row)) for row in rows or ["None on record."])]
        if rows:
            lines.insert(1, Text("`nafuda sessions ID` shows all that one was told.", "dim"))
        self._desk.page([Text.assemble("  ", line) for line in lines])

    def _chosen_id(self) -> str | None:
        item = self._desk.item
        return item.entry.note.id if item and item.entry else None
