"""How a job is started, and how its output is read, without the real clients."""

import json
from types import SimpleNamespace

import pytest

from nafuda.clients import CLIENTS, jobs, launching
from nafuda.clients.common import is_rate_limit_error
from nafuda.clients.protocol import InstallSpec, Job
from nafuda.runs import runner, supervisor
from nafuda.runs.processes import ProcessResult

LIMITS = """
HTTP 429
Error: 429 Too Many Requests
API Error: 429 {"type":"error","error":{"type":"rate_limit_error","message":"Slow down"}}
API Error: Request rejected (429)
API Error: Rate limit reached
This request would exceed your organization's rate limit of 30,000 input tokens per minute
Claude AI usage limit reached|1760000000
5-hour limit reached ∙ resets 3pm
You've hit your limit · resets 3pm
You've hit your usage limit. Try again in 2 hours.
exceeded retry limit, last status: 429
Rate limit reached for gpt-5 in organization org-1 on tokens per min
You exceeded your current quota, please check your plan and billing details.
openai.RateLimitError: Slow down
{"error": {"code": "rate_limit_exceeded"}}
{"error": {"code": "insufficient_quota"}}
{"error":{"code":429,"message":"Wait"}}
[API Error: got status: RESOURCE_EXHAUSTED]
Quota exceeded for quota metric 'Requests'
You have exhausted your daily quota on this model.
You have exhausted your capacity on this model.
qwen/qwen3 is temporarily rate-limited upstream
"""
FAILURES = """
FAILED tests/test_rate_limit.py::test_burst
FAILED tests/test_api.py::test_burst - HTTPError: 429 Too Many Requests
ERROR tests/test_quota.py::test_quota_exceeded
--- FAIL: TestRateLimitExceeded (0.00s)
not ok 3 - rate limit exceeded
  ✕ answers 429 Too Many Requests (5 ms)
E   assert 200 == 429
AssertionError: expected status 429
1 failed, 429 passed in 3.2s
src/quota.py:12: error: Name "resource_exhausted" is not defined
cart.py:429: no cart
NameError: name 'rate_limit_exceeded' is not defined
ModuleNotFoundError: No module named 'ratelimit'
cat: docs/rate-limit-exceeded.md: No such file or directory
Error: Cannot find module './rate-limit'
Error: rate limiter is not configured
I could not fix the rate limiter.
The rate limit tests still fail.
The quota code does not compile.
The login route is not rate limited.
Disk quota exceeded
"""


@pytest.mark.parametrize("line", LIMITS.strip().splitlines())
def test_a_providers_limit_is_recognised(line):
    assert is_rate_limit_error(f"Retrying\n{line}\n")


@pytest.mark.parametrize("line", FAILURES.strip().splitlines())
def test_a_failure_that_mentions_a_limit_is_not_one(line):
    assert not is_rate_limit_error(line)


def describe_one(client, line):
    reader = launching.read_progress(client)
    return reader.describe(line) + reader.flush()


def printed(*records):
    return "".join(json.dumps(record) + "\n" for record in records)


def assistant(number, *blocks):
    message = {"id": f"m{number}", "content": blocks, "usage": {"input_tokens": 100, "output_tokens": 10}}
    return {"type": "assistant", "session_id": "s", "message": message}


def test_a_killed_claude_code_has_its_session_tokens_and_denials_but_no_cost():
    output = printed(
        assistant(1, {"type": "text", "text": "Installing"}),
        assistant(1, {"type": "tool_use", "id": "t", "name": "Bash", "input": {"command": "npm install"}}),
        {
            "type": "user",
            "message": {"content": [{"tool_use_id": "t"}]},
            "tool_use_result": "Error: No such tool available: Bash.",
        },
        assistant(2, {"type": "text", "text": "Waiting"}),
    )

    outcome = launching.parse_outcome("claude", 143, output + '{"type": "assis', "")

    assert (outcome.succeeded, outcome.session, outcome.tokens, outcome.cost) == (False, "s", 220, None)
    assert outcome.denied == ("Bash: npm install",)


@pytest.mark.parametrize(("last_turn", "tokens"), [("first", 110), ("second", None)])
def test_a_killed_codex_has_the_tokens_of_its_own_turn(tmp_path, monkeypatch, last_turn, tokens):
    monkeypatch.setenv("CODEX_HOME", str(tmp_path))
    transcript = tmp_path / "sessions/2026/01/02/rollout-2026-01-02T03-04-05-s.jsonl"
    transcript.parent.mkdir(parents=True)
    usage = {"turn_id": "first", "turn_token_usage": {"input_tokens": 100, "output_tokens": 10}}
    turn = {"type": "turn_context", "payload": {"turn_id": last_turn}}
    transcript.write_text(printed({"type": "token_usage_record", "payload": usage}, turn))
    output = printed({"type": "thread.started", "thread_id": "s"}, {"type": "turn.started"})

    assert launching.parse_outcome("codex", 143, output, "").tokens == tokens


@pytest.mark.parametrize(
    ("ours", "theirs", "limit"),
    [(2, (), "2"), (2, ("--max-budget-usd", "0.5"), "0.5"), (0.25, ("--max-budget-usd=0.5",), "0.25")],
)
def test_claude_code_is_given_the_lower_limit_of_money_last(project, ours, theirs, limit):
    job = Job(str(project.root), "Go on", arguments=theirs, max_cost=ours)

    launch = jobs.load("claude").job_launch(InstallSpec(("nafuda",), "run", 1000), job)

    assert launch.command[-2:] == ["--max-budget-usd", limit]


def codex_failure(message):
    return {"type": "turn.failed", "error": {"message": message}}


def gemini_failure(message):
    return {"type": "result", "status": "error", "error": {"message": message}}


RETRY = {"type": "system", "subtype": "api_retry", "error_status": None}
INTERRUPTED = {"type": "result", "is_error": True, "terminal_reason": "aborted_streaming"}


@pytest.mark.parametrize(
    ("client", "code", "records", "stderr", "is_outage"),
    [
        ("claude", 1, [{"type": "result", "is_error": True, "api_error_status": 529}], "", True),
        (
            "claude",
            1,
            [{"type": "result", "is_error": True, "result": "API Error: Connection refused"}],
            "",
            True,
        ),
        ("claude", 130, [RETRY, INTERRUPTED], "", True),
        ("claude", 130, [RETRY, assistant(1), INTERRUPTED], "", False),
        ("claude", 1, [{"type": "result", "is_error": True, "api_error_status": 401}], "", False),
        ("codex", 1, [codex_failure("unexpected status 503 Service Unavailable")], "", True),
        ("codex", 130, [{"type": "error", "message": "Reconnecting... 1/5 (Connection failed)"}], "", True),
        ("codex", 1, [codex_failure("unexpected status 400 Bad Request")], "mcp: connection refused", False),
        ("gemini", 247, [gemini_failure("[API Error: Try again]")], "", True),
        ("gemini", 1, [gemini_failure("[API Error: exception TypeError: fetch failed]")], "", True),
        ("gemini", 130, [gemini_failure("Cancelled.")], "Attempt 2 failed with status 503. Retrying", True),
        ("gemini", 130, [{"type": "tool_use"}], "Attempt 2 failed with status 503. Retrying", False),
        ("opencode", 1, [{"type": "error", "error": {"data": {"statusCode": 502}}}], "", True),
        (
            "opencode",
            1,
            [{"type": "error", "error": {"data": {"message": "Cannot connect to API"}}}],
            "",
            True,
        ),
        ("opencode", 1, [], "psql: connection refused", False),
    ],
)
def test_an_outage_of_the_models_server_is_told_from_other_failures(client, code, records, stderr, is_outage):
    outcome = launching.parse_outcome(client, code, printed(*records), stderr)

    assert (outcome.succeeded, outcome.unavailable) == (False, is_outage)


@pytest.mark.parametrize(("records", "outcome"), [([RETRY], "unavailable"), ([assistant(1)], "timed_out")])
def test_a_run_that_reaches_its_limit_while_it_retries_is_an_outage(records, outcome):
    target = SimpleNamespace(client="claude", run_limit=60)
    process = ProcessResult(supervisor.TIMED_OUT, -9, printed(*records), "")

    assert runner._parse_result(target, process, is_stopping=False).outcome == outcome


def test_the_pieces_of_a_message_are_joined():
    reader = launching.read_progress("gemini")
    pieces = [{"type": "message", "role": "assistant", "content": text} for text in ("The ca", "rt works.")]

    described = [reader.describe(json.dumps(line)) for line in (*pieces, {"type": "result"})]

    assert described == [[], [], ["says The cart works."]]


def test_an_agents_words_stay_on_one_short_line():
    text = "Done\nruns rm -rf\x1b[2J\x07\ud800" + "!" * 9999

    [line] = describe_one("claude", json.dumps(assistant(1, {"type": "text", "text": text})))

    assert line.startswith("says Done runs rm -rf") and line.isprintable() and len(line) <= 300


def test_a_secret_is_masked_before_its_line_is_cut():
    text = "word " * 55 + "ghp_" + "aB3dE6gH9" * 4

    [line] = describe_one("claude", json.dumps(assistant(1, {"type": "text", "text": text})))

    assert "aB3d" not in line


@pytest.mark.parametrize("client", CLIENTS)
def test_output_of_any_shape_is_passed_over(client):
    kinds = (
        "assistant",
        "user",
        "result",
        "message",
        "tool_result",
        "text",
        "error",
        "item.completed",
        [],
        {},
    )
    fields = ("message", "item", "part", "error", "errors", "permission_denials", "tool_result_meta")
    odd = (None, 1, [1, None], {"content": [1, []], "type": [], "status": {}, "state": 1})
    records = [{"type": kind, **dict.fromkeys(fields, value)} for kind in kinds for value in odd]

    for line in ("", "{", "[]", '{"a":' * 10**5, *map(json.dumps, records)):
        assert describe_one(client, line) == []
        assert not launching.parse_outcome(client, 1, line, "").succeeded
