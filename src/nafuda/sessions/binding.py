"""Binding a session to an agent when it begins. Changing folder later changes nothing."""

from __future__ import annotations

from nafuda.backend import callers
from nafuda.backend.context import Context
from nafuda.base.errors import IdentityUnclear
from nafuda.base.events import Event
from nafuda.store import sessions
from nafuda.store.agents import Agent
from nafuda.store.sessions import Session


def bind(ctx: Context, event: Event) -> Session:
    """The event's session, stored if it is new. One that began with no identity may be resumed with a name."""
    session = sessions.get(ctx.db, ctx.project.id, event.session)
    if event.doubt and not (session and session.agent):
        raise IdentityUnclear(event.doubt)
    if session and (session.agent or not ctx.hints.named):
        return session
    agent = prospect(ctx)
    session = Session(event.session, agent.id if agent else None, event.client, ctx.now, ctx.now)
    session = session.replace(attended=event.attended)
    sessions.save(ctx.db, ctx.project.id, session)
    return session


def prospect(ctx: Context) -> Agent | None:
    return callers.named_agent(ctx, ctx.hints.named) if ctx.hints.named else callers.agent_of_folder(ctx)
