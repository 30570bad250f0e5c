"""Running the demo, and reading back from the store what happened.

It runs in a process of its own, in a temporary folder with its own store, so that it cannot touch the
caller's project, store or identity.
"""

import json
import os
import shlex
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import nafuda
from nafuda.agents import allowlist, approvals, projects
from nafuda.agents import workflows as agents_workflows
from nafuda.agents.editing import config_edit, edit_files
from nafuda.agents.passports import Passport
from nafuda.backend.base import Backend
from nafuda.backend.connection import connect
from nafuda.base import environment
from nafuda.base.errors import Error
from nafuda.base.record import to_json
from nafuda.base.text import clip, one_line
from nafuda.demo import shop
from nafuda.git.commands import git
from nafuda.git.repository import Repository
from nafuda.landing.workflows import land
from nafuda.runs import operations as runs_operations
from nafuda.tasks.workflows import list_tasks
from nafuda.watch import workflows as watch_workflows
from nafuda.watch.operations import latest_incidents

_PYTHON = [sys.executable, "-P", "-m"]
_CLIENT = "claude"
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
        env["PATH"] = _make_programs(Path(folder, "bin"))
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


def _make_programs(folder: Path) -> str:
    """Return a PATH that has only git and the stand-in, so that no real client can be started."""
    folder.mkdir()
    (folder / _CLIENT).write_text(f"#!/bin/sh\nexec {shlex.join([*_PYTHON, shop.__name__])}\n")
    (folder / _CLIENT).chmod(0o700)
    if program := shutil.which("git"):
        (folder / "git").symlink_to(os.path.abspath(program))
    return str(folder)


def _run_scenario() -> dict[str, Any]:
    """Run the scenario in the current folder, and return the report. With no git, the agents edit in place."""
    shop.build()
    git_dir = os.path.abspath(".git")
    repo, has_git = Repository(os.getcwd(), git_dir, git_dir), bool(shutil.which("git"))
    if has_git:
        git(repo, "init", "--quiet", "--template=", "--initial-branch=main")
    with connect() as backend:
        _create_team(backend, has_git)
        watch_workflows.add(backend, shop.LOG, None)
        if has_git:
            git(repo, "add", "--all")
            git(repo, "commit", "--quiet", "--message", "Open the shop")

        paid = shop.take_orders()
        subprocess.run([*_PYTHON, "nafuda", "up", "--until-idle"], check=True, stdout=subprocess.DEVNULL)

        runs, incidents = runs_operations.runs(backend, 10), latest_incidents(backend, 10)
        (task,) = list_tasks(backend, everything=True)
        landing = land(backend, task.id) if has_git else None
    if failed := [run for run in runs if run.outcome != "succeeded"]:
        raise SystemExit(f"{failed[0].agent} failed. {failed[0].summary}")
    if landing and not landing.landed:
        raise SystemExit(landing.message)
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
        "task": landing.task if landing else task,
    }


def _create_team(backend: Backend, has_git: bool) -> None:
    projects.init_project(backend, "lead")
    for name, (role, purpose, owns) in _TEAM.items():
        if name == "lead":
            agents_workflows.change(backend, name, {"role": role, "purpose": purpose, "client": _CLIENT})
        else:
            agents_workflows.add(backend, name, Passport(role, purpose, owns, client=_CLIENT))
    checks = [shlex.join(shop.RUN)]
    allowlist.allow(approvals.project_id(backend), checks)
    settings = {"land": {"check": checks}, "wake": {"worktree": has_git}}
    with edit_files(backend, config_edit(lambda document: document.update(settings))) as changes:
        approvals.approve(backend, changes)


if __name__ == "__main__":
    print(json.dumps(to_json(_run_scenario())))
