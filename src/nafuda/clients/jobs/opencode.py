"""opencode with no person present: `opencode run`."""

from collections.abc import Iterator

from nafuda.clients import common
from nafuda.clients.common import table_at, text_at
from nafuda.clients.jobs import commands
from nafuda.clients.jobs.progress import list_denied
from nafuda.clients.opencode import interactive_launch
from nafuda.clients.protocol import SERVER, Activity, InstallSpec, Job, Json, Launch, Outcome

REPORTS_COST = True  # for the models whose prices it knows

_BLOCKED_PREFIX = "nafuda blocked this prompt: "  # as the plugin prints it
_REFUSALS = (
    "The user has specified a rule which prevents",
    "Model tried to call unavailable tool",
    "nafuda: ",
)


def job_launch(spec: InstallSpec, job: Job) -> Launch:
    allowed = [*(f"{command} *" for command in job.commands), *commands.tail_commands(job)]
    # The last rule that matches decides. Its own settings and plugins would run in the next job.
    permissions = {
        "*": "deny",
        "read": {"*": "allow", "*.env": "deny", "*.env.*": "deny", "*.env.example": "allow"},
        **dict.fromkeys(("glob", "grep", "list", "todowrite", f"{SERVER}_*"), "allow"),
        "edit": {"*": "allow", "*.opencode/*": "deny", "*opencode.json*": "deny"},
        "bash": {"*": "deny", **dict.fromkeys(allowed, "allow")},
    }
    session = ["--session", job.resume] if job.resume else ["--title", "nafuda"]
    launch = interactive_launch(spec, ["run", "--format", "json", *session, *job.arguments])
    env = {**launch.env, "OPENCODE_PERMISSION": common.compact_json(permissions)}
    return Launch(launch.command, env, commands.prompt_with_tail_commands(job))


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
    denied = list_denied(activity for line in lines for activity in parse_activities(line))
    if exit_code or "error" in last or not steps:
        error = table_at(last, "error", "error", "data")
        text = text_at(error, "message") or common.stderr_tail(stderr, exit_code)
        limited = error.get("statusCode") == 429 or common.is_rate_limit_error(text)
        down = common.is_outage(text_at(error, "message"), error.get("statusCode"))
        return Outcome(False, text, session, tokens or None, cost or None, limited, down, denied=denied)
    return Outcome(True, text_at(last, "text", "part", "text"), session, tokens, cost, denied=denied)


def parse_activities(line: Json) -> Iterator[Activity]:
    kind, part = line.get("type"), table_at(line, "part")
    if kind == "text":
        yield Activity("message", text_at(part, "text"))
    elif kind == "error":
        yield Activity("error", text_at(line, "error", "data", "message") or text_at(line, "error", "name"))
    elif kind == "tool_use":  # printed once the call has ended
        tool, arguments = text_at(part, "tool"), table_at(part, "state", "input")
        if text_at(part, "state", "error").startswith(_REFUSALS):
            yield Activity("denial", id=text_at(part, "callID"), tool=tool, arguments=arguments)
        else:
            paths = " ".join(common.patched_files(text_at(arguments, "patchText")))
            yield Activity(
                "call", id=text_at(part, "callID"), tool=tool, arguments={"path": paths, **arguments}
            )
