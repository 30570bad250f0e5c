"""Adding up what a session starts with, in each client."""

import json
from collections.abc import Sequence
from contextlib import suppress

from nafuda.agents import approvals, config, layout
from nafuda.agents import operations as agents
from nafuda.backend import names
from nafuda.backend.base import Backend
from nafuda.base.errors import BadInput, IdentityUnclear, NoProject
from nafuda.base.record import Record
from nafuda.base.settings import Settings
from nafuda.base.text import size
from nafuda.clients import CLIENTS, install, loading
from nafuda.clients.loading.sources import BRIEFING, TOOLS, Source
from nafuda.git import project_keys
from nafuda.mcp.tools import TOOLBOX
from nafuda.sessions import briefing
from nafuda.sessions import operations as sessions


class Total(Record):
    """What a session of one agent starts with in one client. A source that cannot be read has no bytes."""

    client: str
    agent: str
    root: str
    sources: list[Source]
    settings: Settings

    @property
    def bytes(self) -> int:
        return sum(source.bytes for source in self.sources)

    @property
    def ceiling(self) -> int:
        return self.settings.number("ceilings.context")


def measure(backend: Backend, clients: Sequence[str] = (), folder: str | None = None) -> list[Total]:
    """Return the total in each of the clients, or else in each that the project uses, largest first.

    The session starts in `folder`, or else in the caller's. If no agent is the caller's or owns that folder,
    the largest briefing counts.
    """
    root, values, briefings = _read_project(backend)
    agent = max(briefings, key=lambda name: size(briefings[name]), default="")
    text = briefings.get(agent, "")
    own = Source(BRIEFING, layout.display_path(f"agents/{agent}"), size(text), text)
    totals = [
        Total(
            client,
            agent,
            root,
            [own, _tools(client), *loading.load(client).list_sources(folder or backend.start)],
            Settings(values, agent),
        )
        for client in clients or _clients_in_use(root)
    ]
    return sorted(totals, key=lambda total: -total.bytes)


def _read_project(backend: Backend) -> tuple[str, dict[str, object], dict[str, str]]:
    """Return the project's root, its settings, and the briefing of each agent that a session could be."""
    try:
        root, approved = backend.root, approvals.approved_files(backend)
    except NoProject:  # a new clone, as in CI, has only its files
        if not (found := project_keys.find_configured_root(backend.start)):
            raise
        files = approvals.validate(layout.read_files(found))
        briefings = {agent.name: briefing.without_notes(agent) for agent in files.agents}
        chosen = backend.hints.chosen
        if (chosen := files.settings.get("default_agent") if chosen is None else chosen) is not None:
            name = names.find(files.agents, chosen, IdentityUnclear).name
            briefings = {name: briefings[name]}
        return found, files.settings, briefings
    callers = [backend]
    if not agents.whoami(backend).agent:
        callers = [
            backend.with_hints(backend.hints.replace(chosen=each.name)) for each in agents.team(backend)
        ]
    briefings = {each.agent: each.text for each in map(sessions.brief, callers)}
    return root, config.parse(approved[layout.CONFIG]), briefings


def _clients_in_use(root: str) -> Sequence[str]:
    """Return the clients that nafuda is installed in; failing those, the ones on PATH; failing those, all."""
    wired = []
    for name in CLIENTS:
        with suppress(BadInput):  # `doctor` reports settings that cannot be read
            wired += [name] if install.is_installed(root, name) or install.is_installed(None, name) else []
    return wired or install.available_clients() or list(CLIENTS)


def _tools(client: str) -> Source:
    """Return nafuda's tools as the client sends them. No client sends their annotations."""
    loader = loading.load(client)
    used = size(TOOLBOX.instructions or "") + loader.SERVER_FRAMING
    for tool in TOOLBOX.tools.values():
        schema = json.dumps(tool.schema, separators=(",", ":"))
        used += size(tool.name + tool.description + schema) + loader.TOOL_FRAMING
    return Source(TOOLS, "nafuda mcp", used)
