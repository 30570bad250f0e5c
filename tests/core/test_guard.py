"""The scope guard holds under every name of a file, and asks where a person can answer."""

import pytest

from nafuda.base.events import WOKEN_VARIABLE
from nafuda.git.project_keys import path_within
from tests.support.hooks import InProcessHooks, notice, refusal

pytestmark = pytest.mark.sqlite_only
PATCH = "*** Begin Patch\n*** Add File: web/a.txt\n+a\n*** End Patch"
CALLS = {
    "claude": ("PreToolUse", {"tool_name": "Write", "tool_input": {"file_path": "web/a.txt"}}),
    "codex": ("PreToolUse", {"tool_name": "apply_patch", "tool_input": {"command": PATCH}}),
    "gemini": ("BeforeTool", {"tool_name": "write_file", "tool_input": {"file_path": "web/a.txt"}}),
    "opencode": ("tool.execute.before", {"output": {"args": {"patchText": PATCH}}}),
}


def edit(project, path, agent=None):
    hooks = InProcessHooks(project, "claude", agent or "one", agent)
    return hooks.send("PreToolUse", tool_name="Write", tool_input={"file_path": str(path)})


def test_a_file_is_guarded_under_each_link_that_leads_to_it(project, tmp_path):
    project.add_agent("web", "--owns", "web/**")
    project.write("web/page.html", "")
    links = {
        "web/out": "../free.txt",
        "web/away": tmp_path,
        "web/loop": "loop",
        "alias": "web",
        "through": "alias/out",
        "free-link": "free.txt",
        "../entrance": project.root,
    }
    for path, target in links.items():
        (project.root / path).symlink_to(target)
    guarded = [
        "web/out",
        "web/away/a",
        "web/loop",
        "alias/out",
        "through",
        "../entrance/web/out",
        "alias/new/a",
    ]

    assert [path for path in (*guarded, "free.txt", "free-link") if refusal(edit(project, path))] == guarded
    assert edit(project, "web/out", "web") == {}


def test_a_file_is_guarded_in_any_case_and_unicode_form(project):
    project.add_agent("web", "--owns", "web/**", "--owns", "caf\xe9/**", "--owns", "Nai\u0308ve.md")
    for path in (
        "Web/a.txt",
        "cafe\u0301/a.txt",
        "CAFE\u0301/a.txt",
        "na\xefve.MD",
        ".NAFUDA/Skills/a/SKILL.md",
    ):
        assert refusal(edit(project, path)), path
    assert "nafuda approve" in notice(edit(project, ".Nafuda/Config.toml"))

    project.add_agent("twin", "--owns", "Web/**")
    assert "belongs to twin" in refusal(edit(project, "Web/a.txt", "web"))
    assert edit(project, "web/a.txt", "web") == {}


def test_the_root_is_known_under_any_name_that_the_disk_takes_for_it(tmp_path):
    (tmp_path / "shop").mkdir()
    (tmp_path / "Shop").symlink_to("shop")  # as a disk that ignores case would have it

    assert path_within(f"{tmp_path}/shop", f"{tmp_path}/Shop/web/a.txt") == "web/a.txt"
    assert path_within(f"{tmp_path}/shop", f"{tmp_path}/shops/web/a.txt") is None


def test_a_submodules_file_is_guarded_in_another_worktree(project, tmp_path):
    project.add_agent("lib", "--owns", "lib/**")
    project.commit()
    project.git("worktree", "add", tmp_path / "tree")
    project.git("init", "--separate-git-dir", tmp_path / "module", tmp_path / "tree/lib")

    assert "belongs to lib" in refusal(edit(project, tmp_path / "tree/lib/src/a.py"))


def test_a_person_who_is_present_is_asked_and_anyone_else_is_denied(project, tmp_path):
    project.add_agent("web", "--owns", "web/**")
    project.configure('[guard]\nscope = "ask"')
    question = "nafuda: web/a.txt belongs to web. May main edit it?"

    def send(client, env=None):
        name, call = CALLS[client]
        transcript = {"transcript_path": f"{tmp_path}/chats/one.jsonl"}
        return InProcessHooks(project, client, client).send(name, env=env, **call, **transcript)

    assert refusal(send("gemini"))  # headless, so it has logged no prompt
    (tmp_path / "logs.json").write_text('[{"sessionId": "gemini", "type": "user", "message": "Go"}]')

    assert notice(send("claude")) == question
    asked = send("claude")["hookSpecificOutput"]
    assert (asked["permissionDecision"], asked["permissionDecisionReason"]) == ("ask", question)
    assert send("gemini") == {"decision": "ask", "systemMessage": question}
    assert edit(project, "free.txt") == {}
    denied = [send("codex"), send("opencode"), send("claude", {"CLAUDE_CODE_SESSION_ATTENDED": "0"})]
    for output in (*denied, *(send(client, {WOKEN_VARIABLE: "1"}) for client in CALLS)):
        assert "and you are main" in refusal(output)
        assert '"ask"' not in str(output).replace("'", '"')


def test_giving_an_agent_files_says_who_can_no_longer_edit_them(project):
    def add(name, *options):
        return project.run("agent", "add", name, "--role", "R", "--purpose", "P", *options)

    assert "denied" not in add("helper").out
    said = add("api", "--owns", "api/**").out
    assert "sessions of helper, main are denied edits to api/**" in said
    assert 'guard.scope = "ask"' in said
    assert "denied edits to db/**" in project.run("agent", "edit", "api", "--owns", "db/**").out
    project.configure('[guard]\nscope = "ask"')
    assert "denied" not in add("web", "--owns", "web/**").out
