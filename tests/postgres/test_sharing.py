"""One database, several machines and people."""

import shutil
from pathlib import Path

import pytest

from nafuda.store.opening import database_url

pytestmark = pytest.mark.postgres_only


def texts(notes):
    return [note["text"] for note in notes]


def test_the_same_path_on_another_machine_may_be_another_project(project, machine):
    project.json("remember", "Of the shop")
    assert "nafuda approve" in project.run("notes", env=machine("laptop")).err
    project.json("approve", "--yes", env=machine("laptop"))
    assert texts(project.json("notes", env=machine("laptop"))) == ["Of the shop"]

    settings = (project.root / ".nafuda/config.toml").read_text()
    shutil.rmtree(project.root / ".nafuda")
    project.json("init", env=machine("desktop"))
    assert project.json("notes", env=machine("desktop")) == []
    project.write(".nafuda/config.toml", settings)  # the first machine's files
    assert texts(project.json("notes")) == ["Of the shop"]


def test_each_role_has_a_global_shelf_of_its_own(project, sql, tmp_path):
    sql("DROP ROLE IF EXISTS sam; CREATE ROLE sam LOGIN IN ROLE nafuda")
    project.json("remember", "I use tabs", "--at", "global")
    for name, url, expected in [
        ("mine", database_url(), ["I use tabs"]),
        ("sams", database_url().replace("nafuda@", "sam@"), []),
    ]:
        (tmp_path / name).mkdir()
        project.json("init", cwd=tmp_path / name, env={"NAFUDA_DATABASE_URL": url})
        assert texts(project.json("notes", cwd=tmp_path / name, env={"NAFUDA_DATABASE_URL": url})) == expected


@pytest.mark.postgres_only(alters_schema=True)
def test_erased_text_is_in_none_of_the_tables_files(project, sql, postgres_server):
    def holders():
        sql("CHECKPOINT")
        [(folder,)] = sql("SELECT oid FROM pg_database WHERE datname = current_database()")
        files = Path(postgres_server.data, "base", str(folder)).iterdir()
        return [file.name for file in files if b"zanzibar" in file.read_bytes()]

    project.json("remember", "The vault is in zanzibar", "--key", "vault")
    project.session().start()
    assert project.json("recall", "zanzibar")
    project.json("remember", "Another note")
    assert project.json("recall", "another")
    sql("ANALYZE")
    assert holders()
    project.json("forget", "vault", "--erase")
    assert holders() == []
