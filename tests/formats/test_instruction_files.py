import pytest
from markdown_it import MarkdownIt

from nafuda.base.errors import BadInput
from nafuda.transfer.formats.common.identifiers import topic_key
from nafuda.transfer.importer.context import ALREADY_HERE
from tests.formats.support import NOTES, SHIPPING, TAX, copy_of, entries, note, save, skipped, states, write


def test_imports_are_followed_except_in_code(tmp_path):
    found = states(copy_of("agents-md/webshop", tmp_path) / "CLAUDE.md")

    assert {TAX, SHIPPING} <= found.keys()
    assert "This file must not be loaded." not in found


def test_an_import_never_leads_outside_or_to_secrets(tmp_path):
    outside = save(tmp_path / "outside.md", "PRIVATE")
    save(tmp_path / "shop/.env", "PRIVATE")
    (tmp_path / "shop/link.md").symlink_to(outside)
    (tmp_path / "shop/env.md").symlink_to(".env")
    path = save(
        tmp_path / "shop/CLAUDE.md",
        f"@../outside.md\n@{outside}\n@link.md\n@.env\n@env.md\n\nAsk @mara.\n\n- @acme/ui",
    )

    assert list(states(path)) == ["Ask @mara.", "@acme/ui"]
    assert skipped(path).count("outside the import") == 3 and skipped(path).count("secrets") == 1


def test_imports_stop_at_a_cycle_and_after_four_hops(tmp_path):
    for number in range(1, 6):
        save(tmp_path / f"{number}.md", f"Note {number}\n\n@{number + 1}.md @CLAUDE.md")

    assert list(states(save(tmp_path / "CLAUDE.md", "@1.md"))) == ["Note 1", "Note 2", "Note 3", "Note 4"]


def test_a_file_linked_under_two_names_is_read_once(tmp_path):
    (tmp_path / "CLAUDE.md").symlink_to(save(tmp_path / "AGENTS.md", "- One rule").name)

    assert len(entries(tmp_path)) == 1


def test_passages_keep_what_gives_them_their_meaning(tmp_path):
    text = "# Git\n\nNever:\n\n- push\n- rebase\n\nBut\n\n1. pull\n2. test\n\n* a\n  - b\n* c\n\n# Be brief\n"

    found = entries(save(tmp_path / "AGENTS.md", text))

    expected = ["Never:\n\n- push\n- rebase", "But", "1. pull\n2. test", "a\n- b", "c", "Be brief"]
    assert [entry.text.removeprefix("Git:").strip() for entry in found] == expected
    assert found[0].key.startswith("git-") and found[3].where == "AGENTS.md, line 13"


def test_an_export_changes_nothing_outside_its_markers(tmp_path):
    before, after = "\ufeff# Mine\r\n\r\n- Keep this\r\n".encode(), b"\r\nAnd this"
    path = tmp_path / "AGENTS.md"
    path.write_bytes(before)
    write("agents-md", path, NOTES[:1])
    path.write_bytes(path.read_bytes() + after)

    saved = write("agents-md", path, NOTES[1:2]).read_bytes()

    assert saved.startswith(before) and saved.endswith(after) and b"\n" not in saved.replace(b"\r\n", b"")
    assert set(states(path)) == {TAX, "Mine: Keep this", "Mine: And this"}


def test_an_export_stops_at_a_marker_without_its_partner(tmp_path):
    with pytest.raises(BadInput, match="only one of the lines"):
        write("agents-md", save(tmp_path / "AGENTS.md", "<!-- nafuda:begin -->\nMine"))


@pytest.mark.parametrize(
    "text",
    [
        "# Rules",
        "1. # Rules",
        "a\n<!-- nafuda:end -->\n===",
        "```",
        "see @.env",
        "a ` b @.env",
        "\\`a @.env `",
        "*@.env*",
    ],
)
def test_a_note_cannot_become_a_heading_a_marker_or_an_import(tmp_path, text):
    saved = write("agents-md", tmp_path / "AGENTS.md", [note(1, text)]).read_text("utf-8")

    tokens = MarkdownIt().parse(saved)
    inline = [child for token in tokens for child in token.children or ()]
    assert [token.type for token in tokens].count("heading_open") == 1
    assert saved.count("<!-- nafuda:end -->") == 1
    assert not any("@" in child.content for child in inline if child.type != "code_inline")


def test_a_flood_of_imports_is_refused_by_its_limit(tmp_path):
    path = save(tmp_path / "CLAUDE.md", "\n".join(f"@page{number}.md" for number in range(1001)))

    with pytest.raises(BadInput, match="line 1 passes the limit of 1,000 @imports"):
        entries(path)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("## You must never\n\n- Force-push to main", ["You must never: Force-push to main"]),
        ("# Deprecated\n- The v1 API", ["Deprecated: The v1 API"]),
        ("禁止事項\n---\n本番で試す", ["禁止事項: 本番で試す"]),
        ("# Shop\n## Staging\n### DB\n- Wipe it\n## Live\n- Ask", ["Staging > DB: Wipe it", "Live: Ask"]),
        ("# Never\n## Git\n- Rebase", ["Never > Git: Rebase"]),
        ("# Prohibited\n## Git\n- Rebase", ["Prohibited > Git: Rebase"]),
        ("# Anti-patterns\n## Git\n- Rebase", ["Anti-patterns > Git: Rebase"]),
        ("Never do any of this.\n- Rebase", ["Never do any of this: Rebase"]),
        (
            "<details>\n<summary><b>Never</b></summary>\n\nRebase\n\n</details>\n\nAsk",
            ["Never: Rebase", "Ask"],
        ),
        ("## Testing\n- Tests need a database", ["Tests need a database"]),
        ("**Never**\n\nIn git\n- Rebase", ["Never > In git: Rebase"]),
        ("##\xa0Never\n-\xa0Rebase\n-\xa0Squash", ["Never: Rebase", "Never: Squash"]),
        ("# CLAUDE.md\n- Use pnpm", ["Use pnpm"]),
        ("**Don't**\n- Rebase\n\n**Do**\n- Merge\n\nAsk.", ["Don't: Rebase", "Do: Merge", "Ask."]),
        (
            "Avoid the following.\n- Mocks\n\nBe kind.\n- Test",
            ["Avoid the following: Mocks", "Be kind.", "Test"],
        ),
        ("## Windows only\n```\nmake win\n```", ["Windows only:\n```\nmake win\n```"]),
    ],
)
def test_a_note_begins_with_the_headings_above_it(tmp_path, text, expected):
    for name in ("CLAUDE.md", "MEMORY.md"):
        assert list(states(save(tmp_path / name, text))) == expected


def test_other_spaces_or_accents_give_the_same_key(tmp_path):
    spellings = ("caf\xe9 first", "cafe\u0301\xa0first")

    assert len({entries(save(tmp_path / "CLAUDE.md", f"## Day\n- {text}"))[0].key for text in spellings}) == 1


def test_a_heading_does_not_make_a_note_of_an_import(tmp_path):
    save(tmp_path / "git.md", "Merge")

    assert list(states(save(tmp_path / "CLAUDE.md", "## Git\n@git.md"))) == ["Merge"]


@pytest.mark.sqlite_only
@pytest.mark.parametrize("name", ["CLAUDE.md", "MEMORY.md"])
def test_the_top_of_a_long_file_gets_the_room(project, name):
    lines = [f"Guide {number} is at https://docs.example.com/guides/{number}" for number in range(60)]

    report = project.json("import", project.write(name, "\n".join(f"- {line}" for line in lines)))

    assert report["archived"]
    assert {note["text"] for note in project.json("notes")} == set(lines[: report["live"]])


@pytest.mark.parametrize("is_forgotten", [False, True])
def test_a_passage_that_was_imported_without_its_heading_is_not_imported_again(project, is_forgotten):
    as_released = {"text": "Force-push", "key": topic_key("Never", "Force-push")}
    project.json("import", save(project.root / "old.jsonl", [as_released]))
    if is_forgotten:
        project.json("forget", as_released["key"])

    report = project.json("import", project.write("CLAUDE.md", "## Never\n- Force-push\n- Rebase"))

    assert (report["live"], [skip["why"] for skip in report["skipped"]]) == (1, [ALREADY_HERE])


def test_a_named_memory_file_brings_only_what_it_links_to(tmp_path):
    for name in ("README", "a b", "inline", "wiki", "bare", "deeper", "docs/guide"):
        save(tmp_path / f"{name}.md", f"In {name}" + "\n\nSee [more](deeper.md)" * (name == "wiki"))
    index = save(
        tmp_path / "MEMORY.md", "- [A](a%20b.md)\n- See [it](./inline.md#top), [[wiki]] and `bare.md`"
    )

    found = {text[3:] for text in states(index) if text.startswith("In ")}

    assert found == {"a b", "inline", "wiki", "bare", "deeper"}
    assert "In docs/guide" in states(tmp_path)
