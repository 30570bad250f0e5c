"""Cron schedules, of audits and of standing tasks.

The store has the time at which each last ran. A job is due when its next slot after that has come, and running
it moves that time to now: so any number of missed slots make one run, and of two wakers one gets it.
"""

import os
from contextlib import suppress
from datetime import UTC, datetime, tzinfo
from functools import lru_cache

from nafuda.agents import layout
from nafuda.backend import names
from nafuda.backend.context import Context
from nafuda.base import clock
from nafuda.base.authors import SERVICE, Author
from nafuda.base.record import Record
from nafuda.base.text import digest
from nafuda.mail import messages as mail
from nafuda.store import key_values, messages
from nafuda.store.projects import last_approved_at
from nafuda.watch import audits
from nafuda.watch.audits import Audit

SCHEDULE = Author(SERVICE, "schedule")


class Task(Record):
    agent: str
    cron: str
    task: str
    name: str | None = None


class Job(Record):
    """An audit or a task."""

    key: str
    cron: str
    last: str  # when it last ran, or was first seen
    audit: Audit | None = None
    task: Task | None = None


def jobs(ctx: Context) -> list[Job]:
    found = [
        _job(ctx, audit.cron, f"audit {audit.name} {audit.command}").replace(audit=audit)
        for audit in audits.configured(ctx)
        if audit.cron
    ]
    for task in (Task(**entry) for entry in ctx.settings_of(None).items("schedules")):
        found.append(_job(ctx, task.cron, f"task {task.agent} {task.task}").replace(task=task))
    return found


def _job(ctx: Context, cron: str, what: str) -> Job:
    key = f"cron.{digest(f'{cron} {what}')}"
    if not (last := key_values.get(ctx.db, ctx.project.id, key)):
        last = last_approved_at(ctx.db, ctx.project.id, layout.CONFIG) or ctx.now
        key_values.put(ctx.db, ctx.project.id, key, last)
    return Job(key, cron, last)


def take(ctx: Context, job: Job) -> bool:
    """Claim a job that is due, and send it if it is a task. False if another waker has, or it has changed."""
    if job not in jobs(ctx):
        return False
    key_values.put(ctx.db, ctx.project.id, job.key, ctx.now)
    if job.task:
        _send(ctx, job.key, job.task)
    return True


def give_back(ctx: Context, job: Job) -> None:
    """It was cut short, and is due again."""
    if any(each.key == job.key for each in jobs(ctx)):
        key_values.put(ctx.db, ctx.project.id, job.key, job.last)


def _send(ctx: Context, key: str, task: Task) -> None:
    """Copies do not pile up for an agent that is paused or out of budget."""
    settings = ctx.settings_of(names.find(ctx.agents, task.agent))
    waiting = messages.list_waking(
        ctx.db, ctx.project.id, task.agent, hops=1, tries=settings.number("wake.tries"), limit=2**30
    )
    if key_values.get(ctx.db, ctx.project.id, f"{key}.sent") not in {message.id for message in waiting}:
        sent = mail.send(
            ctx.acting(SCHEDULE, None), mail.NewMessage(task.task, task.agent, task.name, wake=True)
        )
        key_values.put(ctx.db, ctx.project.id, f"{key}.sent", sent.messages[0].id)


@lru_cache(maxsize=256)
def next_slot(cron: str, after: str) -> str | None:
    """By this machine's time zone. None if there is never another."""
    from cronsim import CronSim

    slot = next(CronSim(cron, datetime.fromisoformat(after).astimezone(_local_zone())), None)
    return clock.stamp(slot) if slot else None


def _local_zone() -> tzinfo:
    """With its rules for summer time, where they can be had."""
    from zoneinfo import ZoneInfo

    with suppress(OSError, ValueError, KeyError):
        if name := os.environ.get("TZ"):
            return ZoneInfo(name.removeprefix(":"))
        with open("/etc/localtime", "rb") as file:
            return ZoneInfo.from_file(file)
    return datetime.now().astimezone().tzinfo or UTC
