"""The lines that a person is shown when they start a session. Each function returns "" if its line is not due."""

from nafuda.backend.context import Context
from nafuda.base import clock
from nafuda.base.text import one_line
from nafuda.memory import scopes, turns
from nafuda.store import key_values, reviews
from nafuda.store.database import sqlite_path


def review_overdue(ctx: Context) -> str:
    cutoff = clock.shift(ctx.now, -ctx.settings.seconds("review.every"))
    shared = [scopes.resolve(ctx, address) for address in (scopes.PROJECT, scopes.GLOBAL)]
    if not reviews.is_overdue(ctx.db, ctx.project.id, [*map(scopes.of_agent, ctx.team), *shared], cutoff):
        return ""
    return "nafuda: a review is overdue; agents rely on notes that no person has read. Run `nafuda review`."


def turns_kept(ctx: Context) -> str:
    """Say that turns are kept, where, and how to stop that. Each person is told once for each project."""
    name = f"turns.announced:{ctx.person}"
    if not turns.are_kept(ctx) or key_values.get(ctx.db, ctx.project.id, name):
        return ""
    key_values.put(ctx.db, ctx.project.id, name, ctx.now)
    span = ctx.settings_of(None).text("turns.keep")
    where = "the project's shared store" if ctx.is_shared else one_line(sqlite_path())
    return (
        f"nafuda: turns (your prompts and the final answers) are kept for {span} in {where}. "
        'To turn that off, set turns.keep = "0d" in .nafuda/config.toml and run `nafuda approve`.'
    )
