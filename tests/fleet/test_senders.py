"""The recipient must exist, and the sender is established, never given."""

import pytest

from nafuda.backend.connection import connect
from nafuda.backend.operation import Operation
from nafuda.base.authors import Author
from nafuda.mail import messages


def test_mail_to_an_unknown_or_retired_agent_goes_nowhere(project, fleet):
    fleet.agent("reviewer"), fleet.agent("gone")
    project.json("agent", "retire", "gone")

    typo, retired = (project.run("send", name, "Hello", "--wake") for name in ("reveiwer", "gone"))

    assert (typo.code, retired.code) == (2, 2)
    assert "Did you mean 'reviewer'" in typo.err and "retired" in retired.err
    assert fleet.settle()["runs"] == 0
    assert [(a["name"], a["unread"]) for a in project.json("status")["agents"]] == [
        ("main", 0),
        ("reviewer", 0),
    ]


def test_a_session_bound_to_no_agent_sends_nothing(project, fleet):
    fleet.agent("api")
    unbound = project.session().env
    assert project.run("send", "api", "Ship it", env=unbound).code == 4
    assert fleet.unread("api") == []


@pytest.mark.parametrize("other", ["lead", "human"])
def test_a_session_cannot_name_another_sender(project, fleet, other):
    for name in ("api", "docs", "lead"):
        project.add_agent(name)
    session = project.session("docs")
    session.start()

    assert project.run("send", "api", "Ship it", "--agent", other, env=session.env).code == 4
    assert project.run("send", "api", "Ship it", by=other, env=session.env).code == 4
    assert project.run("send", "api", "Ship it", "--from", other, env=session.env).code == 2
    assert fleet.unread("api") == []


def test_a_services_alert_is_plainly_its_own(fleet):
    def alert(ctx):
        messages.send(
            ctx.with_caller(Author("service", "watcher"), None),
            messages.NewMessage("Disk full", "api", wake=True),
        )

    fleet.agent("api")
    with connect() as backend:
        backend.run(Operation("alert", alert, "anyone", writes=True, session_only=False, before=None), (), {})
    fleet.settle()

    assert "from service:watcher" in fleet.given("api")[0]
