"""Beginning a project, and approving what its checkout holds."""

from nafuda.agents import approval, approvals, commands, config, layout, passports
from nafuda.agents import operations as agents
from nafuda.agents.approvals import Approved, Change
from nafuda.agents.editing import require_own_checkout, taking_turns, write, writing
from nafuda.backend import names
from nafuda.backend.protocol import Backend
from nafuda.base import text
from nafuda.base.environment import server_url
from nafuda.base.errors import BadInput, NoProject
from nafuda.base.record import Record
from nafuda.git import project_keys
from nafuda.git import repository as git

FIRST_PASSPORT = passports.Passport(role="Developer of this project", purpose="Build and maintain it")


class Proposal(Record):
    """What approving a checkout would do."""

    root: str
    project: str
    joins: bool  # the store does not know this checkout yet
    changes: list[Change]
    commands: list[str]  # those not yet approved on this machine

    @property
    def is_empty(self) -> bool:
        return not (self.joins or self.changes or self.commands)


def begin(backend: Backend, agent: str | None, *, new_id: bool = False) -> bool:
    """Make the link's folder a project, unless it is one. Gives whether a new one was made."""
    if new_id and server_url():
        raise BadInput(
            "NAFUDA_TOKEN names the project, so this folder cannot take a new id. Unset NAFUDA_URL first."
        )
    require_own_checkout(backend)
    with taking_turns(backend.start):
        return _begin(backend, agent, new_id)


def _begin(backend: Backend, agent: str | None, new_id: bool) -> bool:
    root = backend.start
    files = layout.read(root)
    known = joined_project(backend) if _is_root(backend) else None
    if known and new_id:
        approvals.confirm_person(backend)
    if layout.CONFIG not in files:
        if not known or new_id:
            _create(backend, names.checked(agent or "main"), files)
            return True
        if not _is_worktree(root):
            # The folder was deleted. A new project in its place would let an agent choose who it is.
            copies = approvals.copies(backend)
            write(root, {path: copy for path, copy in copies.items() if path not in files})
    elif new_id:
        fresh = config.edited(files[layout.CONFIG], lambda document: document.update(id=text.new_id("p")))
        write(root, {layout.CONFIG: fresh})
    if agent and known and not new_id and agent.lower() not in (each.name for each in agents.team(backend)):
        raise BadInput(f"This is a project already. To add an agent, run `nafuda agent add {agent}`.")
    return False


def _create(backend: Backend, agent: str, present: dict[str, str]) -> None:
    project = text.new_id("p")
    new = {
        layout.CONFIG: config.new(project, agent),
        layout.passport_of(agent): passports.as_file(FIRST_PASSPORT),
    }
    with writing(backend.start, {path: content for path, content in new.items() if path not in present}):
        approvals.create(backend.joining(backend.start, project), new)


def _is_root(backend: Backend) -> bool:
    try:
        return backend.root == backend.start
    except NoProject:
        return False


def _is_worktree(root: str) -> bool:
    repository = git.find_repository(root)
    return bool(repository and repository.own != repository.common)


def is_joined(backend: Backend) -> bool:
    """Whether the store has this checkout, under the id that its config.toml gives."""
    project, settings = joined_project(backend), layout.read(backend.start).get(layout.CONFIG)
    return bool(project) and (settings is None or config.parse(settings)["id"] == project)


def propose(backend: Backend) -> Proposal:
    root = project_keys.find_configured_root(backend.start)
    if root is None:
        raise NoProject(
            f"{backend.start} has no .nafuda/. Run `nafuda init`, or go to the checkout that has it."
        )
    if joined := joined_project(backend):
        approvals.confirm_approver(backend)
    files = layout.read(root)
    validated = approval.validate(files)
    project = validated.settings["id"]
    approvals.confirm_approver(backend.joining(root, project))
    return Proposal(
        root=root,
        project=project,
        joins=joined != project,
        changes=approvals.pending(backend.joining(root, project), files),
        commands=[each for each in validated.commands if not commands.is_allowed(project, each)],
    )


def approve(backend: Backend, proposal: Proposal) -> Approved:
    """Approve exactly what the proposal showed, even if the files have changed since."""
    changes = {change.path: change.proposed for change in proposal.changes}
    approved = approvals.approve(backend.joining(proposal.root, proposal.project), changes)
    commands.allow(proposal.project, proposal.commands)
    return approved


def joined_project(backend: Backend) -> str | None:
    """The id of the project that the store has for this checkout."""
    try:
        return approvals.project_id(backend)
    except NoProject:
        return None
