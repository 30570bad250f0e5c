"""The hook that runs the `before_finish` checks when a turn ends. It may take minutes, so it is a hook of its own."""

import shlex
import threading
import time

from nafuda import clients
from nafuda.backend.base import Backend
from nafuda.backend.connection import connect
from nafuda.base import environment, events
from nafuda.base.errors import Error
from nafuda.base.events import Event, Reply
from nafuda.base.text import digest
from nafuda.base.variables import getenv
from nafuda.clients.common import compact_json
from nafuda.clients.protocol import FINISH_TIMEOUT_SECONDS
from nafuda.hook import cache
from nafuda.hook.cold import read_payload
from nafuda.hook.handler import is_foreign_folder, parse_payload
from nafuda.hook.request import Request
from nafuda.sessions import checks, deferring, workflows
from nafuda.sessions.checks import DueChecks

_STORE_TIMEOUT_SECONDS = 2.5
_MAX_CHECK_SECONDS = FINISH_TIMEOUT_SECONDS - 60  # nafuda must end a check before the client ends nafuda


def serve(request: Request) -> int:
    """Answer the request. If the store cannot be read, the turn ends, and its main hook says so."""
    try:
        read_payload(request)
        client, (text, payload) = clients.load(request.argv[0]), parse_payload(request.payload)
        if not (event := client.parse_event(payload)) or event.kind != events.TURN_END or event.in_subagent:
            return 0
        event = event.replace(
            text="",
            attended=event.attended and not getenv(events.WOKEN_VARIABLE),
            wiring=request.argv[-1].partition(":")[0],
            fingerprint=digest(f"finish {text}"),
        )
        with connect(cwd=event.cwd, timeout=_STORE_TIMEOUT_SECONDS) as backend:
            backend.prepare = deferring.catch_up  # the turn's events may be in the queue
            reply = _respond(workflows.in_session(backend, event), event)
    except Error:
        return 0
    if output := client.render_reply(payload, event, reply):
        request.write_output(f"{compact_json(output)}\n".encode())
    return 0


def _respond(backend: Backend, event: Event) -> Reply:
    if is_foreign_folder(backend, event.wiring):
        return Reply()
    calls = (each.event for each in deferring.list_pending(backend, event.session))
    queued = [rule for call in calls if call.kind == events.AFTER_TOOL for rule in call.rules]
    due = checks.list_due(backend, event.session, queued)
    if not (due.rules and cache.is_first_report(event)):
        return Reply()
    failed, skipped = _run(due, backend.root)
    try:
        return checks.report(backend, event, failed, skipped)
    except Error as error:  # with no count of its returns, a failure must not be sent back
        return Reply(
            notice=f"nafuda: a rule's check failed, and that was not recorded. {error}" if failed else ""
        )


def _run(due: DueChecks, root: str) -> tuple[dict[str, str], list[str]]:
    """Run the checks. Return the output of each that failed, and why any did not run."""
    from nafuda.runs import processes, supervisor  # slow to import, and most turns have no check

    # A check is not the agent, and not the person either.
    env = processes.child_environment(environment.agent_environment("")) | processes.CHECK_VARIABLES
    deadline = time.monotonic() + min(due.seconds, _MAX_CHECK_SECONDS)
    failed, skipped = dict[str, str](), list[str]()
    for rule in due.rules:
        if refusal := processes.check_approved(due.project, [rule.before_finish]):
            skipped.append(f"The rule {rule.name} was not checked. {refusal}")
            continue
        command, seconds = shlex.split(rule.before_finish), max(deadline - time.monotonic(), 0)
        result = processes.run(command, cwd=root, env=env, timeout=seconds, stopping=threading.Event())
        if result.status == supervisor.TIMED_OUT:
            skipped.append(
                f"The check of the rule {rule.name} was ended at its time limit (rules.check_limit)."
            )
        elif result.status == supervisor.NOT_STARTED:
            skipped.append(f"The rule {rule.name} was not checked: {result.stderr}")
        elif result.code:
            failed[rule.id] = _describe_output(result.stdout, result.stderr, result.describe_exit())
    return failed, skipped


def _describe_output(*parts: str) -> str:
    from nafuda.base.secrets import mask_and_elide  # slow to import
    from nafuda.base.text import storable, strip_ansi

    return mask_and_elide(storable(strip_ansi("\n".join(filter(None, map(str.strip, parts))))), 8000)
