"""Chains of wake-ups.

Whatever an agent sends while it has a run is one hop further along than the message that woke it, be it a
reply or a fresh message. The store knows that the agent is running, so nothing has to be passed on.
"""

from __future__ import annotations

from nafuda.backend.context import Context
from nafuda.base.authors import AGENT
from nafuda.base.text import clip
from nafuda.store import messages, runs
from nafuda.store.messages import Message


def place(ctx: Context) -> tuple[str | None, int]:
    """The cause and the hops of a message that the caller sends now."""
    if ctx.author.type == AGENT:
        for run in runs.live(ctx.db, ctx.project.id):
            if run.agent == ctx.agent.id:
                return run.cause, run.hops + 1
    return None, 0


def leading_to(ctx: Context, message_id: str | None) -> list[Message]:
    """The messages from the one that began the chain to this one."""
    chain = []
    while message_id and (message := messages.by_id(ctx.db, ctx.project.id, message_id)):
        chain.append(message)
        message_id = message.cause
    return chain[::-1]


def account(chain: list[Message]) -> str:
    """For the person, of a chain that was stopped at its last message."""
    last = chain[-1]
    route = " → ".join([chain[0].sender, *(message.to for message in chain)])
    steps = "\n".join(f"{m.id}  {m.sender} → {m.to}: {clip(m.subject, 80)}" for m in chain[-50:])
    return (
        f"A chain of wake-ups was stopped after {last.hops} hops (wake.hops): {clip(route, 1000)}\n\n{steps}\n\n"
        f'The last message is kept. To go on, run `nafuda send {last.to} "Go on" --wake`.'
    )
