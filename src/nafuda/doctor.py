"""`nafuda doctor`: finding out why nafuda does not work here, and naming the fix.

It checks the project, its store, approval, identity, clients, context and log. Each check yields findings.
"""

import json
import shlex
import subprocess
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress

from nafuda.adapters.hermes import installer
from nafuda.adoption import memory
from nafuda.agents import approvals, layout, projects
from nafuda.agents import operations as agents
from nafuda.backend.base import Backend
from nafuda.backend.callers import NO_IDENTITY_ADVICE
from nafuda.base import clock, events, log
from nafuda.base.authors import SERVICE
from nafuda.base.environment import server_url
from nafuda.base.errors import BadInput, Error, IdentityUnclear, NotAllowed
from nafuda.base.record import Record
from nafuda.base.text import count, one_line
from nafuda.clients import CLIENTS, common, install, load, settings, worktrees
from nafuda.context import totals
from nafuda.git import project_keys
from nafuda.rules import limits
from nafuda.sessions import operations as sessions
from nafuda.store.opening import database_url
from nafuda.transfer import stores

OK, NOTE, WARNING, FAILED = "ok", "note", "warning", "failed"

_LOG_DAYS = 7
_MAX_LOG_WARNINGS = 10
_TIMEOUT_SECONDS = 30
_MCP_INITIALIZE = {
    "jsonrpc": "2.0",
    "id": 1,
    "method": "initialize",
    "params": {
        "protocolVersion": "2025-06-18",
        "capabilities": {},
        "clientInfo": {"name": "doctor", "version": "1"},
    },
}


class Finding(Record):
    """One result of a check. Unless all is well, the message ends with the fix."""

    check: str
    level: str
    message: str


def run_checks(backend: Backend) -> list[Finding]:
    """Run every check, in order. An error that one raises is a finding too."""
    checks = {
        "project": _check_project,
        "store": _check_store,
        "approval": _check_approval,
        "identity": _check_identity,
        "clients": _check_clients,
        "context": _check_context,
        "logged": _check_log,
    }
    findings: list[Finding] = []
    for name, check in checks.items():
        if name in ("clients", "context") and not any(
            (each.check, each.level) == ("store", OK) for each in findings
        ):
            continue  # every hook would fail too, and wiring it again would mend nothing
        try:
            findings.extend(check(backend))
        except Error as error:
            # One fault, such as a store out of reach, stops many checks. Report it once.
            if not any(str(error) in finding.message for finding in findings):
                findings.append(Finding(name, FAILED, str(error)))
    return findings


def _check_project(backend: Backend) -> Iterator[Finding]:
    root = backend.root
    approvals.project_id(backend)  # a server has not been asked yet
    yield Finding("project", OK, f"The store knows {root}.")


def _check_store(backend: Backend) -> Iterator[Finding]:
    if server_url():
        yield Finding(
            "store", OK, f"The server accepts this token, for the project {approvals.project_id(backend)}."
        )
    elif faults := stores.find_faults():
        place = "in a new database" if database_url() else "in its place"
        advice = f"Put a backup {place} with `nafuda store restore FILE`."
        yield Finding("store", FAILED, f"The store is damaged: {one_line(faults[0])[:200]}. {advice}")
    else:
        yield Finding("store", OK, "The store is intact.")


def _check_approval(backend: Backend) -> Iterator[Finding]:
    if not project_keys.find_configured_root(backend.root):
        return  # a worktree from before .nafuda/ was committed
    try:
        proposal = projects.propose(backend)
        changes, commands = proposal.changes, proposal.commands
    except NotAllowed:  # whoever cannot approve can still see what is pending
        changes, commands = approvals.pending_changes(backend, layout.read_files(backend.root)), []
    if pending := [*(layout.display_path(change.path) for change in changes), *commands]:
        yield Finding("approval", WARNING, f"Not yet in effect: {', '.join(pending)}. Run `nafuda approve`.")
    else:
        yield Finding("approval", OK, "Passports, rules and settings are as approved.")


def _check_identity(backend: Backend) -> Iterator[Finding]:
    if server_url() and not backend.hints.in_client and (me := agents.whoami(backend)).type == SERVICE:
        yield Finding("identity", OK, f"The token is for the service {me.name}, which has no sessions.")
    elif agent := sessions.agent_for_new_session(backend):
        yield Finding("identity", OK, f"A session started here is {agent}.")
    else:
        yield Finding("identity", WARNING, f"A session started here has no identity. {NO_IDENTITY_ADVICE}")


def _check_context(backend: Backend) -> Iterator[Finding]:
    with suppress(IdentityUnclear, NotAllowed):  # the check of identity says why there is no briefing
        found = totals.measure(backend)
        largest = found[0]
        sizes = ", ".join(f"{total.bytes:,} bytes in {total.client}" for total in found)
        message = f"A session starts with {sizes}. The ceiling is {largest.ceiling:,}."
        if largest.bytes > largest.ceiling:
            yield Finding("context", WARNING, f"{message} `nafuda context` shows what could go.")
        else:
            yield Finding("context", OK, message)
        for name in memory.list_loaded_twice(backend):
            twice = f"{load(name).TITLE}'s own memory is on, so the notes adopted from it are loaded twice."
            yield Finding("context", WARNING, f"{twice} Run `nafuda adopt --yes` to archive them.")


def _check_log(backend: Backend) -> Iterator[Finding]:
    root = project_keys.find_configured_root(backend.start)
    since = clock.shift(clock.now(), -_LOG_DAYS * clock.DAY)
    recent = [entry for entry in log.entries() if entry.time >= since and entry.project in (root, "")]
    last = {entry.message: entry.time[:16].replace("T", " ") for entry in recent}
    for message, times in Counter(entry.message for entry in recent).most_common(_MAX_LOG_WARNINGS):
        yield Finding("log", WARNING, f"{count(times, 'time')}, last at {last[message]} UTC: {message}")


def _check_clients(backend: Backend) -> Iterator[Finding]:
    root, briefing_bytes = backend.root, sessions.max_briefing_bytes(backend)
    findings: list[Finding] = []
    for name in CLIENTS:
        try:
            findings += _check_client(name, root, briefing_bytes)
        except BadInput as error:
            findings.append(Finding(name, FAILED, str(error)))
        if findings and findings[-1].check == name:  # so it is wired, or on PATH
            findings += (Finding(name, NOTE, limit) for limit in limits.describe(backend, name))
    profiles = list(_check_hermes(backend))
    yield from findings + profiles
    yield from (Finding("clients", WARNING, advice) for advice in worktrees.upgrade_advice(root))
    if not (findings or profiles):
        yield Finding(
            "clients", WARNING, "No client is installed or wired. Install one, then run `nafuda init`."
        )
    elif any(finding.level == OK for finding in findings):
        yield _check_mcp_server(root)


def _check_client(name: str, root: str, briefing_bytes: int) -> Iterator[Finding]:
    """Check the client's project and user settings, by comparing them and then running their hook.

    Only what this nafuda would itself write is run. Settings can come with a cloned repository, so a command
    that differs is reported and never started.
    """
    entries = [entry for entry in install.read_wiring().values() if entry.client == name]
    recorded_bytes = {entry.root: entry.briefing_bytes for entry in entries}
    scopes = [scope for scope in (root, None) if scope in recorded_bytes or install.is_installed(scope, name)]
    if not scopes and name in install.available_clients():
        fix = f"Run `nafuda init --client {name}`, or use `nafuda run`."
        yield Finding(name, WARNING, f"It is not wired here. {fix}")
    for scope in scopes:
        size = briefing_bytes if scope else max(briefing_bytes, recorded_bytes.get(None, 0))
        fix = f"Run `nafuda init --client {name}{'' if scope else ' --user'}`."
        changes = install.plan(scope, [name], size)
        hook = f"Its hook in {changes[0].file.path}"
        broken = [change for change in changes if change.is_needed and not change.is_upgrade]
        if stale := " and ".join(change.file.path for change in broken):
            message = f"nafuda's entries in {stale} are missing, changed or out of date."
            yield Finding(name, FAILED, f"{message} {fix}")
        elif unreadable := " ".join(filter(None, (change.why_unreadable for change in changes))):
            yield Finding(name, FAILED, unreadable)
        elif failure := _dry_run_hooks(name, root, changes[0]):
            yield Finding(name, FAILED, f"{hook} gives no briefing: {failure} {fix}")
        else:
            yield Finding(name, OK, f"{hook} gives the briefing.")
    if version := install.find_untested_version(name):
        newer = f"Its version, {version}, is newer than any tested with this nafuda ({load(name).TESTED_VERSION})."
        yield Finding(name, WARNING, f"{newer} If a session misbehaves, upgrade nafuda.")
    if advice := common.upgrade_advice(name, load(name), root):
        yield Finding(name, WARNING, advice)
    for problem in load(name).find_problems(root) if scopes else ():
        yield Finding(name, WARNING if problem.expected else FAILED, problem.message)


def _check_hermes(backend: Backend) -> Iterator[Finding]:
    for home in installer.installed_profiles(backend.root):
        fix = f"Run `nafuda adapter install hermes --home {shlex.quote(str(home))}`"
        if fault := installer.find_problem(home, [agent.name for agent in agents.team(backend)]):
            message = f"The profile in {home} is not briefed. {fault}"
            yield Finding("hermes", FAILED, f"{message} {fix}, or `remove` likewise.")
        elif installer.is_outdated(home):
            yield Finding("hermes", WARNING, f"The profile in {home} has an older plugin. {fix}.")
        else:
            yield Finding("hermes", OK, f"The profile in {home} has nafuda as its memory.")


def _dry_run_hooks(name: str, root: str, change: install.SettingsChange) -> str:
    """Run the hooks that brief a session, without storing the session. Return what went wrong, or ""."""
    payload = load(name).sample_payload(events.DRY_RUN_SESSION, root)
    entries = change.file.entries(change.spec)
    hooks = settings.own_hooks(common.table_at(entries, "hooks"))
    commands = [handler["command"] for event, _, _, handler in hooks if event == payload["hook_event_name"]]
    printed = ""
    for command in commands or [change.spec.hook_command(name)]:
        try:
            result = _run(command, root, json.dumps(payload))
        except subprocess.TimeoutExpired:
            return f"It did not end within {_TIMEOUT_SECONDS} seconds."
        if result.returncode:
            return one_line(common.stderr_tail(result.stderr, result.returncode))
        printed += result.stdout
    for reply in common.json_lines(printed):
        if complaint := reply.get("systemMessage") or reply.get("notice") or reply.get("reason"):
            return str(complaint)
    return "" if events.BRIEFING_HEADING.strip() in printed else "It printed nothing."


def _check_mcp_server(root: str) -> Finding:
    try:
        result = _run([*install.nafuda_command(), "mcp"], root, json.dumps(_MCP_INITIALIZE) + "\n")
    except subprocess.TimeoutExpired:
        return Finding(
            "mcp", FAILED, f"`nafuda mcp` did not answer within {_TIMEOUT_SECONDS} seconds. Reinstall nafuda."
        )
    if any("result" in line for line in common.json_lines(result.stdout)):
        return Finding("mcp", OK, "The MCP server starts and answers.")
    cause = one_line(common.stderr_tail(result.stderr, result.returncode))
    return Finding("mcp", FAILED, f"`nafuda mcp` does not start: {cause} Reinstall nafuda.")


def _run(command: str | list[str], folder: str, stdin: str) -> subprocess.CompletedProcess[str]:
    """Run a shell line, or a list of arguments, and capture its output."""
    return subprocess.run(
        command,
        shell=isinstance(command, str),
        cwd=folder,
        input=stdin,
        capture_output=True,
        encoding="utf-8",
        errors="replace",
        timeout=_TIMEOUT_SECONDS,
    )
