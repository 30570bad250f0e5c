"""What the fleet's benchmarks share: thirty agents that are one shell script, with budgets out of the way."""

import json
from contextlib import contextmanager

from bench.harness import NAFUDA, run, scratch_project

AGENTS = [f"agent{number:02}" for number in range(30)]
_SETTINGS = '[wake]\nper_agent_hour = 100000\nper_project_day = 100000\nat_once = 4\ntries = 100\nretry_after = "1s"\n'


@contextmanager
def scratch_fleet(script):
    """Gives a folder beside the project, in which the script starts."""
    with scratch_project() as root:
        folder = root.parent / "work"
        folder.mkdir()
        (folder / "agent").write_text(f"cd {folder}\n{script}\n")
        for name in AGENTS:
            passport = root / f".nafuda/agents/{name}/passport.md"
            passport.parent.mkdir()
            passport.write_text(f"---\nrole: Worker\npurpose: Read mail\ncommand: sh {folder}/agent\n---\n")
        with open(root / ".nafuda/config.toml", "a") as config:
            config.write(_SETTINGS)
        run(NAFUDA, "approve", "--yes")
        yield folder


def printed(*command):
    return json.loads(run(NAFUDA, *command, "--json"))
