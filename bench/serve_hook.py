"""The hook in remote mode, on loopback with 10,000 notes stored, as multiples of `python -c pass`."""

import os
import sys
from pathlib import Path

from bench import harness
from bench.harness import NAFUDA, run
from bench.hooks import NOTES, hook
from bench.serve_load import serving

LIMIT = 5.0


def main():
    with harness.scratch_project() as root:
        harness.fill(NOTES)
        Path("cart.py").write_text("def total(items):\n    return sum(items)\n")
        run(NAFUDA, "remember", "Totals are sums", "--at", "project", "--cite", "cart.py:2")
        token = run(NAFUDA, "token", "add", "main").strip()
        with serving() as url:
            os.environ.update(
                NAFUDA_URL=url, NAFUDA_TOKEN=token, NAFUDA_HOME=str(root.with_name("elsewhere"))
            )

            def edit(number):
                return {"tool_name": "Edit", "tool_input": {"file_path": f"src/file{number}.py"}}

            cases = {
                "session start": lambda n: hook("SessionStart", f"s{n}", source="startup"),
                "first prompt": lambda n: hook("UserPromptSubmit", f"s{n}", prompt="Fix the cart total"),
                "later prompt": lambda n: hook("UserPromptSubmit", f"s{n}", prompt="Now round it"),
                "before an edit": lambda n: hook("PreToolUse", f"s{n}", **edit(n)),
                "after an edit": lambda n: hook("PostToolUse", f"s{n}", **edit(n)),
                "turn end": lambda n: hook("Stop", f"s{n}", last_assistant_message="It is rounded."),
            }
            return int(not harness.report(harness.medians(cases), dict.fromkeys(cases, LIMIT)))


if __name__ == "__main__":
    sys.exit(main())
