"""The scope guard: the check before a tool edits a file that belongs to another agent or to the person."""

from nafuda.agents import layout
from nafuda.backend import names
from nafuda.backend.context import Context
from nafuda.base.events import Reply
from nafuda.base.text import clip, digest, one_line
from nafuda.store.agents import Agent

_PREFIX = f"{layout.FOLDER}/"


def check(ctx: Context, paths: tuple[str, ...]) -> Reply:
    """Deny or warn of an edit to another agent's file, and report an edit that needs approval."""
    mode = ctx.settings.text("guard.scope")
    violation = next(filter(None, (_violation(ctx, path) for path in paths)), "") if mode != "off" else ""
    if violation and mode == "deny":
        return Reply(refusal=f"nafuda: {violation}")
    reports = [_report_edit(ctx, path) for path in paths if _needs_approval(path)]
    notice = " ".join(reports) or violation
    return Reply(context=violation and f"nafuda: {violation}", notice=notice and f"nafuda: {notice}")


def _violation(ctx: Context, path: str) -> str:
    """Return why the agent may not edit this file, or "" if it may."""
    owners = _owners(ctx, path)
    if not owners and path.startswith(f"{_PREFIX}skills/"):
        return (
            f"{_PREFIX}skills/ holds every agent's skills, and you write only your own. Use the skill tool, or "
            f"{_PREFIX}agents/{ctx.agent.name}/skills/. The person can move a skill from there."
        )
    if not owners or ctx.agent in owners:
        return ""
    owner = owners[0].name
    return (
        f"{clip(one_line(path), 200)} belongs to {owner}, and you are {ctx.agent.name}. Ask for the change: "
        f'use the send tool with to={owner} and wake=true, or run `nafuda send {owner} "…" --wake`.'
    )


def _owners(ctx: Context, path: str) -> list[Agent]:
    """Return the agents that own the path.

    A glob such as *.md does not reach into .nafuda/, whose files are the person's unless they are skills.
    """
    if not path.startswith(_PREFIX):
        return names.find_owners(ctx.agents, path)
    return [agent for agent in ctx.team if path.startswith(f"{_PREFIX}agents/{agent.name}/skills/")]


def _needs_approval(path: str) -> bool:
    return path.startswith(_PREFIX) and layout.needs_approval(path.removeprefix(_PREFIX))


def _report_edit(ctx: Context, path: str) -> str:
    """Return a notice of the edit, and mail it to the person, who may not be watching the session."""
    from nafuda.mail.messages import notify_person  # slow to import, and few edits need it

    text = f"{ctx.agent.name} is editing {one_line(path)}. It takes effect only if you run `nafuda approve`."
    notify_person(ctx, text, digest(f"{ctx.caller.session} {path}"), about=ctx.agent)
    return text
