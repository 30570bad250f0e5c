import os
import re
from pathlib import Path

import pytest

from tests.support import tools

pytestmark = pytest.mark.sqlite_only

PAGE = (Path(__file__).parents[1] / "docs/conformance.md").read_text("utf-8")
TABLE = re.findall(r"^\| [^|]+ \| (passed) \| ([^|]+) \| ([^|]+) \|$", PAGE, re.M)
EXAMPLE = re.search(r"```python\n(.*?)```", PAGE, re.S)[1]
CARELESS = """
class Careless(Driver):
    def describe(self):
        return {"name": "careless", "offers": ["attributes", "expiry", "supersession", "ceiling"], "ceiling": 100}

    def write(self, record):
        print("chatter")
        return record["key"] == "2-7" or super().write({"key": record["key"], "body": record["body"].lstrip("0")})
"""


def results(project, *arguments, **options):
    done = project.run("conformance", "--json", *arguments, **options)
    found = [each["result"] for each in done.json["results"]]
    assert done.code == ("failed" in found)
    return found


@pytest.mark.slow
def test_nafuda_passes_and_leaves_the_users_store_alone(project):
    assert results(project) == [row[0] for row in TABLE] == ["passed"] * 6
    assert project.json("notes", "--all") == []


@pytest.mark.peer
def test_the_reference_memory_server_is_as_the_table_says(project):
    package = tools.npm_package("server-memory-2026.8.31", "@modelcontextprotocol/server-memory@2026.8.31")
    found = results(
        project, "--store", "mcp-memory", env={"PATH": f"{package}/node_modules/.bin:{os.environ['PATH']}"}
    )
    assert found[:-1] == [row[1] for row in TABLE[:-1]]  # the last is a race


@pytest.mark.peer
def test_langgraphs_store_is_as_the_table_says(project):
    assert results(project, "--store", "langgraph-sqlite") == [row[2] for row in TABLE]


@pytest.mark.slow
def test_the_manuals_driver_passes_what_it_offers_and_a_careless_one_fails_everything(project):
    project.write("mine.py", EXAMPLE + CARELESS)
    assert results(project, "--driver", "mine:Driver") == ["passed", "passed", *["not offered"] * 3, "passed"]
    assert results(project, "--driver", "mine:Careless") == ["failed"] * 6


@pytest.mark.parametrize(
    "driver", [["--command", "nonesuch"], ["--command", "echo hello"], ["--driver", "no:such"]]
)
def test_a_driver_that_does_not_work_is_bad_input(project, driver):
    assert project.run("conformance", *driver).code == 2


@pytest.mark.parametrize(
    ("about", "cause"),
    [({"offers": None}, "offers"), ({"offers": ["ttl"]}, "expiry"), ({"offers": ["ceiling"]}, "bytes")],
)
def test_a_wrong_description_is_named_and_not_taken_for_offering_nothing(project, about, cause):
    project.write("mine.py", f"{EXAMPLE}\nDriver.describe = lambda self: {about}")

    done = project.run("conformance", "--driver", "mine:Driver")

    assert done.code == 2 and cause in done.err


@pytest.mark.parametrize("name", ["mine.py", "./mine.py:Driver", "mine.py:Driver", "mine"])
def test_a_misspelled_driver_is_shown_the_spelling(project, name):
    assert "give mine:Driver" in project.run("conformance", "--driver", name).err


@pytest.mark.slow
def test_a_high_ceiling_is_filled_and_a_write_must_keep_its_own_body(project):
    subtle = """
class Subtle(Driver):
    def describe(self):
        return {"name": "subtle", "offers": ["ceiling"], "ceiling": 700_000}

    def write(self, named_otherwise):
        return super().write(named_otherwise | ({"body": "1-7"} if named_otherwise["key"] == "2-7" else {}))
"""
    project.write("mine.py", EXAMPLE + subtle)

    assert results(project, "--driver", "mine:Subtle") == ["passed", *["not offered"] * 3, "failed", "failed"]
