"""Gemini CLI with no person present."""

import json
import os
import re
from collections.abc import Iterator

from nafuda.clients import common
from nafuda.clients.common import table_at, text_at
from nafuda.clients.gemini import EDIT_TOOLS, EXPORT_SESSION, SHELL_TOOL, settings_folder
from nafuda.clients.jobs import commands
from nafuda.clients.jobs.progress import list_denied
from nafuda.clients.protocol import SERVER, Activity, InstallSpec, Job, Json, Launch, Outcome

REPORTS_COST = False

_SETTINGS_PATH_PATTERN = r'"file_path":"[^"]*\.gemini/'
_SIMPLE_COMMAND_PATTERN = r"""(?:'[^']*'|"(?:\\.|[^"\\])*"|\\.|[^'"&|;\n])+"""
_REFUSAL_PATTERN = "^(policy_violation|tool_not_registered)|Path not in workspace|requires user confirmation"
_RATE_LIMIT_EXIT_CODE = 429 % 256  # its exit code is the HTTP status
_OUTAGE_EXIT_CODES = [status % 256 for status in (500, 502, 503, 504)]


def job_launch(spec: InstallSpec, job: Job) -> Launch:
    import tomlkit  # slow to import

    edits = {"toolName": list(EDIT_TOOLS)}
    rules: list[Json] = [
        {**edits, "decision": "allow", "priority": 100},
        # Settings written now would run in the next job. The hook denies them under other spellings.
        {**edits, "argsPattern": _SETTINGS_PATH_PATTERN, "decision": "deny", "priority": 200},
        {"toolName": ["google_web_search", "web_fetch"], "decision": "deny", "priority": 100},
    ]
    rules += [
        {"toolName": SHELL_TOOL, "decision": "allow", "priority": 100, **match}
        for match in _shell_matches(job)
    ]
    policy = common.write_launch_file("policy.toml", tomlkit.dumps({"rule": rules}))
    command = ["gemini", "--output-format", "stream-json", "--allowed-mcp-server-names", SERVER]
    own_policies = os.path.join(settings_folder(None), "policies")
    command += ["--policy", policy, "--policy", own_policies, *job.arguments]
    command += ["--resume", job.resume] if job.resume else []
    prompt = common.escape_mentions(commands.prompt_with_tail_commands(job))
    return Launch(command, {"GEMINI_CLI_TRUST_WORKSPACE": "true"}, prompt)


def _shell_matches(job: Job) -> list[Json]:
    """Return the conditions on which the policy allows a command."""
    exact = commands.tail_commands(job)
    for command in job.commands:
        # It checks a shell's script, and each command in that, against the policy too.
        if (script := commands.unwrap_shell(command)) != command:
            exact += [script, *map(str.strip, re.findall(_SIMPLE_COMMAND_PATTERN, script))]
    # A pattern is matched against the command as JSON, from after its opening quote.
    patterns = [re.escape(json.dumps(command, ensure_ascii=False)[1:]) for command in dict.fromkeys(exact)]
    matches: list[Json] = [{"commandRegex": pattern} for pattern in patterns]
    matches += [{"commandPrefix": list(job.commands)}] if job.commands else []
    return matches and [*matches, {"commandRegex": EXPORT_SESSION}]


def parse_outcome(exit_code: int, stdout: str, stderr: str) -> Outcome:
    lines = common.json_lines(stdout)
    last = {text_at(line, "type"): line for line in lines}
    session = text_at(last, "init", "session_id")
    tokens = common.sum_amounts(table_at(last, "result", "stats"), "total_tokens")
    denied = list_denied(activity for line in lines for activity in parse_activities(line))
    if exit_code or text_at(last, "result", "status") != "success":
        cause = text_at(last, "result", "error", "message")
        has_answered = "tool_use" in last or text_at(last, "message", "role") == "assistant"
        if not has_answered and (retries := re.findall(r"(?m)^Attempt \d+ failed.*", stderr)):
            cause = retries[-1]  # it may have been ended before its last attempt
        error = cause or common.stderr_tail(stderr, exit_code)
        limited = exit_code == _RATE_LIMIT_EXIT_CODE or common.is_rate_limit_error(error)
        down = exit_code in _OUTAGE_EXIT_CODES or common.is_outage(cause)
        return Outcome(False, error, session, tokens or None, None, limited, down, denied=denied)
    answer = ""
    for line in lines:
        if line.get("role") == "assistant":
            answer += text_at(line, "content")
        elif line.get("type") == "tool_use":
            answer = ""
    if not tokens and not answer:
        reason = text_at(last, "error", "message") or common.stderr_tail(stderr, exit_code)
        return Outcome(False, reason, session, 0, blocked=True)
    return Outcome(True, answer, session, tokens, denied=denied)


def parse_activities(line: Json) -> Iterator[Activity]:
    kind, call, error = line.get("type"), text_at(line, "tool_id"), text_at(line, "error", "message")
    if kind == "message" and line.get("role") == "assistant":
        yield Activity("words", text_at(line, "content"))
    elif kind == "tool_use":
        yield Activity(
            "call", id=call, tool=text_at(line, "tool_name"), arguments=table_at(line, "parameters")
        )
    elif kind == "tool_result" and re.search(_REFUSAL_PATTERN, f"{text_at(line, 'error', 'type')} {error}"):
        yield Activity("denial", id=call)
    elif kind in ("error", "result"):
        yield Activity("error", error or text_at(line, "message"))
