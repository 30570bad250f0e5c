"""What NAFUDA_DATABASE_URL may name, and what is said when it names something else."""

import shutil
import sys
from concurrent.futures import ThreadPoolExecutor
from unittest import mock
from urllib.parse import urlsplit

import pytest

from nafuda.base.errors import StoreError
from nafuda.store import opening, schema
from nafuda.store.database import SCHEMA_VERSION

pytestmark = pytest.mark.postgres_only
URL = "NAFUDA_DATABASE_URL"


def test_a_url_that_does_not_work_is_explained_without_its_password(project, postgres_server, tmp_path):
    here = postgres_server.url("postgres", "nafuda:plumOtter")
    at_socket = here.partition("?")[2]
    for url, code, expected in [
        ("plumOtter", 2, "not a PostgreSQL URL"),
        ("mysql://me:plumOtter@/shop", 2, "not a PostgreSQL URL"),
        (f"postgresql://me:a@plumOtter@/shop?{at_socket}&colour=red", 2, "%40"),
        (f"postgresql://me:a/plumOtter@/shop?{at_socket}", 2, "%2F"),
        (f"postgresql://me:plumOtter%zz@/shop?{at_socket}", 2, "%25"),
        (f"postgresql://me:plumOtter@/shop?host={tmp_path}", 1, "Start the server"),
        (postgres_server.url("absent", "nafuda:plumOtter"), 1, "createdb"),
        (postgres_server.url("postgres", "stranger:plumOtter"), 1, "Check the user and password"),
    ]:
        result = project.run("notes", env={URL: url})
        assert (result.code, expected in result.err) == (code, True), result.err
        assert "plumOtter" not in result.err + result.out


def test_a_url_may_be_spelled_as_other_tools_spell_it(project):
    url = opening.database_url()
    project.json("remember", "Found")
    for scheme in ("postgres", "POSTGRESQL", "postgresql+psycopg"):
        assert len(project.json("notes", env={URL: f" {url.replace('postgresql', scheme, 1)}\r\n"})) == 1


@pytest.mark.parametrize("library", ["psycopg", "procrastinate"])
def test_a_missing_library_names_the_extra(project, library):
    with mock.patch.dict(sys.modules, {library: None}):
        assert "nafuda[postgres]" in project.run("notes").err


@pytest.mark.parametrize("encoding", ["SQL_ASCII", "LATIN1"])
def test_a_database_in_another_encoding_works_or_is_refused(project, postgres_server, monkeypatch, encoding):
    database = postgres_server.new_database(f"TEMPLATE template0 ENCODING {encoding}")
    monkeypatch.setenv(URL, postgres_server.url(database))
    joined = project.run("approve", "--yes")
    if encoding == "LATIN1":
        assert "--encoding UTF8" in joined.err
    else:
        text = "移行の前にバックアップを取る" * 30
        project.json("remember", text)
        assert [note["text"] for note in project.json("recall", "移行")] == [text]


def test_another_programs_tables_are_left_alone(project, postgres_server):
    database = postgres_server.new_database("")
    postgres_server.sql("CREATE TABLE notes (theirs text)", database)
    assert "a database of its own" in project.run("notes", env={URL: postgres_server.url(database)}).err
    assert postgres_server.sql("SELECT tablename FROM pg_tables WHERE schemaname = 'public'", database) == [
        ("notes",)
    ]


def test_many_may_find_the_database_empty_at_once_whatever_its_locale(postgres_server, monkeypatch):
    database = postgres_server.new_database("TEMPLATE template0 LOCALE_PROVIDER icu ICU_LOCALE en")
    monkeypatch.setenv(URL, postgres_server.url(database))
    with ThreadPoolExecutor(6) as pool:
        opened = list(pool.map(lambda _: opening.open_store(), range(6)))
    assert [db.schema_version() for db in opened] == [SCHEMA_VERSION] * 6
    with (db := opened[0]).transaction(write=True):
        db.execute_many("INSERT INTO told_texts VALUES (?, '', '')", [["a"], ["B"]])
        assert db.rows("SELECT digest FROM told_texts ORDER BY digest") == [("B",), ("a",)]
    for db in opened:
        db.close()


@pytest.mark.postgres_only(alters_schema=True)
def test_an_upgrade_backs_up_first_and_then_older_processes_write_no_more(project, home, tmp_path):
    me = project.open("main")
    me.remember("Before")
    folder = shutil.copytree(schema.FOLDER, tmp_path / "migrations")
    (folder / f"{SCHEMA_VERSION + 1:04}_moods.sql").write_text("ALTER TABLE notes ADD COLUMN mood TEXT;\n")
    with (
        mock.patch.object(schema, "FOLDER", folder),
        mock.patch.object(opening, "SCHEMA_VERSION", SCHEMA_VERSION + 1),
    ):
        project.json("remember", "After")

    with pytest.raises(StoreError, match="newer nafuda"):
        me.remember("From a process that was running already")
    assert "newer nafuda" in project.run("notes").err
    project.json("store", "restore", home / f"nafuda/postgres.format-{SCHEMA_VERSION}.backup", env={URL: ""})
    assert [note["text"] for note in project.json("notes", env={URL: ""})] == ["Before"]


@pytest.mark.parametrize(
    ("damage", "named"),
    [("DROP TABLE receipts", "table receipts"), ("DROP INDEX notes_by_digest", "index notes_by_digest")],
)
def test_doctor_finds_what_was_dropped(project, postgres_server, damage, named):
    with postgres_server.empty_store(of_its_own=True) as url:
        project.json("approve", "--yes", env={URL: url})
        assert "The store is intact" in project.run("doctor", env={URL: url}).out
        postgres_server.sql(damage, urlsplit(url).path[1:])
        result = project.run("doctor", env={URL: url})
    assert (result.code, f"{named} is missing" in result.out) == (1, True), result.out
