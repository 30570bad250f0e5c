"""Agents' names, and finding an agent by name or by what it owns."""

from nafuda.base import globs
from nafuda.base.authors import MAX_NAME_CHARS
from nafuda.base.errors import BadInput, Error, NotFound
from nafuda.base.text import did_you_mean
from nafuda.store.agents import Agent

RESERVED = ("human", "all", "ci", "nafuda", "unknown")
MAX_CHARS = MAX_NAME_CHARS


def normalize(name: str) -> str:
    """Return the name as it is stored: "@API" is "api"."""
    return name.strip().removeprefix("@").lower()


def validate(name: str) -> str:
    """Return the normalized name, or raise BadInput if no agent may have it."""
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
    """Return the agent of that name. Raise `error`, ending with `advice`, if it is unknown or retired."""
    wanted = normalize(name)
    found = next((agent for agent in agents if agent.name == wanted), None)
    if found and not found.retired_at:
        return found
    names = [agent.name for agent in agents if not agent.retired_at]
    problem = f"Agent {wanted!r} is retired." if found else f"There is no agent {name[:80]!r}."
    listing = f" The agents are: {', '.join(names)}." if names else " Add one with `nafuda agent add`."
    raise error(f"{problem}{did_you_mean(wanted, names)}{listing} {advice}".rstrip())


def find_owners(
    agents: list[Agent], path: str, *, folder: bool = False, any_case: bool = False
) -> list[Agent]:
    """Return the agents whose `owns` covers the path most specifically: one, unless there is a tie or none.

    With `any_case`, letter case only breaks a tie.
    """
    owned = [(glob, agent) for agent in agents if not agent.retired_at for glob in agent.owns]
    covers = globs.covers_folder if folder else globs.matches
    ranked = [
        ((globs.specificity(glob), is_exact), agent)
        for glob, agent in owned
        if (is_exact := covers(glob, path)) or (any_case and covers(glob.casefold(), path.casefold()))
    ]
    best = max((rank for rank, _ in ranked), default=None)
    return list({agent.id: agent for rank, agent in ranked if rank == best}.values())
