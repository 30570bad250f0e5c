"""The console and `nafuda serve`: mounted in it, and in a checkout that uses it."""

import pytest

from tests.console import shop
from tests.console.support import Visitor, plain_client, running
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
