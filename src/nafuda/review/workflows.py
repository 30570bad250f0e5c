"""What the interfaces call for a review: the operations, joined to the skills and rules in the checkout.

`keep`, `edit` and `forget` take the ref of a note, a skill or a statement, and `restore` and `make_rule` that of a note
or a statement. The other operations that touch no file are re-exported.
"""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from nafuda.agents import approvals, layout
from nafuda.agents import operations as agents
from nafuda.agents.editing import edit_files
from nafuda.agents.rule_files import Trigger
from nafuda.backend.base import Backend
from nafuda.base.authors import HUMAN
from nafuda.base.errors import BadInput, Conflict, NotAllowed, NotFound
from nafuda.base.files import read_text, write_atomically
from nafuda.base.secrets import mask
from nafuda.base.text import size, storable
from nafuda.memory.writing import clean_text
from nafuda.review import operations as review
from nafuda.review.items import (
    SAID,
    SHARED_SKILLS,
    ActionResult,
    FileChange,
    ReviewItem,
    SkillFile,
    Statement,
)
from nafuda.review.operations import add, entry, key_holder, merge, move, set_lifetime, shelves, skip_undo
from nafuda.review.undo_log import cannot_undo
from nafuda.rules import workflows as rules
from nafuda.skills import files
from nafuda.skills.library import Library
from nafuda.skills.skill import AGENT, PROJECT

__all__ = [
    "accept_own_skill", "add", "edit", "entry", "find_statement", "forget", "keep", "key_holder", "make_rule",
    "make_skill", "merge", "move", "queue", "restore", "set_lifetime", "shelves", "skip_undo", "undo",
]  # fmt: skip

MAX_SKILL_BYTES = 1024 * 1024


def queue(backend: Backend, *, agent: str | None = None) -> list[ReviewItem]:
    """Return the queue, most urgent first. It covers every agent, unless `agent` or --agent names one."""
    approvals.confirm_person(backend)
    return review.queue(backend, _list_skills(backend), agent=agent)


def keep(backend: Backend, ref: str) -> ActionResult:
    """Take a note or a skill out of the queue until it changes, or a statement for good."""
    if statement := find_statement(backend, ref):
        return review.dismiss_statement(backend, statement)
    if skill := _find_skill(backend, ref):
        return review.record_skill_review(backend, skill, skill.text)
    return review.keep(backend, ref)


def restore(backend: Backend, ref: str, replacing: str | None = None) -> ActionResult:
    """Put a note on its shelf, or a statement as a new note."""
    if statement := find_statement(backend, ref):
        return review.statement_to_note(backend, statement, statement.text)
    return review.restore(backend, ref, replacing)


def edit(backend: Backend, ref: str, text: str, replacing: str | None = None) -> ActionResult:
    """Replace the text of a note, or of a skill's file. A statement becomes a note with this text."""
    if statement := find_statement(backend, ref):
        return review.statement_to_note(backend, statement, text)
    if not (skill := _find_skill(backend, ref)):
        return review.edit(backend, ref, text, replacing)
    if not text.strip() or size(text) > MAX_SKILL_BYTES:
        raise BadInput("A skill's file takes 1 byte to 1 MiB. Give its text; to remove it, use forget.")
    text = mask(storable(text).replace("\r\n", "\n").strip("\n") + "\n")[0]
    with _change_file(backend, skill.path, text):
        return review.record_skill_review(backend, skill, text)


def forget(backend: Backend, ref: str) -> ActionResult:
    """Forget a note or a turn, remove a skill's file, or dismiss a statement."""
    if statement := find_statement(backend, ref):
        return review.dismiss_statement(backend, statement)
    if not (skill := _find_skill(backend, ref)):
        return review.forget(backend, ref)
    with _change_file(backend, skill.path, None):
        return review.record_skill_review(backend, skill, None)


def make_rule(
    backend: Backend, ref: str, text: str | None = None, trigger: Trigger | None = None
) -> ActionResult:
    """Make the note or statement, or `text` in its place, a rule of its agent, or else of the project.

    Without a trigger, it is a line of the rules that every briefing has.
    """
    found = find_statement(backend, ref) or entry(backend, ref)
    body = clean_text(found.note.text if text is None else text)[0]
    if trigger:
        name = rules.unused_name(
            backend, body if isinstance(found, Statement) else found.note.key, found.agent
        )
        writing = rules.write(backend, name, found.agent, trigger, body)
    else:
        writing = rules.append(backend, found.agent, body)
    with writing as (path, approved):
        if isinstance(found, Statement):
            return review.statement_to_rule(backend, found, path, approved)
        return review.replace_with_rule(backend, ref, path, approved)


def make_skill(
    backend: Backend,
    ref: str,
    name: str,
    description: str,
    body: str | None = None,
    triggers: Sequence[str] = (),
) -> ActionResult:
    """Save the note, or `body` in its place, as a skill of its agent; a shared note as the project's."""
    found = entry(backend, ref)
    library = Library(backend.root, found.agent, [])
    saved = library.save(name, description, body or found.note.text, triggers, replace=False)
    try:
        return review.replace_with_skill(backend, ref, _read_skill(backend, found.agent, saved.path))
    except BaseException:
        _write_or_remove(Path(saved.path), None)
        raise


def accept_own_skill(backend: Backend, path: str) -> None:
    """Keep a skill that the caller has just written out of the queue, if the caller is a person."""
    if agents.whoami(backend).type == HUMAN:
        review.mark_skill_read(backend, _read_skill(backend, None, path))


def undo(backend: Backend, action: str | None = None) -> ActionResult:
    """Undo the action with this id, or the latest one."""
    result = review.undoable(backend, action)
    if not result.files:
        return review.undo(backend, result.id)
    (change,) = result.files
    path = change.path.removeprefix(layout.display_path(""))
    if layout.needs_approval(path):
        with edit_files(backend, {path: lambda text: _without_rule(text, path, change)}):
            return review.undo(backend, result.id)
    file = _resolve_settings_file(backend, change.path)
    if (read_text(file, MAX_SKILL_BYTES) if file.exists() else None) != change.after:
        raise cannot_undo(f"{change.path} has changed since")
    with _change_file(backend, change.path, change.before):
        return review.undo(backend, result.id)


def find_statement(backend: Backend, ref: str) -> Statement | None:
    """Return the statement that a ref names, or None if it is another kind of ref."""
    return review.find_statement(backend, ref) if ref.startswith(f"{SAID}@") else None


def _without_rule(text: str | None, path: str, change: FileChange) -> str | None:
    """Remove the rule that `change` added, keeping any other edits, which are waiting for approval."""
    if text is None or text == change.after:
        return text and change.before
    if layout.parse_rule_path(path):
        return text
    head, _, tail = text.rpartition((change.after or "").splitlines(keepends=True)[-1])
    return head + tail


def _list_skills(backend: Backend) -> list[SkillFile]:
    """Return the skills in agents' own folders, and the project's."""
    writers: dict[str, str | None] = {}
    for agent in agents.team(backend):
        folder = os.path.join(backend.root, layout.FOLDER, "agents", agent.name, "skills")
        writers |= dict.fromkeys(files.search([(folder, AGENT)]).files, agent.name)
    if shared := files.search([(os.path.join(backend.root, SHARED_SKILLS.rstrip("/")), PROJECT)]).files:
        editors = review.shared_skill_editors(backend)
        writers |= {path: editors.get(os.path.relpath(path, backend.root)) for path in shared}
    found = []
    for path, writer in writers.items():
        with suppress(BadInput):  # no agent can use it either; `nafuda skill check` says why
            found.append(_read_skill(backend, writer, path))
    return found


def _read_skill(backend: Backend, agent: str | None, path: str) -> SkillFile:
    name = os.path.basename(os.path.dirname(path))
    relative = os.path.relpath(path, backend.root)
    return SkillFile(agent, storable(name), storable(relative), storable(read_text(path, MAX_SKILL_BYTES)))


def _find_skill(backend: Backend, ref: str) -> SkillFile | None:
    """Return the skill that a ref names, or None if it is a note's ref."""
    if not ref.startswith(layout.FOLDER):
        return None
    approvals.confirm_person(backend)
    path = ref.rpartition("@")[0]
    skill = next((skill for skill in _list_skills(backend) if skill.path == path), None)
    if skill is None:
        raise NotFound(f"There is no skill at {path[:200]} any more. Look at the queue again.")
    if skill.ref != ref:
        raise Conflict(f"The skill {skill.name} has changed since it was shown. Look at it again.")
    return skill


def _resolve_settings_file(backend: Backend, path: str) -> Path:
    """Return the file at `path`, unless a symlink takes it out of the project's settings folder."""
    settings = Path(backend.root, layout.FOLDER).resolve()
    file = Path(backend.root, path)
    if not file.resolve().is_relative_to(settings):
        raise NotAllowed(
            f"{path} leads through a link, to a file that others may use. Change it where it is."
        )
    return file


@contextmanager
def _change_file(backend: Backend, path: str, text: str | None) -> Iterator[None]:
    """Write or remove the file, and restore it if the block fails."""
    file = _resolve_settings_file(backend, path)
    before = file.read_bytes() if file.exists() else None
    _write_or_remove(file, text)
    try:
        yield
    except BaseException:
        _write_or_remove(file, before)
        raise


def _write_or_remove(file: Path, content: str | bytes | None) -> None:
    if content is not None:
        write_atomically(file, content)
        return
    file.unlink(missing_ok=True)
    with suppress(OSError):  # a folder that is not empty
        file.parent.rmdir()
