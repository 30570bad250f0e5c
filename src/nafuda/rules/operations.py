"""Operations that read the approved rules."""

import shlex

from nafuda.agents import layout
from nafuda.backend.context import Context
from nafuda.backend.operation import ANYONE, operation
from nafuda.base.authors import AGENT
from nafuda.base.record import Record
from nafuda.store import rules
from nafuda.store.rules import Rule


class RuleReport(Record):
    """A rule as a person is shown it."""

    name: str
    action: str
    agent: str | None  # None for a rule of the whole project
    path: str
    paths: tuple[str, ...]
    commands: tuple[str, ...]
    matching: str | None
    before_finish: str | None
    body: str
    fired: int
    fired_at: str | None

    @property
    def trigger(self) -> str:
        """When it fires, in a few words."""
        keys = {name: getattr(self, name) for name in ("paths", "commands", "matching", "before_finish")}
        given = ((name, value) for name, value in keys.items() if value)
        return "; ".join(f"{name}: {it if isinstance(it, str) else ', '.join(it)}" for name, it in given)


@operation("rules.all", who=ANYONE)
def list_all(ctx: Context) -> list[Rule]:
    """Return every agent's rules, for a hook to match a call against."""
    return rules.list_by_project(ctx.db, ctx.project.id)


@operation("rules.own")
def list_own(ctx: Context) -> list[Rule]:
    """Return the rules that hold for the agent that the caller is, has chosen, or is in the folder of."""
    return list_for_agent(ctx, ctx.caller.agent.id if ctx.caller.agent else None)


@operation("rules.report")
def report(ctx: Context) -> list[RuleReport]:
    """Return the rules with their counts: one agent's if the caller is that one or has chosen it, or else all."""
    is_one_agent = ctx.hints.chosen or ctx.author.type == AGENT
    found = (
        list_for_agent(ctx, ctx.agent.id) if is_one_agent else rules.list_by_project(ctx.db, ctx.project.id)
    )
    names, firings = {each.id: each.name for each in ctx.agents}, rules.list_firings(ctx.db, ctx.project.id)
    return [
        RuleReport(
            rule.name,
            rule.action,
            names.get(rule.agent),
            layout.display_path(layout.rule_path(rule.name, names.get(rule.agent))),
            rule.paths,
            tuple(map(shlex.join, rule.commands)),
            rule.matching or None,
            rule.before_finish or None,
            rule.body,
            *firings[rule.id],
        )
        for rule in found
    ]


def list_for_agent(ctx: Context, agent_id: str | None) -> list[Rule]:
    """Return the project's rules, and those of the agent."""
    return [rule for rule in rules.list_by_project(ctx.db, ctx.project.id) if rule.agent in ("", agent_id)]
