"""The hooks' time and memory with 10,000 notes stored, cold and warm, as multiples of `python -c pass`."""

import json
import os
import random
import subprocess
import sys
from pathlib import Path

from bench import harness
from bench.harness import NAFUDA, run

NOTES = 10_000
RULES = 100
RULES_LIMIT = 2.4  # for each warm call
LIMITS = {
    "cold": {"session start": 4.5, "remember": 7.0, "send": 7.0},
    "warm": {"before a nafuda tool": 2.0, "before an edit": 2.0, "first prompt": 2.4, "later prompt": 2.4},
}
COMMANDS = {
    "remember": lambda n: run(NAFUDA, "remember", f"Port {n}", "--key", "port", "--at", "project"),
    "send": lambda n: run(NAFUDA, "send", "web", f"Message {n}"),
}


def payload(event, session, **fields):
    return json.dumps(
        {"hook_event_name": event, "session_id": session, "cwd": os.getcwd(), **fields}
    ).encode()


def hook(event, session, via="project", **fields):
    output = run(NAFUDA, "hook", "claude", "--via", via, stdin=payload(event, session, **fields))
    if "systemMessage" in output:
        raise SystemExit(f"The hook failed: {output}")
    return output


def session_events(prefix):
    """The events of one session in order, each a function of the session's number."""

    def event(name, **fields):
        return lambda number: hook(name, f"{prefix}{number}", **fields)

    edit = {"tool_name": "Edit", "tool_input": {"file_path": "src/cart.py"}}
    return {
        "session start": event("SessionStart", source="startup"),
        "first prompt": event("UserPromptSubmit", prompt="Fix the cart total"),
        "later prompt": event("UserPromptSubmit", prompt="Now round it"),
        "before a nafuda tool": event("PreToolUse", tool_name="mcp__nafuda__recall"),
        "before an edit": event("PreToolUse", **edit),
        "after an edit": event("PostToolUse", **edit),
        "turn end": event("Stop", last_assistant_message="It is rounded."),
        "turn end: no check due": event("Stop", via="project:finish"),
    }


def add_rules():
    """Approve rules of every kind and action, which the calls below do not fire unless they are meant to."""
    os.makedirs(".nafuda/rules")
    for n in range(RULES):
        triggers = (
            f"paths: ['services/s{n}/**', '*.x{n}']",
            f"commands: [tool{n}, 'git push --force-{n}']",
            f"matching: 'secret_{n}\\w*\\s*='",
            f"paths: 'src/**/*.py'\nmatching: '\\bold_api_{n}\\('",
        )
        text = f"---\n{triggers[n % 4]}\naction: {('tell', 'ask', 'deny')[n % 3]}\n---\n"
        Path(f".nafuda/rules/rule-{n}.md").write_text(text + harness.sample_text(random.Random(n)))
    run(NAFUDA, "approve", "--yes")


def tool_calls(prefix):
    def before(tool, **arguments):
        return lambda number: hook("PreToolUse", f"{prefix}{number}", tool_name=tool, tool_input=arguments)

    return {
        "rules: before an edit": before("Edit", file_path="src/cart.py", new_string="total += cents\n" * 40),
        "rules: before a command": before("Bash", command="cd src && CI=1 pytest -q cart.py 2>&1 | tail -5"),
        "rules: a denial": before("Bash", command="cd web && FOO=1 tool5 install"),
    }


def peak_kib(command, stdin=b""):
    """By GNU time, because a child of this large process would inherit its peak."""
    done = subprocess.run(
        ["/usr/bin/time", "--format=%M", *command], input=stdin, capture_output=True, check=True
    )
    return int(done.stderr.split()[-1])


def main():
    with harness.scratch_project():
        run(
            NAFUDA, "agent", "add", "web", "--role", "Front end", "--purpose", "The pages", "--owns", "web/**"
        )
        harness.fill(NOTES)
        for address, lines in (("branch", 2), ("project", 4), ("global", 2)):
            for line in range(lines):
                run(
                    NAFUDA,
                    "remember",
                    harness.sample_text(random.Random(f"{address}{line}")),
                    "--at",
                    address,
                )
        briefing = json.loads(hook("SessionStart", "first", source="startup"))["hookSpecificOutput"]
        print(f"{NOTES:,} notes; a briefing of {len(briefing['additionalContext'].encode()):,} bytes")

        within = True
        for path in harness.cold_and_warm():
            cases = session_events(path) | (COMMANDS if path == "cold" else {})
            within &= harness.report(harness.medians(cases, rounds=61), LIMITS[path])

        add_rules()
        print(f"with {RULES} rules on a trigger")
        for path in harness.cold_and_warm():
            cases = tool_calls(path)
            limits = dict.fromkeys(cases if path == "warm" else (), RULES_LIMIT)
            within &= harness.report(harness.medians(cases, rounds=61), limits)

        bare = peak_kib([sys.executable, "-c", "pass"])
        start = peak_kib([NAFUDA, "hook", "claude"], payload("SessionStart", "last", source="startup"))
        print(f"peak memory: {start / 1024:.1f} MiB at session start, {start / bare:.2f} x bare Python's")
        return within


if __name__ == "__main__":
    sys.exit(not main())
