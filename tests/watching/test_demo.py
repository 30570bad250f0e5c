import os
import tempfile

import pytest

pytestmark = pytest.mark.sqlite_only


@pytest.mark.slow
@pytest.mark.parametrize("has_git", [True, False])
def test_the_demo_plays_its_story_and_touches_nothing_of_the_callers(
    project, home, tmp_path, monkeypatch, has_git
):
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
        "PATH": os.environ["PATH"] if has_git else os.devnull,
    }

    account = project.json("demo", by="main", env=env)

    assert account["scripted"] and account["orders"] == {"placed": 200, "paid_before": 0, "paid_after": 200}
    assert [run["agent"] for run in account["runs"]] == ["api", "web", "lead", "api"]
    route = [f"{message['from']}>{message['to']}" for message in account["messages"]]
    assert route == ["watcher>api", "api>web", "api>lead", "web>api", "lead>api", "nafuda>human"]
    assert account["task"]["state"] == ("landed" if has_git else "done")
    assert everything() == before

    monkeypatch.setattr("nafuda.demo.scenario.run_demo", lambda: account)
    shown = project.run("demo").out
    assert (
        "The agents are scripted" in shown and "Seen 200 times in shop.log, from api/checkout.py:5" in shown
    )
    assert len(shown.splitlines()) < 40 and max(map(len, shown.splitlines())) <= 80
