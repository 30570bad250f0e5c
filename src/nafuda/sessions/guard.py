"""The scope guard: the check before a tool edits a file that belongs to another agent or to the person."""

from nafuda.agents import layout
from nafuda.backend import names
from nafuda.backend.context import Context
from nafuda.base.events import Event, Reply
from nafuda.base.text import clip, digest, one_line
from nafuda.store.agents import Agent

_PREFIX = f"{layout.FOLDER}/"


def check(ctx: Context, event: Event) -> Reply:
    """Deny, ask about or warn of an edit to another agent's file, and report an edit that needs approval."""
    mode = ctx.settings.text("guard.scope")
    violations = (_violation(ctx, path) for path in event.edits if mode != "off")
    warning, question = next(filter(None, violations), ("", ""))
    asks = mode == "ask" and event.attended and event.can_ask
    if warning and mode != "warn" and not asks:
        return Reply(refusal=warning)
    reports = " ".join(_report_edit(ctx, path) for path in event.edits if _needs_approval(path))
    notice = reports and f"nafuda: {reports}"
    return Reply(notice=notice, question=question) if asks else Reply(warning, notice or warning)


def _violation(ctx: Context, path: str) -> tuple[str, str] | None:
    """If the agent may not edit this file, return what to tell it, and what to ask the person."""
    owners, me, shown = _owners(ctx, path), ctx.agent.name, clip(one_line(path), 200)
    if not owners and path.lower().startswith(f"{_PREFIX}skills/"):
        return (
            f"nafuda: {_PREFIX}skills/ holds every agent's skills, and you write only your own. Use the skill tool, "
            f"or {_PREFIX}agents/{me}/skills/. The person can move a skill from there.",
            f"nafuda: {shown} is a skill of every agent. May {me} edit it?",
        )
    if not owners or ctx.agent in owners:
        return None
    owner = owners[0].name
    return (
        f"nafuda: {shown} belongs to {owner}, and you are {me}. Ask for the change: "
        f'use the send tool with to={owner} and wake=true, or run `nafuda send {owner} "…" --wake`.',
        f"nafuda: {shown} belongs to {owner}. May {me} edit it?",
    )


def _owners(ctx: Context, path: str) -> list[Agent]:
    """Return the agents that own the path, in any letter case, since a Mac's disk ignores case.

    A glob such as *.md does not reach into .nafuda/, whose files are the person's unless they are skills.
    """
    if not path.lower().startswith(_PREFIX):
        return names.find_owners(ctx.agents, path, any_case=True)
    return [agent for agent in ctx.team if path.lower().startswith(f"{_PREFIX}agents/{agent.name}/skills/")]


def _needs_approval(path: str) -> bool:
    return path.lower().startswith(_PREFIX) and layout.needs_approval(path[len(_PREFIX) :])


def _report_edit(ctx: Context, path: str) -> str:
    """Return a notice of the edit, and mail it to the person, who may not be watching the session."""
    from nafuda.mail.messages import notify_person  # slow to import, and few edits need it

    text = f"{ctx.agent.name} is editing {one_line(path)}. It takes effect only if you run `nafuda approve`."
    notify_person(ctx, text, digest(f"{ctx.caller.session} {path}"), about=ctx.agent)
    return text
