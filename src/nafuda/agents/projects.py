"""Creating a project, and approving the files in its checkout."""

import os
import re

from nafuda.agents import allowlist, approvals, config, layout, metadata, passports
from nafuda.agents import operations as agents
from nafuda.agents.approvals import Approved, FileChange
from nafuda.agents.editing import check_passports, lock_folder, write_files, write_with_rollback
from nafuda.backend import names
from nafuda.backend.base import Backend
from nafuda.backend.connection import connect
from nafuda.base import text
from nafuda.base.environment import server_url
from nafuda.base.errors import BadInput, NoProject
from nafuda.base.record import Record
from nafuda.base.secrets import mask
from nafuda.base.variables import getenv
from nafuda.git import project_keys
from nafuda.git import repository as git

FIRST_ROLE = "Developer of "  # and the project's name
_PLAIN_PASSPORT = passports.Passport(role=f"{FIRST_ROLE}this project", purpose="Build and maintain it")
_MAX_NAME_BYTES, _MAX_DESCRIPTION_BYTES = 32, 96


class Proposal(Record):
    """What approving a checkout would do."""

    root: str
    project: str
    joins: bool  # the store does not know this checkout yet
    changes: list[FileChange]
    commands: list[str]  # those not yet approved on this machine

    @property
    def is_empty(self) -> bool:
        return not (self.joins or self.changes or self.commands)


def choose_root(folder: str | None) -> str:
    """Return where `init` makes a project: in the folder given or NAFUDA_PROJECT, or else around the caller."""
    if named := folder or getenv("NAFUDA_PROJECT"):
        return os.path.realpath(os.path.expanduser(named))
    return project_keys.default_root(connect().cwd)


def is_home_by_default(folder: str | None) -> bool:
    """Return whether `init` would make a project of the home folder, and so of all below it, unasked."""
    root = choose_root(folder)
    is_wanted = folder or getenv("NAFUDA_PROJECT") or project_keys.find_configured_root(root)
    return not is_wanted and root == os.path.realpath(os.path.expanduser("~"))


def init_project(backend: Backend, agent: str | None, *, new_id: bool = False) -> bool:
    """Make the backend's folder a project, unless it is one. Return whether a new one was made."""
    if new_id and server_url():
        raise BadInput(
            "NAFUDA_TOKEN names the project, so this folder cannot take a new id. Unset NAFUDA_URL first."
        )
    with lock_folder(backend.start):
        return _init_project(backend, agent, new_id)


def _init_project(backend: Backend, agent: str | None, new_id: bool) -> bool:
    root = backend.start
    files = layout.read_files(root)
    existing_id = joined_project(backend) if _is_root(backend) else None
    if existing_id and new_id:
        approvals.confirm_person(backend)
    if layout.CONFIG not in files:
        if not existing_id or new_id:
            _create_project(backend, names.validate(agent or "main"), files)
            return True
        if not _is_worktree(root):
            # The folder was deleted. A new project in its place would let an agent choose who it is.
            approved = approvals.approved_files(backend)
            write_files(root, {path: content for path, content in approved.items() if path not in files})
    elif new_id:
        edited = config.edit(files[layout.CONFIG], lambda document: document.update(id=text.new_id("p")))
        write_files(root, {layout.CONFIG: edited})
    is_unchanged = existing_id and not new_id
    if agent and is_unchanged and agent.lower() not in (each.name for each in agents.team(backend)):
        raise BadInput(f"This is a project already. To add an agent, run `nafuda agent add {agent}`.")
    return False


def _create_project(backend: Backend, agent: str, present: dict[str, str]) -> None:
    project = text.new_id("p")
    new = {
        layout.CONFIG: config.initial_text(project, agent),
        layout.passport_path(agent): passports.render_file(first_passport(backend.start)),
    }
    missing = {path: content for path, content in new.items() if path not in present}
    with write_with_rollback(backend.start, missing):
        approvals.create(backend.with_project(backend.start, project), new)


def first_passport(root: str) -> passports.Passport:
    """Return the first agent's passport, which names the project and quotes what it says of itself."""
    name, description = (
        text.one_line(mask(text.strip_ansi(text.storable(each)))[0])
        for each in (metadata.find_name(root), metadata.find_description(root))
    )
    # With no colon in the name, and the description in quotes, neither can pass for another field.
    name = text.clip(text.one_line(re.sub(r"[^\w@/.+-]", " ", name)), _MAX_NAME_BYTES)
    description = text.clip(description.replace('"', "'"), _MAX_DESCRIPTION_BYTES)
    return passports.Passport(
        role=FIRST_ROLE + name if name else _PLAIN_PASSPORT.role,
        purpose=_PLAIN_PASSPORT.purpose + (f': "{description}"' if description else ""),
    )


def is_first_passport(passport: passports.Passport, root: str) -> bool:
    """Return whether the passport is still as `init` wrote it, in this release or an earlier one."""
    return passport in (_PLAIN_PASSPORT, first_passport(root))


def _is_root(backend: Backend) -> bool:
    try:
        return backend.root == backend.start
    except NoProject:
        return False


def _is_worktree(root: str) -> bool:
    repository = git.find_repository(root)
    return bool(repository and repository.is_linked)


def is_joined(backend: Backend) -> bool:
    """Return whether the store has this checkout, under the id that its config.toml gives."""
    project, config_text = joined_project(backend), layout.read_files(backend.start).get(layout.CONFIG)
    return bool(project) and (config_text is None or config.parse(config_text)["id"] == project)


def propose(backend: Backend) -> Proposal:
    """Validate the checkout's files, and return what approving them would do."""
    root = project_keys.find_configured_root(backend.start)
    if root is None:
        raise NoProject(
            f"{backend.start} has no .nafuda/. Run `nafuda init`, or go to the checkout that has it."
        )
    if joined := joined_project(backend):
        approvals.confirm_approver(backend)
    files = layout.read_files(root)
    validated = approvals.validate(files)
    project = validated.settings["id"]
    approvals.confirm_approver(backend.with_project(root, project))
    changes = approvals.pending_changes(backend.with_project(root, project), files)
    check_passports(root, {change.path: change.proposed for change in changes})
    return Proposal(
        root=root,
        project=project,
        joins=joined != project,
        changes=changes,
        commands=[each for each in validated.commands if not allowlist.is_allowed(project, each)],
    )


def approve(backend: Backend, proposal: Proposal) -> Approved:
    """Approve exactly what the proposal showed, even if the files have changed since."""
    changes = {change.path: change.proposed for change in proposal.changes}
    approved = approvals.approve(backend.with_project(proposal.root, proposal.project), changes)
    allowlist.allow(proposal.project, proposal.commands)
    return approved


def joined_project(backend: Backend) -> str | None:
    """Return the id of the project that the store has for this checkout, if any."""
    try:
        return approvals.project_id(backend)
    except NoProject:
        return None
