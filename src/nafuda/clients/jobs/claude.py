"""Claude Code with no person present: `claude --print`."""

from nafuda.clients import common
from nafuda.clients.claude import interactive_launch
from nafuda.clients.common import text_at
from nafuda.clients.protocol import InstallSpec, Job, Launch, Outcome


def job_launch(spec: InstallSpec, job: Job) -> Launch:
    tools = "Read,Glob,Grep,Edit,Write" + (",Bash" if job.commands else "")
    allowed = ["Edit(./**)", *(f"Bash({command}:*)" for command in job.commands)]
    arguments = ["--allowedTools", *allowed, "--tools", tools, "--permission-mode", "dontAsk"]
    arguments += ["--strict-mcp-config", "--output-format", "json", "--print", *job.arguments]
    return interactive_launch(spec, arguments).replace(stdin=common.escape_mentions(job.prompt))


def parse_outcome(exit_code: int, stdout: str, stderr: str) -> Outcome:
    results = [line for line in common.json_lines(stdout) if line.get("type") == "result"]
    if not results:
        return Outcome(False, common.stderr_tail(stderr, exit_code))
    result = results[-1]
    failed = bool(exit_code or result.get("is_error"))
    blocked = not failed and result.get("num_turns") == 0
    text = text_at(result, "result") or (text_at(result, "subtype") if failed else "")
    counts = ("input_tokens", "cache_creation_input_tokens", "cache_read_input_tokens", "output_tokens")
    return Outcome(
        succeeded=not failed and not blocked,
        text=text,
        session=text_at(result, "session_id"),
        tokens=common.sum_amounts(common.table_at(result, "usage"), *counts),
        cost=common.amount_at(result, "total_cost_usd"),
        rate_limited=failed and (result.get("api_error_status") == 429 or common.is_rate_limit_error(text)),
        blocked=blocked,
    )
