"""The checks. Each takes the link and yields findings; an error that it raises is a finding too."""

from collections import Counter
from collections.abc import Callable, Iterator

from nafuda.agents import approvals, layout, projects
from nafuda.agents import operations as agents
from nafuda.agents.editing import require_own_checkout
from nafuda.backend.context import HOW_TO_GET_ONE
from nafuda.backend.protocol import Backend
from nafuda.base import clock, log
from nafuda.base.authors import SERVICE
from nafuda.base.environment import server_url
from nafuda.base.errors import Error, NotAllowed
from nafuda.base.text import count, one_line
from nafuda.doctor import wired
from nafuda.doctor.findings import FAILED, OK, WARNING, Finding
from nafuda.git import project_keys
from nafuda.sessions import operations as sessions
from nafuda.store.opening import database_url
from nafuda.transfer import stores

_LOG_DAYS = 7
_MAX_WARNINGS = 10


def examine(backend: Backend) -> list[Finding]:
    findings: list[Finding] = []
    for check in CHECKS:
        try:
            findings.extend(check(backend))
        except Error as error:
            # One fault, such as a store out of reach, stops many checks. It is told once.
            if not any(str(error) in finding.message for finding in findings):
                findings.append(Finding(check.__name__, FAILED, str(error)))
    return findings


def project(backend: Backend) -> Iterator[Finding]:
    root = backend.root
    approvals.project_id(backend)  # a server has not been asked yet
    require_own_checkout(backend)
    yield Finding("project", OK, f"The store knows {root}.")


def store(backend: Backend) -> Iterator[Finding]:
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


def approval(backend: Backend) -> Iterator[Finding]:
    if not project_keys.find_configured_root(backend.root):
        return  # a worktree from before .nafuda/ was committed
    try:
        proposal = projects.propose(backend)
        changes, commands = proposal.changes, proposal.commands
    except NotAllowed:  # whoever cannot approve can still see what waits
        changes, commands = approvals.pending(backend, layout.read(backend.root)), []
    if waiting := [*(layout.shown(change.path) for change in changes), *commands]:
        yield Finding("approval", WARNING, f"Not yet in effect: {', '.join(waiting)}. Run `nafuda approve`.")
    else:
        yield Finding("approval", OK, "Passports, rules and settings are as approved.")


def identity(backend: Backend) -> Iterator[Finding]:
    if server_url() and not backend.hints.in_client and (me := agents.whoami(backend)).type == SERVICE:
        yield Finding("identity", OK, f"The token is for the service {me.name}, which has no sessions.")
    elif agent := sessions.agent_for_new_session(backend):
        yield Finding("identity", OK, f"A session started here is {agent}.")
    else:
        yield Finding("identity", WARNING, f"A session started here has no identity. {HOW_TO_GET_ONE}")


def logged(backend: Backend) -> Iterator[Finding]:
    root, since = (
        project_keys.find_configured_root(backend.start),
        clock.shift(clock.now(), -_LOG_DAYS * clock.DAY),
    )
    recent = [entry for entry in log.entries() if entry.time >= since and entry.project in (root, "")]
    last = {entry.message: entry.time[:16].replace("T", " ") for entry in recent}
    for message, times in Counter(entry.message for entry in recent).most_common(_MAX_WARNINGS):
        yield Finding("log", WARNING, f"{count(times, 'time')}, last at {last[message]} UTC: {message}")


CHECKS: list[Callable[[Backend], Iterator[Finding]]] = [
    project,
    store,
    approval,
    identity,
    wired.clients,
    logged,
]
