"""What a briefing, a write and a recall cost as the store grows, through the Python API and with no model.

    python -m bench.scale [--million]

It grows first in notes, and then in history: as many messages, runs and sessions each, beside 10,000 notes. Each
size has a store of its own, and they take turns.
"""

import random
import sys
from contextlib import ExitStack, closing
from functools import partial

import nafuda
from bench.harness import fill, medians, sample_text, scratch_project
from nafuda.backend.connection import connect
from nafuda.base import clock, events
from nafuda.runs import operations as runs
from nafuda.sessions import workflows as sessions_workflows
from nafuda.store import agents, messages, sessions
from nafuda.store.opening import open_store


def start_session(me, backend, number):
    event = events.Event(events.START, "claude", f"new-{number}", backend.root)
    assert "You are main" in sessions_workflows.respond(backend, event).context


def recall(me, backend, number):
    assert me.recall(sample_text(random.Random(number)))


# Each action, and how many times as much it may cost at 100,000 as at 10,000.
ACTIONS = {
    "briefing": (start_session, 1.5),
    "write": (lambda me, backend, n: me.remember(sample_text(random.Random(n)), kind="journal"), 2),
    "recall a sentence": (recall, 10),
    "recall common words": (lambda me, backend, n: me.recall("checkout invoice cache")[0], 10),
}
HISTORY_ACTIONS = {
    "send": (lambda me, backend, n: me.send("human", f"Report {n}"), 2),
    "inbox": (lambda me, backend, n: me.inbox(), 2),
    "status": (lambda me, backend, n: runs.status(backend), 2),
}


def add_history(project, count):
    """Written straight to the store, a minute apart, since living through it would take days."""
    with closing(open_store()) as db, db.transaction(write=True):
        agent, now = agents.list_by_project(db, project)[0].id, clock.now()
        for number in range(count):
            then, name = clock.shift(now, (number - count) * clock.MINUTE - clock.DAY), f"old-{number}"
            message = messages.Message(
                name, "human", "human", "main", "task", "Look", "Look", name, then, then, True
            )
            messages.insert(db, project, message)
            sessions.save(
                db, project, sessions.Session(name, agent, "claude", then, then, then, files=("a.py",))
            )
            times = dict.fromkeys(("started_at", "heard_at", "ended_at"), then)
            texts = dict.fromkeys(("machine", "summary", "output", "diff"), "")
            run = {
                "id": name,
                "project": project,
                "agent": agent,
                "program": "command",
                "cause": name,
                "hops": 1,
            }
            db.insert("runs", {**run, **times, **texts, "mail": f'["{name}"]', "outcome": "succeeded"})


def measure(what, sizes, actions):
    with ExitStack() as stack:
        cases = {}
        for size in sizes:
            root = stack.enter_context(scratch_project())
            fill(size if what == "notes" else 10_000)
            me, backend = stack.enter_context(nafuda.open(root, agent="main")), stack.enter_context(connect())
            if what == "history":
                add_history(me.whoami().project, size)
            assert backend.root  # opens this size's store while its NAFUDA_HOME is set
            cases |= {(name, size): partial(action, me, backend) for name, (action, _) in actions.items()}
        seconds = medians(cases)
    print(f"{what:22}" + "".join(f"{size:>20,}" for size in sizes))
    for name in actions:
        cells = (
            f"{seconds[name, n] * 1000:9.1f} ms {seconds[name, n] / seconds[name, sizes[0]]:5.2f} x"
            for n in sizes
        )
        print(f"  {name:20}{''.join(cells)}")
    return all(
        seconds[name, sizes[1]] <= most * seconds[name, sizes[0]] for name, (_, most) in actions.items()
    )


if __name__ == "__main__":
    sizes = [10_000, 100_000, *([1_000_000] if "--million" in sys.argv else [])]
    within = [measure("notes", sizes, ACTIONS), measure("history", sizes, ACTIONS | HISTORY_ACTIONS)]
    sys.exit(not all(within))
