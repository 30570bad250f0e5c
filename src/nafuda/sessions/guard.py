"""The scope guard: what is said before a tool edits a file that is not this agent's to edit."""

from __future__ import annotations

from nafuda.agents import layout
from nafuda.backend import names
from nafuda.backend.context import Context
from nafuda.base.events import Reply
from nafuda.base.text import clip, one_line
from nafuda.store.agents import Agent

_PREFIX = f"{layout.FOLDER}/"


def check(ctx: Context, paths: tuple[str, ...]) -> Reply:
    mode = ctx.settings.text("guard.scope")
    trespass = next(filter(None, (_trespass(ctx, path) for path in paths)), "") if mode != "off" else ""
    if trespass and mode == "deny":
        return Reply(refusal=f"nafuda: {trespass}")
    flags = [_flag(ctx, path) for path in paths if _needs_approval(path)]
    notice = " ".join(flags) or trespass
    return Reply(context=trespass and f"nafuda: {trespass}", notice=notice and f"nafuda: {notice}")


def _trespass(ctx: Context, path: str) -> str:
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
    """A glob such as *.md does not reach into .nafuda/, whose files are the person's unless they are skills."""
    if not path.startswith(_PREFIX):
        return names.find_owners(ctx.agents, path)
    return [agent for agent in ctx.team if path.startswith(f"{_PREFIX}agents/{agent.name}/skills/")]


def _needs_approval(path: str) -> bool:
    return path.startswith(_PREFIX) and layout.needs_approval(path.removeprefix(_PREFIX))


def _flag(ctx: Context, path: str) -> str:
    """Tell the person by mail too, since nobody may be watching the session."""
    from nafuda.base.authors import NAFUDA, PERSON
    from nafuda.base.text import digest
    from nafuda.mail import messages

    text = f"{ctx.agent.name} is editing {one_line(path)}. It takes effect only if you run `nafuda approve`."
    once = digest(f"{ctx.caller.session} {path}")
    messages.send(
        ctx.acting(NAFUDA, None), messages.NewMessage(text, to=PERSON.name, kind="status", once=once)
    )
    return text
