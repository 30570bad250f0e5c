"""The hooks' time and memory with 10,000 notes stored, cold and warm, as multiples of `python -c pass`."""

import json
import os
import random
import subprocess
import sys

from bench import harness
from bench.harness import NAFUDA, run

NOTES = 10_000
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


def hook(event, session, **fields):
    output = run(NAFUDA, "hook", "claude", "--via", "project", stdin=payload(event, session, **fields))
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

        bare = peak_kib([sys.executable, "-c", "pass"])
        start = peak_kib([NAFUDA, "hook", "claude"], payload("SessionStart", "last", source="startup"))
        print(f"peak memory: {start / 1024:.1f} MiB at session start, {start / bare:.2f} x bare Python's")
        return within


if __name__ == "__main__":
    sys.exit(not main())
