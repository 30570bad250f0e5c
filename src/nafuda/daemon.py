"""The loop of `nafuda up`: tick each service, then sleep until one is due or something happens."""

import os
import select
import signal
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress

from nafuda.backend.base import Backend
from nafuda.base.environment import server_url
from nafuda.base.errors import StoreError
from nafuda.landing.service import LandService
from nafuda.mail import wakeups
from nafuda.runs.service import DaemonContext, Service
from nafuda.runs.waker import (
    BranchService,
    HeartbeatService,
    NotifyService,
    ProjectGone,
    ProjectService,
    WakeService,
)
from nafuda.store.opening import database_url
from nafuda.watch.services import FlakyRunService, LogService, ScheduleService

_RETRY_SECONDS = 3.0  # before a service that failed is ticked again


def _make_wake_service(context: DaemonContext) -> Service:
    if database_url() and not server_url():
        from nafuda.runs.worker import QueuedWakeService  # needs the postgres extra

        return QueuedWakeService(context)
    return WakeService(context)


# Those that send mail come first, so that the same round acts on what they sent.
SERVICES: list[Callable[[DaemonContext], Service]] = [
    HeartbeatService,
    ProjectService,
    LogService,
    FlakyRunService,
    ScheduleService,
    _make_wake_service,
    LandService,
    BranchService,
    NotifyService,
]


def run(backend: Backend, *, until_idle: bool, say: Callable[[str], None]) -> Counter[str]:
    """Run the services until a signal comes or, with `until_idle`, none is busy. Count the runs by outcome."""
    context = DaemonContext(backend, until_idle=until_idle, say=say)
    with closing(context), _stop_on_signals(context), ExitStack() as stack:
        services = [stack.enter_context(closing(make(context))) for make in SERVICES]
        stack.callback(context.stopping.set)
        mail_signal = wakeups.listen(context.project)
        stack.callback(os.close, mail_signal)
        if not until_idle:
            context.say(f"Waiting for work in {context.root}. Ctrl-C stops.")
        _loop(context, services, [mail_signal, context.tick_requests])
    return context.outcomes


def _loop(context: DaemonContext, services: list[Service], pipes: list[int]) -> None:
    due_at = dict.fromkeys(services, 0.0)
    failed: set[Service] = set()  # these wait out their delay, whatever happens
    signalled = False
    while not context.stopping.is_set():
        busy = False
        for service in services:
            is_due = due_at[service] <= time.monotonic() or (signalled and service not in failed)
            if not (is_due or context.until_idle):
                continue
            try:
                result = service.tick()
            except Exception as error:
                if _is_fatal(error, context, services):
                    raise
                busy = True
                context.report_error(error)
                failed.add(service)
                due_at[service] = time.monotonic() + _RETRY_SECONDS
            else:
                failed.discard(service)
                due_at[service] = time.monotonic() + result.delay
                busy |= result.busy
        if context.until_idle and not busy:
            return
        signalled = _sleep(pipes, min(due_at.values()) - time.monotonic())


def _is_fatal(error: Exception, context: DaemonContext, services: list[Service]) -> bool:
    """Whether an error ends the daemon. One that is meant to stay up outlives all but the loss of its project."""
    if isinstance(error, StoreError) and any(
        not work.done() for s in services for work in s.running.values()
    ):
        return False  # no run is stopped because the store is busy
    return context.until_idle or isinstance(error, ProjectGone)


def _sleep(pipes: list[int], seconds: float) -> bool:
    """Sleep until the time is up or a pipe is written to. Drain the pipes, and return whether one was."""
    readable, _, _ = select.select(pipes, [], [], max(seconds, 0))
    for pipe in readable:
        with suppress(BlockingIOError):  # another waker drained it first
            os.read(pipe, 65536)
    return bool(readable)


@contextmanager
def _stop_on_signals(context: DaemonContext) -> Iterator[None]:
    numbers = [signal.SIGINT, signal.SIGTERM]
    if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # nohup ignores it
        numbers.append(signal.SIGHUP)
    with ExitStack() as stack:
        if threading.current_thread() is threading.main_thread():  # no other may set handlers
            for number in numbers:
                previous = signal.signal(number, lambda *_: context.stop())
                stack.callback(signal.signal, number, previous)
        yield
