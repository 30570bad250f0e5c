import json
import shutil

import pytest

from nafuda.store.database import SCHEMA_VERSION
from tests.promises import record, surface
from tests.support.project import Project

SAMPLES = sorted((record.HERE / "stores").iterdir())


@pytest.mark.slow
@pytest.mark.sqlite_only
def test_nothing_public_is_removed_or_changed_and_nothing_is_added_unawares(project, clock):
    promised, offered = set(record.SURFACE.read_text("utf-8").splitlines()), set(surface.describe(project))
    assert sorted(promised - offered) == [], "programs rely on these"
    assert sorted(offered - promised) == [], (
        "if these are meant for ever, run `python -m tests.promises.record`"
    )


def within(old, new):
    """The new value without the fields that have been added since the old one."""
    if isinstance(old, dict) and isinstance(new, dict):
        return {name: within(old[name], value) for name, value in new.items() if name in old}
    if isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        return [within(*pair) for pair in zip(old, new, strict=True)]
    return new


@pytest.mark.parametrize("sample", SAMPLES, ids=lambda sample: sample.name)
def test_a_released_store_opens_whole(sample, store, home, tmp_path, clock):
    project = Project(shutil.copytree(sample / "project", tmp_path / "shop"))
    project.git("init", "--quiet")
    clock.advance(minutes=5)
    if store == "sqlite":
        (home / "nafuda").mkdir()
        shutil.copy(sample / "store.db", home / "nafuda")
    else:
        project.json("store", "restore", sample / "store.db")
    assert project.json("approve", "--yes")["files"] == []

    expected = json.loads((sample / "readings.json").read_text("utf-8"))
    assert within(expected, record.readings(project)) == expected
    project.json("remember", "Written by a later release", by="api")
    briefing = project.session("api").start().context
    for words in (
        "Keep the API",
        "on a Friday",
        "Version every route",
        "Port 8081",
        "a later release",
        "Query",
    ):
        assert words in briefing

    project.json("backup", tmp_path / "now.db")
    before, now = (
        record.row_counts(shutil.copy(sample / "store.db", tmp_path)),
        record.row_counts(tmp_path / "now.db"),
    )
    assert [name for name in before if now[name] < before[name]] == []


def test_the_present_format_has_a_sample():
    assert f"format-{SCHEMA_VERSION}" in [sample.name for sample in SAMPLES]
