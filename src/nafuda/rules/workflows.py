"""Writing a rule: one on a trigger as a file of its own, or one for every session as a line of rules.md."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count

from nafuda.agents import allowlist, approvals, layout, rule_files
from nafuda.agents.editing import edit_files
from nafuda.agents.rule_files import Trigger
from nafuda.backend.base import Backend
from nafuda.base.errors import BadInput
from nafuda.base.secrets import mask
from nafuda.base.text import one_line, storable

_NAME = re.compile(r"[^\W_][\w.-]{0,63}")


def add(backend: Backend, name: str, agent: str | None, trigger: Trigger, body: str) -> str:
    """Write and approve a rule of the agent, or else of the project. Return its path from the project's root."""
    with write(backend, name, agent, trigger, body) as (path, text):
        approvals.approve(backend, {path: text})
    return layout.display_path(path)


@contextmanager
def write(
    backend: Backend, name: str, agent: str | None, trigger: Trigger, body: str
) -> Iterator[tuple[str, str]]:
    """Write a new rule's file, and yield its path and text to approve. If the block fails, the file is removed."""
    if not _NAME.fullmatch(name := name.lower().removesuffix(".md")):
        raise BadInput(f"{name[:80]!r} cannot name a rule. Use up to 64 letters, digits and hyphens.")
    path, text = (
        layout.rule_path(name, agent),
        rule_files.render_file(trigger, mask(storable(body).strip())[0]),
    )

    def create(existing: str | None) -> str:
        if existing is not None:
            raise BadInput(f"{layout.display_path(path)} exists already. Edit it, or choose another name.")
        return text

    with edit_files(backend, {path: create}):
        yield path, text
    if command := trigger.before_finish.strip():
        allowlist.allow(approvals.project_id(backend), [command])


@contextmanager
def append(backend: Backend, agent: str | None, rule: str) -> Iterator[tuple[str, str]]:
    """Add a line to rules.md, and yield its path and text to approve. If the block fails, the file is put back."""
    path, line = layout.rules_path(agent) if agent else layout.RULES, f"- {one_line(rule)}\n"

    def add_line(text: str | None) -> str:
        return f"{text}\n{line}" if text and not text.endswith("\n") else (text or "") + line

    with edit_files(backend, {path: add_line}) as changes:
        yield path, changes[path] or ""


def unused_name(backend: Backend, words: str, agent: str | None) -> str:
    """Return a name for a new rule, made from the first of these words."""
    taken = layout.locate(backend.root).keys() | approvals.approved_files(backend).keys()
    stem = "-".join(re.findall(r"[^\W_]+", words.lower())[:4])[:40] or "rule"
    names = (f"{stem}-{number}" if number > 1 else stem for number in count(1))
    return next(name for name in names if layout.rule_path(name, agent) not in taken)
