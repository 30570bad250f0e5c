"""A passport is read as the person meant it, or refused with the cause."""

import pytest

from nafuda.agents import passports
from nafuda.backend.connection import connect
from nafuda.base.errors import BadInput

PASSPORT = ".nafuda/agents/main/passport.md"


def text(line):
    return f"---\nrole: Cook\n{line}\n---\n" if "purpose" in line else text(f"purpose: Feed\n{line}")


@pytest.mark.parametrize(
    "typed",
    [
        "api/**,docs/**",
        "api/** docs/**",
        "api/**; docs/**;",
        "api/**:docs/**.",
        "api/**，docs/**",
        "[api/** docs/**]",
        "“api/**” “docs/**”",
        "api\\** docs\\**",
        "|\n  api/**\n  docs/**",
        "\n  api/**\n  docs/**",
        "api/**, docs/** #mine",
    ],
)
def test_a_list_of_globs_may_be_typed_in_many_ways(typed):
    assert passports.parse(text(f"owns: {typed}"), "file").owns == ("api/**", "docs/**")


def test_a_space_or_a_comma_may_be_part_of_a_glob():
    owns = passports.parse(text("owns: My Docs/** api/ README.md *.txt a[,b] {x, y}.c"), "file").owns
    assert owns == ("My Docs/**", "api/", "README.md", "*.txt", "a[,b] x.c", "a[,b] y.c")


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ("Fix issue #12 first", "Fix issue #12 first"),
        ("Fix issue # 12 first", "Fix issue # 12 first"),
        ("#1 in C# and #general   # for now", "#1 in C# and #general"),
        ("'Fix it' #12", "Fix it"),
    ],
)
def test_a_hash_in_a_sentence_is_text(typed, meant):
    passport = passports.parse(text(f"purpose: {typed}\ndoes:\n- {typed}\nclient: codex #mine"), "file")
    assert (passport.purpose, passport.does, passport.client) == (meant, (meant,), "codex")


@pytest.mark.parametrize("line", ["purpose: !important Feed", "owns: !docs/**", "does: [fix #12, test]"])
def test_what_yaml_would_drop_is_refused(line):
    with pytest.raises(BadInput, match=r"line \d.*quotes"):
        passports.parse(text(line), "file")


@pytest.mark.sqlite_only
def test_approval_refuses_a_doubtful_glob_and_points_out_a_doubtful_comment(project):
    for typed in ("src/api src/db", "api/** and docs/**", "api|docs", "\n  -api/**\n  -docs/**"):
        project.write(PASSPORT, text(f"owns: {typed}"))
        assert "Put commas between globs" in project.run("approve", "--yes").err
    assert project.run("agent", "add", "web", "--like", "frontend", "--owns", "web docs").code == 2
    assert not (project.root / ".nafuda/agents/web").exists()

    project.write("My Docs/a.md", "")
    project.write(PASSPORT, text("purpose: Keep the # of queries low\nowns: My Docs/**"))
    approved = project.run("approve", "--yes")
    assert "line 3: '# of queries low' is a comment" in approved.out + approved.err
    assert project.json("agent", "list")[0]["owns"] == ["My Docs/**"]


@pytest.mark.sqlite_only
def test_globs_that_an_earlier_release_misread_wait_for_approval(project):
    project.add_agent("api", "--owns", "api/**,docs/**")
    with connect() as backend, backend.db.transaction(write=True):
        backend.db.update("agents", {"name": "api"}, {"owns": '["api/**,docs/**"]'})

    assert "misread its globs" in project.json("approve", "--yes")["warnings"][0]
    assert project.json("agent", "list")[0]["owns"] == ["api/**", "docs/**"]
    assert project.json("approve", "--yes")["warnings"] == []
