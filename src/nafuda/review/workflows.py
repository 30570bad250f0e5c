"""A review, for every door: the operations, joined to the skills and rules in the caller's checkout."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from nafuda.agents import approvals, layout
from nafuda.agents import operations as agents
from nafuda.agents.editing import edit_files
from nafuda.backend.base import Backend
from nafuda.base.authors import HUMAN
from nafuda.base.errors import BadInput, Conflict, NotAllowed, NotFound
from nafuda.base.files import read_text, write_atomically
from nafuda.base.secrets import mask
from nafuda.base.text import one_line, size, storable
from nafuda.memory.writing import clean_text
from nafuda.review import operations as review
from nafuda.review.items import SHARED_SKILLS, Done, FileChange, Item, SkillFile
from nafuda.review.operations import entry, merge, move, restore, set_lifetime, shelves
from nafuda.review.undoing import cannot_undo
from nafuda.skills import files
from nafuda.skills.library import Library
from nafuda.skills.skill import AGENT, PROJECT

__all__ = [
    "edit", "entry", "forget", "keep", "make_rule", "make_skill", "merge", "move", "queue", "restore",
    "set_lifetime", "shelves", "skill_written", "undo",
]  # fmt: skip

_LARGEST_SKILL = 1024 * 1024


def queue(backend: Backend, *, agent: str | None = None) -> list[Item]:
    """Best first. It covers the whole fleet, unless `agent` or --agent names one."""
    approvals.confirm_person(backend)
    return review.queue(backend, _skills(backend), agent=agent)


def keep(backend: Backend, ref: str) -> Done:
    if skill := _skill(backend, ref):
        return review.skill_reviewed(backend, skill, skill.text)
    return review.keep(backend, ref)


def edit(backend: Backend, ref: str, text: str) -> Done:
    if not (skill := _skill(backend, ref)):
        return review.edit(backend, ref, text)
    if not text.strip() or size(text) > _LARGEST_SKILL:
        raise BadInput("A skill's file takes 1 byte to 1 MiB. Give its text; to remove it, use forget.")
    text = mask(storable(text).replace("\r\n", "\n").strip("\n") + "\n")[0]
    with _changing(backend, skill.path, text):
        return review.skill_reviewed(backend, skill, text)


def forget(backend: Backend, ref: str) -> Done:
    if not (skill := _skill(backend, ref)):
        return review.forget(backend, ref)
    with _changing(backend, skill.path, None):
        return review.skill_reviewed(backend, skill, None)


def make_rule(backend: Backend, ref: str, text: str | None = None) -> Done:
    """Add the note, or `text` in its place, to its agent's rules; a shared note to the project's."""
    found = entry(backend, ref)
    path = layout.rules_path(found.agent) if found.agent else layout.RULES
    line = f"- {one_line(clean_text(found.note.text if text is None else text)[0])}\n"

    def add(rules: str | None) -> str:
        return f"{rules}\n{line}" if rules and not rules.endswith("\n") else (rules or "") + line

    with edit_files(backend, {path: add}) as changes:
        return review.became_rule(backend, ref, path, changes[path] or "")


def make_skill(
    backend: Backend,
    ref: str,
    name: str,
    description: str,
    body: str | None = None,
    triggers: Sequence[str] = (),
) -> Done:
    """Save the note, or `body` in its place, as a skill of its agent; a shared note as the project's."""
    found = entry(backend, ref)
    library = Library(backend.root, found.agent, [])
    saved = library.save(name, description, body or found.note.text, triggers, replace=False)
    try:
        return review.became_skill(backend, ref, _read_skill(backend, found.agent, saved.path))
    except BaseException:
        _put(Path(saved.path), None)
        raise


def skill_written(backend: Backend, path: str) -> None:
    """The caller has just written this skill. A person's needs no review."""
    if agents.whoami(backend).type == HUMAN:
        review.skill_written(backend, _read_skill(backend, None, path))


def undo(backend: Backend, action: str | None = None) -> Done:
    """Take back the action with this id, or the latest one."""
    done = review.undoable(backend, action)
    if not done.files:
        return review.undo(backend, done.id)
    (change,) = done.files
    path = change.path.removeprefix(layout.display_path(""))
    if layout.needs_approval(path):
        with edit_files(backend, {path: lambda rules: _without_rule(rules, change)}):
            return review.undo(backend, done.id)
    file = _inside(backend, change.path)
    if (read_text(file, _LARGEST_SKILL) if file.exists() else None) != change.after:
        raise cannot_undo(f"{change.path} has changed since")
    with _changing(backend, change.path, change.before):
        return review.undo(backend, done.id)


def _without_rule(rules: str | None, change: FileChange) -> str | None:
    """A checkout's file may hold other changes, which are waiting for approval and must stay."""
    if rules is None or rules == change.after:
        return rules and change.before
    head, _, tail = rules.rpartition((change.after or "").splitlines(keepends=True)[-1])
    return head + tail


def _skills(backend: Backend) -> list[SkillFile]:
    """The skills in agents' own folders, and the project's."""
    writers: dict[str, str | None] = {}
    for agent in agents.team(backend):
        folder = os.path.join(backend.root, layout.FOLDER, "agents", agent.name, "skills")
        writers |= dict.fromkeys(files.search([(folder, AGENT)]).files, agent.name)
    if shared := files.search([(os.path.join(backend.root, SHARED_SKILLS.rstrip("/")), PROJECT)]).files:
        editors = review.editors_of_shared_skills(backend)
        writers |= {path: editors.get(os.path.relpath(path, backend.root)) for path in shared}
    found = []
    for path, writer in writers.items():
        with suppress(BadInput):  # no agent can use it either; `nafuda skill check` says why
            found.append(_read_skill(backend, writer, path))
    return found


def _read_skill(backend: Backend, agent: str | None, path: str) -> SkillFile:
    name = os.path.basename(os.path.dirname(path))
    shown = os.path.relpath(path, backend.root)
    return SkillFile(agent, storable(name), storable(shown), storable(read_text(path, _LARGEST_SKILL)))


def _skill(backend: Backend, ref: str) -> SkillFile | None:
    """The skill that a ref names, if it is a skill's."""
    if not ref.startswith(layout.FOLDER):
        return None
    approvals.confirm_person(backend)
    path = ref.rpartition("@")[0]
    skill = next((skill for skill in _skills(backend) if skill.path == path), None)
    if skill is None:
        raise NotFound(f"There is no skill at {path[:200]} any more. Look at the queue again.")
    if skill.ref != ref:
        raise Conflict(f"The skill {skill.name} has changed since it was shown. Look at it again.")
    return skill


def _inside(backend: Backend, path: str) -> Path:
    settings = Path(backend.root, layout.FOLDER).resolve()
    file = Path(backend.root, path)
    if not file.resolve().is_relative_to(settings):
        raise NotAllowed(
            f"{path} leads through a link, to a file that others may use. Change it where it is."
        )
    return file


@contextmanager
def _changing(backend: Backend, path: str, text: str | None) -> Iterator[None]:
    """Write or remove the file, and put it back if the block fails."""
    file = _inside(backend, path)
    before = file.read_bytes() if file.exists() else None
    _put(file, text)
    try:
        yield
    except BaseException:
        _put(file, before)
        raise


def _put(file: Path, content: str | bytes | None) -> None:
    if content is not None:
        write_atomically(file, content)
        return
    file.unlink(missing_ok=True)
    with suppress(OSError):  # a folder that is not empty
        file.parent.rmdir()
