"""Does the console slow down as the archive grows? 30 agents with full shelves, at 10,000 and 100,000 notes.

Both stores are served at once and asked in turn. Run: python -m bench.console
"""

import http.cookiejar
import json
import os
import subprocess
import sys
import urllib.request
from contextlib import ExitStack, contextmanager

import nafuda
from bench import harness
from nafuda.backend.connection import connect
from nafuda.base import events
from nafuda.runs import waker_operations
from nafuda.runs.lifecycle import RunResult
from nafuda.runs.waker_operations import Site
from nafuda.sessions import history
from nafuda.sessions import workflows as sessions_workflows

AGENTS = ["main", *(f"agent-{number}" for number in range(1, 30))]
SIZES = (10_000, 100_000)
LIMIT = 2.0


def populate(root, notes):
    """Gives the address of each page."""
    for name in AGENTS[1:]:
        harness.run(
            harness.NAFUDA, "agent", "add", name, "--role", "r", "--purpose", "p", "--command", "true"
        )
    share = -(-notes // len(AGENTS))
    for number, name in enumerate(AGENTS):
        harness.fill(share, name, first=number * share)
    with connect() as backend, nafuda.open(root) as person:
        for name in AGENTS[1:]:
            message = person.send(name, "Look into the refunds", wake=True)
            run = waker_operations.claim(
                backend, waker_operations.find_due(backend, Site("bench")).due[0], Site("bench")
            ).run
            waker_operations.finish(backend, run, RunResult("succeeded", tokens=1000, cost=0.1))
        for number in range(100):
            sessions_workflows.respond(
                backend, events.Event(events.START, "claude", f"s{number}", str(root), source="startup")
            )
        note = history.show_session(backend, "s0").tellings[0].notes[0]
    return {
        "home": "",
        "tasks": "tasks?ended=1",
        "task": f"tasks/{message.task}",
        "agents": "agents",
        "agent": "agents/main",
        "queue": "queue",
        "note": f"notes/{note}",
        "edit form": f"do/edit?ref={note}",
        "merge form": f"do/merge?ref={note}",
        "mail": "mail",
        "thread": f"mail/{message.id}",
        "runs": "runs",
        "run": f"runs/{run}",
        "sessions": "sessions",
        "session": "session?id=s0",
        "approvals": "approvals",
        "search": "search?q=checkout+refund",
    }


@contextmanager
def console():
    """Gives a function that fetches a page."""
    command = [harness.NAFUDA, "review", "--web", "--no-browser", "--json"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, env=dict(os.environ)) as process:
        try:
            opener = urllib.request.build_opener(
                urllib.request.HTTPCookieProcessor(http.cookiejar.CookieJar())
            )
            root = opener.open(json.loads(process.stdout.readline())["url"]).url
            yield lambda path: opener.open(root + path).read()
        finally:
            process.terminate()


def main():
    cases = {}
    with ExitStack() as stack:
        for size in SIZES:
            pages = populate(stack.enter_context(harness.scratch_project()), size)
            fetch = stack.enter_context(console())
            cases |= {(name, size): lambda _, f=fetch, p=path: f(p) for name, path in pages.items()}
        seconds = harness.medians(dict(sorted(cases.items())), rounds=11)
    print(f"{'notes':12}", *(f"{size:>11,}" for size in SIZES))
    within = True
    for name in pages:
        small, large = (seconds[name, size] for size in SIZES)
        verdict = "" if name == "search" else f"{'within' if large <= LIMIT * small else 'OVER'} {LIMIT}"
        within &= not verdict.startswith("OVER")
        print(f"{name:12} {small * 1000:8.1f} ms {large * 1000:8.1f} ms {large / small:6.2f} x  {verdict}")
    return within


if __name__ == "__main__":
    sys.exit(not main())
