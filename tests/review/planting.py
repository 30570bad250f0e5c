"""Stores of ordinary notes with faults planted among them.

The sets are the text files in planted/. The ranking was adjusted on those in tuned/. Those in held_out/ were only
measured: move one to tuned/ before acting on what it misses.
"""

import json
import random
from itertools import product
from pathlib import Path

SETS = {path.stem: path for path in sorted(Path(__file__).parent.glob("planted/*/*.txt"))}
_SHARED = {"project": "[ceilings]\nproject = 5000", "global": ""}
_SERVICES = [
    "ledger", "mailer", "geocoder", "scheduler", "importer", "exporter", "notifier", "indexer", "archiver", "router",
    "uploader", "renderer", "planner", "matcher", "auditor", "sampler", "crawler", "resizer", "signer", "tracker",
]  # fmt: skip
_PEOPLE = ["Ana", "Bo", "Chen", "Dev", "Eli", "Femi", "Gus"]
_DAYS = ["Monday", "Tuesday", "Wednesday", "Thursday", "Friday"]
_PARTS = ["parser", "client", "cache", "schema", "worker", "console", "adapter", "queue", "store", "gateway"]
_CHORES = [
    "keeps its settings in {a}/{b}.toml",
    "writes metrics under the {a}_{b} prefix",
    "is documented in the {a} handbook",
    "has contract tests beside its source",
    "validates input before saving",
]
_SLOTS = [
    _SERVICES[:12],
    _PARTS[:6],
    ["logs", "validates", "batches", "caches", "encrypts", "counts"],
    ["orders by region", "uploads in memory", "events as JSON", "requests per tenant", "rows at start-up"],
]
_SHUFFLED = random.Random(0).sample(list(product(*_SLOTS)), 200)
# Notes that look alike and are not faults, each as a function of a running number.
FORMULAS = {
    "numbered": lambda n: f"Module {n} keeps its fixtures in tests/data/set{n}",
    "ports": lambda n: f"The {_SERVICES[n % 20]} {_PARTS[n // 20 % 10]} listens on port {8000 + n}",
    "owners": lambda n: f"{_PEOPLE[n % 7]} maintains the {_SERVICES[n % 20]} {_PARTS[n // 20 % 10]}",
    "days": lambda n: f"Report R-{100 + n} is refreshed every {_DAYS[n % 5]}",
    "crossed": lambda n: "The {a} {b} ".format(**_names(n // 5)) + _CHORES[n % 5].format(**_names(n // 5)),
    "shuffled": lambda n: "The {} {} {} {}".format(*_SHUFFLED[n]),
    "switches": lambda n: (
        f"Tracing is {'enabled' if n % 3 else 'disabled'} for {_SERVICES[n % 20]}-{n // 20}"
    ),
}


def _names(number):
    a, b = list(product(_SERVICES[:8], _PARTS[:5]))[number % 40]
    return {"a": a, "b": b}


def read(name):
    """Each section's lines; a line with a bar is a pair."""
    sections = {}
    for line in SETS[name].read_text("utf-8").splitlines():
        if line.startswith("["):
            held = sections.setdefault(line.strip("[]"), [])
        elif line and not line.startswith("#"):
            held.append(tuple(line.split(" | ")))
    return sections


def ordinary(sections, formulas, seed=0, written=True, total=200):
    """The set's own ordinary notes, made up to `total` with formulaic ones."""
    texts = [text for (text,) in sections["ordinary"]] if written else []
    for number in range(total):
        texts += [FORMULAS[formula](number) for formula in formulas]
    texts = texts[:total]
    random.Random(seed).shuffle(texts)
    return texts


def draws(sections):
    """Two contradictions, a duplicate and a passing problem at a time, until each has been drawn."""
    clashes, twins, passing = (sections[name] for name in ("contradiction", "duplicate", "passing"))
    for turn in range(max((len(clashes) + 1) // 2, len(twins), len(passing))):
        yield [
            ("contradiction", clashes[2 * turn % len(clashes)]),
            ("contradiction", clashes[(2 * turn + 1) % len(clashes)]),
            ("duplicate", twins[turn % len(twins)]),
            ("passing", passing[turn % len(passing)]),
        ]


def shelves(sections):
    """The set's 200 ordinary notes, by agent or shared address. Most sets are all of one agent."""
    spread = {name[6:]: [text for (text,) in held] for name, held in sections.items() if name[:6] == "shelf "}
    return spread or {"main": ordinary(sections, FORMULAS)}


def stock(project, texts, shelf="main"):
    """Put the texts on a roomy shelf, as notes that an agent has just written."""
    agent, at = ("main", shelf) if shelf in _SHARED else (shelf, "agent")
    if agent != "main":
        project.add_agent(agent)
    project.configure(f"[agents.{agent}.ceilings]\nfacts = 100000" if at == "agent" else _SHARED[at])
    author = {"type": "agent", "name": agent}
    lines = (json.dumps({"text": text, "author": author, "at": at}) + "\n" for text in texts)
    file = project.write("../notes.jsonl", "".join(lines))
    assert project.json("import", file, "--agent", agent)["live"] == len(texts)


def found_in_first_ten(project, faults, writers=("main", "main")):
    """Plant the faults and a dead citation, and say of each whether it is among the queue's first ten.

    The first of the `writers` writes a pair's first note, and the second its other.
    """
    project.write("limits.py", "PAGE_SIZE = 50\n")
    text = "Listings come in pages of fifty"
    cited = project.json("remember", text, "--cite", "limits.py:1", by=writers[0])
    project.write("limits.py", "def page_size(request): ...\n")
    planted = [
        (
            kind,
            {project.json("remember", text, by=by)["id"] for text, by in zip(texts, writers, strict=False)},
        )
        for kind, texts in faults
    ]
    planted.append(("citation", {cited["id"]}))
    first_ten = [
        {item["id"], *(each["id"] for each in item["others"])} for item in project.json("review")[:10]
    ]
    for _, ids in planted:
        for note in ids:
            project.json("forget", note)
    return [(kind, any(ids <= item for item in first_ten)) for kind, ids in planted]
