"""The folder that a run works in, and the changes that it leaves there.

A client works in its task's worktree, and what it leaves is committed to the task's branch. A command works in the
person's own checkout.

A project with no commit, or outside git, has nothing to make a worktree from. Its files are then committed to a
repository in nafuda's home, and the person takes a client's work as a patch.
"""

import os
import shlex
import shutil
import tempfile
import textwrap
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from nafuda.base.errors import Error
from nafuda.base.files import write_atomically
from nafuda.base.home import home, private_folder
from nafuda.base.secrets import mask_and_elide
from nafuda.base.text import digest, one_line, printable
from nafuda.git import repository
from nafuda.git.commands import DIFF, PATCH, CommandError, git, list_paths, list_with_markers
from nafuda.git.repository import Repository
from nafuda.runs.lifecycle import RunResult
from nafuda.runs.waker_operations import ClaimedRun, WakeTarget
from nafuda.store.runs import SUCCEEDED
from nafuda.store.tasks import Task
from nafuda.tasks import states, worktrees
from nafuda.tasks.branches import Clone, agent_branch
from nafuda.tasks.operations import describe_loss
from nafuda.tasks.syncing import LEFTOVERS
from nafuda.tasks.worktrees import MergeConflict, Worktree

_SNAPSHOT_TIMEOUT_SECONDS = 3.0  # a snapshot holds up the start of a run, and only the diff depends on it
# A project with no commit may have no .gitignore yet either.
_NOT_COPIED = (".env", ".env.*", ".venv/", "venv/", "node_modules/", "__pycache__/")
_MAX_COPIED_FILES = 20_000
_MAX_COPIED_BYTES = 200 * 10**6
_MAX_SUBJECT_CHARS = 72
_MAX_BODY_CHARS = 4000
_SETUP_BEGUN = "begun"


class Unprepared(Error):
    """A task's worktree could not be made ready, so no run may begin. `hold` is the kind of problem."""

    def __init__(self, hold: str, reason: str) -> None:
        super().__init__(reason)
        self.hold = hold


class Workspace:
    """The folder of a run. This base class is a folder outside git, whose changes cannot be tracked."""

    notice = ""  # what the agent and the person should know about its state
    instructions = ""  # what only the agent needs to know
    needs_registering = False  # git does not connect the folder to the project, so the store must be told

    def __init__(self, folder: str) -> None:
        self.folder = folder

    def collect_changes(self, result: RunResult) -> RunResult:
        """Save what the run changed, and add that to its result."""
        return result


@contextmanager
def open_workspace(
    target: WakeTarget, claimed: ClaimedRun, root: str, set_up: Callable[[str], None]
) -> Iterator[Workspace]:
    """Prepare the workspace for a run in the project at `root`. `set_up` runs `wake.setup` in a folder."""
    repo = repository.find_repository(root)
    if target.client and target.worktree:
        if claimed.task.clone and (clone := Clone.find(root)):
            yield _TaskWorktree(clone, target, claimed, set_up)
        else:
            yield _ProjectCopy(repo.top if repo else root, root, target.project, target.name, claimed)
    elif repo is None:
        yield Workspace(root)
    else:
        with tempfile.TemporaryDirectory(prefix="nafuda-") as scratch:
            yield _SharedCheckout(repo, root, scratch)


class _TaskWorktree(Workspace):
    """A task's own worktree, kept from run to run, with the latest of its base merged in."""

    def __init__(
        self, clone: Clone, target: WakeTarget, claimed: ClaimedRun, set_up: Callable[[str], None]
    ) -> None:
        self._clone, self._target, self._claimed, self._set_up = clone, target, claimed, set_up
        task, top = claimed.task, worktrees.task_folder(claimed.task.id)
        super().__init__(clone.root_in(top))
        if not (base := clone.base_tip(task.base)):
            raise Unprepared(states.BASE_GONE, describe_loss(task, states.BASE_GONE))
        if task.head and not clone.tip(task.branch):
            raise Unprepared(states.BRANCH_GONE, describe_loss(task, states.BRANCH_GONE))
        try:
            with clone.lock():
                found = Worktree.find(clone.repo, top, task.branch) if clone.tip(task.branch) else None
                self._worktree = found or Worktree.add(clone.repo, top, task.branch, base)
            self._prepare(task, base)
        except (CommandError, OSError) as error:
            raise Unprepared(states.UNPREPARED, f"Its worktree could not be made ready.\n{error}") from None
        self._start = self._worktree.head
        self.instructions = (
            f"This folder is a worktree for task {task.id}, with all that has been done for it so far. "
            f"What you leave here is committed for you, and the person merges it into {task.base or 'their work'}.\n"
        )

    def _prepare(self, task: Task, base: str) -> None:
        worktree = self._worktree
        self._setup_record = f"{worktree.repo.own}/nafuda-setup"
        self._remove_stale_lock()
        if repository.read(self._setup_record) == _SETUP_BEGUN:  # its waker died meanwhile
            worktree.ignore_changes()
        self._fork = self._clone.inspect(task.base, worktree.head, task.fork).fork or base
        try:
            worktree.commit(LEFTOVERS, self._target.name)
            self._merge_base(task, base, keep_conflicts=False)
        except MergeConflict as conflict:
            if not worktree.list_conflicts():
                self.notice = f"This branch is behind {task.base}, since {conflict}\n"
        os.makedirs(self.folder, exist_ok=True)
        worktree.copy_in(self._clone.repo, self._clone.root, self._target.copy)
        if not worktree.list_conflicts():
            self._run_setup()
        if self.notice and self._claimed.is_sent_back:
            with suppress(MergeConflict):
                self._merge_base(task, base, keep_conflicts=True)
            worktree.copy_in(self._clone.repo, self._clone.root, [])  # the merge may have moved a submodule
        if conflicts := worktree.list_conflicts():
            self.notice = (
                f"A merge of {task.base} is under way here, and {MergeConflict(conflicts)} Edit each so that it keeps "
                "the intent of both sides and has no conflict markers. That is all: the merge is then committed.\n"
            )

    def _merge_base(self, task: Task, base: str, *, keep_conflicts: bool) -> None:
        try:
            self._worktree.follow_rewrite(self._fork, base)
        except MergeConflict as conflict:
            reason = (
                f"{task.base} was rewritten, and {conflict}\nRebase its branch in {self.folder}, or drop it."
            )
            raise Unprepared(states.CONFLICT, reason) from None
        self._fork = self._clone.inspect(task.base, self._worktree.head, None).fork or base
        self._worktree.merge(base, f"Merge {task.base} into task {task.id}", keep_conflicts=keep_conflicts)
        self._fork = base

    def _run_setup(self) -> None:
        """Run the setup command, unless it has succeeded here on this commit of the base."""
        stamp = digest(f"{self._target.setup} {self._fork}")
        if self._target.setup and repository.read(self._setup_record) != stamp:
            write_atomically(self._setup_record, _SETUP_BEGUN)
            try:
                self._set_up(self.folder)
            finally:  # or `land` would take what a failed one left for a person's work
                self._worktree.ignore_changes()
                os.unlink(self._setup_record)
            write_atomically(self._setup_record, stamp)

    def _remove_stale_lock(self) -> None:
        """Remove the index.lock of a git that was killed. Nothing else is running here."""
        with suppress(FileNotFoundError):
            os.unlink(f"{self._worktree.repo.own}/index.lock")

    def collect_changes(self, result: RunResult) -> RunResult:
        worktree, task = self._worktree, self._claimed.task
        self._remove_stale_lock()
        try:
            worktree.commit(_commit_message(self._target.name, self._claimed, result), self._target.name)
            self._check_merges()
            if result.outcome == SUCCEEDED and (edited := worktree.list_edited_submodules()):
                reason = f"It edited the submodule {one_line(edited[0])}, which cannot land with it."
                reason += f"\nThose edits are only in {self.folder}."
                result = result.replace(hold=states.NOT_LANDED, reason=reason)
        except MergeConflict as conflict:
            if result.outcome == SUCCEEDED:  # or else the next try finds it
                reason = f"It was left unfinished: {conflict}\nResolve that in {self.folder}, or retry."
                result = result.replace(hold=states.CONFLICT, reason=reason)
        except (CommandError, OSError) as error:
            reason = f"Its changes are in {self.folder}, and could not be committed.\n{error}"
            result = result.replace(hold=states.UNPREPARED, reason=reason)
        head = self._clone.tip(task.branch) or self._start
        return result.replace(
            diff=git(self._clone.repo, *DIFF, self._start, head, "--"),
            edited=self._clone.list_changed(self._start, head),
            branch_state=self._clone.inspect(task.base, head, self._fork),
        )

    def _check_merges(self) -> None:
        """Raise MergeConflict if the agent has itself committed a merge with its conflicts in it."""
        repo, head = self._clone.repo, self._worktree.head
        if git(repo, "rev-list", "--merges", "-1", f"{self._start}..{head}"):
            fork = self._clone.inspect(self._claimed.task.base, head, self._fork).fork
            if marked := list_with_markers(repo, fork or self._start, head):
                raise MergeConflict(marked)


def _commit_message(agent: str, claimed: ClaimedRun, result: RunResult) -> str:
    """Return a commit message from the run's final text. The trailers come last, so that text cannot forge them."""
    words = printable(mask_and_elide(result.answer, _MAX_BODY_CHARS)).strip()
    if result.outcome != SUCCEEDED or not words:
        words = f"{'Work' if result.outcome == SUCCEEDED else 'Unfinished work'} on: {claimed.task.title}"
    first, _, rest = words.partition("\n")
    subject = textwrap.shorten(one_line(first).strip("#*_ "), _MAX_SUBJECT_CHARS, placeholder="…") or "…"
    body = rest.strip() if subject == first.strip() else words
    trailers = f"Agent: {agent}\nTask: {claimed.task.id}\nRun: {claimed.run}\n"
    return "\n\n".join(filter(None, [subject, body, trailers]))


class _ProjectCopy(Workspace):
    """An agent's worktree of nafuda's own repository of the files in `top`. Nothing is written to `top`."""

    needs_registering = True

    def __init__(self, top: str, root: str, project: str, agent: str, claimed: ClaimedRun) -> None:
        parent = _folder_for_copies(f"{os.path.basename(top)}-{digest(root)[:8]}", project)
        git_dir = os.path.join(parent, "files.git")  # no agent's name has a dot
        repo = Repository(top, git_dir, git_dir)
        clone = Clone(repo, root)
        folder, branch = os.path.join(parent, agent), agent_branch(agent)
        super().__init__(clone.root_in(folder))
        self._top, self._agent, self._claimed = top, agent, claimed
        self._patch = os.path.join(parent, f"{agent}.patch")
        with clone.lock():  # git fails on a worktree that another git has half made
            self._theirs = _commit_project_files(repo, agent)
            found = Worktree.find(repo, folder, branch)
            self._worktree = found or Worktree.add(repo, folder, branch, self._theirs)
        self._worktree.commit(LEFTOVERS, agent)
        try:
            # A patch that the person applied and then reworked looks like a conflict.
            self._worktree.merge(self._theirs, "Take the person's files", "--strategy-option=theirs")
        except MergeConflict as conflict:
            self.notice = f"This copy is behind the person's files, since {conflict}\n"
        self._start = self._worktree.head
        os.makedirs(self.folder, exist_ok=True)

    def collect_changes(self, result: RunResult) -> RunResult:
        """Also write a patch of all the work that the person's files lacked when this run began."""
        repo = self._worktree.repo
        try:
            self._worktree.commit(_commit_message(self._agent, self._claimed, result), self._agent)
            git(repo, *PATCH, "--binary", f"--output={self._patch}", f"{self._theirs}...HEAD")
        except (CommandError, MergeConflict) as error:
            return result.replace(
                diff=f"The changes are in {self.folder}, and could not be committed. {error}"
            )
        if os.path.getsize(self._patch):
            command = shlex.join(["git", "-C", self._top, "apply", self._patch])
            notice = f"The project has no commit, so the work is in a copy. To take it: {command}\n"
            self.notice += notice
            result = result.replace(answer=f"{result.answer}\n{notice}".strip())
        return result.replace(diff=git(repo, *DIFF, self._start, "HEAD"))


def _folder_for_copies(name: str, project: str) -> str:
    """Return the folder for the project's copies. A later project at the same path gets its id appended."""
    first = os.path.join(private_folder("copies", name), "project.id")
    with suppress(FileExistsError):
        os.symlink(project, first)
    return os.path.realpath(
        private_folder("copies", name if os.readlink(first) == project else f"{name}-{project}")
    )


def _commit_project_files(repo: Repository, agent: str) -> str:
    """Commit the person's files as they are, and return the commit."""
    if not os.path.isfile(f"{repo.own}/HEAD"):
        git(repo, "init", "--quiet", "--template=")
    project_repo = repository.repository_at(repo.top)
    excludes = [
        *_NOT_COPIED,
        repository.read(f"{project_repo.common}/info/exclude") if project_repo else "",
        f"/{os.path.relpath(os.path.realpath(home()), repo.top)}/",  # nafuda's home may be inside the project
    ]
    write_atomically(f"{repo.own}/info/exclude", os.fsencode("\n".join(excludes)))

    names = list_paths(repo, "ls-files", "--cached", "--others", "--exclude-standard")
    files = [path for name in names if os.path.isfile(path := os.path.join(repo.top, name))]
    if len(files) > _MAX_COPIED_FILES or sum(map(os.path.getsize, files)) > _MAX_COPIED_BYTES:
        raise Error(
            f"The project has no commit, and is too large to copy for {agent} (over {_MAX_COPIED_FILES:,} files "
            f"or {_MAX_COPIED_BYTES // 10**6} MB). Commit it, or list what is not needed in .gitignore."
        )
    git(repo, "add", "--all")
    git(repo, "commit", "--quiet", "--allow-empty", "--message", "The person's files")
    return repository.tip(repo, "HEAD")


class _SharedCheckout(Workspace):
    """The person's own files. Snapshots use a scratch index and object store, so the repository shows no trace."""

    def __init__(self, repo: Repository, root: str, scratch: str) -> None:
        super().__init__(root)
        self._repo = repo
        index = os.path.join(scratch, "index")
        self._env = {"GIT_INDEX_FILE": index, "GIT_OBJECT_DIRECTORY": scratch}
        os.mkdir(f"{scratch}/info")
        with open(f"{scratch}/info/alternates", "wb") as alternates:
            alternates.write(os.fsencode(f"{repo.common}/objects\n"))
        with suppress(FileNotFoundError):
            shutil.copy2(f"{repo.own}/index", index)
        self._start = self._snapshot()

    def collect_changes(self, result: RunResult) -> RunResult:
        if self._start and (end := self._snapshot()) and end != self._start:
            with suppress(CommandError):
                diff = git(self._repo, *DIFF, self._start, end, env=self._env)
                return result.replace(diff=diff, is_shared=True)
        return result

    def _snapshot(self) -> str | None:
        """Return the id of a tree of the files as they are, or None if git fails or is slow."""
        try:
            git(self._repo, "add", "--all", env=self._env, timeout=_SNAPSHOT_TIMEOUT_SECONDS)
            return git(self._repo, "write-tree", env=self._env).strip()
        except CommandError:
            return None
