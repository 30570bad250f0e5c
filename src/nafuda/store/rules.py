"""Rules on a trigger, as their files were last approved, and how often each has fired."""

import json
from collections.abc import Iterable
from functools import lru_cache

from nafuda.base.record import Record
from nafuda.store.database import Database, Row, dump_json

TELL, ASK, DENY = ACTIONS = "tell", "ask", "deny"


class Rule(Record):
    """What an agent is told, and when."""

    name: str
    body: str
    action: str = TELL
    paths: tuple[str, ...] = ()
    commands: tuple[tuple[str, ...], ...] = ()  # each is a program and some of its arguments
    matching: str = ""
    before_finish: str = ""
    agent: str = ""  # its id; empty for a rule of the whole project

    @property
    def id(self) -> str:
        return f"{self.agent}/{self.name}"


def list_by_project(db: Database, project: str) -> list[Rule]:
    """Return the rules of the project and then those of its agents, each by name."""
    rows = db.rows("SELECT agent, name, definition FROM rules WHERE project = ?", project)
    return list(map(_from_row, sorted(rows)))


@lru_cache(maxsize=4096)  # every tool call loads the rules, which seldom change
def _from_row(row: Row) -> Rule:
    agent, name, definition = row
    rule = Rule(agent=agent, name=name, **json.loads(definition))
    return rule.replace(paths=tuple(rule.paths), commands=tuple(map(tuple, rule.commands)))


def replace_all(db: Database, project: str, rules: list[Rule]) -> None:
    """Make these the project's rules. One that keeps its name keeps its count."""
    stored = list_by_project(db, project)
    for removed in {rule.id for rule in stored} - {rule.id for rule in rules}:
        sql = "DELETE FROM rules WHERE project = ? AND agent = ? AND name = ?"
        db.execute(sql, project, *removed.split("/", 1))
    for rule in set(rules) - set(stored):
        fields = rule.fields()
        key = {"project": project, "agent": fields.pop("agent"), "name": fields.pop("name")}
        db.upsert("rules", key, {"definition": dump_json(fields)})


def count_firings(db: Database, project: str, ids: Iterable[str], now: str) -> None:
    sql = "UPDATE rules SET fired = fired + 1, fired_at = ? WHERE project = ? AND agent = ? AND name = ?"
    for rule_id in ids:
        agent, _, name = rule_id.partition("/")
        db.execute(sql, now, project, agent, name)


def list_firings(db: Database, project: str) -> dict[str, tuple[int, str | None]]:
    """Return how often each rule has fired and when it last did, by its id."""
    rows = db.rows("SELECT agent, name, fired, fired_at FROM rules WHERE project = ?", project)
    return {f"{agent}/{name}": (fired, fired_at) for agent, name, fired, fired_at in rows}
