import json
from pathlib import Path

import pytest

SAMPLES = Path(__file__).parents[1] / "data/samples"
SECRET = "ghp_" + "a1B2c3D4e5F6" * 3
both_ways = pytest.mark.parametrize("me", ["local", "remote"], indirect=True)


def recorded_calls(server):
    lines = (Path(__file__).parent / f"calls/{server}.jsonl").read_text("utf-8").splitlines()
    return [json.loads(line) for line in lines]


def keys(project, *options):
    return [note["key"] for note in project.json("notes", *options)]


def caller(toolbox, me):
    """Calls the box's tools as `me`, without a server in between."""
    return lambda tool, /, **arguments: toolbox.call(me._backend, tool, arguments)
