"""A person is told once that turns are kept, where, and how to turn that off."""

import shutil

import pytest

from tests.promises import record
from tests.support.project import Project

NOTICE = "turns (your prompts and the final answers) are kept for 90d"


def test_init_tells_the_person_once(tmp_path, home):
    project = Project(tmp_path)
    project.git("init", "--quiet")

    first, second = project.run("init").out, project.run("init").out

    assert all(words in first for words in (NOTICE, str(home / "nafuda/store.db"), 'turns.keep = "0d"'))
    assert NOTICE not in second + project.session().start().notice


@pytest.mark.slow
def test_after_an_upgrade_the_next_session_tells_the_person_and_not_the_model(tmp_path, home, clock):
    sample = record.HERE / "stores/format-7"
    project = Project(shutil.copytree(sample / "project", tmp_path / "shop"))
    project.git("init", "--quiet")
    (home / "nafuda").mkdir()
    shutil.copy(sample / "store.db", home / "nafuda")
    project.json("approve", "--yes")

    assert NOTICE not in project.session("api", attended=False).start().notice
    first, second = project.session("api").start(), project.session("api").start()

    assert NOTICE in first.notice
    assert NOTICE not in first.context + second.notice


@pytest.mark.postgres_only
def test_on_a_shared_store_nobody_is_told_until_turns_are_kept(project):
    assert project.session().start().notice == ""
    project.configure('[turns]\nkeep = "90d"')
    assert f"{NOTICE} in the project's shared store" in project.session().start().notice
