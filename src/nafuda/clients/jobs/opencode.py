"""opencode with no person present: `opencode run`."""

from nafuda.clients import common
from nafuda.clients.common import table_at, text_at
from nafuda.clients.opencode import interactive_launch
from nafuda.clients.protocol import SERVER, InstallSpec, Job, Launch, Outcome

_BLOCKED_PREFIX = "nafuda blocked this prompt: "  # as the plugin prints it


def job_launch(spec: InstallSpec, job: Job) -> Launch:
    # The last rule that matches decides. Its own settings and plugins would run in the next job.
    permissions = {
        "*": "deny",
        "read": {"*": "allow", "*.env": "deny", "*.env.*": "deny", "*.env.example": "allow"},
        **dict.fromkeys(("glob", "grep", "list", "todowrite", f"{SERVER}_*"), "allow"),
        "edit": {"*": "allow", "*.opencode/*": "deny", "*opencode.json*": "deny"},
        "bash": {"*": "deny", **{f"{command} *": "allow" for command in job.commands}},
    }
    launch = interactive_launch(spec, ["run", "--format", "json", "--title", "nafuda", *job.arguments])
    env = {**launch.env, "OPENCODE_PERMISSION": common.compact_json(permissions)}
    return Launch(launch.command, env, job.prompt)


def parse_outcome(exit_code: int, stdout: str, stderr: str) -> Outcome:
    lines = common.json_lines(stdout)
    last = {text_at(line, "type"): line for line in lines}
    session = text_at(lines[0], "sessionID") if lines else ""
    if _BLOCKED_PREFIX in stderr:
        return Outcome(
            False, stderr.partition(_BLOCKED_PREFIX)[2].partition("\n")[0], session, 0, blocked=True
        )
    steps = [table_at(line, "part") for line in lines if line.get("type") == "step_finish"]
    tokens = sum(common.sum_amounts(table_at(step, "tokens"), "total") for step in steps)
    cost = sum(common.amount_at(step, "cost") or 0 for step in steps)
    if exit_code or "error" in last or not steps:
        error = table_at(last, "error", "error", "data")
        text = text_at(error, "message") or common.stderr_tail(stderr, exit_code)
        limited = error.get("statusCode") == 429 or common.is_rate_limit_error(text)
        return Outcome(False, text, session, tokens or None, cost or None, limited)
    return Outcome(True, text_at(last, "text", "part", "text"), session, tokens, cost)
