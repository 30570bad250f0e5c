"""Signalling a waker (`nafuda up`), telling whether one is running, and pausing wake-ups.

A waker holds a named pipe open. Opening the other end fails once it has gone, however it died, and a byte
written there wakes it at once. The signal is only a hint: wakers poll as well, and those on other machines show
that they are alive by a heartbeat in the store.
"""

import os
from contextlib import suppress

from nafuda.backend.context import Context
from nafuda.base import clock
from nafuda.base.home import home, private_folder
from nafuda.base.machine import host_id
from nafuda.base.text import digest, new_id
from nafuda.store import heartbeats, jobs, key_values, runs
from nafuda.store.agents import Agent
from nafuda.store.runs import Run

FOLDER = "wakers"  # in nafuda's home; holds the pipes and the agents' locks
HEARTBEAT_SECONDS = 5
LEASE_SECONDS = 30  # a waker elsewhere with no heartbeat for this long is presumed dead


def machine_id() -> str:
    """Return an id that is the same for exactly those processes that share the pipes and locks in `FOLDER`.

    It joins the host's id to a random one kept in that folder, since one host may have several homes and a home
    may be copied to another host.
    """
    path = os.path.join(private_folder(FOLDER), "machine")
    with suppress(FileExistsError):
        os.symlink(new_id(""), path)  # unlike a file, a symlink gets its content atomically
    return f"{host_id()}/{os.readlink(path)}"


def listen(project: str) -> int:
    """Open the project's pipe, and return a descriptor that becomes readable on `notify`."""
    private_folder(FOLDER)
    with suppress(FileExistsError):
        os.mkfifo(_pipe_path(project), 0o600)
    return os.open(_pipe_path(project), os.O_RDWR | os.O_NONBLOCK)


def notify(project: str, data: bytes = b".") -> bool:
    """Signal a waker on this machine, and return whether one is listening. Empty `data` only checks."""
    try:
        pipe = os.open(_pipe_path(project), os.O_WRONLY | os.O_NONBLOCK)
    except OSError:
        return False
    try:
        with suppress(OSError):  # the pipe is full of signals already, or the waker has just gone
            os.write(pipe, data)
    finally:
        os.close(pipe)
    return True


def notify_after_commit(ctx: Context) -> None:
    ctx.after_commit.append(lambda: notify(ctx.project.id))


def record_heartbeat(ctx: Context, machine: str) -> None:
    ctx.after_commit.append(lambda: heartbeats.record(ctx.db, ctx.project.id, machine, ctx.now))


def is_waker_running(ctx: Context) -> bool:
    """Return whether the project has a waker, on this machine or another."""
    return notify(ctx.project.id, b"") or _is_recent(
        ctx, heartbeats.latest_elsewhere(ctx.db, ctx.project.id, machine_id())
    )


def has_lease(ctx: Context, run: Run) -> bool:
    """Return whether the waker of a run has a recent heartbeat, which keeps other machines from taking it over."""
    return (
        jobs.has_live_worker(ctx.db, run.agent)
        or _is_recent(ctx, run.heard_at)
        or _is_recent(ctx, heartbeats.latest(ctx.db, ctx.project.id, run.machine))
    )


def has_lost_waker(ctx: Context, run: Run) -> bool:
    """Return whether a run has no recorded end only because no waker is left to record one."""
    if run.ended_at or run.machine == runs.IN_SESSION or is_waker_running(ctx):
        return False
    return run.machine == machine_id() or not has_lease(ctx, run)


def _is_recent(ctx: Context, heard_at: str) -> bool:
    return bool(heard_at) and abs(clock.seconds_between(heard_at, ctx.now)) <= LEASE_SECONDS


def _pipe_path(project: str) -> str:
    return os.path.join(home(), FOLDER, f"{digest(project)}.bell")


def client_of(ctx: Context, agent: Agent) -> str | None:
    """Return the client to wake an agent with: its passport's, or the last that it used. None if it has a command."""
    return None if agent.command else agent.client or runs.last_client(ctx.db, agent.id)


def is_paused(ctx: Context, agent: Agent | None) -> bool:
    """Return whether the agent is paused, by itself or with the whole project. None stands for the project."""
    return has_own_pause(ctx, agent) or (agent is not None and is_paused_with_project(ctx, agent))


def has_own_pause(ctx: Context, agent: Agent | None) -> bool:
    return bool(_get_pause(ctx, agent))


def is_paused_with_project(ctx: Context, agent: Agent) -> bool:
    pause = _get_pause(ctx, None)
    return bool(pause) and agent.id not in pause.split()


def pause(ctx: Context, agent: Agent | None) -> None:
    key_values.put(ctx.db, ctx.project.id, _pause_key(agent), ctx.now)


def resume(ctx: Context, agent: Agent | None) -> None:
    """End an agent's pause, and exempt it from the project's. With None, end only the project's pause."""
    key_values.delete(ctx.db, ctx.project.id, _pause_key(agent))
    if agent and is_paused_with_project(ctx, agent):
        key_values.put(ctx.db, ctx.project.id, _pause_key(None), f"{_get_pause(ctx, None)} {agent.id}")


def _get_pause(ctx: Context, agent: Agent | None) -> str:
    """Return when a pause began, or "". In the project's, the ids of the exempt agents follow the time."""
    return key_values.get(ctx.db, ctx.project.id, _pause_key(agent)) or ""


def _pause_key(agent: Agent | None) -> str:
    return f"wake.paused.{agent.id}" if agent else "wake.paused"
