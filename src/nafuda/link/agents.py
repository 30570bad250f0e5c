"""Adding, changing, renaming and retiring agents: the files and their approval, together."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from nafuda.base.errors import BadInput
from nafuda.base.text import new_id
from nafuda.identity import commands, layout, names, passports
from nafuda.link.connection import Link
from nafuda.link.editing import Edit, editing, in_config, to
from nafuda.ops import agents, approvals
from nafuda.store.agents import Agent
from nafuda.store.notes import Note


def add(link: Link, name: str, passport: passports.Passport) -> Agent:
    approvals.confirm_person(link)
    name = names.checked(name)
    path = layout.passport_of(name)
    if path in approvals.copies(link):
        raise BadInput(f"There is an agent {name!r} already. Change it with `nafuda agent edit {name}`.")
    text = passports.as_file(passport)
    if layout.read(link.root).get(path, text) != text:
        raise BadInput(f"{layout.shown(path)} exists and is waiting. Read it and run `nafuda approve`.")
    return _approve_passport(link, name, to(text))


def change(link: Link, name: str, fields: dict[str, Any]) -> Agent:
    """Set some fields of the passport. A client takes the place of a command, and the other way round."""
    name = _present(link, name)
    cleared = {"client": None, "command": None} if fields.keys() & {"client", "command"} else {}

    def edit(text: str | None) -> str | None:
        return text and passports.with_fields(text, layout.shown(layout.passport_of(name)), cleared | fields)

    return _approve_passport(link, name, edit)


def rewrite(link: Link, name: str, text: str) -> Agent:
    return _approve_passport(link, _present(link, name), to(text))


def passport_text(link: Link, name: str) -> str:
    path = layout.passport_of(_present(link, name))
    return layout.read(link.root).get(path) or approvals.copies(link)[path]


def rename(link: Link, old: str, new: str) -> tuple[Agent, list[Note]]:
    """Also gives the shared notes that were archived, if a longer name made their lines too long."""
    old, new = _present(link, old), names.checked(new)
    # If only the new folder is there, it was renamed by hand or by an attempt that was cut short.
    if _folder(link, new).exists() and _folder(link, old).exists():
        raise BadInput(f"{layout.FOLDER}/agents/{new} exists already. Choose a different name.")
    with editing(link, in_config(lambda document: _rename_in_config(document, old, new))) as changes:
        for path, text in _approved_files(link, old).items():
            changes |= {path: None, path.replace(f"agents/{old}/", f"agents/{new}/"): text}
        with _moved(_folder(link, old), _folder(link, new)):
            archived = approvals.rename(link, old, new, changes).archived
    return names.find(agents.team(link), new), archived


def retire(link: Link, name: str) -> Path:
    """Gives the folder that its files were moved to. Its memory stays in the store."""
    name = _present(link, name)
    resting = Path(link.root, layout.FOLDER, "retired", name)
    resting = resting.with_name(f"{name}-{new_id('')[:4]}") if resting.exists() else resting
    edits = in_config(lambda document: _rename_in_config(document, name, None))
    with editing(link, edits) as changes, _moved(_folder(link, name), resting):
        approvals.approve(link, changes | dict.fromkeys(_approved_files(link, name)))
    return resting


def _approve_passport(link: Link, name: str, edit: Edit) -> Agent:
    with editing(link, {layout.passport_of(name): edit}) as changes:
        before = {agent.command for agent in agents.team(link) if agent.name == name}
        approvals.approve(link, changes)
    agent = names.find(agents.team(link), name)
    if agent.command and agent.command not in before:
        commands.allow(approvals.project_id(link), [agent.command])
    return agent


def _present(link: Link, name: str) -> str:
    approvals.confirm_person(link)
    return names.find(agents.team(link), name).name


def _folder(link: Link, name: str) -> Path:
    passport = layout.locate(link.root).get(layout.passport_of(name))
    return Path(passport).parent if passport else Path(link.root, layout.FOLDER, "agents", name)


def _approved_files(link: Link, name: str) -> dict[str, str]:
    return {path: text for path, text in approvals.copies(link).items() if path.startswith(f"agents/{name}/")}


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
