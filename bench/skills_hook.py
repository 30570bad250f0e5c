"""The hook's time in a large fleet: 19 agents and 1,392 skills, of which one agent has 166.

    python -m bench.skills_hook

The skills are the public ones in ../shared/skills-eval, and each agent's are a sample of them. The agent that
is timed has all 166, and a full shelf of facts. Each round is a new session.
"""

import json
import random
import shutil
import sys
import sysconfig
from pathlib import Path

from bench.harness import NAFUDA, cold_and_warm, medians, report, run, scratch_project
from bench.skills_matching import EVALUATION, install, rows
from nafuda.base.home import home

AGENTS, SKILLS, ROUNDS = 19, 1392, 31
ASKS = "Add Stripe Checkout for the pro plan, and handle the webhooks when a payment fails."
ASKS_LATER = "Our image is 2 GB and runs as root. Slim down the Dockerfile with a multi-stage build."
PASTE = Path(sysconfig.get_path("stdlib"), "argparse.py").read_text(encoding="utf-8")[:20_000]


def build_fleet(root):
    skills, chance = rows(EVALUATION / "skills.jsonl"), random.Random(1)
    install(skills, root / ".nafuda/agents/main/skills")
    each, extra = divmod(SKILLS - len(skills), AGENTS - 1)
    for number in range(AGENTS - 1):
        name = f"agent{number}"
        run(NAFUDA, "agent", "add", name, "--role", "Engineer", "--purpose", "Look after one part")
        install(chance.sample(skills, each + (number < extra)), root / f".nafuda/agents/{name}/skills")
    for number in range(16):
        run(NAFUDA, "remember", f"Fact {number}: " + "the ledger is kept in cents " * 3, "--agent", "main")


def main():
    if not EVALUATION.is_dir():
        sys.exit("This needs ../shared/skills-eval, which is not part of this repository.")
    with scratch_project() as root:
        build_fleet(root)

        def hook(session, event, expected, **fields):
            payload = {"hook_event_name": event, "session_id": session, "cwd": str(root), **fields}
            out = run(
                NAFUDA, "hook", "claude", stdin=json.dumps(payload).encode(), env={"NAFUDA_AGENT": "main"}
            )
            if expected not in out:
                sys.exit(f"The hook did not give {expected!r}: {out}")

        def start(name):
            return lambda number: hook(f"{name}-{number}", "SessionStart", "ledger", source="startup")

        def prompt(name, text, expected):
            return lambda number: hook(f"{name}-{number}", "UserPromptSubmit", expected, prompt=text)

        def without_cache(number):
            shutil.rmtree(Path(home(), "cache", "skills"))
            prompt("cold", "Go on.", "")(number)

        for path in cold_and_warm():
            cases = {
                "session start": start(path),
                "first prompt": prompt(path, ASKS, "stripe-integration"),
                "later prompt": prompt(path, ASKS_LATER, "docker-development"),
                "prompt that needs no skill": prompt(path, "Rename this variable, please.", ""),
                "prompt with 20 KB of pasted code": prompt(path, f"Why is this slow?\n{PASTE}", ""),
            }
            report(medians(cases, ROUNDS), {})
            report(medians({"prompt that rebuilds the index": without_cache}, 5), {})


if __name__ == "__main__":
    main()
