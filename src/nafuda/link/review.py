"""A review, for every door: the operations, joined to the skills and rules in the caller's checkout."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from nafuda.base.authors import HUMAN
from nafuda.base.errors import BadInput, Conflict, NotAllowed, NotFound
from nafuda.base.files import read_text, write_atomically
from nafuda.base.secrets import mask
from nafuda.base.text import one_line, size, storable
from nafuda.identity import layout
from nafuda.link.connection import Link
from nafuda.link.editing import editing
from nafuda.memory.writing import checked_text
from nafuda.ops import agents, approvals
from nafuda.ops import review as ops
from nafuda.ops.review import entry, merge, move, restore, set_lifetime, shelves
from nafuda.review.items import SHARED_SKILLS, Done, FileChange, Item, SkillFile
from nafuda.review.undoing import cannot_undo
from nafuda.skills import folders
from nafuda.skills.library import Library
from nafuda.skills.skill import AGENT, PROJECT

__all__ = [
    "edit", "entry", "forget", "keep", "make_rule", "make_skill", "merge", "move", "queue", "restore",
    "set_lifetime", "shelves", "skill_written", "undo",
]  # fmt: skip

_LARGEST_SKILL = 1024 * 1024


def queue(link: Link, *, agent: str | None = None) -> list[Item]:
    """Best first. It covers the whole fleet, unless `agent` or --agent names one."""
    approvals.confirm_person(link)
    return ops.queue(link, _skills(link), agent=agent)


def keep(link: Link, ref: str) -> Done:
    if skill := _skill(link, ref):
        return ops.skill_reviewed(link, skill, skill.text)
    return ops.keep(link, ref)


def edit(link: Link, ref: str, text: str) -> Done:
    if not (skill := _skill(link, ref)):
        return ops.edit(link, ref, text)
    if not text.strip() or size(text) > _LARGEST_SKILL:
        raise BadInput("A skill's file takes 1 byte to 1 MiB. Give its text; to remove it, use forget.")
    text = mask(storable(text).replace("\r\n", "\n").strip("\n") + "\n")[0]
    with _changing(link, skill.path, text):
        return ops.skill_reviewed(link, skill, text)


def forget(link: Link, ref: str) -> Done:
    if not (skill := _skill(link, ref)):
        return ops.forget(link, ref)
    with _changing(link, skill.path, None):
        return ops.skill_reviewed(link, skill, None)


def make_rule(link: Link, ref: str, text: str | None = None) -> Done:
    """Add the note, or `text` in its place, to its agent's rules; a shared note to the project's."""
    found = entry(link, ref)
    path = layout.rules_of(found.agent) if found.agent else layout.RULES
    line = f"- {one_line(checked_text(found.note.text if text is None else text)[0])}\n"

    def add(rules: str | None) -> str:
        return f"{rules}\n{line}" if rules and not rules.endswith("\n") else (rules or "") + line

    with editing(link, {path: add}) as changes:
        return ops.became_rule(link, ref, path, changes[path] or "")


def make_skill(
    link: Link, ref: str, name: str, description: str, body: str | None = None, triggers: Sequence[str] = ()
) -> Done:
    """Save the note, or `body` in its place, as a skill of its agent; a shared note as the project's."""
    found = entry(link, ref)
    library = Library(link.root, found.agent, [])
    saved = library.save(name, description, body or found.note.text, triggers, replace=False)
    try:
        return ops.became_skill(link, ref, _read_skill(link, found.agent, saved.path))
    except BaseException:
        _put(Path(saved.path), None)
        raise


def skill_written(link: Link, path: str) -> None:
    """The caller has just written this skill. A person's needs no review."""
    if agents.whoami(link).type == HUMAN:
        ops.skill_written(link, _read_skill(link, None, path))


def undo(link: Link, action: str | None = None) -> Done:
    """Take back the action with this id, or the latest one."""
    done = ops.undoable(link, action)
    if not done.files:
        return ops.undo(link, done.id)
    (change,) = done.files
    path = change.path.removeprefix(layout.shown(""))
    if layout.needs_approval(path):
        with editing(link, {path: lambda rules: _without_rule(rules, change)}):
            return ops.undo(link, done.id)
    file = _inside(link, change.path)
    if (read_text(file, _LARGEST_SKILL) if file.exists() else None) != change.after:
        raise cannot_undo(f"{change.path} has changed since")
    with _changing(link, change.path, change.before):
        return ops.undo(link, done.id)


def _without_rule(rules: str | None, change: FileChange) -> str | None:
    """A checkout's file may hold other changes, which are waiting for approval and must stay."""
    if rules is None or rules == change.after:
        return rules and change.before
    head, _, tail = rules.rpartition((change.after or "").splitlines(keepends=True)[-1])
    return head + tail


def _skills(link: Link) -> list[SkillFile]:
    """The skills in agents' own folders, and the project's."""
    writers: dict[str, str | None] = {}
    for agent in agents.team(link):
        folder = os.path.join(link.root, layout.FOLDER, "agents", agent.name, "skills")
        writers |= dict.fromkeys(folders.search([(folder, AGENT)]).files, agent.name)
    if shared := folders.search([(os.path.join(link.root, SHARED_SKILLS.rstrip("/")), PROJECT)]).files:
        editors = ops.editors_of_shared_skills(link)
        writers |= {path: editors.get(os.path.relpath(path, link.root)) for path in shared}
    found = []
    for path, writer in writers.items():
        with suppress(BadInput):  # no agent can use it either; `nafuda skill check` says why
            found.append(_read_skill(link, writer, path))
    return found


def _read_skill(link: Link, agent: str | None, path: str) -> SkillFile:
    name = os.path.basename(os.path.dirname(path))
    shown = os.path.relpath(path, link.root)
    return SkillFile(agent, storable(name), storable(shown), storable(read_text(path, _LARGEST_SKILL)))


def _skill(link: Link, ref: str) -> SkillFile | None:
    """The skill that a ref names, if it is a skill's."""
    if not ref.startswith(layout.FOLDER):
        return None
    approvals.confirm_person(link)
    path = ref.rpartition("@")[0]
    skill = next((skill for skill in _skills(link) if skill.path == path), None)
    if skill is None:
        raise NotFound(f"There is no skill at {path[:200]} any more. Look at the queue again.")
    if skill.ref != ref:
        raise Conflict(f"The skill {skill.name} has changed since it was shown. Look at it again.")
    return skill


def _inside(link: Link, path: str) -> Path:
    settings = Path(link.root, layout.FOLDER).resolve()
    file = Path(link.root, path)
    if not file.resolve().is_relative_to(settings):
        raise NotAllowed(
            f"{path} leads through a link, to a file that others may use. Change it where it is."
        )
    return file


@contextmanager
def _changing(link: Link, path: str, text: str | None) -> Iterator[None]:
    """Write or remove the file, and put it back if the block fails."""
    file = _inside(link, path)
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
