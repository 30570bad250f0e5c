"""Telling the person, once, that something is holding mail up."""

from nafuda.backend.context import Context
from nafuda.base import clock, jsonlite
from nafuda.base.authors import NAFUDA, PERSON
from nafuda.base.text import digest
from nafuda.mail import messages
from nafuda.store import marks


def tell_once(ctx: Context, topic: str, text: str, *, gist: str = "", again_after: int | None = None) -> None:
    """Mail the person, unless they have been told of this topic with this gist (in the last so many seconds)."""
    told = jsonlite.loads(marks.get(ctx.db, ctx.project.id, f"told.{topic}") or "{}")
    told_at = told.get(digest(gist))
    if told_at and (again_after is None or clock.seconds_between(told_at, ctx.now) < again_after):
        return
    marks.put(ctx.db, ctx.project.id, f"told.{topic}", jsonlite.dumps({**told, digest(gist): ctx.now}))
    messages.send(ctx.acting(NAFUDA, None), messages.NewMessage(text, to=PERSON.name, kind="status"))


def settle(ctx: Context, topic: str) -> None:
    """The trouble is over, so its return will be news."""
    marks.clear(ctx.db, ctx.project.id, f"told.{topic}")
