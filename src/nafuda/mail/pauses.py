"""Pausing wake-ups. Each function takes an agent, or None for the whole project."""

from nafuda.backend.context import Context
from nafuda.store import key_values
from nafuda.store.agents import Agent


def is_paused(ctx: Context, agent: Agent | None) -> bool:
    """Return whether the agent is paused, by itself or with the whole project."""
    return any(key_values.get(ctx.db, ctx.project.id, key) for key in {_key(None), _key(agent)})


def pause(ctx: Context, agent: Agent | None) -> None:
    key_values.put(ctx.db, ctx.project.id, _key(agent), ctx.now)


def resume(ctx: Context, agent: Agent | None) -> None:
    """End a pause. Resuming one agent of a paused project leaves the others paused."""
    if agent and is_paused(ctx, None):
        for other in ctx.team:
            pause(ctx, other)
    for key in {_key(None), _key(agent)}:
        key_values.delete(ctx.db, ctx.project.id, key)


def _key(agent: Agent | None) -> str:
    return f"wake.paused.{agent.id}" if agent else "wake.paused"
