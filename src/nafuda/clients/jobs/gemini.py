"""Gemini CLI with no person present."""

import os

from nafuda.clients import common
from nafuda.clients.common import table_at, text_at
from nafuda.clients.gemini import EDIT_TOOLS, EXPORT_SESSION, SHELL_TOOL, settings_folder
from nafuda.clients.protocol import SERVER, InstallSpec, Job, Json, Launch, Outcome

_SETTINGS_PATH_PATTERN = r'"file_path":"[^"]*\.gemini/'
_RATE_LIMIT_EXIT_CODE = 429 % 256  # its exit code is the HTTP status


def job_launch(spec: InstallSpec, job: Job) -> Launch:
    import tomlkit  # slow to import

    edits = {"toolName": list(EDIT_TOOLS)}
    rules: list[Json] = [
        {**edits, "decision": "allow", "priority": 100},
        # The folder is trusted for this run, so settings written now would run in the next.
        {**edits, "argsPattern": _SETTINGS_PATH_PATTERN, "decision": "deny", "priority": 200},
        {"toolName": ["google_web_search", "web_fetch"], "decision": "deny", "priority": 100},
    ]
    if job.commands:
        allow = {"toolName": SHELL_TOOL, "decision": "allow", "priority": 100}
        rules += [{**allow, "commandPrefix": list(job.commands)}, {**allow, "commandRegex": EXPORT_SESSION}]
    policy = common.write_launch_file("policy.toml", tomlkit.dumps({"rule": rules}))
    command = ["gemini", "--output-format", "stream-json", "--allowed-mcp-server-names", SERVER]
    own_policies = os.path.join(settings_folder(None), "policies")
    command += ["--policy", policy, "--policy", own_policies, *job.arguments]
    return Launch(command, {"GEMINI_CLI_TRUST_WORKSPACE": "true"}, common.escape_mentions(job.prompt))


def parse_outcome(exit_code: int, stdout: str, stderr: str) -> Outcome:
    lines = common.json_lines(stdout)
    last = {text_at(line, "type"): line for line in lines}
    session = text_at(last, "init", "session_id")
    tokens = common.sum_amounts(table_at(last, "result", "stats"), "total_tokens")
    if exit_code or text_at(last, "result", "status") != "success":
        error = text_at(last, "result", "error", "message") or common.stderr_tail(stderr, exit_code)
        limited = exit_code == _RATE_LIMIT_EXIT_CODE or common.is_rate_limit_error(error)
        return Outcome(False, error, session, tokens or None, rate_limited=limited)
    answer = ""
    for line in lines:
        if line.get("role") == "assistant":
            answer += text_at(line, "content")
        elif line.get("type") == "tool_use":
            answer = ""
    if not tokens and not answer:
        reason = text_at(last, "error", "message") or common.stderr_tail(stderr, exit_code)
        return Outcome(False, reason, session, 0, blocked=True)
    return Outcome(True, answer, session, tokens)
