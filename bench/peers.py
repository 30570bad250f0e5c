"""nafuda beside AIPass and Hermes, in one run.

    python -m bench.peers [--chart FILE.svg]

Each peer is installed in a virtualenv of its own. AIPass can start coding clients, so all three run with no
network, an empty environment and a throwaway HOME. Every timed command's output is checked for its work.
nafuda's hooks run cold, with no `nafuda mcp` to answer them.
"""

import json
import os
import shutil
import subprocess
import sys
from contextlib import chdir
from pathlib import Path

from bench import chart
from bench.harness import BARE, NAFUDA, fill, medians, run, scratch_project
from bench.skills_matching import EVALUATION, install, rows
from tests.support import tools
from tests.support.mcp import Stdio
from tests.support.project import Project

SAMPLES = Path(__file__).parents[1] / "tests/data/samples"
AIPASS_PROMPT_HOOKS = {  # those that a project has on, and what the talkative ones must say
    "persistent_alert": "", "identity_injector": "Identity", "email_notification": "", "branch_prompt": "checkout",
    "tier0_kernel": "", "navmap": "", "context_gauge": "", "temporal": "",
}  # fmt: skip
HERMES_STORE = "from tools.memory_tool import MemoryStore as M; s = M(60000); "
HERMES_PROMPT = """
import json
from agent.prompt_builder import build_skills_system_prompt, load_soul_md
from tools import memory_tool, skills_tool
schemas = [memory_tool.MEMORY_SCHEMA, skills_tool.SKILLS_LIST_SCHEMA, skills_tool.SKILL_VIEW_SCHEMA]
print(json.dumps([build_skills_system_prompt(), schemas]))
"""
# (job, peer): how many times as fast nafuda has to be
GOALS = {("session start", "AIPass"): 1, ("session start", "Hermes"): 1, ("send mail", "AIPass"): 4}
MAX_BYTES = 3600


def doing(expected, *command, **options):
    output = run(*command, **options)
    if expected not in output:
        raise SystemExit(f"{command} did not do its work: {expected!r} is not in {output[:500]!r}")


def payload(session, **fields):
    return json.dumps(
        {"session_id": session, "cwd": os.getcwd(), "prompt": "hello", "source": "startup", **fields}
    ).encode()


def nafuda_jobs(root):
    run(NAFUDA, "agent", "add", "catalog", "--role", "Engineer", "--purpose", "The catalog")
    fill(10_000)
    me = {"NAFUDA_AGENT": "main"}

    def hook(expected, event, number):
        doing(expected, NAFUDA, "hook", "claude", stdin=payload(f"s{number}", hook_event_name=event))

    return {
        "session start": lambda n: hook("## Facts", "SessionStart", n),
        "first prompt": lambda n: hook("", "UserPromptSubmit", n),
        "remember": lambda n: doing(
            "Remembered", NAFUDA, "remember", f"note {n}", "--kind", "journal", env=me
        ),
        "send mail": lambda n: doing("Sent to catalog", NAFUDA, "send", "catalog", f"Body {n}", env=me),
    }


def aipass_jobs(installed, home):
    (packages,) = installed.glob("lib/python3*/site-packages")
    # It expects a git checkout of itself, for which this registry stands in.
    mail = {"name": "AI_MAIL", "path": "aipass/ai_mail", "email": "@ai_mail", "status": "active"}
    (packages / "AIPASS_REGISTRY.json").write_text(json.dumps({"metadata": {}, "branches": [mail]}))
    root = shutil.copytree(SAMPLES / "aipass-2.8/webshop", home / "webshop")
    env = {"PATH": f"{installed}/bin:{os.environ['PATH']}", "AIPASS_HOME": str(packages), "TMPDIR": str(home)}
    run("git", "init", "--quiet", root)
    run(installed / "bin/aipass", "trust", root, env=env)
    folder, bridge = root / "src/webshop/checkout", packages / "aipass/hooks/apps/handlers/bridges/claude.py"

    def hooks(names, session):
        with chdir(folder):
            for name in names:
                options = {
                    "stdin": payload(session + name),
                    "env": {**env, "CLAUDE_CODE_SESSION_ID": session + name},
                }
                doing(
                    AIPASS_PROMPT_HOOKS[name],
                    installed / "bin/python",
                    bridge,
                    f"UserPromptSubmit:{name}",
                    **options,
                )

    def send(number):
        with chdir(folder):
            run(
                installed / "bin/drone", "@ai_mail", "email", "@catalog", f"Subject {number}", "Body", env=env
            )
        assert f"Subject {number}" in (folder.parent / "catalog/.ai_mail.local/inbox.json").read_text()

    return {
        "session start": lambda n: hooks(["identity_injector"], f"start{n}"),
        "first prompt": lambda n: hooks(AIPASS_PROMPT_HOOKS, f"prompt{n}"),
        "send mail": send,
    }


def hermes_jobs(installed, home):
    profile = shutil.copytree(SAMPLES / "hermes/profiles/shop-backend", home / "hermes")

    def python(expected, code):
        doing(
            expected, installed / "bin/python", "-c", HERMES_STORE + code, env={"HERMES_HOME": str(profile)}
        )

    return {
        "session start": lambda n: python(
            "MEMORY (", "s.load_from_disk(); print(s.format_for_system_prompt('memory'))"
        ),
        "remember": lambda n: python("'success': True", f"print(s.add('memory', 'note {n}'))"),
    }


def bytes_with_skills(hermes):
    """What every session pays with 166 skills installed and no memory: text and tool schemas."""
    skills = rows(EVALUATION / "skills.jsonl")
    with scratch_project() as root:
        install(skills, root / ".nafuda/skills")
        install(skills, root.parent / "hermes/skills")
        assert len(json.loads(run(NAFUDA, "skill", "list", "--json"))) == len(skills)
        started = run(NAFUDA, "hook", "claude", stdin=payload("s", hook_event_name="SessionStart"))
        with Stdio(Project(root)) as server:
            ours = (
                json.loads(started)["hookSpecificOutput"]["additionalContext"],
                server.request("tools/list")["tools"],
            )
        theirs = json.loads(
            run(hermes / "bin/python", "-c", HERMES_PROMPT, env={"HERMES_HOME": f"{root.parent}/hermes"})
        )
        assert skills[0]["name"] in theirs[0]
    return {
        name: len(text.encode()) + len(json.dumps(schemas).encode())
        for name, (text, schemas) in {"nafuda": ours, "Hermes": theirs}.items()
    }


def compare(aipass, hermes):
    with scratch_project() as root:
        (programs := root.parent / "bin").mkdir()
        for program in ("git", "bash"):
            (programs / program).symlink_to(shutil.which(program))
        os.environ["PATH"] = str(programs)
        jobs = {
            "nafuda": nafuda_jobs(root),
            "AIPass": aipass_jobs(aipass, root.parent),
            "Hermes": hermes_jobs(hermes, root.parent),
        }
        seconds = medians(
            {(job, tool): jobs[tool][job] for job in jobs["nafuda"] for tool in jobs if job in jobs[tool]}, 21
        )
    bare = seconds.pop(BARE)
    print(f"{BARE}: {bare * 1000:.1f} ms")
    panels, within = {}, True
    for (job, tool), taken in seconds.items():
        slower, goal = taken / seconds[job, "nafuda"], GOALS.get((job, tool), 0)
        within &= slower >= goal
        versus = (
            "" if tool == "nafuda" else f"{slower:5.1f} x nafuda's time" + (f" (goal {goal})" if goal else "")
        )
        print(f"{job:15}{tool:8}{taken * 1000:7.1f} ms {taken / bare:6.1f} x bare  {versus}")
        panels.setdefault(f"{job}, in starts of Python", {})[tool] = round(taken / bare, 1)
    if EVALUATION.is_dir():
        panels["bytes in every session, with 166 skills"] = sizes = bytes_with_skills(hermes)
        print(f"bytes in every session, with 166 skills: {sizes} (goal: under {MAX_BYTES})")
        within &= sizes["nafuda"] < MAX_BYTES
    else:
        print("The bytes were not measured: that needs ../shared/skills-eval.")
    if "--chart" in sys.argv:
        Path(sys.argv[sys.argv.index("--chart") + 1]).write_text(chart.bars(panels, highlight="nafuda"))
    return within


if __name__ == "__main__":
    peers = (
        tools.virtualenv("aipass-2.8.28", "aipass==2.8.28"),
        tools.virtualenv("hermes-0.19.0", "hermes-agent==0.19.0"),
    )
    if "--offline" in sys.argv:
        sys.exit(not compare(*peers))
    sys.exit(
        subprocess.call(
            [
                "unshare",
                "--map-root-user",
                "--net",
                sys.executable,
                "-m",
                "bench.peers",
                "--offline",
                *sys.argv[1:],
            ]
        )
    )
