"""One run that has been claimed, up to its recorded end. Nothing here depends on the loop."""

import math
from functools import partial

from nafuda.base import log
from nafuda.base.environment import server_url
from nafuda.base.errors import Error, StoreError
from nafuda.base.text import count
from nafuda.mail import wake_signal
from nafuda.runs import processes, programs, supervisor, wakes, worktrees
from nafuda.runs.lifecycle import Ending
from nafuda.runs.locks import Seat
from nafuda.runs.processes import Finished, Lease
from nafuda.runs.service import Shift
from nafuda.runs.wakes import Assignment, Sleeper
from nafuda.store.opening import database_url
from nafuda.store.runs import FAILED, STOPPED, SUCCEEDED, TIMED_OUT, Run


def clear_up(shift: Shift, sleeper: Sleeper, seat: Seat) -> None:
    """After a waker that died: make sure that its run has ended, and record it as lost. Leaves the seat."""
    with seat:
        seat.end_leftovers()
        if run := wakes.give_up(shift.backend, sleeper.id, wake_signal.machine_id()):
            _reported(shift, sleeper, run)


def carry_out(shift: Shift, sleeper: Sleeper, seat: Seat, assignment: Assignment) -> Run:
    """Leaves the seat."""
    with seat:
        shift.say(f"{sleeper.name} is woken ({assignment.run}).")
        try:
            ending = _execute(shift, sleeper, seat, assignment)
        except (Error, OSError) as error:
            ending = Ending(STOPPED if shift.stopping.is_set() else FAILED, str(error))
        return _reported(shift, sleeper, _record(shift, assignment.run, ending.fit_to_keep()))


def store_is_shared() -> bool:
    """Whether wakers on other machines may be using the same store."""
    return bool(database_url() or server_url())


def _execute(shift: Shift, sleeper: Sleeper, seat: Seat, assignment: Assignment) -> Ending:
    pulse = seat.new_pulse()
    with worktrees.of(sleeper, shift.root) as workplace:
        if workplace.is_foreign:  # any write makes the folder a place of the project
            wakes.beat(
                shift.backend.with_project(workplace.folder, shift.project),
                wake_signal.machine_id(),
                assignment.run,
            )
        assignment = assignment.replace(mail=assignment.mail + workplace.remark)
        launch = programs.launch(sleeper, assignment, workplace.folder)
        lease = _lease(shift, assignment.run)
        # Making a worktree can take longer than a lease lasts.
        if shift.stopping.is_set() or (store_is_shared() and not lease.renew()):
            return Ending(STOPPED, "It was stopped before it began.")
        finished = processes.run(
            launch.command,
            cwd=workplace.folder,
            env=launch.env,
            stdin=launch.stdin,
            limit=sleeper.run_limit,
            stopping=shift.stopping,
            pulse=pulse,
            lease=lease,
        )
        ending = _ending(shift, sleeper, finished)
        diff = workplace.changes(assignment.run)
        return ending.replace(output=workplace.remark + ending.output, diff=diff, branch=workplace.branch)


def _ending(shift: Shift, sleeper: Sleeper, finished: Finished) -> Ending:
    ending = programs.ending(sleeper, finished)
    if finished.how == supervisor.TIMED_OUT:
        summary = f"It was ended at its limit of {count(sleeper.run_limit, 'second')} (wake.run_limit)."
        return ending.replace(outcome=TIMED_OUT, summary=summary)
    # A service manager signals the program together with the waker, which would look like a failure.
    if finished.how == supervisor.STOPPED or (shift.stopping.is_set() and ending.outcome != SUCCEEDED):
        return ending.replace(outcome=STOPPED, summary="Its waker stopped, or lost touch with the store.")
    return ending


def _lease(shift: Shift, run_id: str) -> Lease:
    """Cut off from a shared store, a run must end before a waker elsewhere gives it up and starts another."""
    renew = partial(_renew, shift, run_id)
    margin = wake_signal.HEARTBEAT_SECONDS + 2 * supervisor.GRACE
    return Lease(
        renew,
        wake_signal.HEARTBEAT_SECONDS,
        wake_signal.LEASE_SECONDS - margin if store_is_shared() else math.inf,
    )


def _renew(shift: Shift, run_id: str) -> bool | None:
    try:
        return wakes.beat(shift.backend, wake_signal.machine_id(), run_id)
    except Error:
        return None


def _record(shift: Shift, run_id: str, ending: Ending) -> Run:
    """A run whose end went unrecorded would be run again, so this waits for the store."""
    while True:
        try:
            return wakes.finish(shift.backend, run_id, ending)
        except StoreError as error:
            shift.report(error)
            if shift.until_idle or shift.stopping.wait(1):
                raise


def _reported(shift: Shift, sleeper: Sleeper, run: Run) -> Run:
    shift.outcomes[run.outcome] += 1
    news = f"{sleeper.name}: {run.outcome.replace('_', ' ')} ({run.id}). {run.summary}".strip()
    shift.say(news + f" Its work is on the branch {run.branch}." * bool(run.diff and run.branch))
    if run.outcome not in (SUCCEEDED, STOPPED):
        log.warn(shift.root, f"Run of {news}", "info")  # the person is mailed if the tries run out
    return run
