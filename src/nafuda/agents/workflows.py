"""Adding, changing, renaming and retiring agents. Each edits the files and approves the edit in one step."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from nafuda.agents import allowlist, approvals, config, layout, passports
from nafuda.agents import operations as agents
from nafuda.agents.editing import Edit, check_passports, config_edit, edit_files, replace_with
from nafuda.backend import names
from nafuda.backend.base import Backend
from nafuda.base.errors import BadInput
from nafuda.base.settings import Settings
from nafuda.base.text import new_id
from nafuda.store.agents import Agent
from nafuda.store.notes import Note


def add(backend: Backend, name: str, passport: passports.Passport) -> Agent:
    """Create an agent with this passport."""
    approvals.confirm_person(backend)
    name = names.validate(name)
    path = layout.passport_path(name)
    if path in approvals.approved_files(backend):
        raise BadInput(f"There is an agent {name!r} already. Change it with `nafuda agent edit {name}`.")
    text = passports.render_file(passport)
    if layout.read_files(backend.root).get(path, text) != text:
        raise BadInput(
            f"{layout.display_path(path)} exists and is waiting. Read it and run `nafuda approve`."
        )
    return _approve_passport(backend, name, replace_with(text))


def change(backend: Backend, name: str, fields: dict[str, Any]) -> Agent:
    """Set some fields of the passport. A client takes the place of a command, and the other way round."""
    name = _resolve_name(backend, name)
    cleared = {"client": None, "command": None} if fields.keys() & {"client", "command"} else {}
    where = layout.display_path(layout.passport_path(name))
    return _approve_passport(
        backend, name, lambda text: text and passports.update_fields(text, where, cleared | fields)
    )


def rewrite(backend: Backend, name: str, text: str) -> Agent:
    """Replace the whole text of an agent's passport."""
    return _approve_passport(backend, _resolve_name(backend, name), replace_with(text))


def list_denied(backend: Backend, owner: Agent) -> list[str]:
    """Return the names of the agents whose edits to this agent's files the guard denies."""
    values = config.parse(approvals.approved_files(backend)[layout.CONFIG])
    others = [
        agent for agent in agents.team(backend) if set(owner.owns) - set(agent.owns) and not agent.command
    ]
    return [agent.name for agent in others if Settings(values, agent.name).text("guard.scope") == "deny"]


def passport_text(backend: Backend, name: str) -> str:
    """Return the passport as it is in the checkout, or else as it was approved."""
    path = layout.passport_path(_resolve_name(backend, name))
    return layout.read_files(backend.root).get(path) or approvals.approved_files(backend)[path]


def rename(backend: Backend, old: str, new: str) -> tuple[Agent, list[Note]]:
    """Rename an agent. Return it, and any shared notes archived because the new name made them too long."""
    old, new = _resolve_name(backend, old), names.validate(new)
    # If only the new folder is there, it was renamed by hand or by an attempt that was cut short.
    if _agent_folder(backend, new).exists() and _agent_folder(backend, old).exists():
        raise BadInput(f"{layout.FOLDER}/agents/{new} exists already. Choose a different name.")
    with edit_files(backend, config_edit(lambda document: _rename_in_config(document, old, new))) as changes:
        for path, text in _approved_files_of(backend, old).items():
            changes |= {path: None, path.replace(f"agents/{old}/", f"agents/{new}/"): text}
        with _move_with_rollback(_agent_folder(backend, old), _agent_folder(backend, new)):
            archived = approvals.rename(backend, old, new, changes).archived
    return names.find(agents.team(backend), new), archived


def retire(backend: Backend, name: str) -> Path:
    """Retire an agent, whose memory stays in the store. Return the folder that its files were moved to."""
    name = _resolve_name(backend, name)
    target = Path(backend.root, layout.FOLDER, "retired", name)
    target = target.with_name(f"{name}-{new_id('')[:4]}") if target.exists() else target
    edits = config_edit(lambda document: _rename_in_config(document, name, None))
    with edit_files(backend, edits) as changes, _move_with_rollback(_agent_folder(backend, name), target):
        approvals.approve(backend, changes | dict.fromkeys(_approved_files_of(backend, name)))
    return target


def _approve_passport(backend: Backend, name: str, edit: Edit) -> Agent:
    with edit_files(backend, {layout.passport_path(name): edit}) as changes:
        check_passports(backend.root, changes)
        old_commands = {agent.command for agent in agents.team(backend) if agent.name == name}
        approvals.approve(backend, changes)
    agent = names.find(agents.team(backend), name)
    if agent.command and agent.command not in old_commands:
        allowlist.allow(approvals.project_id(backend), [agent.command])
    return agent


def _resolve_name(backend: Backend, name: str) -> str:
    """Return the agent's exact name. Raises if there is no such agent, or the caller is not a person."""
    approvals.confirm_person(backend)
    return names.find(agents.team(backend), name).name


def _agent_folder(backend: Backend, name: str) -> Path:
    passport = layout.locate(backend.root).get(layout.passport_path(name))
    return Path(passport).parent if passport else Path(backend.root, layout.FOLDER, "agents", name)


def _approved_files_of(backend: Backend, name: str) -> dict[str, str]:
    approved = approvals.approved_files(backend)
    return {path: text for path, text in approved.items() if path.startswith(f"agents/{name}/")}


@contextmanager
def _move_with_rollback(source: Path, target: Path) -> Iterator[None]:
    if not source.exists():
        yield
        return
    target.parent.mkdir(exist_ok=True)
    shutil.move(source, target)
    try:
        yield
    except BaseException:
        shutil.move(target, source)
        raise


def _rename_in_config(document: Any, old: str, new: str | None) -> None:
    """Change every mention of `old` to `new`, or with None remove it."""
    mentions = [(document, "default_agent"), *((entry, "agent") for entry in document.get("schedules", []))]
    mentions += [(entry, "owner") for name in ("watches", "audits") for entry in document.get(name, [])]
    for table, key in mentions:
        if str(table.get(key, "")).lower() != old:
            continue
        if new:
            table[key] = new
        elif key == "agent":
            document["schedules"].remove(table)
        else:
            del table[key]
    if old in document.get("agents", {}):
        own = document["agents"].pop(old)
        document["agents"].update({new: own} if new else {})
