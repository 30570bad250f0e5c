"""Claude Code with no person present: `claude --print`."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress

from nafuda.clients import common
from nafuda.clients.claude import interactive_launch
from nafuda.clients.common import items_at, table_at, text_at
from nafuda.clients.jobs.progress import list_denied
from nafuda.clients.protocol import Activity, InstallSpec, Job, Json, Launch, Outcome

REPORTS_COST = True

_BUDGET_OPTION = "--max-budget-usd"
_MIN_BUDGET = 0.000001  # it refuses zero
_HIDDEN_TOOL = "Error: No such tool available"
_MESSAGE_COUNTS = ("input_tokens", "cache_creation_input_tokens", "cache_read_input_tokens", "output_tokens")
_MODEL_COUNTS = ("inputTokens", "cacheCreationInputTokens", "cacheReadInputTokens", "outputTokens")


def job_launch(spec: InstallSpec, job: Job) -> Launch:
    rules = ["Edit(./**)", *(_rule("Bash", f"{command}:*") for command in job.commands)]
    for path in dict.fromkeys([*job.readable, *map(os.path.realpath, job.readable)]):
        rules.append(_rule("Read", "/" + re.sub(r"[][*?\\]", r"\\\g<0>", path)))
    # The option's parser ends a rule at its first parenthesis, escaped or not. Settings are read whole.
    escaped = [rule for rule in rules if "\\" in rule]
    arguments = ["--allowedTools", *(rule for rule in rules if rule not in escaped)]
    arguments += ["--tools", "Read,Glob,Grep,Edit,Write" + (",Bash" if job.commands else "")]
    arguments += ["--permission-mode", "dontAsk", "--strict-mcp-config", "--print", *job.arguments]
    arguments += ["--output-format", "stream-json", "--verbose"]
    if job.resume:
        arguments += ["--resume", job.resume]
    if job.max_cost is not None:  # the last one counts
        arguments += [_BUDGET_OPTION, f"{max(min([job.max_cost, *_own_budgets(job)]), _MIN_BUDGET):g}"]
    return interactive_launch(spec, arguments, escaped).replace(stdin=common.escape_mentions(job.prompt))


def _rule(tool: str, content: str) -> str:
    return tool + "(" + re.sub(r"[()\\]", r"\\\g<0>", content) + ")"


def _own_budgets(job: Job) -> Iterator[float]:
    """Yield the limits of money in the person's own arguments."""
    for value in common.option_values(job.arguments, _BUDGET_OPTION):
        with suppress(ValueError):  # the client will say what is wrong
            yield float(value)


def parse_outcome(exit_code: int, stdout: str, stderr: str) -> Outcome:
    lines = common.json_lines(stdout)
    outcome = _read_outcome(exit_code, lines, stderr)
    replies = [
        line for line in lines if line.get("type") == "assistant" or line.get("subtype") == "api_retry"
    ]
    if outcome.succeeded or not replies or replies[-1].get("type") == "assistant":
        return outcome
    # It was ended while it retried a request.
    status = common.amount_at(replies[-1], "error_status")
    text = f"Its requests to the model failed with {f'status {status}' if status else 'a connection error'}."
    return outcome.replace(text=text, rate_limited=status == 429, unavailable=common.is_outage(text))


def _read_outcome(exit_code: int, lines: list[Json], stderr: str) -> Outcome:
    activities = [activity for line in lines for activity in parse_activities(line)]
    results = [line for line in lines if line.get("type") == "result"]
    if not results:
        # It was killed. Each block of a message repeats the message's usage, and only a result has a cost.
        usages = {text_at(line, "message", "id"): table_at(line, "message", "usage") for line in lines}
        tokens = sum(common.sum_amounts(usage, *_MESSAGE_COUNTS) for usage in usages.values())
        session = next(filter(None, (text_at(line, "session_id") for line in lines)), "")
        error = common.stderr_tail(stderr, exit_code)
        return Outcome(False, error, session, tokens or None, denied=list_denied(activities))
    result = results[-1]
    failed = bool(exit_code or result.get("is_error"))
    blocked = not failed and result.get("num_turns") == 0
    text = _describe_failure(result) if failed else text_at(result, "result")
    tokens, cost = _usage(results)
    for denial in items_at(result, "permission_denials"):  # the middle of a long output is not kept
        tool, arguments = text_at(denial, "tool_name"), table_at(denial, "tool_input")
        activities += [Activity("call", tool=tool, arguments=arguments), Activity("denial")]
    return Outcome(
        succeeded=not failed and not blocked,
        text=text,
        session=text_at(result, "session_id"),
        tokens=(tokens or None) if failed else tokens,
        cost=cost,
        rate_limited=failed and (result.get("api_error_status") == 429 or common.is_rate_limit_error(text)),
        unavailable=failed and common.is_outage(text, result.get("api_error_status")),
        blocked=blocked,
        over_budget=result.get("subtype") == "error_max_budget_usd",
        denied=list_denied(activities),
    )


def _describe_failure(result: Json) -> str:
    if text_at(result, "terminal_reason").startswith("aborted"):
        return "It was interrupted."
    errors = " ".join(text_at(error) for error in items_at(result, "errors"))
    if result.get("subtype") == "error_max_budget_usd":
        return f"It was ended at its limit of money. {errors}".strip()
    return text_at(result, "result") or errors or text_at(result, "subtype")


def _usage(results: list[Json]) -> tuple[int, float | None]:
    """Return this run's tokens and cost. `total_cost_usd` includes the earlier runs of a resumed session."""
    tables = (table_at(result, "model_usage_since_last_result") for result in results)
    if models := [table_at(table, name) for table in tables for name in table]:
        tokens = sum(common.sum_amounts(model, *_MODEL_COUNTS) for model in models)
        return tokens, sum(common.amount_at(model, "costUSD") or 0 for model in models)
    result = results[-1]
    tokens = common.sum_amounts(table_at(result, "usage"), *_MESSAGE_COUNTS)
    is_unspent = "model_usage_since_last_result" in result
    return tokens, 0 if is_unspent else common.amount_at(result, "total_cost_usd")


def parse_activities(line: Json) -> Iterator[Activity]:
    if line.get("type") == "assistant" and not line.get("error"):  # the result repeats an API error
        for block in items_at(line, "message", "content"):
            if tool := text_at(block, "name"):
                yield Activity("call", id=text_at(block, "id"), tool=tool, arguments=table_at(block, "input"))
            else:
                yield Activity("message", text_at(block, "text"))
    elif line.get("type") == "user":
        decisions = [
            text_at(meta, "permission_decision", "decision") for meta in items_at(line, "tool_result_meta")
        ]
        if "reject" in decisions or text_at(line, "tool_use_result").startswith(_HIDDEN_TOOL):
            for block in items_at(line, "message", "content"):
                yield Activity("denial", id=text_at(block, "tool_use_id"))
    elif line.get("type") == "result" and line.get("is_error"):
        yield Activity("error", _describe_failure(line))
