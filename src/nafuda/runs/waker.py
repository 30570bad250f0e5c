"""The daemon's services for runs: waking agents, syncing their branches, notifying the person, and a heartbeat."""

import os
import shlex
import threading
import time
from contextlib import ExitStack, suppress

from nafuda.agents import allowlist
from nafuda.base import clock
from nafuda.base.environment import server_url
from nafuda.base.errors import Error, NoProject
from nafuda.base.text import clip, one_line
from nafuda.git import project_keys, repository
from nafuda.git.checkout import Checkout
from nafuda.mail import render, wakeups
from nafuda.runs import processes, runner, waker_operations
from nafuda.runs.agent_lock import AgentLock
from nafuda.runs.progress import is_store_shared
from nafuda.runs.service import DaemonContext, Service, TickResult
from nafuda.runs.waker_operations import DueAgents, Site, WakeTarget
from nafuda.store.messages import Message
from nafuda.store.opening import store_exists
from nafuda.tasks import syncing
from nafuda.tasks.branches import Clone

# Mail that is sent on this machine signals the waker, and does not wait for a poll.
_WAKE_POLL_SECONDS = 0.7
_BRANCH_POLL_SECONDS = 3.0
_NOTIFY_POLL_SECONDS = 3.0
_NOTIFY_TIMEOUT_SECONDS = 30
_PROJECT_POLL_SECONDS = 1.0


class WakeService(Service):
    """Starts a run for each agent that is due, and cleans up after wakers that died on this machine."""

    def __init__(self, context: DaemonContext) -> None:
        super().__init__(context)
        self._stop_events: dict[str, threading.Event] = {}  # for each agent's latest run

    def tick(self) -> TickResult:
        self.collect_finished()
        site = self._locate()
        agents = waker_operations.find_due(self.context.backend, site)
        for agent_id in self._stop_events.keys() & agents.stopping:
            self._stop_events[agent_id].set()
        for target in agents.running_here:
            if lock := self._try_lock(target):  # it is free, so the waker that began the run has died
                self.submit(target.id, runner.recover, self.context, target, lock)
        for target in self._select_targets(agents):
            if lock := self._try_lock(target):
                self._wake(target, lock, site)
        return TickResult(_WAKE_POLL_SECONDS, busy=bool(self.running))

    def _locate(self) -> Site:
        with suppress(OSError):  # a repository that cannot be written to can have no branch for a task
            if clone := Clone.find(self.context.root):
                return Site(wakeups.machine_id(), clone.id, repository.trunk(clone.repo))
        return Site(wakeups.machine_id())

    def _select_targets(self, agents: DueAgents) -> list[WakeTarget]:
        """Return the agents that this machine can wake, and report the others."""
        wakeable = []
        for target in agents.due:
            if problem := runner.find_problem(target):
                self.context.say_once(f"{target.name} cannot be woken. {problem}")
                waker_operations.report_problem(self.context.backend, target.name, problem)
            else:
                wakeable.append(target)
        return wakeable

    def _try_lock(self, target: WakeTarget) -> AgentLock | None:
        if target.id in self.running or self.context.stopping.is_set():
            return None
        return AgentLock.acquire(target.id)

    def _wake(self, target: WakeTarget, lock: AgentLock, site: Site) -> None:
        # The claim is made in the loop's thread, so that agents are woken in the order of their mail.
        with ExitStack() as cleanup:
            cleanup.enter_context(lock)
            if claimed := waker_operations.claim(self.context.backend, target, site):
                stopping = self._stop_events[target.id] = threading.Event()
                self.submit(target.id, runner.execute, self.context, target, lock, claimed, stopping)
                cleanup.pop_all()  # the runner releases the lock

    def close(self) -> None:
        for stopping in self._stop_events.values():
            stopping.set()
        super().close()


class BranchService(Service):
    """Notices tasks that were merged elsewhere, and removes the worktrees and branches of those that have ended."""

    _synced = ""  # the fingerprint of the branches when they were last looked at

    def tick(self) -> TickResult:
        was_busy = bool(self.running)  # the other services have yet to see what it did
        self.collect_finished()
        if not self.running and (present := syncing.fingerprint(self.context.backend)) != self._synced:
            self._synced = present
            self.submit("sync", syncing.sync, self.context.backend)
        return TickResult(_BRANCH_POLL_SECONDS, busy=was_busy or bool(self.running))


class HeartbeatService(Service):
    """Shows other machines that this waker is alive. It has a thread, since the loop may be waiting to write."""

    def __init__(self, context: DaemonContext) -> None:
        super().__init__(context)
        self._closed = threading.Event()
        if is_store_shared():
            self._executor.submit(self._beat_until_closed)

    def tick(self) -> TickResult:
        return TickResult(clock.HOUR)

    def _beat_until_closed(self) -> None:
        delay = wakeups.HEARTBEAT_SECONDS if self.context.until_idle else 0
        while not self._closed.wait(delay):
            delay = wakeups.HEARTBEAT_SECONDS
            with suppress(Error):  # the other services meet the same failure, and report it
                waker_operations.renew_leases(self.context.heartbeat_backend, wakeups.machine_id())

    def close(self) -> None:
        self._closed.set()
        super().close()


class ProjectGone(NoProject):
    """The daemon has nothing left to work on."""


class ProjectService(Service):
    """Raises ProjectGone, which ends the daemon, once the project or the store has been deleted."""

    def __init__(self, context: DaemonContext) -> None:
        super().__init__(context)
        self._branch: str | None = ""  # the last one that had .nafuda/, which other branches may lack
        self._present_at = time.monotonic()
        self._id = project_keys.configured_id(context.root)
        self._stamp = project_keys.stamped_key(context.root)

    def tick(self) -> TickResult:
        if not (missing := self._find_missing()):
            self._present_at = time.monotonic()
        elif time.monotonic() - self._present_at > 2 * _PROJECT_POLL_SECONDS:  # git may be replacing it
            raise ProjectGone(
                f"{missing} was deleted or moved, so `nafuda up` has stopped. "
                "Start it again where the project is now."
            )
        return TickResult(_PROJECT_POLL_SECONDS)

    def _find_missing(self) -> str | None:
        root = self.context.root
        if not os.path.isdir(root):
            return f"The project's folder {root}"
        if not (server_url() or store_exists()):
            return "The store"
        if self._id and project_keys.configured_id(root) not in (None, self._id):
            return f"The project {self._id} in {root}"
        if project_keys.find_configured_root(root) == root:
            self._branch, self._stamp = Checkout(root).branch(), project_keys.stamped_key(root)
        elif self._branch == Checkout(root).branch() or self._stamp != project_keys.stamped_key(root):
            return f"{root}/.nafuda/config.toml"
        return None


class NotifyService(Service):
    """Runs the person's `notify` command for each message that they get, one at a time."""

    def tick(self) -> TickResult:
        self.collect_finished()
        if not self.running:
            self._start_next()
        return TickResult(_NOTIFY_POLL_SECONDS, busy=bool(self.running))

    def _start_next(self) -> None:
        if not (command := waker_operations.pending_notify_command(self.context.backend)):
            return
        if not allowlist.is_allowed(self.context.project, command):
            self.context.say_once("The notify command is not approved on this machine. Run `nafuda approve`.")
        elif message := waker_operations.claim_notification(self.context.backend):
            self.submit(message.id, self._notify, command, message)

    def _notify(self, command: str, message: Message) -> None:
        # Nothing of the message goes into the command line, where it could be taken for code.
        variables = {
            "NAFUDA_MESSAGE": message.id,
            "NAFUDA_FROM": str(message.author),
            "NAFUDA_SUBJECT": message.subject,
        }
        result = processes.run(
            shlex.split(command),
            cwd=self.context.root,
            env=processes.child_environment(os.environ) | variables,
            stdin=render.format_message(message),
            timeout=_NOTIFY_TIMEOUT_SECONDS,
            stopping=self.context.stopping,
        )
        if result.code and not self.context.stopping.is_set():
            reason = clip(one_line(result.stderr), 200) or f"It ended with status {result.code}."
            self.context.report_error(
                Error(f"The notify command failed. {reason} Correct it in config.toml.")
            )
