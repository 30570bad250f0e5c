"""The hooks' time and memory with 10,000 notes stored, as multiples of `python -c pass`."""

import json
import os
import random
import subprocess
import sys

from bench import harness
from bench.harness import NAFUDA, run

NOTES = 10_000
LIMITS = {"session start": 3.0, "before a nafuda tool": 2.5, "before an edit": 2.5, "remember": 7.0}
MEMORY_LIMIT = 2.0


def payload(event, session, **fields):
    return json.dumps(
        {"hook_event_name": event, "session_id": session, "cwd": os.getcwd(), **fields}
    ).encode()


def hook(event, session, **fields):
    output = run(NAFUDA, "hook", "claude", "--via", "project", stdin=payload(event, session, **fields))
    if "systemMessage" in output:
        raise SystemExit(f"The hook failed: {output}")
    return output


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

        def edit(number):
            return {"tool_name": "Edit", "tool_input": {"file_path": f"src/file{number}.py"}}

        seconds = harness.medians(
            {
                "session start": lambda n: hook("SessionStart", f"s{n}", source="startup"),
                "first prompt": lambda n: hook("UserPromptSubmit", f"s{n}", prompt="Fix the cart total"),
                "later prompt": lambda n: hook("UserPromptSubmit", f"s{n}", prompt="Now round it"),
                "before a nafuda tool": lambda n: hook(
                    "PreToolUse", f"s{n}", tool_name="mcp__nafuda__recall"
                ),
                "before an edit": lambda n: hook("PreToolUse", f"s{n}", **edit(n)),
                "after an edit": lambda n: hook("PostToolUse", f"s{n}", **edit(n)),
                "turn end": lambda n: hook("Stop", f"s{n}", last_assistant_message="It is rounded."),
                "remember": lambda n: run(
                    NAFUDA, "remember", f"Port {n}", "--key", "port", "--at", "project"
                ),
            },
            rounds=61,
        )
        within = harness.report(seconds, LIMITS)

        bare = peak_kib([sys.executable, "-c", "pass"])
        start = peak_kib([NAFUDA, "hook", "claude"], payload("SessionStart", "last", source="startup"))
        print(f"peak memory: {start / 1024:.1f} MiB at session start, {start / bare:.2f} x bare Python's")
        return within and start <= MEMORY_LIMIT * bare


if __name__ == "__main__":
    sys.exit(not main())
