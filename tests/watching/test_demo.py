import os
import tempfile

import pytest

pytestmark = pytest.mark.sqlite_only


@pytest.mark.slow
def test_the_demo_plays_its_story_and_touches_nothing_of_the_callers(project, home, tmp_path, monkeypatch):
    def everything():
        return {
            path: path.read_bytes() for top in (home, tmp_path) for path in top.rglob("*") if path.is_file()
        }

    (tmp_path / "with a space").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "with a space"))
    before = everything()
    env = {
        "CI": "1",
        "NAFUDA_PROJECT": str(project.root),
        "NAFUDA_DATABASE_URL": "not a store",
        "PATH": os.devnull,
    }

    account = project.json("demo", by="main", env=env)

    assert account["scripted"] and account["orders"] == {"placed": 200, "paid_before": 0, "paid_after": 200}
    assert [(run["agent"], run["hops"]) for run in account["runs"]] == [("api", 0), ("web", 1), ("lead", 2)]
    route = [f"{message['from']}>{message['to']}" for message in account["messages"]]
    assert route == ["watcher>api", "api>web", "web>api", "web>lead", "lead>human"]
    assert everything() == before

    monkeypatch.setattr("nafuda.demo.scenario.run_demo", lambda: account)
    shown = project.run("demo").out
    assert (
        "The agents are scripted" in shown and "Seen 200 times in shop.log, from api/checkout.py:5" in shown
    )
    assert len(shown.splitlines()) < 35 and max(map(len, shown.splitlines())) <= 80
