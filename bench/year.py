"""A year of daily sessions, under nafuda and under two simpler memories. The person and the agent are a script.

Each day the person states a lasting fact, a passing problem, a fact about code that later changes, or a correction.
The agent writes a note one time in five: in that turn, in the next, or through a program with no session. It gives
a passing problem a ttl two times in three, answers a full shelf by folding away a note that nafuda suggests, and
keeps half of the lapsing notes that are still true. Its answers are wordy, and often repeat what it was told.
The person also asks about one true fact and one that is no longer true. All of August is a holiday.

    python -m bench.year [SHARE]      SHARE of the facts get a note: 0.2 by default
"""

import io
import os
import random
import re
import sys
from collections import Counter
from contextlib import redirect_stdout, suppress
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from unittest import mock

import time_machine

import nafuda
from bench.harness import scratch_project
from nafuda.backend.connection import connect
from nafuda.base import events
from nafuda.cli import app
from nafuda.sessions import workflows

FACTS_CEILING = 2200
RECENT_DAYS = 90  # for as long as turns are kept
PARTS = "cart invoice refund search ledger coupon courier warehouse webhook login catalog tax".split()  # noqa: SIM905
TOPICS = "timeout owner format limit region retry cache queue schema alert backup locale".split()  # noqa: SIM905
STATEMENTS = (
    "The {subject} is {value}.",
    "Before you go on: we have set the {subject} to {value}. Please work with that.",
    "I talked to the team, and from today the {subject} should be {value}.",
)
CORRECTIONS = ("Change of plan: the {subject} is now {value}.", "No, make the {subject} {value} instead.")
QUESTIONS = ("What did we settle on for the {subject}?", "I need to touch the {subject}. What is it set to?")
REPEATS = (
    "The {subject} is {value}.",
    "For context, the {subject} is still {value}, so I left that alone.",
    "From what I have, {value} is the {subject}.",
)
FILLER = (
    "I read through the module and its callers before changing anything.",
    "The tests pass, and the linter has nothing to say.",
    "There is some duplication in the helpers, which can wait for a separate change.",
    "I kept the public interface as it was, so nothing downstream needs to move.",
    "Let me know if you would like a different approach.",
)


@dataclass
class Fact:
    value: str  # unique, to see whether it was injected
    kind: str
    subject: str
    day: int
    noted: bool
    true: bool = True
    ends: int | None = None  # the day on which it stops being true by itself
    ttl: bool = False
    correction: "Fact | None" = None

    @property
    def text(self):
        return f"The {self.subject} has been set to {self.value}, as agreed with the team"

    @property
    def is_dead(self):
        """Whether a note of it has expired, been superseded, or lost its code."""
        later = self.correction
        while later and not later.noted:
            later = later.correction
        return self.noted and not self.true and bool(self.ttl or self.kind == "code" or later)

    def say(self, forms, chance):
        return chance.choice(forms).format(subject=self.subject, value=self.value)


class Plain:
    """A file of lines. With a ceiling, the oldest lines are dropped to make room."""

    def __init__(self, ceiling=None):
        self.ceiling, self.lines = ceiling, []

    def start(self, _day):
        return "".join(self.lines)

    def ask(self, _fact):
        return "", ""

    def learn(self, fact):
        if not fact.noted:
            return ""
        if self.ceiling:
            self.lines = [line for line in self.lines if f" {fact.subject} " not in line]
        self.lines.append(f"- {fact.text}\n")
        while self.ceiling and len(self.start(None).encode()) > self.ceiling:
            self.lines.pop(0)
        return ""


class Nafuda:
    def __init__(self, root, facts):
        self.root, self.facts, self.chance = root, facts, random.Random(1)
        self.program = nafuda.open(root, agent="main")
        self.session = self.told = ""

    def start(self, day):
        """Begin a session, and return its briefing."""
        self.session, self.told = f"day-{day}", ""
        briefing = self._send(events.START)
        for key, line in re.findall(r"^\? \[(\S+)(.*)", briefing, re.M):
            if self._is_true(line) and self.chance.random() < 0.5:
                self.program.keep(key)
        return briefing

    def ask(self, fact):
        """Have a turn on the fact's subject. Return what came with the prompt, and what `recall` finds."""
        question = fact.say(QUESTIONS, self.chance)
        with redirect_stdout(io.StringIO()) as found, mock.patch.dict(os.environ, NAFUDA_AGENT="main"):
            app.run(["recall", question])
        context = self._send(events.PROMPT, question)
        known = [each for each in self.facts if each.subject == fact.subject and each.value in self.told]
        self._answer(known[-1].say(REPEATS, self.chance) if known else "I have no record of that.")
        return context, found.getvalue()

    def learn(self, fact):
        """Have the turn that states the fact, and one more. Return what came with their prompts."""
        is_correction = any(each.correction is fact for each in self.facts)
        when = self.chance.choice(["now", "now", "now", "next turn", "program"]) if fact.noted else None
        context = self._send(
            events.PROMPT, fact.say(CORRECTIONS if is_correction else STATEMENTS, self.chance)
        )
        if when == "now":
            self._write_in_session(fact)
        self._answer(f"Understood: {fact.value} for the {fact.subject}.")
        context += self._send(events.PROMPT, "Good. Tidy up the imports while you are there.")
        if when == "next turn":
            self._write_in_session(fact)
        self._answer("The imports are sorted.")
        if when == "program":
            self._write(self.program, fact)
        return context

    def _send(self, kind, text=""):
        with connect(str(self.root)) as backend:
            reply = workflows.respond(
                backend, events.Event(kind, "claude", self.session, str(self.root), text=text)
            )
        self.told += reply.context
        return reply.context

    def _answer(self, opening):
        sentences = [opening, *self.chance.sample(FILLER, 3)]
        if (
            told := [fact for fact in self.facts if fact.value in self.told]
        ) and self.chance.random() < 1 / 3:
            sentences.insert(2, self.chance.choice(told).say(REPEATS, self.chance))
        self._send(events.TURN_END, " ".join(sentences))

    def _write_in_session(self, fact):
        shell = {"CLAUDECODE": "1", "CLAUDE_CODE_SESSION_ID": self.session}
        with mock.patch.dict(os.environ, shell), nafuda.open(self.root) as me:
            self._write(me, fact)

    def _write(self, me, fact):
        options = {"key": fact.subject.replace(" ", "-"), "ttl": "108h" if fact.ttl else None}
        if fact.kind == "code":
            options["cite"] = f"{fact.value}.py:1"
        try:
            me.remember(fact.text, **options)
            return
        except nafuda.ShelfFull as full:
            suggested = [note for note in full.notes if f"{note.key} (" in str(full)]
        # It drops a suggested note that it knows to be false; otherwise the new one stays in the archive.
        if false := [note.id for note in suggested if not self._is_true(note.text)]:
            with suppress(nafuda.ShelfFull):
                me.remember(fact.text, replaces=false, **options)
                return
        # A correction that found no room must not leave the old note standing.
        for note in me.history(options["key"]):
            if note.state != "void" and fact.value not in note.text:
                me.forget(note.id)

    def _is_true(self, text):
        return all(fact.true for fact in self.facts if fact.value in text)


def live_a_year(root, memories, facts, share):
    chance = random.Random(365)
    names = [
        f"{part} {topic} in {land}"
        for part in PARTS
        for topic in TOPICS
        for land in ("Spain", "Chile", "Japan")
    ]
    subjects = iter(chance.sample(names, 400))
    tallies = {name: Counter() for name in memories}
    start = datetime(2027, 1, 1, 9, tzinfo=UTC)
    for day in range(365):
        if (start + timedelta(days=day)).month == 8:
            continue
        with time_machine.travel(start + timedelta(days=day)):
            _let_facts_end(root, facts, day)
            groups = ([fact for fact in facts if fact.true is true] for true in (True, False))
            asked = [chance.choice(chance.choice([group, group[-30:]])) for group in groups if group]
            for name, memory in memories.items():
                _ask(tallies[name], memory, asked, facts, day)
            standing = list(facts)
            fact, corrected = _new_fact(root, facts, chance, next(subjects), day, share)
            for name, memory in memories.items():
                _count_stale(
                    tallies[name], memory.learn(fact), [each for each in standing if each is not corrected]
                )
    return tallies


def _let_facts_end(root, facts, day):
    for fact in facts:
        if fact.true and fact.ends is not None and day >= fact.ends:
            fact.true = False
            if fact.kind == "code":
                (root / f"{fact.value}.py").write_text("rewritten = True\n")


def _ask(tally, memory, asked, facts, day):
    briefing = memory.start(day)
    tally["largest"] = max(tally["largest"], len(briefing.encode()))
    _count_stale(tally, briefing, facts)
    for fact in asked:
        context, found = memory.ask(fact)
        _count_stale(tally, context, facts)
        _count_stale(tally, found, facts, "recall ")
        if fact.true:
            age = "recent" if day - fact.day < RECENT_DAYS else "old"
            tally[age] += 1
            tally[f"{age} unasked"] += fact.value in briefing + context
            tally[f"{age} found"] += fact.value in briefing + context + found


def _count_stale(tally, text, facts, route=""):
    for fact in facts:
        if fact.true or fact.value not in text:
            continue
        if fact.is_dead:
            tally["dead"] += 1
        elif fact.noted:
            tally[f"{route}noted"] += 1
        elif not fact.correction:
            tally[f"{route}said"] += 1
        else:
            tally[f"{route}corrected"] += 1
            tally[f"{route}with correction"] += fact.correction.value in text


def _new_fact(root, facts, chance, subject, day, share):
    """Add a fact, and return it with the one that it corrects."""
    kind = chance.choice(["lasting", "lasting", "passing", "passing", "code", "correction"])
    standing = [fact for fact in facts if fact.true and fact.kind == "lasting"]
    corrected = chance.choice(standing) if kind == "correction" and standing else None
    number = f"{len(facts):04}"  # half of the values are words, since a number is easier to tell apart
    value = chance.choice([f"v{number}", "qu" + number.translate(str.maketrans("0123456789", "bcfhjkmpwz"))])
    fact = Fact(value, "lasting" if kind == "correction" else kind, subject, day, chance.random() < share)
    if corrected:
        fact.subject, corrected.true, corrected.correction = corrected.subject, False, fact
    if kind == "passing":
        fact.ends, fact.ttl = day + 5, chance.random() < 2 / 3
    if kind == "code":
        fact.ends = day + chance.randrange(5, 120)
        (root / f"{value}.py").write_text(f"setting = {value!r}\n")
    facts.append(fact)
    return fact, corrected


ROWS = (
    ("Largest briefing, bytes", "{largest:,}"),
    ("Dead lines by any route: their note expired, was superseded or lost its code", "{dead:,}"),
    ("True facts under 90 days old that a prompt needed: given unasked", "{recent unasked} of {recent}"),
    ("    or found by recall", "{recent found} of {recent}"),
    ("Older true facts that a prompt needed: given unasked", "{old unasked} of {old}"),
    ("    or found by recall", "{old found} of {old}"),
    ("Stale lines that nobody ended, injected: with a note", "{noted:,}"),
    ("    only ever said, and never corrected", "{said:,}"),
    ("    only ever said, then corrected: given with the correction", "{with correction} of {corrected}"),
    ("Stale lines that nobody ended, among recall's results: with a note", "{recall noted:,}"),
    ("    only ever said, and never corrected", "{recall said:,}"),
    (
        "    only ever said, then corrected: found with the correction",
        "{recall with correction} of {recall corrected}",
    ),
)


def main(share=0.2):
    with scratch_project() as root:
        facts = []
        ours = Nafuda(root, facts)
        memories = {"nafuda": ours, "a ceiling alone": Plain(FACTS_CEILING), "append-only": Plain()}
        tallies, ceiling = live_a_year(root, memories, facts, share), ours.program.brief().ceiling
    print(
        f"{sum(fact.noted for fact in facts)} of {len(facts)} facts got a note. Lines are summed over all sessions.\n"
    )
    print(" " * 76 + "".join(f"{name:>17}" for name in tallies))
    for title, form in ROWS:
        print(f"{title:76}" + "".join(f"{form.format_map(tally):>17}" for tally in tallies.values()))
    return 0 if not tallies["nafuda"]["dead"] and tallies["nafuda"]["largest"] <= ceiling else 1


if __name__ == "__main__":
    sys.exit(main(*map(float, sys.argv[1:])))
