"""What the hook keeps outside the store, for when the store cannot be reached.

That is each agent's latest briefing, and for each session, whose it is and whether it has been briefed. Erasing
a note removes the folder of briefings. Nothing here may fail a hook, so a file that cannot be written is let go.
"""

from __future__ import annotations

import os
import time

from nafuda.base import clock, events
from nafuda.base.environment import caller_hints, server_url
from nafuda.base.events import Event
from nafuda.base.home import home, private_folder
from nafuda.base.text import digest
from nafuda.base.variables import getenv
from nafuda.sessions.operations import EventResult

_BRIEFINGS, _SESSIONS = "briefings", "sessions"
_KEPT_FOR = 30 * clock.DAY
BRIEFED, DUE = "briefed", "due"


def save_result(root: str, event: Event, answer: EventResult) -> None:
    """Keep what a good answer shows."""
    if answer.warning:
        from nafuda.base import log

        log.warn(root, answer.warning)
    if answer.agent and answer.briefing:
        put(_of_agent(root, answer.agent), f"{clock.day(clock.now())}\n{answer.briefing}")
        if name := _of_token(event):
            put(name, answer.agent)
    if answer.agent and (answer.briefing or event.kind == events.START):
        mark(event.session, answer.agent, BRIEFED if answer.briefing else DUE)


def briefing(root: str, agent: str) -> tuple[str, str]:
    """The day of the copy and its text, or nothing."""
    day, _, text = get(_of_agent(root, agent)).partition("\n")
    return day, text


def agent_of_token(event: Event) -> str:
    """In remote mode, whom the server last took such a session for."""
    return get(name) if (name := _of_token(event)) else ""


def _of_token(event: Event) -> str:
    """An agent's token is always that agent. With a person's, a new session that has no name goes by its folder."""
    if (token := _token()).startswith("nafuda_agent_"):
        return digest(token)
    goes_by_folder = token and event.source == "startup" and not caller_hints().named
    return digest(f"{token} {event.cwd}") if goes_by_folder else ""


def _token() -> str:
    return getenv("NAFUDA_TOKEN").strip() if server_url() else ""


def mark(session: str, agent: str, state: str) -> None:
    put(digest(session), f"{state} {agent}", _SESSIONS)
    if digest(session).startswith("00"):  # for one session in 256
        _sweep(_BRIEFINGS)
        _sweep(_SESSIONS)


def marked(session: str) -> tuple[str, str]:
    """The session's state and agent, or nothing."""
    state, _, agent = get(digest(session), _SESSIONS).partition(" ")
    return state, agent


def _of_agent(root: str, agent: str) -> str:
    from nafuda.git import project_keys

    # The last key is the one that worktrees share. In remote mode it is the token that names the project.
    return digest(f"{project_keys.keys(root)[-1]} {_token()} {agent.lower()}")


def _path(name: str, folder: str = _BRIEFINGS) -> str:
    return os.path.join(home(), "cache", folder, name)


def get(name: str, folder: str = _BRIEFINGS) -> str:
    try:
        with open(_path(name, folder), "rb") as file:
            return file.read().decode("utf-8", "replace")
    except OSError:
        return ""


def put(name: str, text: str, folder: str = _BRIEFINGS) -> None:
    if text == get(name, folder):
        return
    draft = _path(f"{name}.{os.getpid()}", folder)
    try:
        if not os.path.isdir(_path("", folder)):
            private_folder("cache", folder)
        with open(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600), "wb") as file:
            file.write(text.encode("utf-8", "replace"))
        os.replace(draft, _path(name, folder))
    except OSError:
        pass


def take(name: str) -> str:
    if text := get(name):
        _remove(_path(name))
    return text


def is_first(event: Event) -> bool:
    """Whether no other wiring is reporting this same event just now."""
    name = f"{event.fingerprint}-first"
    try:
        private_folder("cache", _BRIEFINGS)
        os.symlink(f"via {event.wiring}", _path(name))  # made whole or not at all, and only once
    except FileExistsError:
        return os.readlink(_path(name)) == f"via {event.wiring}"
    except OSError:
        pass
    return True


def _sweep(folder: str) -> None:
    try:
        for entry in os.scandir(_path("", folder)):
            if entry.stat(follow_symlinks=False).st_mtime < time.time() - _KEPT_FOR:
                _remove(entry.path)
    except OSError:
        pass


def _remove(path: str) -> None:
    try:
        os.unlink(path)
    except OSError:
        pass
