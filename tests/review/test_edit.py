import re
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from nafuda.cli import editor
from nafuda.review import operations as review
from tests.support.project import NAFUDA

FRIDAYS = "Never deploy on Fridays"


@pytest.fixture
def main(project):
    me = project.open("main")
    me.remember("The database listens on port 5432", key="port")
    me.remember("Orders use integer cents", key="money")
    return me


@pytest.fixture
def edit(project, monkeypatch):
    """Run `nafuda edit` with an editor that passes the file's text through `change`."""

    def run(change, *options):
        def call(command, **_):
            file = Path(command[-1])
            typed = change(file.read_text("utf-8"))
            file.write_bytes(typed if isinstance(typed, bytes) else typed.encode())
            return 0

        with monkeypatch.context() as patch:
            patch.setattr(editor.subprocess, "call", call)
            return project.run("edit", "--json", *options, env={"EDITOR": "stand-in"})

    return run


def script(project, body):
    file = project.write("../my editor", f"#!/bin/sh\n{body}\n")
    file.chmod(0o755)
    return {"EDITOR": str(file)}


def texts(project):
    return {note["key"]: note["text"] for note in project.json("notes")}


def without(key):
    return lambda text: re.sub(rf"- \[{key}\b.*\n", "", text)


@pytest.mark.slow
def test_hand_typed_text_and_a_sessions_correction_both_survive(project, main):
    meanwhile = f"NAFUDA_AGENT=main {NAFUDA} remember 'The database listens on port 6432' --key port"
    assert project.run("edit", env=script(project, f'echo "{FRIDAYS}" >> "$1"; {meanwhile}')).code == 0
    mine = next(note for note in project.json("notes") if note["text"] == FRIDAYS)
    assert (mine["written_by"]["type"], mine["kind"], mine["at"]) == ("human", "fact", "agent")
    assert texts(project)["port"].endswith("6432")
    tidy_up = ("remember", "Tidied", "--replaces", "money", "--replaces", mine["key"])
    assert project.run(*tidy_up, by="main").code == 4
    assert FRIDAYS in main.brief().text


def test_a_conflict_saves_nothing_keeps_the_text_and_is_then_the_persons_to_win(project, main, edit):
    def change(text):
        main.remember("The database listens on port 6432", key="port")
        return text.replace("5432", "7000") + FRIDAYS

    result = edit(change)
    assert (result.code, result.json["error"]) == (1, "conflict")
    assert "port 6432" in result.json["message"]
    assert FRIDAYS in Path(result.json["draft"]).read_text()
    assert FRIDAYS not in texts(project).values()

    main.remember("The database listens on port 6433", key="port")
    assert "port 6433" in edit(str, "--resume").json["message"]
    assert edit(str, "--resume").code == 0
    assert {"The database listens on port 7000", FRIDAYS} <= set(texts(project).values())
    assert list(Path(result.json["draft"]).parent.iterdir()) == []


def test_deleting_a_note_that_was_corrected_meanwhile_is_a_conflict(project, main, edit):
    result = edit(lambda text: main.remember("Port 6432", key="port") and without("port")(text))
    assert (result.json["error"], texts(project)["port"]) == ("conflict", "Port 6432")


def test_editing_by_hand_meets_the_ceiling_with_the_same_figures(project, main, edit):
    project.configure("[agents.main.ceilings]\nfacts = 2000")
    before, text = texts(project), "あ" * 700
    for change, key in (
        (lambda document: document + text, ()),
        (lambda document: document.replace("Orders use integer cents", text), ("--key", "money")),
    ):
        refusal = project.run("--json", "remember", text, *key).json
        result = edit(change)
        assert result.code == 3
        assert all(result.json[name] == refusal[name] for name in ("bytes", "ceiling", "needed", "notes"))
        assert text in Path(result.json["draft"]).read_text()
        assert texts(project) == before


def test_room_that_an_edit_frees_is_there_for_the_rest_of_it(project, main, edit):
    main.remember("x" * 2000, key="big")
    result = edit(lambda text: text.replace("5432", "y" * 1000).replace("x" * 2000, "small") + "z" * 500)
    assert result.json["summary"] == "Notes: 1 added, 2 rewritten."


def test_a_crashing_editor_changes_nothing_and_loses_nothing(project, main):
    result = project.run("edit", env=script(project, f'echo "{FRIDAYS}" >> "$1"; exit 9'))
    assert (result.code, len(texts(project))) == (1, 2)
    assert "status 9" in result.err
    assert project.run("edit", "--resume", env={"EDITOR": "true --with-arguments"}).code == 0
    assert FRIDAYS in texts(project).values()


def test_one_edit_can_do_everything_and_be_undone(project, clock, main, edit):
    main.remember("Old news", key="news")
    before = project.json("notes")

    def change(text):
        text = without("news")(without("money")(text)).replace("[port]", "[port for 3d]")
        text = re.sub("(## project.*\n)", r"\1- [money] Orders use integer cents\n", text)
        return f"{text}\nFirst paragraph,\nwrapped.\n\n* [second until 2027-04-01] An item\n  that goes on\n"

    assert edit(change).json["summary"] == "Notes: 2 added, 1 moved, 1 given a lifetime, 1 forgotten."
    now = {note["key"]: note for note in project.json("notes")}
    assert (now["money"]["at"], now["money"]["written_by"]["name"]) == ("project", "main")
    assert now["port"]["expires_at"].startswith("2027-03-04")
    assert now["first-paragraph"]["text"] == "First paragraph,\nwrapped."
    assert (now["second"]["text"], now["second"]["expires_at"][:10]) == (
        "An item\nthat goes on",
        "2027-04-01",
    )
    project.json("review", "--undo")
    assert project.json("notes") == before


@pytest.mark.parametrize(
    "change",
    [
        str,
        lambda text: "",
        lambda text: text.replace("\n", "\r\n").encode("utf-16"),
        lambda text: "\ufeff" + text.replace("\n", "  \n\n"),
        lambda text: text.replace("- [", "* [").replace("## main facts", "# MAIN Facts"),
        lambda text: text.replace("[port] ", "").replace("integer cents", "integer\n    cents"),
        lambda text: re.sub("## main facts.*\n", "", text),
        lambda text: text + "- [money] Orders use integer cents\n\n---\n",
    ],
    ids=["same", "emptied", "utf-16", "spaced", "restyled", "unlabelled", "heading lost", "repeated"],
)
@pytest.mark.sqlite_only
def test_what_editors_do_to_a_file_changes_no_note(project, main, edit, change):
    before = project.json("notes")
    assert edit(change).json["changed"] is False
    assert project.json("notes") == before


@pytest.mark.parametrize(
    ("addition", "cause"),
    [
        ("## main fcts\nText", "Did you mean 'main facts'"),
        ("<!-- unfinished\nText", "never closed"),
        ("- [port] Another port", "both have the key"),
        ("- [soon until 3/4/27] Text", "not a lifetime"),
        ("x" * 70_000, "64 KiB"),
    ],
    ids=["heading", "comment", "key", "date", "size"],
)
@pytest.mark.sqlite_only
def test_a_mistake_is_named_and_the_text_kept(project, main, edit, addition, cause):
    result = edit(lambda text: text.replace("cents", "pence") + addition)
    assert (result.code, texts(project)["money"]) == (2, "Orders use integer cents")
    assert cause in result.json["message"]
    assert addition in Path(result.json["draft"]).read_text()


def test_a_withheld_note_is_pointed_out_and_rewriting_it_brings_it_back(project, main, edit):
    project.write("limits.py", "PAGE_SIZE = 50\n")
    project.json("remember", "Pages of fifty", "--key", "page", "--cite", "limits.py:1", by="main")
    project.write("limits.py", "pass\n")

    def rewrite(text):
        assert re.search(r"<!-- The next note is withheld.*-->\n- \[page\]", text)
        return text.replace("of fifty", "of any size")

    assert edit(rewrite).code == 0
    assert sorted(note.version for note in main.notes()) == [1, 1, 2]
    assert "Pages of any size" in main.brief().text


def test_a_secret_in_prose_is_masked(project, main, edit):
    assert "masked" in edit(lambda text: text + "The password for staging is plum-Otter-4471").json["summary"]
    assert "otter" not in project.run("notes", "--all").out.lower()


def test_only_a_person_with_an_editor_may_edit(project):
    assert project.run("edit", by="main", env={"EDITOR": "true"}).code == 4
    assert "$EDITOR" in project.run("edit").err


_AWKWARD = [
    "\n",
    "\n\n",
    "## project",
    "- [port] x",
    "<!--",
    "-->",
    "  ",
    "\t",
    "\x1b[2J",
    "\u2028",
    "語",
    "a",
    "[k]",
]


@pytest.mark.slow
@pytest.mark.sqlite_only
def test_no_text_of_a_note_passes_for_part_of_the_file(project, backend, main):
    @settings(max_examples=40)
    @given(st.lists(st.sampled_from(_AWKWARD), min_size=1, max_size=8).map("".join).filter(str.strip))
    def untouched_means_unchanged(text):
        main.remember(text, key="awkward")
        opened = review.open_document(backend)
        saved = review.save_document(backend, opened, opened.text, [])
        assert (saved.done, saved.clashes) == (None, [])

    untouched_means_unchanged()
