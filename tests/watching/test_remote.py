import pytest

from tests.support.serving import Served


@pytest.mark.slow
def test_logs_and_audits_are_read_here_when_the_store_is_on_a_server(project):
    project.add_agent("api", "--owns", "api/**")
    project.configure('[[audits]]\nname = "lint"\ncommand = "echo api/a.py:1: long"\ncron = "0 0 1 1 *"')
    project.json("pause"), project.commit()
    with Served(project) as served:
        clone = served.clone(served.token("me", "--person"))
        clone.json("watch", "add", "app.log", "--owner", "api")
        clone.write("app.log", "ERROR far away\nINFO next\n")

        clone.json("up", "--until-idle"), clone.json("up", "--until-idle"), clone.json("audit")

    assert [each["from"] for each in project.json("inbox", "--agent", "api")] == ["watcher", "audit"]
