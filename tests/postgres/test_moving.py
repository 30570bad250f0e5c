"""Moving a store between SQLite and PostgreSQL, and backups of either."""

import os
import stat
from contextlib import closing
from unittest import mock

import pytest

from nafuda.store import opening, schema
from nafuda.store.database import SCHEMA_VERSION
from nafuda.store.postgres import Postgres
from tests.support.project import Project

pytestmark = pytest.mark.postgres_only
URL = "NAFUDA_DATABASE_URL"


@pytest.fixture
def url(store, monkeypatch):
    """An empty PostgreSQL store, which is not yet the one in use."""
    given = os.environ[URL]
    monkeypatch.delenv(URL)
    return given


@pytest.fixture
def shop(url, tmp_path):
    """A project in SQLite that has been worked in."""
    with closing(Project.create(tmp_path / "shop")) as project:
        api, me = project.add_agent("api", "--command", "true"), project.open("main")
        me.remember("The walrus is on port 8080", key="port")
        me.remember("The walrus is on port 8081", key="port")
        me.remember("部署前先备份 walrus \1 \\N\ttab", at="project")
        project.open().remember("I like a walrus", at="global")
        api.remember("A secret walrus", key="gone")
        project.json("forget", "gone", "--erase", "--agent", "api")
        me.send("api", "Hello", wake=True)
        project.json("up", "--until-idle")
        project.json("plan", "new", "Feed the walrus", by="main")
        project.json("token", "add", "bot")
        project.session().start()
        yield project


def seen(project, url=""):
    listings = ["notes --all", "inbox --all --agent api", "plan list", "brief", "runs", "token list"]
    listings += ["recall walrus --history", "recall 备份"]
    return [project.json(*listing.split(), env={URL: url}) for listing in listings]


def rows(url):
    with closing(opening.connect(url)) as db:
        tables = (table for table in schema.tables(SCHEMA_VERSION) if not table.is_derived)
        return {t.name: db.rows(f"SELECT * FROM {t.name} ORDER BY {', '.join(t.key)}") for t in tables}


def test_a_store_goes_to_postgresql_and_back_unchanged(shop, url):
    before, held = seen(shop), rows("")
    moved = shop.json("store", "move", "-", stdin=f"{url}\n")
    assert moved["rows"] == {table: len(its) for table, its in held.items()}
    assert seen(shop, url) == before

    refused = shop.run("store", "move", "sqlite", env={URL: url})
    assert (refused.code, "--replace" in refused.err) == (1, True)
    assert os.path.exists(shop.json("store", "move", "sqlite", "--replace", env={URL: url})["kept"])
    assert (seen(shop), rows("")) == (before, held)


def test_numbers_that_were_given_out_are_not_given_again(shop, url):
    with closing(opening.open_store()) as db, db.transaction(write=True):
        db.update("sqlite_sequence", {"name": "messages"}, {"seq": 70})
    shop.json("store", "move", url)
    shop.json("send", "api", "There", env={URL: url})
    with closing(opening.connect(url)) as db, db.transaction(write=True):
        assert db.execute("DELETE FROM messages WHERE seq = 71")
    shop.json("store", "move", "sqlite", "--replace", env={URL: url})
    shop.json("send", "api", "And back")
    assert rows("")["messages"][-1][0] == 72


def test_a_copy_that_differs_is_not_committed(shop, url):
    def garbling(db, table, columns, rows, load=Postgres.load):
        load(db, table, columns, ([value if value != "Hello" else "Hullo" for value in row] for row in rows))

    with mock.patch.object(Postgres, "load", garbling):
        assert "the table messages differs" in shop.run("store", "move", url).err
    assert not any(rows(url).values())


def test_only_a_person_moves_a_store_and_never_onto_itself(project):
    here = os.environ[URL]
    project.json("remember", "Stays")
    assert project.run("store", "move", "sqlite", by="main").code == 4
    assert project.run("store", "move", f"{here}&application_name=other", "--replace").code == 2
    assert project.run("store", "move", "").code == project.run("store", "move", "elsewhere").code == 2
    assert len(project.json("notes")) == 1


def test_a_backup_of_either_store_restores_to_either(shop, url, tmp_path):
    before = seen(shop)
    (folder := tmp_path / "backups").mkdir()
    shop.json("backup", folder / "sqlite.db")
    assert shop.json("store", "restore", folder / "sqlite.db", env={URL: url})["kept"] is None
    shop.json("backup", folder / "postgres.db", env={URL: url})
    assert [stat.S_IMODE(file.stat().st_mode) for file in folder.iterdir()] == [0o600, 0o600]

    for place in (url, ""):
        shop.json("remember", "A later walrus", env={URL: place})
        later = seen(shop, place)
        kept = shop.json("store", "restore", folder / "postgres.db", env={URL: place})["kept"]
        assert seen(shop, place) == before
        shop.json("store", "restore", kept, env={URL: place})
        assert seen(shop, place) == later


def test_the_tables_are_the_same_in_both_so_that_none_is_left_behind(sql):
    found = sql(
        "SELECT table_name, array_agg(CAST(column_name AS text) ORDER BY ordinal_position)"
        " FROM information_schema.columns WHERE table_schema = 'public'"
        " AND table_name !~ '^(procrastinate|nafuda|search)_' GROUP BY table_name"
    )
    assert dict(found) == {t.name: list(t.columns) for t in schema.tables(SCHEMA_VERSION) if not t.is_derived}


def test_erasing_names_the_store_that_a_move_left_behind_if_it_has_the_note(shop, url):
    shop.json("remember", "The customer is Ada Example", "--key", "before")
    shop.json("store", "move", url)
    shop.json("remember", "The supplier is Bo Example", "--key", "after", env={URL: url})
    assert shop.json("forget", "after", "--erase", env={URL: url})["notices"] == []
    assert "store.db" in shop.json("forget", "before", "--erase", env={URL: url})["notices"][0]
