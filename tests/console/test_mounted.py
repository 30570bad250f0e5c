"""The console and `nafuda serve`: mounted in it, and in a checkout that uses it."""

import pytest

from tests.console import shop
from tests.console.support import Page, Visitor, plain_client, running
from tests.support.serving import Served


@pytest.fixture
def served(project):
    with Served(project) as server:
        yield server


@pytest.mark.slow
def test_a_persons_token_opens_every_page_and_nothing_that_needs_files_is_offered(project, served):
    shop.fill_with(project, "Plain words")
    visitor = Visitor(f"{served.url}/console/", auth=("", served.token("human")))
    pages = list(visitor.crawl())
    assert {page.status for page in pages} == {200}
    links = [link for page in pages for link in page.links]
    assert all(link.startswith(("/console/", "#")) for link in links)
    assert not any(f"/do/{action}" in link for link in links for action in ("skill", "rule", "passport"))
    assert "no checkout" in visitor.get("approvals").text

    form = visitor.get(visitor.get("agents/api").link("do/edit"))
    assert "Rewrote changed" in visitor.submit(form, "edit", text="From the server").text
    assert "From the server" in project.json("brief", "--agent", "api")["text"]


@pytest.mark.slow
def test_an_agents_token_sees_nothing_and_changes_nothing(project, served):
    note = project.open("main").remember("Orders use integer cents")
    with plain_client(base_url=f"{served.url}/console/", auth=("", served.token("main"))) as client:
        answers = [client.get(path) for path in ("", "agents/main", "runs", f"do/edit?ref={note.id}")]
        fields = {"ref": note.id, "to": "human", "text": "Hello"}
        answers += [client.post(f"do/{action}", data=fields) for action in ("edit", "add", "send", "forget")]
    assert {answer.status_code for answer in answers} == {403}
    assert not any("cents" in answer.text for answer in answers)
    assert len(project.json("notes")) == 1 and project.json("inbox") == []


@pytest.mark.slow
def test_a_checkout_that_uses_a_server_has_the_whole_console(project, served):
    shop.fill_with(project, "Plain words")
    project.commit()
    clone = served.clone(served.token("human"))
    with clone.variables(), running(clone.root) as console:
        visitor = Visitor(console.url)
        assert {page.status for page in [*visitor.crawl(), visitor.get("search", q="plain")]} == {200}
        assert "Approved" in visitor.submit(visitor.get("approvals"), "approve").text
    assert "Also Plain words" in project.json("brief", "--agent", "api")["text"]


def sign_in(served, token, path=""):
    visitor = Visitor(f"{served.url}/console/sign-in", headers={"Accept": "text/html"})
    visitor.client.base_url = visitor.root = visitor.root.join(".")
    asked = visitor.get(path)
    assert asked.status == 401 and "Basic" not in asked.response.headers["WWW-Authenticate"]
    return visitor, Page(visitor.client.post("sign-in", data=asked.forms[0][1] | {"token": f" {token} "}))


@pytest.mark.sqlite_only
def test_a_sign_in_holds_for_any_process_and_only_the_console_until_it_is_ended(project, served):
    token = served.token("alice", "--person")
    visitor, page = sign_in(served, token, "search?q=cents")
    assert page.url.endswith("/console/search?q=cents") and "Signed in as alice" in page.text
    (cookie,) = visitor.client.cookies.jar
    assert cookie.path == "/console/" and cookie.has_nonstandard_attr("HttpOnly")
    as_cookie = {"Cookie": f"{cookie.name}={cookie.value}"}
    assert served.http.get("/v1/notes", headers=as_cookie).status_code == 401
    with Served(project) as other:
        assert other.http.get("/console/", headers=as_cookie).status_code == 200
    assert visitor.client.post("sign-out", headers={"Sec-Fetch-Site": "same-site"}).status_code == 403
    assert "Your token" in visitor.client.post("sign-out").text
    assert visitor.client.get("", auth=("", token)).status_code == 401  # as a browser that remembers it


@pytest.mark.sqlite_only
def test_a_token_that_cannot_be_used_gets_a_page_that_says_why_and_asks_for_another(project, served):
    visitor, _ = sign_in(served, served.token("alice", "--person"))
    project.json("token", "revoke", "alice")
    refused = {"was revoked": visitor.get("queue")}
    for why, token in (("the agent main", served.token("main")), ("does not know", "金; x=\n1")):
        refused[why] = sign_in(served, token)[1]
    for why, page in refused.items():
        assert why in page.text and page.status in (401, 403) and "nav" not in page.tags
        assert [target for target, _ in page.forms] == ["/console/sign-in"]
        assert "default-src 'none'" in page.response.headers["Content-Security-Policy"]
    assert visitor.get("static/base.css").status == 200


@pytest.mark.sqlite_only
@pytest.mark.slow
def test_a_read_only_token_is_offered_nothing_that_writes(project, served):
    shop.fill_with(project, "Plain words")
    visitor, _ = sign_in(served, served.token("alice", "--person", "--read-only"))
    for page in visitor.crawl():
        assert page.status == 200 and "read-only" in page.text, page.url
        assert "/do/" not in page.response.text, page.url
    assert visitor.get("do/send").status == 403
