"""The check before a tool call: whether it edits another agent's or the person's file, or a rule stops it."""

from nafuda.agents import layout
from nafuda.backend import names
from nafuda.backend.context import Context
from nafuda.base.events import Event, Reply
from nafuda.base.record import Record
from nafuda.base.text import clip, digest, one_line
from nafuda.rules import replies
from nafuda.rules.operations import list_for_agent
from nafuda.store.agents import Agent
from nafuda.store.rules import TELL, Rule

_PREFIX = f"{layout.FOLDER}/"


class Scope(Record):
    """All that the guard goes by. A hook keeps a copy for when the store cannot be read."""

    mode: str
    agent: Agent
    team: list[Agent]
    rules: tuple[Rule, ...] = ()  # those that can stop a call


def scope_of(ctx: Context) -> Scope:
    team = {
        each.id: each.replace(role="", purpose="", command=None, passport="", rules="") for each in ctx.team
    }
    rules = tuple(rule for rule in list_for_agent(ctx, ctx.agent.id) if rule.action != TELL)
    return Scope(ctx.settings.text("guard.scope"), team[ctx.agent.id], list(team.values()), rules)


def check(scope: Scope, event: Event) -> Reply:
    """Return the answer to a call. A refusal wins over a question, and two questions are asked as one."""
    by_owner, by_rule = _check_edits(scope, event), replies.verdict(scope.rules, event)
    if by_owner.refusal or by_rule.refusal:
        return by_rule if by_rule.refusal else by_owner
    return by_owner.replace(question=f"{by_owner.question}\n{by_rule.question}".strip(), rule=by_rule.rule)


def _check_edits(scope: Scope, event: Event) -> Reply:
    """Deny, ask about or warn of an edit to another agent's file, and give notice of one that needs approval."""
    mode = scope.mode
    violations = (_violation(scope, path) for path in event.edits if mode != "off")
    warning, question = next(filter(None, violations), ("", ""))
    asks = mode == "ask" and event.attended and event.can_ask
    if warning and mode != "warn" and not asks:
        return Reply(refusal=warning)
    reports = " ".join(_describe_edit(scope.agent, path) for path in event.edits if _needs_approval(path))
    notice = reports and f"nafuda: {reports}"
    return Reply(notice=notice, question=question) if asks else Reply(warning, notice or warning)


def _violation(scope: Scope, path: str) -> tuple[str, str] | None:
    """If the agent may not edit this file, return what to tell it, and what to ask the person."""
    owners, me, shown = _owners(scope, path), scope.agent.name, clip(one_line(path), 200)
    if not owners and path.lower().startswith(f"{_PREFIX}skills/"):
        return (
            f"nafuda: {_PREFIX}skills/ holds every agent's skills, and you write only your own. Use the skill tool, "
            f"or {_PREFIX}agents/{me}/skills/. The person can move a skill from there.",
            f"nafuda: {shown} is a skill of every agent. May {me} edit it?",
        )
    if not owners or scope.agent in owners:
        return None
    owner = owners[0].name
    return (
        f"nafuda: {shown} belongs to {owner}, and you are {me}. Ask for the change: "
        f'use the send tool with to={owner} and wake=true, or run `nafuda send {owner} "…" --wake`.',
        f"nafuda: {shown} belongs to {owner}. May {me} edit it?",
    )


def _owners(scope: Scope, path: str) -> list[Agent]:
    """Return the agents that own the path, in any letter case, since a Mac's disk ignores case.

    A glob such as *.md does not reach into .nafuda/, whose files are the person's unless they are skills.
    """
    if not path.lower().startswith(_PREFIX):
        return names.find_owners(scope.team, path, any_case=True)
    return [agent for agent in scope.team if path.lower().startswith(f"{_PREFIX}agents/{agent.name}/skills/")]


def _needs_approval(path: str) -> bool:
    return path.lower().startswith(_PREFIX) and layout.needs_approval(path[len(_PREFIX) :])


def report_edits(ctx: Context, paths: tuple[str, ...]) -> None:
    """Mail each edit that needs approval to the person, who may not be watching the session."""
    for path in filter(_needs_approval, paths):
        from nafuda.mail.messages import notify_person  # slow to import, and few edits need it

        text = _describe_edit(ctx.agent, path)
        notify_person(ctx, text, digest(f"{ctx.caller.session} {path}"), about=ctx.agent)


def _describe_edit(agent: Agent, path: str) -> str:
    return f"{agent.name} is editing {one_line(path)}. It takes effect only if you run `nafuda approve`."
