"""Puts this version's promises on record: `python -m tests.promises.record`.

It only ever adds: to the public surface, and a sample store for a format that has none yet.
"""

import json
import os
import shutil
import sqlite3
from contextlib import chdir, closing
from pathlib import Path
from unittest import mock

import time_machine

from nafuda.store.database import SCHEMA_VERSION
from tests.promises import surface, tour
from tests.support.project import Clock, Project

HERE = Path(__file__).parent
SURFACE = HERE / "surface.txt"
# The sample store holds the paths that it was made in, so they are the same everywhere.
SAMPLE_HOME = Path("/tmp/nafuda-sample")
_DERIVED = ("search_", "sqlite_")  # tables that are made again from the others
_TRANSIENT = "unfinished_imports"  # empty unless an import is under way


def readings(project):
    found = {reading: project.json(*reading.split()) for reading in tour.READINGS}
    return json.loads(json.dumps(found).replace(str(project.root), str(SAMPLE_HOME / "shop")))


def row_counts(path):
    with closing(sqlite3.connect(path)) as db:
        names = [name for (name,) in db.execute("SELECT name FROM sqlite_schema WHERE type = 'table'")]
        tables = [name for name in names if not name.startswith((*_DERIVED, _TRANSIENT))]
        return {name: db.execute(f"SELECT COUNT(*) FROM {name}").fetchone()[0] for name in tables}


def _keep_sample(project, folder):
    folder.mkdir(parents=True)
    (folder / "readings.json").write_text(json.dumps(readings(project), indent=1, ensure_ascii=False) + "\n")
    project.json("backup", folder / "store.db")
    (folder / "store.db").chmod(0o644)
    empty = [name for name, count in row_counts(folder / "store.db").items() if not count]
    assert not empty, f"the tour leaves no row in {empty}"
    shutil.copytree(project.root, folder / "project", ignore=shutil.ignore_patterns(".git"))


def main():
    SAMPLE_HOME.mkdir()
    (SAMPLE_HOME / ".gitconfig").write_text(
        "[user]\nname = test\nemail = test@example.invalid\n[init]\ndefaultBranch = main\n"
    )
    environment = {"HOME": str(SAMPLE_HOME), "PATH": "/usr/bin:/bin", "NAFUDA_SEMANTIC": "off"}
    try:
        with (
            mock.patch.dict(os.environ, environment, clear=True),
            mock.patch("os.uname", lambda: os.uname_result(("Linux", "sample", "", "", ""))),
            time_machine.travel(Clock.START),
            chdir((project := Project.create(SAMPLE_HOME / "shop")).root),
        ):
            facts = surface.describe(project)
            if not (folder := HERE / "stores" / f"format-{SCHEMA_VERSION}").exists():
                _keep_sample(project, folder)
    finally:
        shutil.rmtree(SAMPLE_HOME)
    promised = SURFACE.read_text("utf-8").splitlines() if SURFACE.exists() else []
    SURFACE.write_text("\n".join(sorted({*promised, *facts})) + "\n", "utf-8")


if __name__ == "__main__":
    main()
