import csv
import os
from pathlib import Path

import pytest

from nafuda.base.errors import NotFound

pytestmark = pytest.mark.sqlite_only

SAMPLES = Path(__file__).parents[1] / "data" / "samples" / "skills"
CLEAN = (
    "---\nname: refund\ndescription: Refund an order.\ntriggers:\n  - money back\n  - 返金\n---\n\nPay it.\n"
)


def test_skills_as_found_in_the_wild_are_all_read(checkout):
    with open(SAMPLES / "expected.tsv", encoding="utf-8", newline="") as file:
        expected = list(csv.DictReader(file, delimiter="\t", quoting=csv.QUOTE_NONE))
    library = checkout.library(folders=[str(SAMPLES)])

    read = {
        skill.path: (skill.name, skill.description, "|".join(skill.triggers)) for skill in library.skills()
    }

    assert read == {
        str(SAMPLES / row["path"]): (row["name"], row["description"], row["triggers"]) for row in expected
    }
    assert not any(problem.broken for problem in library.check())


@pytest.mark.parametrize(
    "saved",
    [
        CLEAN.encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
        CLEAN.replace("\n", "\r\n"),
        "\n\n" + CLEAN.replace("---\n", "---  \n"),
        CLEAN.replace("name:", "Name:").replace("description:", "DESCRIPTION:").replace("trig", "Trig"),
        CLEAN.replace("  - ", "\t- "),
        CLEAN.replace(": ", ":"),
        CLEAN.replace("\n  - money back\n  - 返金", " money back, 返金"),
        CLEAN.replace("\n  - money back\n  - 返金", " [money back, '返金']"),
        CLEAN.replace("triggers:\n", "metadata:\n triggers:\n"),
        CLEAN.replace("triggers:\n", "metadata:\n\ttriggers:\n").replace("  - ", "\t\t- "),
        CLEAN.replace("triggers:", "hint: [a] [b]\ntriggers:"),
    ],
)
def test_a_file_saved_another_way_gives_the_same_skill(checkout, saved):
    checkout.write("other", saved)

    [skill] = checkout.library().skills()

    assert (skill.name, skill.description) == ("refund", "Refund an order.")
    assert skill.triggers == ("money back", "返金")
    assert checkout.library().body(skill.path) == "Pay it."


@pytest.mark.parametrize(
    ("content", "line", "cause"),
    [
        (b"", None, "is empty"),
        (b"\n---\nname: x\n", 2, "never closed"),
        (CLEAN.encode("shift_jis"), 6, "not UTF-8"),
        (b"---\nname: [x\ndescription: y\n---\nSteps", 2, "opens a bracket"),
        (f"```markdown\n{CLEAN}```".encode(), 1, "code fence"),
        (b"PK\x03\x04\0\0\0", None, "not a text file"),
        (b"---\n- a\n- b\n---\nSteps", None, "no `key: value`"),
        (b"x" * 1_100_000, None, "larger than the limit"),
        (b"---\na: " + b"[" * 70_000 + b"\n---\nSteps", None, "past the limit"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_broken_file_is_named_and_hides_no_other(checkout, content, line, cause):
    broken = checkout.write("broken", content)
    checkout.write("refund", CLEAN)

    [problem] = checkout.library().check()

    assert (problem.path, problem.line, problem.broken) == (str(broken), line, True)
    assert cause in problem.message
    assert checkout.matches("I want my money back") == ["refund"]


def test_nesting_and_aliases_cost_nothing(checkout):
    aliases = "".join(f"a{n + 1}: &a{n + 1} [{', '.join([f'*a{n}'] * 9)}]\n" for n in range(30))
    checkout.add("bomb", "Still read.", more=f"a0: &a0 x\n{aliases}deep: {'[' * 20_000}")

    assert [skill.description for skill in checkout.library().skills()] == ["Still read."]


def test_doubts_are_reported_by_line(checkout):
    checkout.write(
        "a", "---\nname: Big Name\ndescription: Use when: late\ntriggers: [test]\ntrigers: x\n---\n"
    )

    problems = checkout.library().check()

    assert [(problem.line, problem.broken) for problem in problems] == [(n, False) for n in (2, 3, 4, 5, 6)]


def test_a_link_to_a_key_file_or_a_pipe_is_never_read(checkout, tmp_path):
    (tmp_path / "id_key").write_text("Private words")
    for name in ("link", "pipe"):
        checkout.write(name, "").unlink()
    (checkout.root / ".nafuda/skills/link/SKILL.md").symlink_to(tmp_path / "id_key")
    os.mkfifo(checkout.root / ".nafuda/skills/pipe/SKILL.md")

    assert checkout.library().skills() == []
    assert [problem.broken for problem in checkout.library().check()] == [True, True]


def test_linked_folders_are_followed_once_and_a_skills_own_files_are_not_skills(checkout):
    checkout.add("linked", "Kept elsewhere.", under="elsewhere")
    checkout.add("outer", "Has parts.")
    for under in ("outer/templates", "node_modules", ".git"):
        checkout.add("inner", "Not a skill.", under=f".nafuda/skills/{under}")
    (checkout.root / ".nafuda/skills/link").symlink_to(checkout.root / "elsewhere")
    (checkout.root / ".nafuda/skills/loop").symlink_to(checkout.root / ".nafuda/skills")

    assert [skill.name for skill in checkout.library().skills()] == ["linked", "outer"]


def test_the_nearer_source_wins_on_a_name(checkout, monkeypatch):
    monkeypatch.setenv("HOME", str(checkout.root / "me"))
    checkout.add("deploy", "Mine.", under=".nafuda/agents/api/skills")
    for under in (".nafuda/skills", "me/skills"):
        checkout.add("deploy", "Not mine.", under=under)
    checkout.add("notes", "At home.", under="me/skills")
    checkout.add("vendor", "In the tree.", under="third")

    def seen_by(agent):
        return [
            (skill.name, skill.source) for skill in checkout.library(agent, ["~/skills", "third"]).skills()
        ]

    assert seen_by("api") == [("deploy", "agent"), ("notes", "folder"), ("vendor", "folder")]
    assert seen_by("docs")[0] == ("deploy", "project")


def test_a_named_folder_that_is_missing_is_reported(checkout):
    [problem] = checkout.library(folders=["gone"]).check()

    assert problem.path == str(checkout.root / "gone")


def test_a_skill_is_found_by_name_folder_or_path_and_a_slip_gets_the_nearest(checkout):
    library = checkout.library(folders=[str(SAMPLES)])

    assert library.find("gift card handling") == library.find("gift-cards")
    assert library.find("support/refund-order") == library.find(str(SAMPLES / "team/support/refund-order"))
    assert library.find("refund-order").path == str(SAMPLES / "refund-order/SKILL.md")
    with pytest.raises(NotFound, match="Did you mean 'newsletter'"):
        library.find("newsleter")
    with pytest.raises(NotFound):
        library.find("/etc/passwd")


def test_asking_for_a_broken_skill_says_what_is_wrong_with_it(checkout):
    checkout.write("refund", "---\nname: refund\n")

    with pytest.raises(NotFound, match=r"refund/SKILL\.md is broken: the front matter is never closed"):
        checkout.library().find("refund")
