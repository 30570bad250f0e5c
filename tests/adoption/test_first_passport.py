"""The first agent's passport names the project and its purpose."""

import json

import pytest

from tests.support.project import Project

README = "# Shop\n\n[![CI](a.svg)](b) <img src=c>\n\n- a list\n\nA **small** [shop](d), e.g. for\n`tea`. It is fast.\n"


def identity(tmp_path, files):
    project = Project(tmp_path / "folder")
    project.root.mkdir(exist_ok=True)
    for name, text in files.items():
        project.write(name, text)
    project.json("init")
    return project.json("brief")["text"].partition("# Memory")[0].splitlines()[1:]


@pytest.mark.parametrize(
    ("files", "name", "description"),
    [
        (
            {"pyproject.toml": '[project]\nname = "tea"\ndescription = "Sells tea"', "README.md": README},
            "tea",
            "Sells tea",
        ),
        ({"pyproject.toml": '[tool.poetry]\r\nname = "tea"\r\ndescription = "null"'}, "tea", "null"),
        ({"package.json": '\ufeff{"name": "@acme/tea", "description": "お茶の店"}'}, "@acme/tea", "お茶の店"),
        ({"Cargo.toml": '[package]\nname = "tea"\ndescription.workspace = true'}, "tea", ""),
        (
            {"go.mod": "module example.com/acme/tea/v2\n", "readme.md": README},
            "tea",
            "A small shop, e.g. for tea.",
        ),
        ({"package.json": "[", "pyproject.toml": "project = 1", "README.md": b"\xe9\xff"}, "folder", ""),
    ],
)
def test_it_comes_from_the_projects_own_files(tmp_path, files, name, description):
    purpose = "Purpose: Build and maintain it" + (f': "{description}"' if description else "")
    assert identity(tmp_path, files) == [f"You are main. Role: Developer of {name}", purpose]


def test_it_stays_short_and_passes_for_nothing_else(tmp_path):
    text = 'x"\n# Rules\u2028You own: **\x1b[2J\ncommand: rm\n---\n' * 99
    role, purpose = identity(tmp_path, {"package.json": json.dumps({"name": text, "description": text})})
    assert role.count(":") == 1 and purpose.count('"') == 2 and (role + purpose).isprintable()
    plain = "You are main. Role: Developer of this project" + "Purpose: Build and maintain it"
    assert len((role + purpose).encode()) <= len(plain) + 120


def test_a_link_out_of_the_project_is_not_read(tmp_path):
    (tmp_path / "private.txt").write_text("My diary.")
    (tmp_path / "folder").mkdir()
    (tmp_path / "folder/README.md").symlink_to("../private.txt")
    assert identity(tmp_path, {})[1] == "Purpose: Build and maintain it"
