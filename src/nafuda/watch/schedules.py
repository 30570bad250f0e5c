"""Cron schedules, of audits and of recurring tasks.

The store has the time at which each job last ran. A job is due when its next slot after that has come, and claiming
it moves that time to now. So any number of missed slots make one run, and of two wakers only one gets it.
"""

import os
from contextlib import suppress
from datetime import UTC, datetime, tzinfo
from functools import lru_cache
from zoneinfo import ZoneInfo

from cronsim import CronSim

from nafuda.agents import layout
from nafuda.backend import names
from nafuda.backend.context import Context
from nafuda.base import clock
from nafuda.base.authors import SERVICE, Author
from nafuda.base.record import Record
from nafuda.base.text import digest
from nafuda.mail.messages import NewMessage, send
from nafuda.store import key_values, messages
from nafuda.store.projects import last_approved_at
from nafuda.tasks.budgets import UNLIMITED
from nafuda.watch.audits import Audit, list_audits

SCHEDULE = Author(SERVICE, "schedule")


class ScheduledTask(Record):
    """A `[[schedules]]` entry of config.toml."""

    agent: str
    cron: str
    task: str
    name: str | None = None


class ScheduledJob(Record):
    """An audit or a task, with the state of its schedule."""

    key: str
    cron: str
    last: str  # when it last ran, or was first seen
    audit: Audit | None = None
    task: ScheduledTask | None = None


def list_jobs(ctx: Context) -> list[ScheduledJob]:
    """Return the audits that have a schedule, and then the tasks."""
    jobs = []
    for audit in list_audits(ctx):
        if audit.cron:
            job = _load_job(ctx, audit.cron, f"audit {audit.name} {audit.command}")
            jobs.append(job.replace(audit=audit))
    for entry in ctx.settings_of(None).items("schedules"):
        task = ScheduledTask(**entry)
        jobs.append(_load_job(ctx, task.cron, f"task {task.agent} {task.task}").replace(task=task))
    return jobs


def _load_job(ctx: Context, cron: str, description: str) -> ScheduledJob:
    """Return a job's state. A new job counts from when config.toml was approved."""
    key = f"cron.{digest(f'{cron} {description}')}"
    last = key_values.get(ctx.db, ctx.project.id, key)
    if not last or last > clock.horizon(ctx.now):
        last = min(last or last_approved_at(ctx.db, ctx.project.id, layout.CONFIG) or ctx.now, ctx.now)
        key_values.put(ctx.db, ctx.project.id, key, last)
    return ScheduledJob(key, cron, last)


def claim(ctx: Context, job: ScheduledJob) -> bool:
    """Claim a job that is due, and send it if it is a task. Fails if another waker was first, or it has changed."""
    if job not in list_jobs(ctx):
        return False
    key_values.put(ctx.db, ctx.project.id, job.key, ctx.now)
    if job.task:
        _send_task(ctx, job.key, job.task)
    return True


def release(ctx: Context, job: ScheduledJob) -> None:
    """Undo a claim, so that the job is due again."""
    if any(current.key == job.key for current in list_jobs(ctx)):
        key_values.put(ctx.db, ctx.project.id, job.key, job.last)


def _send_task(ctx: Context, key: str, task: ScheduledTask) -> None:
    """Mail a task, unless its last copy is still waiting, as it is for an agent that is paused or out of budget."""
    tries = ctx.settings_of(names.find(ctx.agents, task.agent)).number("wake.tries")
    waiting = messages.list_waking(ctx.db, ctx.project.id, task.agent, hops=1, tries=tries, limit=UNLIMITED)
    last_sent = key_values.get(ctx.db, ctx.project.id, f"{key}.sent")
    if not any(message.id == last_sent for message in waiting):
        sent = send(ctx.with_caller(SCHEDULE, None), NewMessage(task.task, task.agent, task.name, wake=True))
        key_values.put(ctx.db, ctx.project.id, f"{key}.sent", sent.messages[0].id)


@lru_cache(maxsize=256)
def next_slot(cron: str, after: str) -> str | None:
    """Return a schedule's next time after `after`, in this machine's time zone. None if there is never another."""
    slot = next(CronSim(cron, datetime.fromisoformat(after).astimezone(_local_zone())), None)
    return clock.stamp(slot) if slot else None


def _local_zone() -> tzinfo:
    """Return the local time zone with its daylight-saving rules, or failing that its present offset."""
    with suppress(OSError, ValueError, KeyError):
        if name := os.environ.get("TZ"):
            return ZoneInfo(name.removeprefix(":"))
        with open("/etc/localtime", "rb") as file:
            return ZoneInfo.from_file(file)
    return datetime.now().astimezone().tzinfo or UTC
