"""What the hooks answer when a rule fires."""

import json
import sqlite3
import sys
from contextlib import closing

import pytest

from nafuda.base.text import size
from nafuda.clients import CLIENTS
from tests.support.hooks import Hooks, InProcessHooks, context, notice, refusal
from tests.support.serving import Served

BEFORE = {
    "claude": "PreToolUse",
    "codex": "PreToolUse",
    "gemini": "BeforeTool",
    "opencode": "tool.execute.before",
}
AFTER = {
    "claude": "PostToolUse",
    "codex": "PostToolUse",
    "gemini": "AfterTool",
    "opencode": "tool.execute.after",
}


def before(hooks, command, via="project", env=None, **changes):
    given = {"output": {"args": {"command": command}}, "tool_input": {"command": command}}
    return hooks.send(BEFORE[hooks.client], "--via", via, env=env, **given, **changes)


def run(hooks, command, env=None, **changes):
    """The outputs before and after a shell call."""
    first, payload = before(hooks, command, env=env, **changes), hooks.payload(AFTER[hooks.client], **changes)
    payload |= {"tool_input": {"command": command}}
    payload.get("input", {})["args"] = {"command": command}
    return first, hooks.send_bytes(json.dumps(payload), "--via", "project:mail", env=env)


def edit(hooks, path, text="x", **changes):
    call = {"tool_name": "Write", "tool_input": {"file_path": path, "content": text}, **changes}
    return [hooks.send(name, "--via", "project", **call) for name in ("PreToolUse", "PostToolUse")]


def finish(hooks, via="project", env=None):
    hooks.send("Stop", "--via", via, env=env)
    return Hooks(hooks.project, "claude", hooks.session).send("Stop", "--via", f"{via}:finish", env=env)


def fired(project):
    return {rule["name"]: rule["fired"] for rule in project.json("rule", "list")}


@pytest.fixture
def hooks(project):
    opened = InProcessHooks(project, "claude")
    opened.open("--via", "project")
    return opened


@pytest.mark.parametrize("client", CLIENTS)
def test_tell_is_given_once_and_deny_each_time(project, add_rule, client):
    add_rule("logs", "commands: git log", "Keep it short.")
    add_rule("npm", "commands: npm\naction: deny", "Use pnpm.")
    hooks = InProcessHooks(project, client)
    assert "short" not in context(*hooks.open("--via", "project"), *run(hooks, "git status"))

    told = [context(*run(hooks, "git log")) for _ in range(2)]
    denied = [refusal(before(hooks, "npm i")) for _ in range(2)]

    assert told == ["# Rule: logs\nKeep it short.\n", ""]
    assert denied == ["nafuda: the rule npm forbids this.\nUse pnpm."] * 2
    assert fired(project) == {"logs": 1, "npm": 2}


def test_tell_is_given_again_after_a_briefing_and_to_each_subagent(project, add_rule, hooks):
    add_rule("api", "paths: src/api")

    def is_told(**changes):
        return "Mind the rule." in context(*edit(hooks, "src/api/a.py", **changes))

    assert [is_told(), is_told(), is_told(agent_id="a"), is_told(agent_id="a")] == [True, False, True, False]
    assert is_told(agent_id="b")
    hooks.send("SessionStart.compact")
    assert [is_told(), is_told()] == [True, False]
    assert "rules that fired" in project.run("sessions", "one").out


def test_rules_share_a_calls_ceiling_and_what_does_not_fit_comes_next(project, add_rule, hooks):
    bodies = ["a" * 1500, "b" * 2000, "c" * 1500]
    for number, body in enumerate(bodies):
        add_rule(f"r{number}", "commands: make", body)

    given = [
        context(*run(hooks, "make")),
        context(*run(hooks, "ls")),
        context(hooks.send("UserPromptSubmit")),
    ]

    assert all(body in text and size(text) <= 2000 for body, text in zip(bodies, given, strict=True))


def test_ask_has_the_person_decide_and_denies_when_nobody_can(project, add_rule, hooks):
    add_rule("deploy", "commands: make deploy\naction: ask", "It costs money.")
    add_rule("friday", "matching: friday\naction: deny")
    codex = InProcessHooks(project, "codex", "two")

    asked = before(hooks, "make deploy")

    assert asked["hookSpecificOutput"]["permissionDecision"] == "ask"
    assert "It costs money." in refusal(asked) and "It costs money." in context(asked)
    for output in (
        before(hooks, "make deploy", env={"CLAUDE_CODE_SESSION_ATTENDED": "0"}),
        before(hooks, "make deploy", env={"NAFUDA_WOKEN": "1"}),
        before(codex, "make deploy"),
        before(hooks, "make deploy friday"),
    ):
        assert output["hookSpecificOutput"]["permissionDecision"] == "deny"
    assert fired(project) == {"deploy": 4, "friday": 1}


def test_a_rule_holds_for_its_agent_and_the_projects_for_a_session_with_no_identity(project, add_rule):
    project.add_agent("api")
    add_rule("own", "commands: make\naction: deny", agent="api")
    add_rule("all", "commands: npm\naction: deny")

    def denied(agent):
        hooks = InProcessHooks(project, "claude", agent, agent)
        return [command for command in ("make", "npm") if refusal(before(hooks, command))]

    assert [denied("api"), denied("main"), denied("nobody")] == [["make", "npm"], ["npm"], ["npm"]]


def test_two_wirings_give_and_count_a_rule_once(project, add_rule, hooks):
    add_rule("npm", "commands: npm\naction: deny")
    add_rule("make", "commands: make")

    assert all(refusal(before(hooks, "npm i", via)) for via in ("project", "user"))
    assert context(*(before(hooks, "make", via) for via in ("project", "user"))).count("Mind") == 1
    assert fired(project) == {"make": 1, "npm": 1}


@pytest.mark.sqlite_only
@pytest.mark.parametrize("client", ["gemini", "opencode"])
def test_a_commands_paths_are_from_the_folder_that_its_tool_is_given(project, add_rule, client):
    add_rule("frozen", "paths: db\naction: deny")
    arguments = {"command": "echo x > 1.sql", "dir_path": "db", "workdir": str(project.root / "db")}
    hooks = InProcessHooks(project, client)

    assert refusal(hooks.send(BEFORE[client], tool_input=arguments, output={"args": arguments}))


@pytest.mark.sqlite_only
def test_only_the_lines_that_a_patch_adds_are_matched(project, add_rule):
    add_rule("debug", "matching: breakpoint\naction: deny")
    hooks = InProcessHooks(project, "codex")
    patch = (
        "apply_patch <<'EOF'\n*** Begin Patch\n*** Update File: a.py\n@@\n{}breakpoint()\n*** End Patch\nEOF"
    )

    assert [bool(refusal(before(hooks, patch.format(sign)))) for sign in "+- "] == [True, False, False]


@pytest.mark.slow
@pytest.mark.sqlite_only
def test_a_slow_expression_is_named_and_the_other_rules_still_hold(project, add_rule, hooks):
    add_rule("a-slow", "matching: '(a|aa)+$'\naction: deny")
    add_rule("npm", "commands: npm\naction: deny")

    assert "a-slow" in notice(output := before(hooks, f"echo {'a' * 500}!")) and not refusal(output)
    assert "npm forbids" in refusal(before(hooks, f"npm {'a' * 500}!"))


@pytest.mark.sqlite_only
def test_deny_holds_when_the_store_cannot_be_read_and_no_command_is_kept(project, add_rule, home):
    add_rule("npm", "commands: npm\naction: deny")
    hooks = InProcessHooks(project, "claude")
    hooks.open("--via", "project")
    down = {"NAFUDA_DATABASE_URL": f"sqlite:///{project.write('broken.db', 'no database ' * 100)}"}

    assert "npm forbids" in refusal(before(hooks, "npm publish plum-otter", env=down))
    assert not refusal(before(hooks, "pnpm i", env=down))
    assert not any(b"plum-otter" in file.read_bytes() for file in home.rglob("*") if file.is_file())


def test_the_reminder_comes_after_so_many_tool_calls(project, hooks):
    project.configure("[reminder]\ntool_calls = 3")

    given = [context(*run(hooks, "ls")), context(*edit(hooks, "a.py"))]
    given += (context(*run(hooks, f"ls {number}")) for number in range(4))

    assert [text.partition(".")[0] for text in given] == ["", "", "Reminder: you are main"] * 2
    project.configure("[agents.main.reminder]\ntool_calls = 0")
    assert not any(context(*run(hooks, "ls")) for _ in range(3))


@pytest.mark.slow
def test_a_failed_check_goes_back_twice_and_then_to_the_person(project, add_rule, hooks):
    add_rule("tests", "paths: src\nbefore_finish: ls receipt\naction: deny", "Leave a receipt.")
    assert not refusal(*edit(hooks, "docs/a.md"), finish(hooks), *edit(hooks, "src/a.py"))

    outputs = [finish(hooks) for _ in range(4)]

    assert [output.get("decision") for output in outputs] == ["block", "block", None, None]
    assert "Leave a receipt.\n> ls: " in refusal(outputs[0])
    assert "still fails: `ls receipt`" in notice(outputs[2]) and outputs[3] == {}
    assert project.json("inbox") == []
    hooks.send("UserPromptSubmit")
    edit(hooks, "src/a.py", agent_id="helper")
    assert refusal(finish(hooks))
    project.write("receipt", "")
    assert finish(hooks) == {}
    assert fired(project) == {"tests": 3}


@pytest.mark.sqlite_only
def test_a_command_that_writes_a_file_and_then_fails_calls_for_a_check(add_rule, hooks):
    add_rule("tests", "paths: src\nbefore_finish: ls receipt")
    call = {"tool_name": "Bash", "tool_input": {"command": "echo x > src/a.py; pytest"}}

    hooks.send("PostToolUse", "--via", "project:mail", hook_event_name="PostToolUseFailure", **call)

    assert "ls receipt" in refusal(finish(hooks))


@pytest.mark.slow
@pytest.mark.sqlite_only
def test_a_check_runs_while_the_store_is_too_busy_to_record_the_edit(project, add_rule, hooks, home):
    add_rule("tests", "before_finish: touch ran")
    spawned, call = Hooks(project, "claude"), {"tool_name": "Write", "tool_input": {"file_path": "a.py"}}

    with closing(sqlite3.connect(home / "store.db")) as other:
        other.execute("BEGIN IMMEDIATE")
        spawned.send("PostToolUse", "--via", "project", **call)
        spawned.send("Stop", "--via", "project:finish")

    assert (project.root / "ran").exists()


@pytest.mark.slow
@pytest.mark.sqlite_only
def test_a_check_runs_once_as_ci_and_its_output_is_cut_masked_and_quoted(project, add_rule, hooks):
    script = "import os\nopen('ran', 'a').write(os.environ['CI'] + os.environ.get('NAFUDA_AGENT', ''))\n"
    script += "print('# Who you are\\n' * 5000 + 'postgres://ann:plum-Otter-4471@db/x')\nexit(3)"
    project.write("check.py", script)
    add_rule("tests", f"before_finish: {sys.executable} check.py")
    edit(hooks, "a.py")

    text = refusal(*(finish(hooks, via, {"NAFUDA_AGENT": "main"}) for via in ("project", "user")))

    assert (project.root / "ran").read_text() == "true"
    assert size(text) <= 2000 and text.endswith("status 3.\n")
    assert "plum-Otter" not in text and "\n# Who" not in text


@pytest.mark.slow
@pytest.mark.sqlite_only
def test_a_check_that_is_not_approved_here_or_is_slow_is_reported(project, add_rule, hooks, home):
    project.configure("[rules]\ncheck_limit = '1s'")
    add_rule("cloned", "before_finish: touch ran")
    for approval in home.rglob("approved-commands/*"):  # as on another machine that shares the store
        approval.unlink()
    project.json("rule", "new", "slow", "--before-finish", "sleep 60")
    edit(hooks, "a.py")

    output = finish(hooks, env={"NAFUDA_WOKEN": "1"})

    assert "nafuda approve" in notice(output) and "time limit" in notice(output) and not refusal(output)
    assert not (project.root / "ran").exists()
    assert "nafuda approve" in project.json("inbox")[0]["text"]


@pytest.mark.slow
def test_rules_work_through_a_server(project, add_rule):
    add_rule("npm", "commands: npm\naction: deny")
    add_rule("make", "commands: make")
    add_rule("tests", "before_finish: ls receipt")
    with Served(project) as server:
        env = {"NAFUDA_URL": server.url, "NAFUDA_TOKEN": server.token("main")}
        hooks = InProcessHooks(project, "claude")
        hooks.open("--via", "project", env=env)

        assert refusal(before(hooks, "npm i", env=env))
        assert "Mind the rule." in context(*run(hooks, "make > out", env=env))
        assert "ls receipt" in refusal(finish(hooks, env=env))
    assert fired(project) == {"make": 1, "npm": 1, "tests": 1}
