"""Writing a rule's file."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

from nafuda.agents import allowlist, approvals, layout, rule_files
from nafuda.agents.editing import edit_files
from nafuda.agents.rule_files import Trigger
from nafuda.backend.base import Backend
from nafuda.base.errors import BadInput
from nafuda.base.secrets import mask
from nafuda.base.text import storable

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
