"""The hook in remote mode, on loopback with 10,000 notes stored, as multiples of `python -c pass`."""

import os
from pathlib import Path

from bench import harness
from bench.harness import NAFUDA, run
from bench.hooks import NOTES, session_events
from bench.serve_load import serving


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
            for path in harness.cold_and_warm():
                harness.report(harness.medians(session_events(path)), {})


if __name__ == "__main__":
    main()
