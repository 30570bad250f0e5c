"""Agents' plans and their steps."""

import json

from nafuda.base.record import Record, to_json
from nafuda.store.database import Database, dump_json


class Step(Record):
    """One step of a plan, numbered from 1."""

    number: int
    text: str
    done: bool = False


class Plan(Record):
    """A goal and the steps to it."""

    id: str
    goal: str
    steps: tuple[Step, ...]
    created_at: str
    closed_at: str | None = None

    def __str__(self) -> str:
        steps = (f"{step.number}. [{'x' if step.done else ' '}] {step.text}" for step in self.steps)
        return "\n".join([f"{'Closed plan' if self.closed_at else 'Plan'} {self.id}: {self.goal}", *steps])


def _select(db: Database, where: str, *parameters: object) -> list[Plan]:
    rows = db.rows(f"SELECT id, goal, steps, created_at, closed_at FROM plans WHERE {where}", *parameters)
    return [
        Plan(plan_id, goal, tuple(Step(**step) for step in json.loads(steps)), created_at, closed_at)
        for plan_id, goal, steps, created_at, closed_at in rows
    ]


def get_current(db: Database, agent: str) -> Plan | None:
    """Return the agent's newest open plan."""
    return next(iter(_select(db, "agent = ? AND closed_at IS NULL ORDER BY seq DESC LIMIT 1", agent)), None)


def get(db: Database, agent: str, plan_id: str) -> Plan | None:
    return next(iter(_select(db, "agent = ? AND id = ?", agent, plan_id)), None)


def list_by_agent(db: Database, agent: str) -> list[Plan]:
    return _select(db, "agent = ? ORDER BY seq", agent)


def save(db: Database, agent: str, plan: Plan) -> None:
    values = {**plan.fields(), "agent": agent, "steps": dump_json(to_json(plan.steps))}
    db.upsert("plans", {"id": values.pop("id")}, values)
