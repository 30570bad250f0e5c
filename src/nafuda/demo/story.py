"""Playing the story, and reading back from the store what happened.

It is played by a process of its own, in a folder of its own with a store of its own, so that nothing of the
caller's (project, store, identity) can be touched.
"""

import json
import os
import shlex
import subprocess
import sys
import tempfile
from typing import Any

from nafuda.base import environment
from nafuda.base.errors import Error
from nafuda.base.record import to_json
from nafuda.base.text import clip, one_line
from nafuda.demo import shop

_PYTHON = [sys.executable, "-P", "-m"]
_TEAM = {
    "api": ("Checkout engineer", "Keep orders and totals right", ("api/**",)),
    "web": ("Storefront engineer", "Keep the shop's pages working", ("web/**",)),
    "lead": ("Team lead", "Check the work and keep the person informed", ()),
}
_FOREIGN = ("CI", *environment.SESSION_VARIABLES, *environment.CLIENT_VARIABLES)


def tell() -> dict[str, Any]:
    """The account of one playing, as JSON values."""
    with tempfile.TemporaryDirectory(prefix="nafuda-demo-") as folder:
        os.mkdir(root := os.path.join(folder, "shop"))
        env = {
            name: value
            for name, value in os.environ.items()
            if name not in _FOREIGN and not name.startswith(("NAFUDA_", "GIT_"))
        }
        env |= {"NAFUDA_HOME": os.path.join(folder, "store"), "NAFUDA_SEMANTIC": "off"}
        played = subprocess.run(
            [*_PYTHON, __name__], cwd=root, env=env, capture_output=True, errors="replace"
        )
    if played.returncode:
        cause = clip(one_line(played.stderr.rstrip().rpartition("\n")[2]), 300)
        raise Error(
            f"The demo could not be played: {cause} Check that the folder for temporary files can be used."
        )
    account: dict[str, Any] = json.loads(played.stdout)
    return account


def _play() -> dict[str, Any]:
    import nafuda
    from nafuda.agents import projects
    from nafuda.agents import workflows as agents_workflows
    from nafuda.agents.passports import Passport
    from nafuda.backend.connection import connect
    from nafuda.runs import operations as runs_operations
    from nafuda.watch import workflows as watch_workflows
    from nafuda.watch.operations import latest_incidents

    shop.build()
    command = shlex.join([*_PYTHON, "nafuda.demo.agents"])
    with connect() as backend:
        projects.begin(backend, "lead")
        for name, (role, purpose, owns) in _TEAM.items():
            if name == "lead":
                agents_workflows.change(backend, name, {"role": role, "purpose": purpose, "command": command})
            else:
                agents_workflows.add(
                    backend, name, Passport(role=role, purpose=purpose, owns=owns, command=command)
                )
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


if __name__ == "__main__":
    print(json.dumps(to_json(_play())))
