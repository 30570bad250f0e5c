"""Where a client's hook payload or environment does not mean what it seems to."""

import json

import pytest

from nafuda.base.events import WIRED_VARIABLE, WOKEN_VARIABLE
from nafuda.clients import gemini
from nafuda.hook import warm_server
from tests.support.hooks import Hooks, context, refusal

pytestmark = pytest.mark.sqlite_only


def gemini_edit(project, path, **arguments):
    tool = "replace" if arguments else "write_file"
    payload = {"session_id": "one", "cwd": str(project.root), "hook_event_name": "BeforeTool"}
    return payload | {"tool_name": tool, "tool_input": {"file_path": path, **arguments}}


def test_a_path_is_read_as_gemini_cli_reads_it(project):
    project.write("@types/index.ts", "")
    (project.root / "link").symlink_to("@types/deep")
    meant = {
        "@web/a.txt": "web/a.txt",
        "@/web/a.txt": "web/a.txt",
        "@types/new.ts": "@types/new.ts",
        "we%62%2Fa.txt": "web/a.txt",
        f"{project.root}/api/%2E%2E/web/a.txt": "web/a.txt",
        "link/../web/a.txt": "web/a.txt",
        "w\0eb/a.txt": "web/a.txt",
        "we%62/100%.txt": "we%62/100%.txt",
        "we%62/%FF.txt": "we%62/%FF.txt",
        "~/a.txt": "~/a.txt",
    }

    for given, path in meant.items():
        assert gemini.parse_event(gemini_edit(project, given)).edits == (f"{project.root}/{path}",), given


@pytest.mark.slow
def test_gemini_cli_may_not_search_for_the_file_to_edit_nor_edit_its_settings_when_woken(project):
    project.add_agent("web", "--owns", "web/**")
    for path in ("web/a.txt", "mine.txt", "we%62/a.txt"):
        project.write(path, "old")

    def refused(path, env=None, **arguments):
        payload = json.dumps(gemini_edit(project, path, **arguments))
        return refusal(Hooks(project, "gemini", agent="main").send_bytes(payload, env=env))

    with warm_server.serving(str(project.root)):
        assert "belongs to web" in refused("we%62/new.txt")
        assert "absolute path" in refused("a.txt", old_string="old")
        assert "absolute path" in refused("we%2562/a.txt", old_string="old")
        assert "absolute path" in refused("%2577eb/new.txt")
        assert "settings" in refused(".gemini%2Fsettings.json", {WOKEN_VARIABLE: "1"})
        assert refused("mine.txt", old_string="old") == refused("new.txt", old_string="") == ""
        assert refused(".gemini/settings.json") == ""


@pytest.mark.slow
def test_a_background_session_of_claude_code_takes_a_name_only_from_its_own_settings(project, tmp_path):
    project.add_agent("api")
    (tmp_path / "run.json").write_text('{"env": {"NAFUDA_AGENT": "api"}}')
    env = {"CLAUDE_JOB_DIR": str(tmp_path), WIRED_VARIABLE: "1"}

    def open_with(session, *flags):
        (tmp_path / "state.json").write_text(json.dumps({"respawnFlags": flags}))
        return Hooks(project, "claude", session, agent="api").open(env=env)

    assert "You are api." in context(*open_with("run", "--settings", str(tmp_path / "run.json")))
    plain = open_with("plain")
    assert "background service" in refusal(*plain)
    assert "You are api." not in context(*plain)
