"""Splitting, reading and writing front matter."""

import subprocess
import sys

import pytest

from nafuda.base import frontmatter, yaml_headers
from nafuda.base.errors import BadInput
from nafuda.base.frontmatter import DASH_FENCES, LOOSE_FENCES, YAML_FENCES, FrontMatter
from nafuda.base.yaml_headers import HeaderField


def test_split_numbers_the_lines_of_both_parts():
    assert frontmatter.split("\n---\na: 1\n--- \nbody\n---\n") == FrontMatter("a: 1\n", 3, "body\n---\n", 5)


@pytest.mark.parametrize(
    ("text", "accepted_by"),
    [
        ("---\na: 1\n---", {DASH_FENCES, YAML_FENCES, LOOSE_FENCES}),
        ("  ---\na: 1\n---\n", {DASH_FENCES, LOOSE_FENCES}),
        ("---\na: 1\n...\n", {YAML_FENCES, LOOSE_FENCES}),
        ("---\xa0\na: 1\n---\n", {LOOSE_FENCES}),
        ("---\na: 1\n", set()),
        ("text\n---\na: 1\n---\n", set()),
    ],
)
def test_fences(text, accepted_by):
    every = (DASH_FENCES, YAML_FENCES, LOOSE_FENCES)
    assert {fences for fences in every if frontmatter.split(text, fences)} == accepted_by


def test_splitting_does_not_import_yaml():
    code = "import sys, nafuda.base.frontmatter as f; f.split('---\\n---'); sys.exit('yaml' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_skip_keeps_prose_between_horizontal_rules():
    assert frontmatter.skip("---\nname: a\n---\nbody") == ("body", 4)
    assert frontmatter.skip("---\nSome prose.\n---\nbody") == ("---\nSome prose.\n---\nbody", 1)


def test_load_gives_only_json_values():
    text = "---\na: no\nb: 0123\nc: 2026-01-02\nd: [1, 2.5, True, ~]\n2026: !float 1e999\n---\nbody"
    values = {"a": "no", "b": "0123", "c": "2026-01-02", "d": [1, 2.5, True, None], "2026": None}
    assert yaml_headers.load(text, "a.md") == (values, "body")


@pytest.mark.parametrize(
    ("header", "message"),
    [
        ("a: 1\nb: c: d", "a.md, line 3: this is not valid YAML"),
        ("- a", "a.md, line 2: expected lines"),
        ("a: " + "[" * 101 + "]" * 101, "nested deeper"),
        (f"a: &a {'x' * 5000}\nb: [{'*a, ' * 1000}]", "aliases expand"),
    ],
    ids=["syntax", "list", "depth", "aliases"],
)
def test_load_refuses(header, message):
    with pytest.raises(BadInput, match=message):
        yaml_headers.load(f"---\n{header}\n---\n", "a.md")


def test_parse_flat_keeps_text_and_marks_nesting():
    assert list(yaml_headers.parse_flat("a: no #1\nb: [&x one, *x]\nc: {d: e}\n", "a.md", 2)) == [
        HeaderField("a", ("no",), 2, comments=(" #1",), lines=(2,)),
        HeaderField("b", ("one",), 3, is_list=True, comments=("",), lines=(3,)),
        HeaderField("c", (), 4, is_nested=True),
    ]


def test_parse_lenient_saves_what_it_can():
    fields, warnings = yaml_headers.parse_lenient("use: when: stuck\nmeta:\n  tags: [a, b]\n", 2)
    assert fields == [HeaderField("use", ("when: stuck",), 2), HeaderField("meta.tags", ("a", "b"), 4, True)]
    assert [warning.line for warning in warnings] == [2]


def test_what_is_dumped_loads_again():
    fields = {"name": "名札: x", "tags": ["a", "no"]}
    assert yaml_headers.load(yaml_headers.dump(fields, "body\n"), "a.md") == (fields, "body\n")
