"""The line of an identity that says how to reach teammates."""

from __future__ import annotations

from nafuda.base.text import size
from nafuda.store.agents import Agent

_OPENING = "Teammates (reach them with nafuda's send tool): "
# Kept free in every passport's ceiling, so that adding an agent can never overfill another's identity.
RESERVED_BYTES = 72


def teammates_line(me: Agent, team: list[Agent], room: int) -> str:
    """With roles if there is room, or else with as many names as fit."""
    others = [agent for agent in team if agent.id != me.id]
    if not others:
        return ""
    line = f"{_OPENING}{', '.join(f'{agent.name} ({agent.role})' for agent in others)}\n"
    shown = len(others)
    while size(line) > room and shown >= 0:
        more = [f"{len(others) - shown} more"] if shown < len(others) else []
        line = f"{_OPENING}{', '.join([agent.name for agent in others[:shown]] + more)}\n"
        shown -= 1
    return line
