"""Putting a transcript's steps together into turns, with the texts that the hooks would have stored."""

import os
import re
from collections.abc import Iterable, Iterator

from nafuda.base.authors import AGENT, HUMAN, UNKNOWN
from nafuda.base.text import storable
from nafuda.clients import prompts
from nafuda.git import project_keys
from nafuda.memory.turns import MAX_ANSWER_CHARS, MAX_FILES, MAX_PROMPT_CHARS, clean
from nafuda.store.notes import text_digest
from nafuda.transfer.formats.transcript.steps import (
    MAX_PATH_CHARACTERS,
    Answer,
    Damage,
    Edit,
    End,
    Origin,
    Prompt,
    Step,
    Summary,
    Unknown,
)
from nafuda.transfer.records import Skipped, TurnEntry

_SLASH_COMMAND = re.compile(r"/[\w:-]+(\s|$)")
_MAX_EARLIER_ANSWERS = 50


class _OpenTurn:
    """A turn whose steps are still being read."""

    def __init__(self, entry: TurnEntry) -> None:
        self.entry = entry
        self.answer = Answer(entry.created_at)  # the model's latest step
        self.earlier_answers: list[str] = []
        self.files: dict[str, None] = {}
        self.summaries: list[TurnEntry] = []  # of compactions within it, which may draw on it
        # What has come since the model's latest step.
        self.is_damaged = False
        self.has_unknown_record = False

    def is_over_before(self, step: Answer) -> bool:
        """Whether the step is a second final answer, and what came between the two may have been its prompt."""
        is_other_text = bool(step.text) and not step.text.startswith(self.answer.text)
        return self.answer.is_final and self.has_unknown_record and is_other_text


class Assembler:
    """Makes the turns of one transcript, for the project at `root`."""

    def __init__(self, client: str, root: str) -> None:
        self._client, self._root = client, root
        self._origin = Origin("", "")
        self._first_folder = ""
        self._turn: _OpenTurn | None = None
        self._has_copies = False
        self._reported: set[str] = set()

    def assemble(self, steps: Iterable[Step]) -> Iterator[TurnEntry | Skipped]:
        """Yield each whole turn and summary, and what was left out."""
        for step in steps:
            yield from self._add(step)
        if self._turn and self._turn.answer.is_final:
            yield from self._close("")
        elif turn := self._turn:
            yield from map(_check_complete, turn.summaries)
            if turn.entry.prompt and not _SLASH_COMMAND.match(turn.entry.prompt):
                yield Skipped(turn.entry.where, "a turn that is not finished; import again when it is")

    def _add(self, step: Step) -> Iterator[TurnEntry | Skipped]:
        turn = self._turn
        match step:
            case Origin():
                self._origin, self._first_folder = step, self._first_folder or step.folder
                self._has_copies |= step.is_copy
            case Prompt():
                yield from self._begin(step)
            case Answer() if turn and turn.is_over_before(step):
                yield from self._close("")
            case Answer() if turn:
                if turn.answer.text and turn.answer.text != step.text:
                    turn.earlier_answers.append(text_digest(turn.answer.text))
                turn.answer, turn.is_damaged, turn.has_unknown_record = step, False, False
                turn.entry = self._with_origin(turn.entry)
            case Edit() if turn:
                turn.files.update(dict.fromkeys(filter(None, map(self._project_path, step.paths))))
            case End():
                yield from self._close(step.at)
            case Summary() if text := clean(prompts.summary_text(step.text), MAX_ANSWER_CHARS):
                entry = TurnEntry("", step.at, step.where, answer=text, speaker_type=AGENT, is_summary=True)
                # Copies are imported last, and a summary must come after what it draws on.
                entry = self._with_origin(entry).replace(is_copy=self._has_copies)
                if turn:
                    turn.summaries.append(entry)
                else:
                    yield _check_complete(entry)
            case Damage():
                yield Skipped(step.where, step.why)
                # Or the answer to a lost prompt would be taken for this one's.
                if turn and turn.answer.is_final:
                    yield from self._close("")
                elif turn:
                    turn.is_damaged = True
            case Unknown():
                yield from self._add(Skipped(step.where, step.why))
                # An answer may only seem final, so a record with no words waits for what the model does next.
                if turn and turn.answer.is_final and step.has_words:
                    yield from self._close("")
                elif turn:
                    turn.has_unknown_record = True
            case Skipped() if step.why not in self._reported:
                self._reported.add(step.why)
                yield step

    def _begin(self, prompt: Prompt) -> Iterator[TurnEntry | Skipped]:
        """Open a turn. A prompt that nobody typed goes on with the turn in progress, if there is one."""
        woken = prompts.split_woken(prompt.text)
        text = clean(woken[1] if woken else prompts.typed_text(prompt.text), MAX_PROMPT_CHARS)
        if text or not self._turn or self._turn.answer.is_final:
            yield from self._close(prompt.at)
            speaker = UNKNOWN if woken else HUMAN if text else AGENT
            entry = TurnEntry(
                "", prompt.at, prompt.where, prompt=text, speaker_type=speaker, is_woken=bool(woken)
            )
            self._turn = _OpenTurn(self._with_origin(entry))

    def _close(self, at: str) -> Iterator[TurnEntry | Skipped]:
        """Yield the open turn, if anything was said in it. One that was interrupted has no answer."""
        turn, self._turn = self._turn, None
        if not turn:
            return
        entry, answer = turn.entry, clean(turn.answer.text, MAX_ANSWER_CHARS)
        if turn.is_damaged:
            yield Skipped(entry.where, "a turn whose end is damaged")
        elif answer or (entry.prompt and not _SLASH_COMMAND.match(entry.prompt)):
            yield _check_complete(
                entry.replace(
                    answer=answer,
                    answered_at=(answer and turn.answer.at) or at or None,
                    files=tuple(turn.files)[:MAX_FILES],
                    earlier_answers=tuple(turn.earlier_answers[-_MAX_EARLIER_ANSWERS:]),
                )
            )
        yield from map(_check_complete, turn.summaries)

    def _with_origin(self, entry: TurnEntry) -> TurnEntry:
        session, branch, is_copy = self._origin.session, self._origin.branch or None, self._origin.is_copy
        return entry.replace(session=session, client=self._client, branch=branch, is_copy=is_copy)

    def _project_path(self, path: str) -> str | None:
        """Return an edited file's path from the project's root, which may have been elsewhere at the time."""
        if not 0 < len(path) <= MAX_PATH_CHARACTERS:
            return None
        folder = self._origin.folder if os.path.isabs(self._origin.folder) else ""
        path = os.path.normpath(os.path.join(folder, storable(path)))
        within = project_keys.path_within(self._root, path) if os.path.isabs(path) else path
        if not within and self._first_folder and path.startswith(f"{self._first_folder}/"):
            return path.removeprefix(f"{self._first_folder}/")
        return within


def _check_complete(entry: TurnEntry) -> TurnEntry | Skipped:
    is_complete = entry.session and entry.created_at
    return entry if is_complete else Skipped(entry.where, "a turn with no session or no time")
