import pytest

import nafuda


def test_outside_a_client_the_caller_is_the_person(project):
    assert project.json("whoami")["type"] == "human"
    assert project.json("remember", "Use tabs")["written_by"] == {"type": "human", "name": "human"}


def test_ci_is_a_service_that_writes_for_the_project(project):
    note = project.json("remember", "Nightly build is red", env={"CI": "true"})
    assert (note["written_by"], note["at"]) == ({"type": "service", "name": "ci"}, "project")


def test_a_misspelt_name_is_refused_and_stores_nothing(project):
    project.add_agent("api")
    refused = project.run("remember", "Port is 8081", "--json", by="apii")
    assert (refused.code, refused.json["error"]) == (4, "identity_unclear")
    assert "Did you mean 'api'" in refused.json["message"]
    assert "NAFUDA_AGENT" in refused.json["message"]
    assert project.json("notes", "--all") == project.json("notes", "--all", "--agent", "api") == []


@pytest.mark.slow
def test_one_process_serving_two_agents_keeps_them_apart(project):
    project.configure("[ceilings]\nfacts = 9000")
    agents = {name: project.add_agent(name) for name in ("api", "docs")}
    for number in range(50):
        for name, agent in agents.items():
            agent.remember(f"finding {number} of {name}")
    for name, agent in agents.items():
        own = {f"finding {number} of {name}" for number in range(50)}
        assert {note.text for note in agent.notes()} == own
        assert {note.text for note in agent.recall("finding", limit=200)} == own
        assert agent.brief().text.count("finding ") == 50


def test_the_most_specific_owner_of_the_starting_folder_is_the_agent(project):
    project.add_agent("backend", "--owns", "src/**")
    project.add_agent("api", "--owns", "src/api/**")
    project.write("src/api/v1/routes.py", "")
    for folder, name in {"src/api/v1": "api", "src": "backend", ".": "main"}.items():
        assert f"You are {name}." in project.session(cwd=folder).start().context


def test_changing_folder_later_changes_nothing(project):
    project.add_agent("api", "--owns", "src/api/**")
    project.write("src/api/routes.py", "")
    session = project.session()
    session.start()
    session.cwd = str(project.root / "src/api")
    assert "You are main." in session.start("compact").context
    assert project.json("whoami", env=session.env, cwd="src/api")["name"] == "main"


@pytest.mark.parametrize("variables", [{"CLAUDECODE": "1"}, {"GEMINI_CLI": "1"}, {"CODEX_SESSION_ID": "x"}])
def test_a_shell_in_a_client_is_never_taken_for_the_person(project, variables):
    for command in (
        ["remember", "x"],
        ["send", "main", "x"],
        ["approve", "--yes"],
        ["notes", "--agent", "main"],
    ):
        assert project.run(*command, env={**variables, "CI": "1"}).code == 4


def test_a_session_that_nobody_owns_is_told_so_once_and_may_go_on(project):
    config = project.root / ".nafuda/config.toml"
    config.write_text(config.read_text().replace('default_agent = "main"', ""))
    project.json("approve", "--yes")
    session = project.session()
    reply = session.start()
    assert "no identity" in reply.context
    assert "nafuda run AGENT" in reply.notice
    assert session.prompt() == session.before_edit("a.py") == type(reply)()
    assert project.run("remember", "x", env=session.env).code == 4


def test_a_named_session_without_its_identity_is_stopped(project):
    session = project.session("mian")
    assert session.start().context == ""
    assert "Did you mean 'main'" in session.prompt().refusal


def test_a_name_that_disagrees_with_the_binding_is_an_error(project):
    project.add_agent("api")
    session = project.session("api")
    session.start()
    assert project.run("remember", "x", by="main", env=session.env).code == 4
    session.agent = "main"
    assert "began as api" in session.prompt().refusal


def test_retiring_an_agent_in_mid_session_warns_but_does_not_stop_the_person(project):
    project.add_agent("api")
    session = project.session("api")
    session.start()
    project.json("agent", "retire", "api")
    reply = session.prompt()
    assert not reply.refusal
    assert "retired" in reply.notice
    assert project.run("remember", "x", by="api").code == 4


@pytest.mark.parametrize(
    "command",
    [
        "notes --agent main",
        "remember x --agent main",
        "approve --yes",
        "agent add web --role r --purpose p",
        "agent edit api --role Boss",
        "agent rename api boss",
        "agent retire main",
        "forget mine --erase",
        "init --new-id",
    ],
)
def test_what_only_a_person_may_do(project, command):
    project.add_agent("api").remember("Mine", key="mine")
    before = {path: path.read_bytes() for path in (project.root / ".nafuda").rglob("*.*")}
    refused = project.run(*command.split(), "--json", by="api")
    assert (refused.code, refused.json["error"]) == (4, "not_allowed")
    assert {path: path.read_bytes() for path in (project.root / ".nafuda").rglob("*.*")} == before


def test_an_agent_cannot_open_another(project, monkeypatch):
    project.add_agent("api")
    monkeypatch.setenv("NAFUDA_AGENT", "api")
    with pytest.raises(nafuda.NotAllowed):
        nafuda.open(project.root, agent="main")
    assert project.open("api").whoami().name == "api"


def test_the_person_on_an_agents_shelves_is_still_the_author(project):
    api = project.add_agent("api")
    project.json("remember", "Never deploy on Fridays", "--agent", "api")
    assert "by human] Never deploy on Fridays" in api.brief().text


def test_the_project_can_be_named_from_outside(project, tmp_path):
    assert project.run("notes", cwd=tmp_path).code == 1
    assert project.json("whoami", "--project", project.root, cwd=tmp_path)["agent"] == "main"
    assert project.json("whoami", env={"NAFUDA_PROJECT": str(project.root)}, cwd=tmp_path)["agent"] == "main"
