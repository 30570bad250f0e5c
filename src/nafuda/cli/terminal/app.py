"""The full-screen application: its layout, its key bindings, and the dialog in progress."""

import asyncio
import signal
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial

from prompt_toolkit import Application
from prompt_toolkit.buffer import Buffer
from prompt_toolkit.document import Document
from prompt_toolkit.filters import Condition
from prompt_toolkit.key_binding import KeyBindings, KeyPressEvent
from prompt_toolkit.key_binding.bindings import named_commands
from prompt_toolkit.keys import Keys
from prompt_toolkit.layout import ConditionalContainer, Dimension, HSplit, Layout, VSplit, Window
from prompt_toolkit.styles import Style
from rich.text import Text

from nafuda.backend.base import Backend
from nafuda.base.errors import Error
from nafuda.base.text import count, printable
from nafuda.cli.terminal import actions, drawing
from nafuda.cli.terminal.actions import ChoicePrompt, Dialog, Prompt, Suspend, TextPrompt
from nafuda.cli.terminal.controls import Keyboard, Pane, WrappedInput
from nafuda.cli.terminal.state import ReviewState
from nafuda.review import workflows as review
from nafuda.review.editing import restore_untouched
from nafuda.review.items import ListedNote, Subject
from nafuda.sessions import history

_Action = Callable[[ReviewState, Subject], Dialog | None]

_ESCAPE_SECONDS = 0.05  # the wait for the rest of a key's sequence, before an escape counts by itself
_SCROLL_LINES = 5

_NAVIGATION: dict[tuple[str, ...], Callable[[ReviewState], None]] = {
    ("down", "n", " "): lambda state: state.move_by(1),
    ("up", "p"): lambda state: state.move_by(-1),
    ("home",): lambda state: state.select(0),
    ("end",): lambda state: state.select(len(state.items) - 1),
    ("]", "pagedown"): lambda state: state.scroll_by(_SCROLL_LINES),
    ("[", "pageup"): lambda state: state.scroll_by(-_SCROLL_LINES),
    ("right",): lambda state: state.switch_agent(1),
    ("left",): lambda state: state.switch_agent(-1),
    ("o", "tab"): ReviewState.switch_side,
    ("b",): ReviewState.toggle_shelves,
}
_ACTIONS: dict[str, _Action] = {
    "k": actions.keep,
    "e": actions.edit,
    "E": partial(actions.edit, in_editor=True),
    "l": actions.set_lifetime,
    "a": actions.move,
    "m": actions.merge,
    "f": actions.forget,
    "s": actions.make_skill,
    "r": actions.make_rule,
    "R": actions.make_triggered_rule,
    "+": actions.restore,
    "escape": actions.cancel_merge,
}
# The keys of a text prompt, by their readline command.
_EDITING = {
    "backward-char": ("left", "c-b"),
    "forward-char": ("right", "c-f"),
    "beginning-of-line": ("home", "c-a"),
    "end-of-line": ("end", "c-e"),
    "backward-delete-char": ("backspace",),
    "delete-char": ("delete", "c-d"),
    "unix-word-rubout": ("c-w",),
    "unix-line-discard": ("c-u",),
    "kill-line": ("c-k",),
}


def run(backend: Backend) -> str:
    """Run the review until the person quits, and return a summary of it."""
    state = ReviewState(backend)
    _ReviewApp(state).run()
    left = len(review.queue(backend))
    waiting = f"{count(left, 'item')} left in the queue." if left else "Nothing needs review."
    return f"{count(len(state.undo_stack), 'action')} taken. {waiting}" if state.undo_stack else waiting


class _ReviewApp:
    """Shows the list, a page that covers it, or the list with a dialog's prompt below."""

    def __init__(self, state: ReviewState) -> None:
        self._state = state
        self._page: list[Text] | None = None
        self._dialog: Dialog | None = None
        self._prompt: Prompt | None = None
        self._input = Buffer(multiline=False)
        self._is_typing = Condition(lambda: isinstance(self._prompt, TextPrompt))
        self._app: Application[None] = Application(
            self._build_layout(),
            Style([("nbsp", "fg:default nounderline")]),
            key_bindings=self._build_key_bindings(),
            full_screen=True,
            input=Keyboard(),
        )
        self._app.ttimeoutlen = _ESCAPE_SECONDS

    def run(self) -> None:
        previous_handler = signal.signal(signal.SIGTERM, self._terminate)
        try:
            with suppress(EOFError):
                self._run_until_exit()
                while isinstance(self._prompt, Suspend):
                    self._answer("")
                    self._run_until_exit()
        finally:
            signal.signal(signal.SIGTERM, previous_handler)

    def _run_until_exit(self) -> None:
        def raise_errors() -> None:
            # By default, an exception in a key binding is printed and the application goes on.
            loop = asyncio.get_running_loop()
            loop.set_exception_handler(lambda _, context: self._abort(context.get("exception")))

        self._app.run(raise_errors, set_exception_handler=False, handle_sigint=False)

    def _terminate(self, number: int, _frame: object) -> None:
        if not self._app.loop:
            sys.exit(128 + number)
        self._app.loop.call_soon_threadsafe(self._abort, SystemExit(128 + number))

    def _abort(self, exception: BaseException | None) -> None:
        """Restore the terminal, and raise the exception from `run`."""
        if exception and self._app.is_running and not self._app.is_done:
            self._app.exit(exception=exception)

    # Layout

    def _build_layout(self) -> Layout:
        def footer(draw: Callable[[int], list[Text]]) -> Window:
            return Window(Pane(lambda width, _: draw(width)), dont_extend_height=True)

        text_input = Window(
            WrappedInput(self._input),
            height=lambda: Dimension(min=1, max=max(1, self._rows // 4)),
            dont_extend_height=True,
        )
        marker = Window(Pane(lambda *_: [Text(" > ", "cyan")]), width=3, dont_extend_height=True)
        rows = [
            Window(Pane(self._draw_body), height=Dimension(preferred=0)),  # takes what the others leave
            footer(self._draw_status),
            ConditionalContainer(VSplit([marker, text_input, Window(width=1, height=1)]), self._is_typing),
            footer(self._draw_legend),
        ]
        return Layout(HSplit(rows), focused_element=text_input)

    @property
    def _rows(self) -> int:
        return self._app.output.get_size().rows

    def _draw_body(self, width: int, height: int) -> list[Text]:
        state = self._state
        lines = drawing.header(state, width)
        if self._page:
            return lines + self._page
        list_height = max(1, (self._rows - 8) * 2 // (4 if state.browsing else 5))
        lines += [*drawing.item_list(state, width, list_height), drawing.ruler(width)]
        return lines + drawing.detail(state, width, max(0, height - len(lines) - 1))

    def _draw_status(self, width: int) -> list[Text]:
        if self._page:
            return []
        lines = drawing.message(self._state, width)
        if isinstance(self._prompt, ChoicePrompt | TextPrompt):
            lines.append(Text(f" {self._prompt.question}", "bold"))
        return lines

    def _draw_legend(self, width: int) -> list[Text]:
        if self._page:
            return [Text(" Any key goes back.", "dim")]
        if isinstance(self._prompt, TextPrompt):
            return drawing.legend({"enter": "done", "esc": "cancel", "ctrl-u": "clear"}, width)
        if isinstance(self._prompt, ChoicePrompt):
            return drawing.legend({**self._prompt.choices, "esc": "cancel"}, width)
        return drawing.legend(drawing.available_keys(self._state), width)

    # Keys

    def _build_key_bindings(self) -> KeyBindings:
        """Bind every key in every mode. Each binding is eager, so that none of the default ones applies."""
        bindings, state = KeyBindings(), self._state
        on_page = Condition(lambda: self._page is not None)
        choosing = Condition(lambda: isinstance(self._prompt, ChoicePrompt))
        on_list = Condition(lambda: self._page is None and self._prompt is None)

        def bind(keys: tuple[str, ...], mode: Condition, handler: Callable[[], object]) -> None:
            for key in keys:
                bindings.add(key, filter=mode, eager=True)(lambda _event: handler())

        bind((Keys.Any,), on_list, state.set_message)
        bind(("q", "c-c", "c-d"), on_list, lambda: self._app.exit())
        bind(("u",), on_list, self._undo)
        bind(("?",), on_list, lambda: self._show_page(drawing.help_page()))
        bind(("w",), on_list, self._show_sessions)
        for keys, navigate in _NAVIGATION.items():
            bind(keys, on_list, partial(navigate, state))
        for key, action in _ACTIONS.items():
            bind((key,), on_list, partial(self._start, action))

        bind((Keys.Any,), on_page, lambda: self._show_page(None))

        bind(("escape", "c-c", "q"), choosing, self._cancel)
        bindings.add(Keys.Any, filter=choosing, eager=True)(self._choose)

        bind(("escape", "c-c"), self._is_typing, self._cancel)
        bind(("enter", "c-j"), self._is_typing, self._submit_text)
        bindings.add(Keys.Any, filter=self._is_typing, eager=True)(self._insert)
        for command, keys in _EDITING.items():
            for key in keys:
                bindings.add(key, filter=self._is_typing, eager=True)(named_commands.get_by_name(command))
        return bindings

    def _insert(self, event: KeyPressEvent) -> None:
        key = event.key_sequence[0].key
        if key == Keys.BracketedPaste or not isinstance(key, Keys):  # pasted text, or a character
            self._input.insert_text(_to_input(event.data))

    def _submit_text(self) -> None:
        assert isinstance(self._prompt, TextPrompt)
        self._answer(restore_untouched(self._prompt.default, self._input.text, _to_input).strip())

    def _choose(self, event: KeyPressEvent) -> None:
        key = event.key_sequence[0].key
        if isinstance(self._prompt, ChoicePrompt) and key in self._prompt.choices:
            self._answer(key)

    def _show_page(self, lines: list[Text] | None) -> None:
        self._page = lines

    def _show_sessions(self) -> None:
        if isinstance(entry := self._state.focus, ListedNote):
            sessions = history.sessions_given_note(self._state.backend, entry.note.id, limit=self._rows)
            self._show_page(drawing.sessions_page(entry, sessions))

    # Actions and their dialogs

    def _undo(self) -> None:
        with self._report_errors():
            actions.undo(self._state)

    def _start(self, action: _Action) -> None:
        self._state.set_message()
        if subject := self._state.focus:
            with self._report_errors():
                if dialog := action(self._state, subject):
                    self._dialog = dialog
                    self._show_prompt(next(dialog, None))

    def _answer(self, answer: str) -> None:
        assert self._dialog
        self._prompt = None
        with self._report_errors(), suppress(StopIteration):
            self._show_prompt(self._dialog.send(answer))

    def _show_prompt(self, prompt: Prompt | None) -> None:
        self._prompt = prompt
        if isinstance(prompt, TextPrompt):
            self._input.reset(Document(_to_input(prompt.default)))
        elif isinstance(prompt, Suspend):
            self._app.exit()  # `run` resumes the dialog, and then starts the application again

    def _cancel(self) -> None:
        self._dialog = self._prompt = None
        self._state.set_message("Nothing was changed.", "dim")

    @contextmanager
    def _report_errors(self) -> Iterator[None]:
        try:
            yield
        except actions.Cancelled:
            self._cancel()
        except Error as error:
            self._state.set_message(str(error), "red")
            self._state.reload(self._state.selected_id)


def _to_input(text: str) -> str:
    """Return the text as one line with no control characters."""
    return printable(text).replace("\n", " ").replace("\t", " ")
