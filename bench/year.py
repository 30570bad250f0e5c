"""A year of daily sessions, under nafuda and under two simpler memories. The agent is a script.

It meets lasting facts, passing problems (which it gives a ttl, two times in three), facts that are later
corrected, and facts about code that later changes. It answers a full shelf by folding away the note that nafuda
suggests, and keeps half of the lapsing notes that are still true. It is on holiday for all of August.
"""

import random
import re
import sys
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

import time_machine

import nafuda
from bench.harness import scratch_project
from nafuda.backend.connection import connect
from nafuda.base import events
from nafuda.sessions import workflows as sessions_workflows

FACTS_CEILING = 2200
PARTS = "cart invoice refund search ledger coupon courier warehouse webhook login catalog tax".split()  # noqa: SIM905
TOPICS = "timeout owner format limit region retry cache queue schema alert backup locale".split()  # noqa: SIM905


@dataclass
class Fact:
    marker: str  # unique, to see whether it was injected
    kind: str
    subject: str
    true: bool = True
    ends: int | None = None  # the day on which it stops being true by itself
    ttl: bool = False

    @property
    def text(self):
        return f"The {self.subject} is now {self.marker}, as agreed when that part was last worked on"


class Plain:
    """A file of lines. With a ceiling, the oldest lines are dropped to make room."""

    def __init__(self, ceiling=None):
        self.ceiling, self.lines = ceiling, []

    def learn(self, fact, corrects):
        if self.ceiling and corrects:
            self.lines = [line for line in self.lines if corrects.marker not in line]
        self.lines.append(f"- {fact.text}\n")
        while self.ceiling and len(self.start(None).encode()) > self.ceiling:
            self.lines.pop(0)

    def start(self, _day):
        return "".join(self.lines)

    def finds(self, fact):
        return False


class Nafuda:
    def __init__(self, root, chance):
        self.root, self.chance, self.me, self.facts = root, chance, nafuda.open(root, agent="main"), {}

    def learn(self, fact, _corrects):
        self.facts[fact.marker] = fact
        options = {"key": fact.subject.replace(" ", "-"), "ttl": "108h" if fact.ttl else None}
        if fact.kind == "code":
            options["cite"] = f"{fact.marker}.py:1"
        try:
            self.me.remember(fact.text, **options)
        except nafuda.ShelfFull as full:
            # It drops a suggested note that it knows to be false; otherwise the new one stays in the archive.
            suggested = [note for note in full.notes if f"{note.key} (" in str(full)]
            if false := [note.id for note in suggested if not self._is_true(note.text)]:
                try:
                    self.me.remember(fact.text, replaces=false, **options)
                except nafuda.ShelfFull:
                    self._strike_out(fact, options)
            else:
                self._strike_out(fact, options)

    def _strike_out(self, fact, options):
        """A correction that found no room must not leave the old note standing."""
        for note in self.me.notes():
            if note.key == options["key"]:
                self.me.forget(note.id)

    def start(self, day):
        with connect(str(self.root)) as backend:
            text = sessions_workflows.respond(
                backend, events.Event(events.START, "claude", f"day-{day}", str(self.root))
            ).context
        for key, line in re.findall(r"^\? \[(\S+)(.*)", text, re.M):
            if self._is_true(line) and self.chance.random() < 0.5:
                self.me.keep(key)
        return text

    def finds(self, fact):
        return any(fact.marker in note.text for note in self.me.recall(f"what is the {fact.subject}"))

    def _is_true(self, text):
        return self.facts[re.search(r"v\d{4}", text)[0]].true


def live_a_year(root, memories):
    chance, facts = random.Random(365), []
    subjects = iter(
        chance.sample([f"{p} {t} {q}" for p in PARTS for t in TOPICS for q in ("eu", "us", "jp")], 400)
    )
    tally = {name: {"largest": 0, "ruled out": 0, "unmarked": 0} for name in memories}
    start = datetime(2027, 1, 1, 9, tzinfo=UTC)
    for day in range(365):
        if (start + timedelta(days=day)).month == 8:
            continue
        with time_machine.travel(start + timedelta(days=day)):
            for fact in facts:
                if fact.true and fact.ends is not None and day >= fact.ends:
                    fact.true = False
                    if fact.kind == "code":
                        (root / f"{fact.marker}.py").write_text("rewritten = True\n")
            for name, memory in memories.items():
                _count(tally[name], memory.start(day), facts)
            _learn_something(root, memories, facts, chance, subjects, day)
    with time_machine.travel(start + timedelta(days=364, hours=1)):
        true = [fact for fact in facts if fact.true]
        for name, memory in memories.items():
            text = memory.start(365)
            tally[name]["kept"] = f"{sum(f.marker in text or memory.finds(f) for f in true)} of {len(true)}"
    return tally


def _count(tally, text, facts):
    tally["largest"] = max(tally["largest"], len(text.encode()))
    for fact in facts:
        if not fact.true and fact.marker in text:
            tally["unmarked" if fact.kind == "passing" and not fact.ttl else "ruled out"] += 1


def _learn_something(root, memories, facts, chance, subjects, day):
    kind = chance.choice(["lasting", "lasting", "passing", "passing", "code", "correction"])
    standing = [fact for fact in facts if fact.true and fact.kind == "lasting"]
    corrects = chance.choice(standing) if kind == "correction" and standing else None
    fact = Fact(f"v{len(facts):04}", kind, corrects.subject if corrects else next(subjects))
    if kind == "correction":
        fact.kind = "lasting"
    if corrects:
        corrects.true = False
    if kind == "passing":
        fact.ends, fact.ttl = day + 5, chance.random() < 2 / 3
    if kind == "code":
        fact.ends = day + chance.randrange(5, 120)
        (root / f"{fact.marker}.py").write_text(f"{fact.subject.replace(' ', '_')} = {fact.marker!r}\n")
    facts.append(fact)
    for memory in memories.values():
        memory.learn(fact, corrects)


def main():
    with scratch_project() as root:
        ours = Nafuda(root, random.Random(1))
        memories = {"nafuda": ours, "a ceiling alone": Plain(FACTS_CEILING), "an append-only file": Plain()}
        tally, ceiling = live_a_year(root, memories), ours.me.brief().ceiling
    print(
        "Stale lines injected, summed over all sessions. Ruled out: expired, superseded, or its code changed."
    )
    print("Unmarked: a passing problem that was given no ttl.\n")
    print(f"{'':22}{'largest, bytes':>16}{'ruled out':>12}{'unmarked':>12}{'true facts within reach':>26}")
    for name, row in tally.items():
        print(f"{name:22}{row['largest']:16,}{row['ruled out']:12,}{row['unmarked']:12,}{row['kept']:>26}")
    found, true = tally["nafuda"]["kept"].split(" of ")
    return (
        0
        if found == true and not tally["nafuda"]["ruled out"] and tally["nafuda"]["largest"] <= ceiling
        else 1
    )


if __name__ == "__main__":
    sys.exit(main())
