"""Whatever is sent, answered, failed, stopped or spent, every task ends or needs the person, who has been told.

The test stands in for the waker and the agents, and calls the operations that they would.
"""

import random
from contextlib import suppress

import pytest

from nafuda.backend.connection import connect
from nafuda.base.errors import BadInput, Conflict, NotFound
from nafuda.mail import operations as mail
from nafuda.mail.messages import NewMessage
from nafuda.runs import operations as runs
from nafuda.runs import waker_operations as waker
from nafuda.runs.lifecycle import RunResult
from nafuda.tasks import operations as tasks

CLIENTS, COMMANDS = ["lead", "api", "web"], ["cron"]
AGENTS = CLIENTS + COMMANDS
SITE = waker.Site("here", "clone", "main")
SETTINGS = "[wake]\nhops = 4\ntries = 2\nat_once = 3\nper_agent_hour = 5\nusd_per_task = 2\nusd_per_day = 6"
STEPS = 120


class World:
    def __init__(self, backend, clock, seed):
        self.person, self.clock, self.random = backend, clock, random.Random(seed)
        self.live = {}  # each running agent's ClaimedRun

    def as_agent(self, name):
        return self.person.with_hints(self.person.hints.replace(named=name))

    def tasks(self, **options):
        return tasks.list_tasks(self.person, **options)

    def pick_task(self):
        return self.random.choice([task.id for task in self.tasks()] or ["none"])

    def person_sends(self):
        after = (self.pick_task(),) if self.random.random() < 0.25 else ()
        mail.send(
            self.person, NewMessage("Do it", self.random.choice([*AGENTS, "all"]), wake=True, after=after)
        )

    def person_replies(self):
        for message in self.random.sample(inbox := mail.inbox(self.person), min(len(inbox), 1)):
            mail.send(self.person, NewMessage("Go on", reply_to=message.id))

    def person_acts(self):
        act = self.random.choice([tasks.retry, tasks.dismiss, tasks.drop, runs.stop])
        act(self.person, self.pick_task())

    def time_passes(self):
        self.clock.advance(minutes=self.random.choice([1, 20, 600]))

    def runs_begin(self):
        for target in waker.find_due(self.person, SITE).due:
            if claimed := waker.claim(self.person, target, SITE):
                self.live[target.name] = claimed

    def agent_sends(self):
        for name in self.random.sample(sorted(self.live), min(len(self.live), 1)):
            to, text = (
                self.random.choice([*AGENTS, *AGENTS, "human"]),
                self.random.choice(["Do this", "Which?"]),
            )
            mail.send(self.as_agent(name), NewMessage(text, to, wake=self.random.random() < 0.8))

    def agent_reads(self):
        for name in self.random.sample(sorted(self.live), min(len(self.live), 1)):
            mail.read(self.as_agent(name), [message.id for message in mail.inbox(self.as_agent(name))[:1]])

    def run_ends(self, outcome=None):
        for name in self.random.sample(sorted(self.live), min(len(self.live), 1)):
            claimed = self.live.pop(name)
            outcome = outcome or self.random.choice(
                ["succeeded"] * 4 + ["failed", "timed_out", "rate_limited", "stopped", "lost"]
            )
            result = RunResult(outcome, "It ended", answer="Done", cost=0.3 if name in CLIENTS else None)
            if name in CLIENTS and self.random.random() < 0.3:
                result = result.replace(branch_state=tasks.BranchState("main", "f", claimed.run, ("file",)))
            waker.finish(self.person, claimed.run, result)

    def step(self):
        weights = {
            self.person_sends: 2, self.person_replies: 2, self.person_acts: 2, self.time_passes: 2,
            self.runs_begin: 6, self.agent_sends: 7, self.agent_reads: 1, self.run_ends: 7,
        }  # fmt: skip
        with suppress(BadInput, Conflict, NotFound):
            self.random.choices(list(weights), list(weights.values()))[0]()
        going = {run.id for run in runs.runs(self.person, 50) if not run.ended_at} if self.live else set()
        self.live = {name: claimed for name, claimed in self.live.items() if claimed.run in going}
        of_clients = [claimed.task.id for name, claimed in self.live.items() if name in CLIENTS]
        assert len(of_clients) == len(set(of_clients)), "the runs of a task take turns"

    def let_agents_finish(self):
        while True:
            while self.live:
                self.run_ends("succeeded")
            self.clock.advance(hours=25)
            self.runs_begin()
            if not self.live:
                return


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(3))
def test_every_task_ends_or_needs_the_person(project, fleet, clock, seed):
    for name in CLIENTS:
        fleet.client(name)
    fleet.agent("cron")
    project.configure(SETTINGS)
    with connect() as backend:
        world = World(backend, clock, seed)
        for _ in range(STEPS):
            world.step()
        world.let_agents_finish()

        left = {task.id: task for task in world.tasks()}
        told = mail.inbox(backend, everything=True)
        for task in left.values():
            if task.state == "waiting":
                assert left.keys() & set(task.after), task
            else:
                assert task.state in ("ready", "needs_you"), task
                is_of_commands = set(task.agents) <= set(COMMANDS)  # whose notices are about the agent
                assert is_of_commands or any(message.task == task.id for message in told), task
        for task in world.tasks(everything=True):
            if task.state in ("ready", "done") and set(task.agents) & set(CLIENTS):
                thread = tasks.show(backend, task.id).messages
                assert any(message.to == "human" for message in thread), task
                assert not any(
                    each.awaits_answer or (each.is_answer and not each.read_at) for each in thread
                ), thread
