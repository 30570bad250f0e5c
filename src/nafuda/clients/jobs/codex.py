"""Codex with no person present: `codex exec`."""

import glob
import os
import re
from collections.abc import Iterator

from nafuda.base.home import private_folder
from nafuda.base.text import digest
from nafuda.clients import common
from nafuda.clients.codex import interactive_launch
from nafuda.clients.common import items_at, table_at, text_at
from nafuda.clients.jobs.commands import unwrap_shell
from nafuda.clients.jobs.progress import list_denied
from nafuda.clients.protocol import Activity, InstallSpec, Job, Json, Launch, Outcome

REPORTS_COST = False

_SANDBOX_ERRORS = ("Read-only file system", "Operation not permitted")


def job_launch(spec: InstallSpec, job: Job) -> Launch:
    """Start `codex exec`. It reads with its shell, which its sandbox lets read anywhere and write in the folder."""
    arguments = ["exec", "--json", "--skip-git-repo-check"]
    if not {"-s", "--sandbox"} & {word.partition("=")[0] for word in job.arguments}:
        arguments += ["--sandbox", "workspace-write"]
    arguments += ["--config", "sandbox_workspace_write.exclude_slash_tmp=true"]
    # Or a reviewing model, if the person's settings name one, may let a command out of the sandbox.
    arguments += ["--config", 'approval_policy="never"']
    arguments += ["--disable", "unbounded_connection_retries"]
    arguments += ["--config", 'web_search="disabled"']
    arguments += [*job.arguments, *(["resume", job.resume] if job.resume else []), "-"]
    scratch = private_folder("scratch", digest(job.folder)[:12])
    return Launch(interactive_launch(spec, arguments).command, {"TMPDIR": scratch}, job.prompt)


def parse_outcome(exit_code: int, stdout: str, stderr: str) -> Outcome:
    lines = common.json_lines(stdout)
    last = {text_at(line, "item", "type") or text_at(line, "type"): line for line in lines}
    session = text_at(last, "thread.started", "thread_id")
    recorded = _recorded_usage(session) if "turn.started" in last else None
    usage = table_at(last, "turn.completed", "usage") if recorded is None else recorded
    tokens = common.sum_amounts(usage, "input_tokens", "output_tokens")
    activities = [activity for line in lines for activity in parse_activities(line)]
    for reason in re.findall(r"error=patch rejected: ([^;\n]+)", stderr):  # its JSON has no word of these
        activities.append(Activity("denial", id=reason, tool="apply_patch", arguments={"reason": reason}))
    denied = list_denied(activities)
    if exit_code or "turn.completed" not in last:
        # A run that was ended while it retried a request has that error last.
        cause = text_at(last, "turn.failed", "error", "message") or text_at(lines and lines[-1], "message")
        error = cause or common.stderr_tail(stderr, exit_code)
        limited, down = common.is_rate_limit_error(error), common.is_outage(cause)
        return Outcome(False, error, session, tokens or None, None, limited, down, denied=denied)
    if not tokens and "agent_message" not in last:
        return Outcome(False, "A hook blocked the prompt. Run `nafuda doctor`.", session, 0, blocked=True)
    return Outcome(True, text_at(last, "agent_message", "item", "text"), session, tokens, denied=denied)


def _recorded_usage(session: str) -> Json | None:
    """Return the usage of the session's last turn, from its transcript, or None if that has none.

    What Codex prints is the whole session's, and only when a turn succeeds.
    """
    folder = os.path.join(common.user_folder("CODEX_HOME", "~/.codex"), "sessions")
    for name in glob.glob(f"*/*/*/rollout-*-{glob.escape(session)}.jsonl", root_dir=folder):
        path = os.path.join(folder, name)
        if record := table_at(common.last_record(path, "token_usage_record"), "payload"):
            turn = text_at(common.last_record(path, "turn_context"), "payload", "turn_id")
            return table_at(record, "turn_token_usage") if turn in ("", record.get("turn_id")) else {}
    return None


def parse_activities(line: Json) -> Iterator[Activity]:
    item, stage = table_at(line, "item"), line.get("type")
    kind, call = item.get("type"), Activity("call", id=text_at(item, "id"))
    if stage == "turn.failed":
        yield Activity("error", text_at(line, "error", "message"))
    elif stage == "item.started" and kind == "command_execution":
        yield call.replace(tool="shell", arguments={"command": unwrap_shell(text_at(item, "command"))})
    elif stage == "item.started" and kind == "mcp_tool_call":
        yield call.replace(tool=text_at(item, "tool"), arguments=table_at(item, "arguments"))
    elif stage == "item.completed" and kind == "file_change" and item.get("status") == "completed":
        for change in items_at(item, "changes"):
            yield call.replace(tool="apply_patch", arguments=table_at(change))
    elif stage == "item.completed" and kind == "agent_message":
        yield Activity("message", text_at(item, "text"))
    elif stage == "item.completed" and _was_refused(item):
        yield call.replace(kind="denial", tool="shell")


def _was_refused(item: Json) -> bool:
    """Return whether a command was declined, or failed in the way that the sandbox makes one fail."""
    output = text_at(item, "aggregated_output") if item.get("status") == "failed" else ""
    return item.get("status") == "declined" or any(error in output for error in _SANDBOX_ERRORS)
