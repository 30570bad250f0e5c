"""Mail reaching a session that is at work."""

import pytest

from tests.support.hooks import Hooks, context

STOP = "stop, do not drop the table"
TOOL_CALLS = [
    ("claude", "PreToolUse"),
    ("claude", "PostToolUse"),
    ("claude", "PostToolUseFailure"),
    ("codex", "PreToolUse"),
    ("codex", "PostToolUse"),
    ("gemini", "AfterTool"),
    ("opencode", "tool.execute.after"),
]


@pytest.fixture
def session(project):
    session = project.session("main")
    session.start()
    session.prompt()
    return session


@pytest.mark.slow
@pytest.mark.sqlite_only
@pytest.mark.parametrize(("client", "name"), TOOL_CALLS)
def test_mail_arrives_once_at_the_next_tool_call(project, client, name):
    hooks = Hooks(project, client)
    project.json("send", "main", STOP)

    outputs = [hooks.send(name, "--via", via) for via in ("user:mail", "project")]

    assert f"> {STOP}" in context(outputs[0])
    assert context(outputs[1]) == ""
    assert project.run("sessions", "one").out.count(STOP) == 1


@pytest.mark.slow
@pytest.mark.sqlite_only
@pytest.mark.parametrize(
    ("client", "name"),
    [("claude", "PostToolUse.subagent"), ("gemini", "BeforeTool"), ("opencode", "tool.execute.before")],
)
def test_mail_is_kept_from_a_call_that_would_not_bring_it_to_the_sessions_model(project, client, name):
    hooks = Hooks(project, client)
    project.json("send", "main", STOP)

    assert context(hooks.send(name)) == ""
    assert STOP in context(hooks.send(dict(TOOL_CALLS[::-1])[client]))


def test_one_call_adds_no_more_than_the_ceiling_and_the_persons_mail_goes_first(project, session):
    web = project.add_agent("web")
    for number in range(8):
        web.send("main", f"report {number}. " + "word " * 120)
    project.json("send", "main", STOP)

    calls = [session.before_edit().context + session.edit().context for _ in range(6)]

    assert STOP in calls[0]
    assert max(len(text.encode()) for text in calls) <= 2000
    assert ["".join(calls).count(f"report {number}.") for number in range(8)] == [1] * 8


def test_a_refused_edit_leaves_the_mail_for_the_next_call(project, session):
    project.add_agent("web", "--owns", "web/**")
    project.json("send", "main", STOP)

    refused = session.before_edit("web/page.js")

    assert refused.refusal
    assert STOP not in refused.context
    assert STOP in session.before_edit().context


def test_the_briefing_lists_the_persons_mail_and_then_the_newest(project):
    web = project.add_agent("web")
    for number in range(6):
        web.send("main", f"report {number} on the state of the shop's pages")
    project.json("send", "main", STOP)
    web.send("main", "the latest")

    lines = project.session("main").start().context.partition("# Mail\n")[2].splitlines()

    assert lines[0].startswith("8 unread")
    assert [line.partition("] ")[2][:8] for line in lines[1:4]] == [STOP[:8], "the late", "report 5"]
