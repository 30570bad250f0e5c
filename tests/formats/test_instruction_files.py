import pytest
from markdown_it import MarkdownIt

from nafuda.base.errors import BadInput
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
    assert [entry.text for entry in found] == expected
    assert found[0].key.startswith("git-") and found[3].where == "AGENTS.md, line 13"


def test_an_export_changes_nothing_outside_its_markers(tmp_path):
    before, after = "\ufeff# Mine\r\n\r\n- Keep this\r\n".encode(), b"\r\nAnd this"
    path = tmp_path / "AGENTS.md"
    path.write_bytes(before)
    write("agents-md", path, NOTES[:1])
    path.write_bytes(path.read_bytes() + after)

    saved = write("agents-md", path, NOTES[1:2]).read_bytes()

    assert saved.startswith(before) and saved.endswith(after) and b"\n" not in saved.replace(b"\r\n", b"")
    assert set(states(path)) == {TAX, "Keep this", "And this"}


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
