import fnmatch
import random

import pytest

from nafuda.base.globs import covers_folder, matches, specificity


@pytest.mark.parametrize("glob", ["src/api", "src/api/", "./src/api", "/src/api", "src/api/**"])
def test_a_folder_covers_itself_and_all_below(glob):
    assert all(matches(glob, path) for path in ("src/api", "src/api/app.py", "src/api/v1/app.py"))
    assert not any(matches(glob, path) for path in ("", "src", "src/apis", "lib/src/api"))
    assert specificity(glob) == specificity("src/api")


@pytest.mark.parametrize(
    ("glob", "inside", "outside"),
    [
        ("*.md", ["README.md", "docs/a/b.md"], ["", "README.mdx"]),
        ("docs", ["docs", "docs/a.md"], ["src/docs"]),
        ("src/api/*.py", ["src/api/app.py"], ["src/api", "src/api/v1/app.py"]),
        ("src/**/test_?.py", ["src/test_a.py", "src/a/b/test_é.py"], ["src/test_ab.py", "test_a.py"]),
        ("v[0-9]/[!a-c]*", ["v1/data"], ["vx/data", "v1/config"]),
        ("app/[id]/**", ["app/[id]/page.tsx"], ["app/id/page.tsx"]),
        ("**", ["", "a/b"], []),
        (".", ["", "a/b"], []),
    ],
)
def test_a_glob_covers_what_it_names(glob, inside, outside):
    assert [path for path in inside + outside if matches(glob, path)] == inside


@pytest.mark.parametrize(
    ("glob", "owned"),
    [
        ("**", ["", "src", "src/api", "src/api/v1"]),
        ("src/api", ["src/api", "src/api/v1"]),
        ("src/api/*.py", ["src/api"]),
        ("src/api/**/*.py", ["src/api", "src/api/v1"]),
        ("src/api/app.py", []),
        ("*.md", []),
        ("**/*.md", []),
    ],
)
def test_a_glob_owns_the_folders_whose_files_it_picks_out(glob, owned):
    assert [folder for folder in ("", "src", "src/api", "src/api/v1") if covers_folder(glob, folder)] == owned


def test_narrower_globs_are_more_specific():
    globs = [
        "**",
        "*.py",
        "src",
        "src/**/*.py",
        "src/api",
        "src/api/*.py",
        "src/api/test_*.py",
        "src/api/a.py",
    ]

    assert sorted(set(globs), key=specificity) == globs


def test_wildcards_in_one_name_agree_with_fnmatch():
    chance = random.Random(1)
    pieces = ["a", "b", "*", "?", "[ab]", "[!a]", "[a-c]", "[]a]", "[a-]", "-", "]"]
    for _ in range(2000):
        glob = "".join(chance.choices(pieces, k=chance.randint(1, 4)))
        name = "".join(chance.choices("abc-]", k=chance.randint(1, 4)))
        assert matches(f"x/{glob}", f"x/{name}") == fnmatch.fnmatchcase(name, glob), (glob, name)


def test_a_glob_built_to_backtrack_is_answered():
    assert not matches("*a" * 50 + "b", "a" * 250)
    assert not matches("**/a/" * 50 + "b", "a/" * 250)
