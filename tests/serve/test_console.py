"""The console behind `nafuda serve`, where a browser gives a person's token as its password."""

import re

import pytest

from nafuda.web.console import actions, pages
from tests.support.project import Project


@pytest.mark.slow
@pytest.mark.sqlite_only
def test_browser_is_asked_for_a_token_which_opens_only_the_console(project, served):
    note = project.json("remember", "Orders use integer cents", by="api")
    login = ("anyone", served.token("alice", "--person"))

    assert served.http.get("/console/").headers["WWW-Authenticate"].startswith("Basic")
    assert served.http.get("/console", auth=login, follow_redirects=True).status_code == 200
    assert "integer cents" in served.http.get("/console/agents/api", auth=login).text
    assert served.http.get("/v1/notes", auth=login).status_code == 401

    forget = {"url": "/console/do/forget", "data": {"ref": note["id"]}, "auth": login}
    assert served.http.post(**forget, headers={"Sec-Fetch-Site": "cross-site"}).status_code == 403
    assert served.http.post(**forget).status_code == 303
    assert project.json("history", note["id"])[0]["ended_by"] == "human:alice"


@pytest.mark.slow
@pytest.mark.sqlite_only
def test_no_other_token_sees_or_changes_anything_there(project, served):
    note = project.json("remember", "Orders use integer cents", by="api")
    other = Project.create(project.root.with_name("other"))
    paths = [re.sub("{.*}", note["id"], f"/console{route.path}?id=1") for route in pages.router.routes]
    form = {"ref": note["id"], "text": "Changed", "agent": "api", "to": "api"}

    def statuses(token, method, paths):
        answers = [served.request(token, method, path, data=form) for path in paths]
        return {answer.status_code for answer in answers}, "".join(answer.text for answer in answers)

    posts = [f"/console/do/{name}" for name in actions.ACTIONS]
    for holder in ("api", "ci"):
        assert statuses(token := served.token(holder), "GET", paths)[0] == {403}
        assert statuses(token, "POST", posts)[0] == {403}
    assert max(statuses(served.token("human", "--read-only"), "POST", posts)[0]) < 500
    stranger = served.token("human", of=other)
    assert "integer cents" not in statuses(stranger, "GET", paths)[1] + statuses(stranger, "POST", posts)[1]
    assert [(each["text"], each["state"]) for each in project.json("notes", "--all", by="api")] == [
        (note["text"], "live")
    ]
    assert project.json("inbox", by="api") == []
