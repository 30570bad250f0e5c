"""Any order of writes, replacements, restores, imports and clock jumps keeps the promises about notes."""

import json
import re
from contextlib import suppress
from itertools import count

import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, rule, run_state_machine_as_test

import nafuda
from nafuda.base import clock as product_clock
from tests.support.project import Project

CEILINGS = "[ceilings]\nfacts = 300\nobservations = 150\njournal = 200\nproject = 200\n[lease]\nwarnings = 1"
keys = st.sampled_from([None, "a", "b", "c", "d"])
fillers = st.sampled_from(["", "short", "語" * 20, "x" * 120, "two\nlines", "y" * 400])
shelves = st.sampled_from(
    [("fact", "agent"), ("fact", "project"), ("observation", "agent"), ("journal", "agent")]
)
picks = st.integers(0, 50)


@pytest.mark.slow
def test_the_invariants_hold(tmp_path, clock, store):
    folders = count()

    class Shelves(RuleBasedStateMachine):
        def __init__(self):
            super().__init__()
            self.project = Project.create(tmp_path / str(next(folders)))
            self.project.configure(CEILINGS)
            self.agent, self.person = self.project.open("main"), self.project.open()
            self.offered, self.numbers = set(), count()

        def teardown(self):
            self.project.close()

        def fresh_text(self, filler):
            return f"note{next(self.numbers)} {filler}".strip()

        def pick(self, number, notes):
            return [notes[number % len(notes)]] if notes else []

        def attempt(self, action):
            """A refusal must leave the shelves exactly as they were."""
            before = self.agent.brief().text
            try:
                action()
            except (nafuda.ShelfFull, nafuda.NotAllowed) as refusal:
                assert self.agent.brief().text == before
                return refusal

        @rule(
            filler=fillers,
            key=keys,
            shelf=shelves,
            ttl=st.sampled_from([None, "2d"]),
            by_person=st.booleans(),
        )
        def write(self, filler, key, shelf, ttl, by_person):
            text, writer = self.fresh_text(filler), self.person if by_person else self.agent
            refusal = self.attempt(
                lambda: writer.remember(text, key=key, kind=shelf[0], at=shelf[1], ttl=ttl)
            )
            if not isinstance(refusal, nafuda.NotAllowed):
                self.offered.add(text)

        @rule(filler=fillers, first=picks, second=picks)
        def consolidate(self, filler, first, second):
            live, text = self.agent.notes(), self.fresh_text(filler)
            ids = [note.id for note in self.pick(first, live) + self.pick(second, live)]
            if self.attempt(lambda: self.agent.remember(text, replaces=ids)) is None:
                self.offered.add(text)
                assert not {note.id for note in self.agent.notes()} & set(ids)

        @rule(number=picks, verb=st.sampled_from(["forget", "restore", "keep"]), by_person=st.booleans())
        def tend(self, number, verb, by_person):
            for note in self.pick(number, self.agent.notes(all=True)):
                with suppress(nafuda.BadInput):
                    self.attempt(
                        lambda note=note: getattr(self.person if by_person else self.agent, verb)(note.id)
                    )

        @rule(lines=st.lists(st.tuples(fillers, keys, shelves), min_size=1, max_size=4))
        def import_notes(self, lines):
            records = [
                {"text": self.fresh_text(filler), "key": key, "kind": shelf[0]}
                for filler, key, shelf in lines
            ]
            file = self.project.write("in.jsonl", "".join(f"{json.dumps(record)}\n" for record in records))
            self.project.json("import", file, "--format", "notes", "--agent", "main")
            self.offered |= {record["text"] for record in records}

        @rule(days=st.sampled_from([-3, 1, 3, 30]))
        def jump_and_start_a_session(self, days):
            clock.advance(days=days)
            self.project.session().start()

        @invariant()
        def the_briefing_is_the_live_notes_within_their_ceilings(self):
            briefing, everything = self.agent.brief(), self.agent.notes(all=True)
            assert all(section.bytes <= section.ceiling for section in briefing.sections)
            live = [note for note in everything if note.state == "live"]
            assert sorted(re.findall(r"\] (note\d+)", briefing.text)) == sorted(
                n.text.split()[0] for n in live
            )
            assert all(" ".join(note.text.split()) in briefing.text for note in live)
            assert not [note for note in live if note.expires_at and note.expires_at <= product_clock.now()]
            assert self.offered <= {note.text for note in everything}

    examples = 15 if store == "sqlite" else 6
    run_state_machine_as_test(Shelves, settings=settings(max_examples=examples, stateful_step_count=40))
