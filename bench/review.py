"""The review queue: whether planted faults reach its first ten, and how its cost grows.

python -m bench.review quality [SET...]
python -m bench.review cost
"""

import os
import random
import sys
from collections import Counter
from pathlib import Path

from bench import harness
from nafuda.agents import operations as agents
from nafuda.backend.connection import connect
from nafuda.base.authors import AGENT, Author
from nafuda.memory import overflow, scopes
from nafuda.review import workflows as review_workflows
from nafuda.review.checks import claims, similarity
from nafuda.store import notes
from tests.review import planting
from tests.support.project import Project

AGENTS = 30
# name: (notes in all, live notes of each agent)
STORES = {"10,000 notes": (10_000, 25), "100,000 notes": (100_000, 25), "4 times as many live": (10_000, 100)}


def quality(names):
    for name in names or planting.SETS:
        sections, found, stores = planting.read(name), {}, []
        with harness.scratch_project() as root:
            project = Project(root)
            shelves = planting.shelves(sections)
            for shelf, texts in shelves.items():
                planting.stock(project, texts, shelf)
            team = [shelf for shelf in shelves if shelf not in (scopes.PROJECT, scopes.GLOBAL)]
            for turn, faults in enumerate(planting.draws(sections)):
                # In every other store, a pair's two notes are on two agents' shelves.
                writers = team[turn % len(team)], team[(turn + turn % 2) % len(team)]
                results = planting.found_in_first_ten(project, faults, writers)
                stores.append(all(hit for _, hit in results))
                for fault, (_, hit) in zip([*faults, ("citation", ())], results, strict=True):
                    found[fault] = found.get(fault, True) and hit
            project.close()
        planted, hits = (
            Counter(kind for kind, _ in found),
            Counter(kind for (kind, _), hit in found.items() if hit),
        )
        figures = ", ".join(f"{kind} {hits[kind]}/{number}" for kind, number in planted.items())
        use = planting.SETS[name].parent.name.replace("_", " ")
        print(f"{name:9} ({use}) all five in {sum(stores)}/{len(stores)} stores; {figures}")
        for (_, texts), hit in found.items():
            if not hit:
                print(f"          missed: {' | '.join(texts)}")
    return True


def cost():
    with harness.scratch_project() as root:
        links = {
            name: _fleet(root.parent / f"store{n}", *size) for n, (name, size) in enumerate(STORES.items())
        }

        def from_cold(backend):
            claims.parse_claim.cache_clear()
            similarity.build_index.cache_clear()
            review_workflows.queue(backend)

        seconds = harness.medians(
            {name: lambda _, backend=backend: from_cold(backend) for name, backend in links.items()}, 7
        )
    small, large, crowded = (seconds[name] for name in STORES)
    for name in STORES:
        print(f"{name:24} {seconds[name] * 1000:7.0f} ms {seconds[name] / small:5.2f} x")
    return large <= 1.5 * small and crowded <= 6 * small


def _fleet(folder, total, live):
    """A project in a store of its own. A tenth of the archive is refused writes."""
    os.environ["NAFUDA_HOME"] = str(folder / "store")
    project = Project.create(Path(folder, "project"))
    for number in range(AGENTS - 1):
        project.add_agent(f"agent{number}")
    project.configure("[ceilings]\nfacts = 20000")
    backend, chance = connect(str(project.root)), random.Random(0)
    team, project_id = agents.team(backend), agents.whoami(backend).project
    with backend.db.transaction(write=True):
        for number in range(total):
            agent = team[number % AGENTS]
            fields = (f"n{number}", project_id, scopes.of_agent(agent), notes.FACT, f"k{number}")
            note = notes.Note(
                *fields, harness.sample_text(chance), Author(AGENT, agent.name), "2026-01-01T00:00:00.000Z"
            )
            if number >= live * AGENTS:
                note = note.replace(
                    state=notes.ARCHIVED, reason="rolled" if number % 10 else overflow.REFUSED
                )
            notes.insert(backend.db, note)
    return backend


if __name__ == "__main__":
    sys.exit(0 if (cost() if sys.argv[1:] == ["cost"] else quality(sys.argv[2:])) else 1)
