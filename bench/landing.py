"""Lands 30 ready tasks, of which five are bad, while `nafuda land --all` is killed at random.

    python -m bench.landing [SEED]...

The seed orders the tasks and times the kills. Half of those hit `land` alone, and half its process group.
"""

import json
import os
import random
import signal
import subprocess
import sys
import time
from collections import Counter
from pathlib import Path

from bench.fleet_setup import printed
from bench.harness import NAFUDA, run, scratch_project

GOOD = {f"good{number:02}": f"echo {number} > app/good{number:02}" for number in range(25)}
BAD = {
    "failing": "echo broken > app/failing",
    "conflict": "echo theirs > app/shared",  # main changes it too, once the tasks are ready
    "markers": r"printf '<<<<<<< ours\na\n=======\nb\n>>>>>>> theirs\n' > app/markers",
    "left": "touch app/left",
    "right": "touch app/right",
}
_CHECK = "! grep -r broken app && ! { test -e app/left && test -e app/right; }"
_CLIENT = """#!/bin/sh
sh "FOLDER/$(grep -o 'job-[a-z0-9]*' | tail -n 1)"
echo '{"type":"result","is_error":false,"num_turns":1,"result":"Done."}'
"""
_SETTINGS = '[wake]\nper_agent_hour = 1000\nper_project_day = 1000\n[land]\ncheck = ["sh check.sh"]\n'
_MAX_ROUNDS = 1000


def git(*arguments):
    return run("git", "-c", "user.name=Person", "-c", "user.email=person@example.com", *arguments)


def make_tasks(folder, chance):
    """Have a stand-in for a client do each job, and return the tasks' ids by name."""
    (folder / "claude").write_text(_CLIENT.replace("FOLDER", str(folder)))
    (folder / "claude").chmod(0o755)
    os.environ["PATH"] = f"{folder}:{os.environ['PATH']}"
    run(NAFUDA, "agent", "add", "app", "--role", "Engineer", "--purpose", "Build", "--client", "claude")
    with open(".nafuda/config.toml", "a") as config:
        config.write(_SETTINGS)
    run(NAFUDA, "approve", "--yes")
    Path("app").mkdir()
    Path("app/shared").write_text("first\n")
    Path("check.sh").write_text(_CHECK)
    git("symbolic-ref", "HEAD", "refs/heads/main")
    git("add", "--all")
    git("commit", "--message", "Begin")

    ids = {}
    for name, script in chance.sample([*GOOD.items(), *BAD.items()], len(GOOD) + len(BAD)):
        (folder / f"job-{name}").write_text(script)
        ids[name] = printed("send", "app", f"job-{name}", "--wake")["task"]
    run(NAFUDA, "up", "--until-idle")
    assert [task["state"] for task in printed("task", "list")] == ["ready"] * len(ids)
    Path("app/shared").write_text("ours\n")
    git("commit", "--all", "--message", "Change what a task has changed")
    return ids


def land_under_fire(chance):
    """Run `land --all` until it ends by itself. Return the number of kills, and what it printed as errors."""
    errors, window = "", 1.0
    for kills in range(_MAX_ROUNDS):
        before = git("rev-parse", "main")
        with subprocess.Popen(
            [NAFUDA, "land", "--all"],
            stdout=subprocess.DEVNULL,
            stderr=subprocess.PIPE,
            start_new_session=True,
        ) as process:
            time.sleep(chance.uniform(0, window))
            kill = chance.choice([os.kill, os.killpg])
            if process.poll() is None:
                kill(process.pid, signal.SIGKILL)
            errors += process.communicate()[1].decode()
        if process.returncode >= 0:
            return kills, errors
        # The window follows the machine's speed, so that the kills fall on every step of a landing.
        window *= 1.1 if git("rev-parse", "main") == before else 0.75
    raise SystemExit(f"land was killed {_MAX_ROUNDS} times, and never finished.")


def find_faults(ids, commits, folder):
    """Yield each promise that was broken."""
    tasks = {name: printed("task", "show", task_id) for name, task_id in ids.items()}
    landings = Counter(
        git("log", "main", "--first-parent", "--format=%(trailers:key=Task,valueonly)").split()
    )
    landed = {name for name, task in tasks.items() if task["state"] == "landed"}
    if landed - {"left", "right"} != set(GOOD) or len(landed) != len(GOOD) + 1:
        yield f"the wrong tasks landed: {sorted(landed ^ set(GOOD))} differ from the good ones"
    for name, task in tasks.items():
        if landings[task["id"]] != (name in landed):
            yield f"{name} is {task['state']}, and was merged {landings[task['id']]} times"
        sent_back = sum(message["from"] == "ci" for message in task["messages"])
        if name not in landed and (task["state"], sent_back) != ("waiting", 1):
            yield f"{name} is {task['state']}, and was sent back {sent_back} times"
    if status := git("status", "--porcelain"):
        yield f"the checkout is not clean:\n{status}"
    if locks := [str(lock) for lock in Path(".git").rglob("*.lock") if lock.parent.name != "nafuda"]:
        yield f"locks are left: {locks}"
    unlanded = {ids[name] for name in ids.keys() - landed}
    for place in (Path(os.environ["NAFUDA_HOME"], "worktrees"), Path(".git/worktrees")):
        if extra := set(os.listdir(place)) - unlanded:
            yield f"worktrees are left in {place}: {sorted(extra)}"
    git("clone", "--quiet", "--shared", ".", copy := folder / "copy")
    for commit in commits:
        git("-C", copy, "checkout", "--quiet", "--detach", commit)
        check = f"{_CHECK} && ! grep -r '^<<<<<<<' app"
        if subprocess.run(["sh", "-c", check], cwd=copy, capture_output=True).returncode:
            yield f"main pointed to {commit}, which fails the check"


def measure(seed):
    chance = random.Random(seed)
    with scratch_project() as root:
        (folder := root.with_name("work")).mkdir()
        ids = make_tasks(folder, chance)
        kills, errors = land_under_fire(chance)
        commits = git("reflog", "--format=%H", "main").split()
        faults = list(find_faults(ids, commits, folder))
    if "Traceback" in errors:
        faults.append(errors)
    print(
        json.dumps({"seed": seed, "kills": kills, "commits_checked": len(commits), "faults": faults}),
        flush=True,
    )
    return not faults


if __name__ == "__main__":
    sys.exit(0 if all([measure(int(seed)) for seed in sys.argv[1:] or [1]]) else 1)  # noqa: C419
