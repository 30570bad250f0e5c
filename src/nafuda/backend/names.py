"""Agents' names, and finding an agent by name or by what it owns."""

from __future__ import annotations

from nafuda.base.errors import BadInput, Error, NotFound
from nafuda.base.text import did_you_mean
from nafuda.store.agents import Agent

RESERVED = ("human", "all", "ci", "nafuda", "unknown")
MAX_CHARS = 64


def normalize(name: str) -> str:
    return name.strip().removeprefix("@").lower()


def validate(name: str) -> str:
    """The name as it is stored, if an agent can have it."""
    name = normalize(name)
    if not (name.isascii() and name[:1].isalnum() and name.replace("-", "").replace("_", "").isalnum()):
        raise BadInput(
            f"{name[:80]!r} cannot be an agent's name. Use letters, digits, - and _, such as api-v2."
        )
    if len(name) > MAX_CHARS:
        raise BadInput(f"An agent's name may have at most {MAX_CHARS} characters. Choose a shorter one.")
    if name in RESERVED:
        raise BadInput(f"{name!r} is reserved, so that no agent can pass for it. Choose another name.")
    return name


def find(agents: list[Agent], name: str, error: type[Error] = NotFound, advice: str = "") -> Agent:
    """The agent of that name. An unknown or retired one is an error, never a reason to take another."""
    wanted = normalize(name)
    found = next((agent for agent in agents if agent.name == wanted), None)
    if found and not found.retired_at:
        return found
    names = [agent.name for agent in agents if not agent.retired_at]
    problem = f"Agent {wanted!r} is retired." if found else f"There is no agent {name[:80]!r}."
    listing = f" The agents are: {', '.join(names)}." if names else " Add one with `nafuda agent add`."
    raise error(f"{problem}{did_you_mean(wanted, names)}{listing} {advice}".rstrip())


def find_owners(agents: list[Agent], path: str, *, folder: bool = False) -> list[Agent]:
    """The agents whose `owns` covers the path most specifically: one, unless there is a tie or none."""
    claims = [(glob, agent) for agent in agents if not agent.retired_at for glob in agent.owns]
    if not claims:
        return []
    from nafuda.base import globs

    covers = globs.covers_folder if folder else globs.matches
    ranked = [(globs.specificity(glob), agent) for glob, agent in claims if covers(glob, path)]
    best = max((rank for rank, _ in ranked), default=None)
    return list({agent.id: agent for rank, agent in ranked if rank == best}.values())
