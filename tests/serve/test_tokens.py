"""Making and ending tokens, and whom each one makes its holder."""

import pytest


def who(clone, **options):
    identity = clone.json("whoami", **options)
    return identity["type"], identity["name"], identity["agent"]


def test_token_is_shown_once_and_never_stored(project, home):
    made = project.run("token", "add", "main", "--read-only", "--ttl", "30d")
    token = made.out.strip()
    assert token.startswith("nafuda_agent_")
    assert "not be shown again" in made.err

    (listed,) = project.json("token", "list")
    assert (listed["name"], listed["type"], listed["read_only"]) == ("main", "agent", True)
    assert token not in project.run("token", "list").out + str(listed)
    assert project.json("remember", f"Use {token} for it")["text"] == "Use [secret] for it"
    assert not any(token[-30:].encode() in file.read_bytes() for file in home.rglob("*") if file.is_file())


@pytest.mark.sqlite_only
def test_mistyped_agent_is_pointed_out(project):
    assert "service mian" in (warning := project.run("token", "add", "mian").err)
    assert "Did you mean 'main'?" in warning


@pytest.mark.parametrize(
    "arguments",
    [
        "add main --person",
        "add human --service",
        "add nafuda",
        "add a/b",
        "add bot --ttl soon",
        "revoke nobody",
    ],
)
@pytest.mark.sqlite_only
def test_bad_request_makes_no_token(project, arguments):
    assert project.run("token", *arguments.split()).code == 2
    assert project.json("token", "list", "--all") == []


@pytest.mark.sqlite_only
def test_only_a_person_manages_tokens(project):
    for command in ("add main", "list", "revoke main"):
        assert project.run("token", *command.split(), by="main").code == 4
        assert project.run("token", *command.split(), env={"CI": "true"}).code == 4


def test_token_is_revoked_by_id_by_itself_or_by_name(project):
    made = [project.json("token", "add", "bot") for _ in range(4)]
    for which, left in ((made[0]["id"], 3), (made[1]["token"], 2), ("bot", 0)):
        project.json("token", "revoke", which)
        assert len(project.json("token", "list")) == left
    assert all(token["revoked_at"] for token in project.json("token", "list", "--all"))


@pytest.mark.sqlite_only
def test_refused_token_exits_4(project, served, clock):
    revoked, expiring = served.token("main"), served.token("api", "--ttl", "1h")
    clone = served.clone(expiring)
    assert clone.run("notes").code == 0
    project.json("token", "revoke", "main")
    clock.advance(hours=2)

    causes = {
        expiring: "expired",
        revoked: "revoked",
        "nonsense": "not know",
        "": "NAFUDA_TOKEN",
        "a\r\nb: c": "NAFUDA_TOKEN",
    }
    for token, cause in causes.items():
        refused = clone.run("remember", "A note", "--json", env={"NAFUDA_TOKEN": token})
        assert (refused.code, refused.json["error"]) == (4, "identity_unclear")
        assert cause in refused.json["message"]


@pytest.mark.sqlite_only
def test_token_decides_who_is_calling(served):
    agent, service = served.clone(served.token("api")), served.clone(served.token("review-bot"))

    assert who(agent) == who(agent, env={"CI": "1"}) == who(agent, by="API") == ("agent", "api", "api")
    assert who(service) == who(service, env={"CLAUDECODE": "1"}) == ("service", "review-bot", None)
    for clone in (agent, service):
        assert clone.run("whoami", by="main").code == 4
        assert clone.run("notes", "--agent", "main").code == 4
    assert service.json("remember", "The build is green")["at"] == "project"
    assert service.run("remember", "Mine", "--at", "agent").code == service.run("brief").code == 4


@pytest.mark.sqlite_only
def test_persons_token_is_never_the_person_inside_a_client(project, served):
    token = served.token("alice", "--person")
    clone = served.clone(token)
    assert who(clone) == who(clone, env={"CI": "1"}) == ("human", "alice", "main")
    assert who(clone, by="api") == ("agent", "api", "api")
    assert clone.run("remember", "A note", env={"CLAUDECODE": "1"}).code == 4

    with clone.variables():
        (session := clone.session()).start()
    assert who(clone, env=session.env) == ("agent", "main", "main")
    assert clone.run("token", "add", "mine", env=session.env).code == 4

    assert served.tool(token, "remember", {"text": "A note"}).json()["result"]["isError"]
    served.tool(token, "remember", {"text": "A note"}, headers={"Nafuda-Agent": "api"})
    assert project.json("notes", by="api")[0]["written_by"] == {"type": "agent", "name": "api"}


@pytest.mark.sqlite_only
def test_named_person_has_a_persons_mail_and_last_word(project, served):
    alice = served.clone(served.token("alice", "--person"))
    project.json("send", "human", "May I deploy?", by="main")
    project.json("remember", "Deploys are fine", "--key", "deploys", by="main")

    assert len(alice.json("inbox")) == 1
    alice.json("forget", "deploys")
    assert project.run("restore", "deploys", by="main").code == 4


@pytest.mark.sqlite_only
def test_token_cannot_make_one_that_outlasts_it(served):
    clone = served.clone(served.token("human", "--ttl", "1h"))
    assert clone.json("token", "add", "bot")["expires_at"] == clone.json("token", "list")[0]["expires_at"]


@pytest.mark.slow
def test_token_follows_a_rename_and_ends_at_retirement(project, served):
    clone = served.clone(served.token("api"))
    project.json("agent", "rename", "api", "orders")
    assert who(clone) == ("agent", "orders", "orders")

    project.json("agent", "retire", "orders")
    assert clone.run("whoami").code == 4
    project.add_agent("orders")
    assert clone.run("whoami").code == 4


@pytest.mark.slow
@pytest.mark.sqlite_only
def test_service_does_not_inherit_the_mail_of_a_later_agent(project, served):
    token = served.token("bot")
    project.add_agent("bot")
    assert served.request(token, "GET", "/v1/messages").status_code == 401
