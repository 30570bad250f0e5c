"""The person's pauses, and the rests that follow a failed run."""

from __future__ import annotations

from nafuda.backend.context import Context
from nafuda.base import clock
from nafuda.store import marks
from nafuda.store.agents import Agent

_LONGEST_REST = clock.HOUR


def is_paused(ctx: Context, agent: Agent | None) -> bool:
    """Whether the agent is paused, by itself or with the whole project; with None, whether the project is."""
    return any(marks.get(ctx.db, ctx.project.id, name) for name in {_pause(None), _pause(agent)})


def pause(ctx: Context, agent: Agent | None) -> None:
    marks.put(ctx.db, ctx.project.id, _pause(agent), ctx.now)


def resume(ctx: Context, agent: Agent | None) -> None:
    if agent and is_paused(ctx, None):  # the others stay as they are
        for other in ctx.team:
            pause(ctx, other)
    for name in {_pause(None), _pause(agent)}:
        marks.clear(ctx.db, ctx.project.id, name)


def rest(ctx: Context, agent: Agent, first: int, times: int) -> None:
    """Rest for `first` seconds after one setback, and three times as long after each further one."""
    seconds = min(first * 3 ** min(times - 1, 10), max(first, _LONGEST_REST))
    marks.put(ctx.db, ctx.project.id, f"wake.rest.{agent.id}", clock.shift(ctx.now, seconds))


def rests_until(ctx: Context, agent: Agent) -> str | None:
    until = marks.get(ctx.db, ctx.project.id, f"wake.rest.{agent.id}")
    return until if until and until > ctx.now else None


def end_rest(ctx: Context, agent: Agent) -> None:
    marks.clear(ctx.db, ctx.project.id, f"wake.rest.{agent.id}")


def _pause(agent: Agent | None) -> str:
    return f"wake.paused.{agent.id}" if agent else "wake.paused"
