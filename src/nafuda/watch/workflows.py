"""The parts of watching that need the caller's files: editing watches, reading their logs and running audits."""

import os
import shlex
import threading
from collections.abc import Sequence
from contextlib import closing
from typing import Any

from nafuda.agents import approvals
from nafuda.agents import operations as agents
from nafuda.agents.editing import config_edit, edit_files
from nafuda.backend import names
from nafuda.backend.base import Backend
from nafuda.base import clock
from nafuda.base.errors import BadInput, NotFound
from nafuda.base.machine import machine_name
from nafuda.base.text import count, did_you_mean
from nafuda.runs import processes, supervisor
from nafuda.store.watches import Incident, Progress
from nafuda.watch import findings, operations
from nafuda.watch.audits import Audit, AuditResult
from nafuda.watch.logs.following import Follower
from nafuda.watch.logs.grouping import ErrorGroup
from nafuda.watch.operations import Checkpoint, Watch, WatchConfig

_MAX_PATH_CHARS = 1000


def reader_name(backend: Backend) -> str:
    """Return the name under which this checkout's positions in its logs are stored."""
    return f"{machine_name()} {backend.root}"


class LogReader:
    """Keeps a `Follower` in step with the progress that the store has for this checkout."""

    def __init__(self, backend: Backend, pause_seconds: float = 0) -> None:
        self._backend = backend
        self._name = reader_name(backend)
        self.stored = operations.load_progress(backend, self._name)
        self.follower = Follower(backend.root, self.stored, pause_seconds)

    def fetch_config(self) -> WatchConfig:
        return operations.watch_config(self._backend, self._name)

    def reload(self) -> None:
        """Go back to the stored progress. Whatever was read since will be read again."""
        self.stored = operations.load_progress(self._backend, self._name)
        self.follower.reset(self.stored)

    def save(self, errors: list[ErrorGroup], problems: dict[str, str], since: str) -> list[Incident] | None:
        """Store the follower's progress. Return the new incidents, or None if another process stored first."""
        before = {position.id: position for position in self.stored.positions}
        after = self.follower.positions
        moved = [position for position in after.values() if before.get(position.id) != position]
        dropped = sorted(before.keys() - after.keys())
        progress = Progress(self.stored.version, self.follower.watches, problems, moved)
        if not (dropped or errors) and progress == self.stored.replace(positions=[]):
            return []
        checkpoint = Checkpoint(progress, dropped, errors, since)
        reported = operations.save_checkpoint(self._backend, self._name, checkpoint)
        if reported is None:
            self.reload()
        else:
            self.stored = progress.replace(version=progress.version + 1, positions=list(after.values()))
        return reported

    def close(self) -> None:
        self.follower.close()


def add(backend: Backend, path: str, owner: str | None) -> Watch:
    """Watch a file or a glob from its present end. One that is watched already only gets the new owner."""
    approvals.confirm_person(backend)
    setting = _normalize_path(backend, path)
    watch = Watch(setting, names.find(agents.team(backend), owner).name if owner else None)
    if os.path.isdir(os.path.join(backend.root, os.path.expanduser(watch.path))):
        raise BadInput(f"{path} is a folder. Give a file, or a glob such as '{path.rstrip('/')}/*.log'.")
    _sync_positions(backend)  # in case this path was taken out of config.toml by hand
    _set_watch(backend, watch.path, watch)
    return watch


def remove(backend: Backend, path: str) -> Watch:
    """End a watch, and return it."""
    approvals.confirm_person(backend)
    watches = {watch.path: watch for watch in operations.watch_config(backend, reader_name(backend)).watches}
    if not (watch := watches.get(_normalize_path(backend, path)) or watches.get(path)):
        raise NotFound(
            f"{path[:200]} is not watched.{did_you_mean(path, list(watches))} `nafuda watch list` shows what is."
        )
    _set_watch(backend, watch.path, None)
    return watch


def _normalize_path(backend: Backend, path: str) -> str:
    """Return the path relative to the project's root if it is inside, so that the setting holds in every clone."""
    if not path.strip() or len(path) > _MAX_PATH_CHARS or not path.isprintable():
        raise BadInput(
            f"A log's path is one line of at most {_MAX_PATH_CHARS} characters. Give a file or a glob."
        )
    folder, name = os.path.split(os.path.abspath(os.path.join(backend.cwd, os.path.expanduser(path))))
    for absolute in (os.path.join(folder, name), os.path.join(os.path.realpath(folder), name)):
        if absolute.startswith(f"{backend.root}/"):
            return os.path.relpath(absolute, backend.root)
    return os.path.join(folder, name)


def _set_watch(backend: Backend, path: str, watch: Watch | None) -> None:
    """Replace or delete the entry for a path in config.toml, and approve the change."""

    def change(document: Any) -> None:
        entries = document.get("watches", [])
        for entry in [entry for entry in entries if entry["path"] == path]:
            entries.remove(entry)
        fields = {name: value for name, value in watch.fields().items() if value} if watch else None
        if fields and entries:
            entries.append(fields)
        elif fields:
            document["watches"] = [fields]
        elif not entries:
            document.pop("watches", None)

    with edit_files(backend, config_edit(change)) as changes:
        approvals.approve(backend, changes)
    _sync_positions(backend)


def _sync_positions(backend: Backend) -> None:
    """Store where the files of any new watch end, so that what is written from here on is not missed."""
    with closing(LogReader(backend)) as reader:
        while True:
            reader.follower.refresh([watch.path for watch in reader.fetch_config().watches])
            if reader.save([], reader.stored.troubles, clock.now()) is not None:
                return


def select_audits(backend: Backend, wanted: Sequence[str]) -> list[Audit]:
    """Return the audits with these names, in any letter case, or all of them if none is named."""
    configured = operations.list_audits(backend)
    known = [audit.name.lower() for audit in configured]
    for name in wanted:
        if name.lower() not in known:
            raise NotFound(
                f"There is no audit {name[:60]!r}.{did_you_mean(name, known)} Add it to config.toml, "
                "and run `nafuda approve`."
            )
    return [audit for audit in configured if not wanted or audit.name.lower() in map(str.lower, wanted)]


def run_audit(backend: Backend, audit: Audit, stopping: threading.Event) -> AuditResult:
    """Run an audit's check in the caller's checkout, and have its findings assessed."""
    if refusal := processes.check_approved(approvals.project_id(backend), [audit.command]):
        return AuditResult(audit.name, [], problem=refusal)
    timeout = operations.audit_timeout(backend)
    env = processes.child_environment(os.environ) | processes.CHECK_VARIABLES
    process = processes.run(
        shlex.split(audit.command), cwd=backend.root, env=env, timeout=timeout, stopping=stopping
    )
    if process.status == supervisor.STOPPED or stopping.is_set():
        return AuditResult(audit.name, [], problem="It was stopped.")

    output = f"{process.stdout}\n{process.stderr}"
    problem = None
    if process.status == supervisor.NOT_STARTED:
        problem = f"{process.stderr} Install it, or correct the command in config.toml."
        found = [findings.from_failure(problem, "")]
    elif process.status == supervisor.TIMED_OUT:
        problem = processes.describe_timeout(timeout)
        found = [findings.from_failure(problem, output)]
    else:
        found = findings.parse(output, backend.root)
        if process.code and not found:
            found = [findings.from_failure(process.describe_exit(), output)]
    return operations.assess_findings(backend, audit, found).replace(problem=problem)


def summarize_audit(result: AuditResult) -> str:
    """Return one line on what an audit found and who was told."""
    if result.problem:
        return f"{result.name}: {result.problem}"
    new = sum(finding.new for finding in result.findings)
    parts = [f"{count(len(result.findings), 'finding')}, {new:,} new" if result.findings else "no findings"]
    if result.fixed:
        parts.append(f"{result.fixed:,} fixed")
    if result.mailed:
        parts.append(f"mailed to {', '.join(result.mailed)}")
    return f"{result.name}: {'; '.join(parts)}."
