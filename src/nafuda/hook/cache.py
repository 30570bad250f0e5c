"""What the hook keeps outside the store, mostly for when the store cannot be reached.

That is each agent's latest briefing and the guard's scope; for each session, its agent and whether it has been briefed;
and since when the person has been asked to wire a client again.
"""

import json

from nafuda.backend.briefing_cache import BRIEFINGS
from nafuda.base import clock, events, log
from nafuda.base.cache import Cache
from nafuda.base.environment import caller_hints, server_url
from nafuda.base.events import Event
from nafuda.base.text import digest
from nafuda.base.variables import getenv
from nafuda.git import project_keys
from nafuda.sessions.guard import Scope
from nafuda.sessions.subscribers import EventResult

_SESSIONS = Cache("sessions")
_ADVICE = Cache("advice")
BRIEFED, DUE = "briefed", "due"


def save_result(root: str, event: Event, result: EventResult) -> None:
    """Keep the briefing and the session's state from an event that the store has handled, and log its warning."""
    if result.warning:
        log.warn(root, result.warning)
    if result.agent and result.scope:
        _update(_SESSIONS, _scope_name(root, result.agent), json.dumps(result.scope, default=vars))
    if result.agent and result.briefing:
        _update(BRIEFINGS, _briefing_name(root, result.agent), f"{clock.day(clock.now())}\n{result.briefing}")
        if name := _token_name(event):
            _update(BRIEFINGS, name, result.agent)
    if result.agent and (result.briefing or event.kind == events.START):
        save_session(event.session, result.agent, BRIEFED if result.briefing else DUE)


def load_briefing(root: str, agent: str) -> tuple[str, str]:
    """Return the day and the text of the agent's cached briefing. Both are empty if there is none."""
    day, _, text = BRIEFINGS.read_text(_briefing_name(root, agent)).partition("\n")
    return day, text


def load_scope(root: str, agent: str) -> Scope | None:
    """Return what the guard last went by for the agent, if that was kept."""
    from nafuda.backend import codec

    try:
        scope: Scope = codec.decode(json.loads(_SESSIONS.read_text(_scope_name(root, agent))), Scope)
    except ValueError:
        return None
    return scope


def save_session(session: str, agent: str, state: str) -> None:
    _update(_SESSIONS, name := digest(session), f"{state} {agent}")
    if name.startswith("00"):  # for one session in 256
        BRIEFINGS.sweep()
        _SESSIONS.sweep()


def load_session(session: str) -> tuple[str, str]:
    """Return the session's state and agent. Both are empty if it is unknown."""
    state, _, agent = _SESSIONS.read_text(digest(session)).partition(" ")
    return state, agent


def agent_of_token(event: Event) -> str:
    """In remote mode, return the agent that the server last bound such a session to."""
    return BRIEFINGS.read_text(name) if (name := _token_name(event)) else ""


def is_first_report(event: Event) -> bool:
    """Return whether no other wiring has reported this event."""
    via = f"via {event.wiring}"
    return BRIEFINGS.set_default(f"{event.fingerprint}-first", via) == via


def is_recent_advice(root: str, advice: str) -> bool:
    """Return whether this advice was first given in the project within the last week, or never."""
    now = clock.now()
    since = _ADVICE.set_default(digest(f"{root} {advice}"), now)
    return clock.age(since, now) < 7 * clock.DAY


def _update(cache: Cache, name: str, text: str) -> None:
    if text != cache.read_text(name):
        cache.write(name, text)


def _scope_name(root: str, agent: str) -> str:
    # Not by the id in config.toml, which an agent could change to be rid of the guard.
    return digest(f"{project_keys.stamped_key(root)} {_token()} {agent.lower()}")


def _briefing_name(root: str, agent: str) -> str:
    # The last key is the one that worktrees share. In remote mode it is the token that names the project.
    project = project_keys.configured_id(root) or project_keys.stamped_key(root)
    return digest(f"{project_keys.keys(root)[-1]} {project} {_token()} {agent.lower()}")


def _token_name(event: Event) -> str:
    # An agent's token is always that agent. With a person's, a new session that has no name goes by its folder.
    if (token := _token()).startswith("nafuda_agent_"):
        return digest(token)
    goes_by_folder = token and event.source == "startup" and not caller_hints().named
    return digest(f"{token} {event.cwd}") if goes_by_folder else ""


def _token() -> str:
    return getenv("NAFUDA_TOKEN").strip() if server_url() else ""
