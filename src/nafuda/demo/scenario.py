"""Running the demo, and reading back from the store what happened.

It runs in a process of its own, in a temporary folder with its own store, so that it cannot touch the
caller's project, store or identity.
"""

import json
import os
import shlex
import subprocess
import sys
import tempfile
from typing import Any

import nafuda
from nafuda.agents import projects
from nafuda.agents import workflows as agents_workflows
from nafuda.agents.passports import Passport
from nafuda.backend.base import Backend
from nafuda.backend.connection import connect
from nafuda.base import environment
from nafuda.base.errors import Error
from nafuda.base.record import to_json
from nafuda.base.text import clip, one_line
from nafuda.demo import shop
from nafuda.runs import operations as runs_operations
from nafuda.watch import workflows as watch_workflows
from nafuda.watch.operations import latest_incidents

_PYTHON = [sys.executable, "-P", "-m"]
_TEAM = {
    "api": ("Checkout engineer", "Keep orders and totals right", ("api/**",)),
    "web": ("Storefront engineer", "Keep the shop's pages working", ("web/**",)),
    "lead": ("Team lead", "Check the work and keep the person informed", ()),
}
_CALLER_VARIABLES = ("CI", *environment.SESSION_VARIABLES, *environment.CLIENT_VARIABLES)


def run_demo() -> dict[str, Any]:
    """Run the scenario in a new process, and return its report as JSON values."""
    with tempfile.TemporaryDirectory(prefix="nafuda-demo-") as folder:
        os.mkdir(root := os.path.join(folder, "shop"))
        env = {
            name: value
            for name, value in os.environ.items()
            if name not in _CALLER_VARIABLES and not name.startswith(("NAFUDA_", "GIT_"))
        }
        env |= {"NAFUDA_HOME": os.path.join(folder, "store"), "NAFUDA_SEMANTIC": "off"}
        result = subprocess.run(
            [*_PYTHON, __name__], cwd=root, env=env, capture_output=True, errors="replace"
        )
    if result.returncode:
        cause = clip(one_line(result.stderr.rstrip().rpartition("\n")[2]), 300)
        raise Error(
            f"The demo could not be run: {cause} Check that the folder for temporary files can be used."
        )
    report: dict[str, Any] = json.loads(result.stdout)
    return report


def _run_scenario() -> dict[str, Any]:
    """Run the scenario in the current folder, and return the report."""
    shop.build()
    with connect() as backend:
        _create_team(backend)
        watch_workflows.add(backend, shop.LOG, None)

        paid = shop.take_orders()
        subprocess.run([*_PYTHON, "nafuda", "up", "--until-idle"], check=True, stdout=subprocess.DEVNULL)

        runs, incidents = runs_operations.runs(backend, 10), latest_incidents(backend, 10)
    if failed := [run for run in runs if run.outcome != "succeeded"]:
        raise SystemExit(f"{failed[0].agent} failed. {failed[0].summary}")
    messages, notes = [], []
    for agent in (*_TEAM, None):
        with nafuda.open(".", agent=agent) as reader:
            messages += reader.inbox(all=True)
            notes += reader.notes() if agent else []
    return {
        "scripted": True,
        "agents": [{"name": name, "role": role, "owns": owns} for name, (role, _, owns) in _TEAM.items()],
        "orders": {"placed": shop.ORDERS, "paid_before": paid, "paid_after": shop.take_orders()},
        "incidents": incidents,
        "messages": sorted(messages, key=lambda message: message.seq),
        "runs": runs,
        "notes": notes,
    }


def _create_team(backend: Backend) -> None:
    command = shlex.join([*_PYTHON, shop.__name__])
    projects.init_project(backend, "lead")
    for name, (role, purpose, owns) in _TEAM.items():
        if name == "lead":
            agents_workflows.change(backend, name, {"role": role, "purpose": purpose, "command": command})
        else:
            agents_workflows.add(backend, name, Passport(role, purpose, owns, command=command))


if __name__ == "__main__":
    print(json.dumps(to_json(_run_scenario())))
