"""docs/conventions.md and its schema say what the `agent-memory` export does."""

import json
import re
import subprocess
from pathlib import Path

import pytest
from jsonschema import Draft202012Validator

from nafuda.git import repository
from tests.formats.support import SAMPLES, entries, json_lines, save, write

DOCS = Path(__file__).parents[2] / "docs"
PAGE = (DOCS / "conventions.md").read_text("utf-8")
SCHEMA = json.loads((DOCS / "conventions.schema.json").read_bytes())
VALIDATOR = Draft202012Validator(SCHEMA)
EXAMPLE = json.loads(re.search(r"```json(.*?)```", PAGE, re.DOTALL)[1])


@pytest.mark.parametrize("repository", ["git.example.com/web/eu/Shop", None])
def test_the_schema_describes_all_that_the_export_writes(tmp_path, repository):
    Draft202012Validator.check_schema(SCHEMA)
    records = json_lines(write("agent-memory", tmp_path / "out.jsonl", repository=repository))

    for record in records:
        VALIDATOR.validate(record)
    assert {name for record in records for name in record} == SCHEMA["properties"].keys()
    ours = {name for record in records for name in record["attributes"]} - {"x.y"}
    assert ours <= SCHEMA["properties"]["attributes"]["properties"].keys()


@pytest.mark.parametrize("sample", ["agent-memory", "lorekit/store"])
def test_imported_records_go_out_in_the_schema_too(tmp_path, sample):
    for record in json_lines(write("agent-memory", tmp_path / "out.jsonl", entries(SAMPLES / sample))):
        VALIDATOR.validate(record)


def test_the_example_is_valid_and_imports(tmp_path):
    VALIDATOR.validate(EXAMPLE)

    assert [entry.key for entry in entries(save(tmp_path / "example.jsonl", [EXAMPLE]))] == ["cart-storage"]


@pytest.mark.parametrize(
    "change",
    [
        {"address": {"level": "repo", "value": "https://github.com/acme/shop"}},
        {"address": {"level": "branch", "value": "github.com/acme/shop"}},
        {"written_by": {"type": "person"}},
        {"lifecycle": {"expires_at": "tomorrow"}},
    ],
)
def test_the_schema_refuses_other_spellings(change):
    assert not VALIDATOR.is_valid(EXAMPLE | change)


@pytest.mark.parametrize(
    ("url", "spelled"), re.findall(r"^\| `(\S+@\S+)` \| `(\S+)` \|$", PAGE, re.MULTILINE)
)
def test_remotes_are_spelled_as_the_page_says(tmp_path, url, spelled):
    subprocess.run(["git", "init", "--quiet", tmp_path], check=True)
    subprocess.run(["git", "-C", tmp_path, "remote", "add", "origin", url], check=True)

    assert repository.origin_address(str(tmp_path)) == spelled
