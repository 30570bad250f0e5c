"""Adding, changing, renaming and retiring agents: the files and their approval, together."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from nafuda.agents import approvals, commands, layout, passports
from nafuda.agents import operations as agents
from nafuda.agents.editing import Edit, editing, in_config, to
from nafuda.backend import names
from nafuda.backend.protocol import Backend
from nafuda.base.errors import BadInput
from nafuda.base.text import new_id
from nafuda.store.agents import Agent
from nafuda.store.notes import Note


def add(backend: Backend, name: str, passport: passports.Passport) -> Agent:
    approvals.confirm_person(backend)
    name = names.checked(name)
    path = layout.passport_of(name)
    if path in approvals.copies(backend):
        raise BadInput(f"There is an agent {name!r} already. Change it with `nafuda agent edit {name}`.")
    text = passports.as_file(passport)
    if layout.read(backend.root).get(path, text) != text:
        raise BadInput(f"{layout.shown(path)} exists and is waiting. Read it and run `nafuda approve`.")
    return _approve_passport(backend, name, to(text))


def change(backend: Backend, name: str, fields: dict[str, Any]) -> Agent:
    """Set some fields of the passport. A client takes the place of a command, and the other way round."""
    name = _present(backend, name)
    cleared = {"client": None, "command": None} if fields.keys() & {"client", "command"} else {}

    def edit(text: str | None) -> str | None:
        return text and passports.with_fields(text, layout.shown(layout.passport_of(name)), cleared | fields)

    return _approve_passport(backend, name, edit)


def rewrite(backend: Backend, name: str, text: str) -> Agent:
    return _approve_passport(backend, _present(backend, name), to(text))


def passport_text(backend: Backend, name: str) -> str:
    path = layout.passport_of(_present(backend, name))
    return layout.read(backend.root).get(path) or approvals.copies(backend)[path]


def rename(backend: Backend, old: str, new: str) -> tuple[Agent, list[Note]]:
    """Also gives the shared notes that were archived, if a longer name made their lines too long."""
    old, new = _present(backend, old), names.checked(new)
    # If only the new folder is there, it was renamed by hand or by an attempt that was cut short.
    if _folder(backend, new).exists() and _folder(backend, old).exists():
        raise BadInput(f"{layout.FOLDER}/agents/{new} exists already. Choose a different name.")
    with editing(backend, in_config(lambda document: _rename_in_config(document, old, new))) as changes:
        for path, text in _approved_files(backend, old).items():
            changes |= {path: None, path.replace(f"agents/{old}/", f"agents/{new}/"): text}
        with _moved(_folder(backend, old), _folder(backend, new)):
            archived = approvals.rename(backend, old, new, changes).archived
    return names.find(agents.team(backend), new), archived


def retire(backend: Backend, name: str) -> Path:
    """Gives the folder that its files were moved to. Its memory stays in the store."""
    name = _present(backend, name)
    resting = Path(backend.root, layout.FOLDER, "retired", name)
    resting = resting.with_name(f"{name}-{new_id('')[:4]}") if resting.exists() else resting
    edits = in_config(lambda document: _rename_in_config(document, name, None))
    with editing(backend, edits) as changes, _moved(_folder(backend, name), resting):
        approvals.approve(backend, changes | dict.fromkeys(_approved_files(backend, name)))
    return resting


def _approve_passport(backend: Backend, name: str, edit: Edit) -> Agent:
    with editing(backend, {layout.passport_of(name): edit}) as changes:
        before = {agent.command for agent in agents.team(backend) if agent.name == name}
        approvals.approve(backend, changes)
    agent = names.find(agents.team(backend), name)
    if agent.command and agent.command not in before:
        commands.allow(approvals.project_id(backend), [agent.command])
    return agent


def _present(backend: Backend, name: str) -> str:
    approvals.confirm_person(backend)
    return names.find(agents.team(backend), name).name


def _folder(backend: Backend, name: str) -> Path:
    passport = layout.locate(backend.root).get(layout.passport_of(name))
    return Path(passport).parent if passport else Path(backend.root, layout.FOLDER, "agents", name)


def _approved_files(backend: Backend, name: str) -> dict[str, str]:
    return {
        path: text for path, text in approvals.copies(backend).items() if path.startswith(f"agents/{name}/")
    }


@contextmanager
def _moved(source: Path, target: Path) -> Iterator[None]:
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
    """Make every mention of `old` one of `new`, or with None, remove it."""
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
