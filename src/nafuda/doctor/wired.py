"""Checking each client's wiring by running it.

Only what this nafuda would itself write is run. Settings can come with a cloned repository, so a command that
differs is reported and never started.
"""

import json
import shlex
import subprocess
from collections.abc import Iterator

from nafuda.adapters.hermes import installer
from nafuda.agents import operations as agents
from nafuda.backend.protocol import Backend
from nafuda.base import events
from nafuda.base.errors import BadInput
from nafuda.base.text import one_line
from nafuda.clients import CLIENTS, common, ledger, load, settings, wiring
from nafuda.doctor.findings import FAILED, OK, WARNING, Finding
from nafuda.sessions import operations as sessions

_TIMEOUT = 30
_GREETING = {
    "jsonrpc": "2.0",
    "id": 1,
    "method": "initialize",
    "params": {
        "protocolVersion": "2025-06-18",
        "capabilities": {},
        "clientInfo": {"name": "doctor", "version": "1"},
    },
}


def clients(backend: Backend) -> Iterator[Finding]:
    root, briefing_bytes = backend.root, sessions.max_briefing_bytes(backend)
    findings: list[Finding] = []
    for name in CLIENTS:
        try:
            findings += _client(name, root, briefing_bytes)
        except BadInput as error:
            findings.append(Finding(name, FAILED, str(error)))
    profiles = list(_hermes(backend))
    yield from findings + profiles
    if not (findings or profiles):
        yield Finding(
            "clients", WARNING, "No client is installed or wired. Install one, then run `nafuda init`."
        )
    elif any(finding.level == OK for finding in findings):
        yield _server(root)


def _client(name: str, root: str, briefing_bytes: int) -> Iterator[Finding]:
    recorded = {entry.root: entry.briefing_bytes for entry in ledger.read().values() if entry.client == name}
    scopes = [scope for scope in (root, None) if scope in recorded or wiring.is_wired(scope, name)]
    if not scopes and name in wiring.found():
        yield Finding(
            name, WARNING, f"It is not wired here. Run `nafuda init --client {name}`, or use `nafuda run`."
        )
    for scope in scopes:
        size = briefing_bytes if scope else max(briefing_bytes, recorded.get(None, 0))
        fix = f"Run `nafuda init --client {name}{'' if scope else ' --user'}`."
        changes = wiring.plan(scope, [name], size)
        if stale := " and ".join(change.file.path for change in changes if change.new != change.old):
            yield Finding(
                name, FAILED, f"nafuda's entries in {stale} are missing, changed or out of date. {fix}"
            )
        elif fault := _rehearse(name, root, changes[0]):
            yield Finding(
                name, FAILED, f"Its hook in {changes[0].file.path} gives no briefing: {fault} {fix}"
            )
        else:
            yield Finding(name, OK, f"Its hook in {changes[0].file.path} gives the briefing.")
    for obstacle in load(name).obstacles(root) if scopes else ():
        yield Finding(name, WARNING if obstacle.expected else FAILED, obstacle.message)


def _hermes(backend: Backend) -> Iterator[Finding]:
    for home in installer.installed_profiles(backend.root):
        if fault := installer.find_problem(home, [agent.name for agent in agents.team(backend)]):
            fix = (
                f"Run `nafuda adapter install hermes --home {shlex.quote(str(home))}`, or `remove` likewise."
            )
            yield Finding("hermes", FAILED, f"The profile in {home} is not briefed. {fault} {fix}")
        else:
            yield Finding("hermes", OK, f"The profile in {home} has nafuda as its memory.")


def _rehearse(name: str, root: str, change: wiring.Change) -> str:
    """Run the hooks that brief a session, under an id of which nothing is kept. Returns what went wrong."""
    payload = load(name).sample(events.DRY_RUN_SESSION, root)
    entries = change.file.entries(change.hookup)
    hooks = settings.own_hooks(common.table_at(entries, "hooks"))
    commands = [handler["command"] for event, _, _, handler in hooks if event == payload["hook_event_name"]]
    printed = ""
    for command in commands or [change.hookup.hook(name)]:
        try:
            done = subprocess.run(
                command, shell=True, cwd=root, input=json.dumps(payload), capture_output=True,
                encoding="utf-8", errors="replace", timeout=_TIMEOUT,
            )  # fmt: skip
        except subprocess.TimeoutExpired:
            return f"It did not end within {_TIMEOUT} seconds."
        if done.returncode:
            return one_line(common.last_words(done.stderr, done.returncode))
        printed += done.stdout
    for answer in common.json_lines(printed):
        if complaint := answer.get("systemMessage") or answer.get("notice") or answer.get("reason"):
            return str(complaint)
    return "" if events.BRIEFING_HEADING.strip() in printed else "It printed nothing."


def _server(root: str) -> Finding:
    command = [*wiring.program(), "mcp"]
    try:
        done = subprocess.run(
            command, cwd=root, input=json.dumps(_GREETING) + "\n", capture_output=True,
            encoding="utf-8", errors="replace", timeout=_TIMEOUT,
        )  # fmt: skip
    except subprocess.TimeoutExpired:
        return Finding(
            "mcp", FAILED, f"`nafuda mcp` did not answer within {_TIMEOUT} seconds. Reinstall nafuda."
        )
    if any("result" in line for line in common.json_lines(done.stdout)):
        return Finding("mcp", OK, "The MCP server starts and answers.")
    why = one_line(common.last_words(done.stderr, done.returncode))
    return Finding("mcp", FAILED, f"`nafuda mcp` does not start: {why} Reinstall nafuda.")
