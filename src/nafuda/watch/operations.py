"""The log watcher's operations. Files are read by the caller; what it found and how far it got are stored together."""

from nafuda.backend.context import Context
from nafuda.backend.operation import OPERATOR, operation
from nafuda.base.record import Record
from nafuda.store import watches as stored
from nafuda.store.watches import Incident, Progress
from nafuda.watch import incidents
from nafuda.watch.incidents import Sighting


class Watch(Record):
    path: str
    owner: str | None = None


class Orders(Record):
    watches: list[Watch]
    owned: list[str]  # the agents' globs
    version: int  # of the reader's progress


class Advance(Record):
    """What a reader has done since the version that it names."""

    progress: Progress  # with only the positions that have moved
    dropped: list[str]
    sightings: list[Sighting]
    since: str


@operation("watches.orders")
def orders(ctx: Context, reader: str) -> Orders:
    watches = [Watch(**entry) for entry in ctx.settings_of(None).items("watches")]
    owned = [glob for agent in ctx.team for glob in agent.owns]
    return Orders(watches, owned, stored.get_version(ctx.db, ctx.project.id, reader))


@operation("watches.progress", who=OPERATOR)
def progress(ctx: Context, reader: str) -> Progress:
    return stored.get_progress(ctx.db, ctx.project.id, reader)


@operation("watches.advance", writes=True, who=OPERATOR)
def advance(ctx: Context, reader: str, step: Advance) -> list[Incident] | None:
    """Gives the incidents that were reported, or None if another waker has stored these lines first."""
    before = stored.get_progress(ctx.db, ctx.project.id, reader, with_positions=False)
    if before.version != step.progress.version:
        return None
    stored.save_progress(
        ctx.db, ctx.project.id, reader, step.progress.replace(version=before.version + 1), step.dropped
    )
    if news := {log: why for log, why in step.progress.troubles.items() if before.troubles.get(log) != why}:
        incidents.report_troubles(ctx, news)
    return incidents.note(ctx, step.sightings, step.since)


@operation("watches.latest_incidents")
def latest_incidents(ctx: Context, limit: int) -> list[Incident]:
    """An agent sees its own."""
    found = stored.list_incidents(ctx.db, ctx.project.id, limit)
    return [each for each in found if ctx.author.is_person or each.recipient == ctx.author.name]


@operation("watches.review_runs", who=OPERATOR)
def review_runs(ctx: Context) -> None:
    incidents.report_flaky_runs(ctx)
