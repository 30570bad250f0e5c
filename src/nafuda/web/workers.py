"""Running a server in several processes. One that dies is replaced, and none outlives the parent."""

import gc
import logging
import multiprocessing
import os
import signal
import socket
import sys
import threading
import time
from collections.abc import Callable, Sequence
from multiprocessing.connection import wait
from multiprocessing.process import BaseProcess

_MAX_BY_DEFAULT = 4  # a project's writers take turns, so more add little
_RESTART_SECONDS = 0.5  # so that a worker that cannot start does not spin
_STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM)

Serve = Callable[[socket.socket], None]


def default_count() -> int:
    """Return one for each core. Only Linux spreads connections evenly over processes."""
    return min(len(os.sched_getaffinity(0)), _MAX_BY_DEFAULT) if sys.platform == "linux" else 1


def supervise(serve: Serve, listeners: Sequence[socket.socket], *, grace: float) -> None:
    """Serve each listener in a process of its own until a signal, and then give them `grace` seconds to end."""
    gc.freeze()  # or a worker's collections would copy every page that it shares
    workers: dict[int, BaseProcess] = {}
    usual = {number: signal.signal(number, signal.default_int_handler) for number in _STOP_SIGNALS}
    try:
        while True:
            _start_missing(workers, serve, listeners)
            wait([worker.sentinel for worker in workers.values()])
            time.sleep(_RESTART_SECONDS)
    finally:
        for number, handler in usual.items():
            signal.signal(number, handler)
        for listener in listeners:
            listener.close()
        _stop(list(workers.values()), time.monotonic() + grace)


def _start_missing(workers: dict[int, BaseProcess], serve: Serve, listeners: Sequence[socket.socket]) -> None:
    # A signal in the middle of a fork would be lost, or leave a worker that nobody stops.
    signal.pthread_sigmask(signal.SIG_BLOCK, _STOP_SIGNALS)
    try:
        for number, listener in enumerate(listeners):
            if worker := workers.get(number):
                if worker.is_alive():
                    continue
                logging.getLogger(__name__).warning(
                    "A worker ended with %s, and is replaced.", worker.exitcode
                )
            worker = multiprocessing.get_context("fork").Process(
                target=_work, args=(serve, listener, listeners)
            )
            worker.start()
            workers[number] = worker
    finally:
        signal.pthread_sigmask(signal.SIG_UNBLOCK, _STOP_SIGNALS)


def _stop(workers: list[BaseProcess], deadline: float) -> None:
    try:
        for worker in workers:
            worker.terminate()
        for worker in workers:
            worker.join(max(0, deadline - time.monotonic()))
    finally:  # also after a second Ctrl-C
        for worker in workers:
            worker.kill()
            worker.join()


def _work(serve: Serve, own: socket.socket, listeners: Sequence[socket.socket]) -> None:
    for other in set(listeners) - {own}:
        other.close()
    threading.Thread(target=_exit_with_parent, daemon=True).start()
    for number in _STOP_SIGNALS:
        signal.signal(number, signal.SIG_DFL)
    signal.pthread_sigmask(signal.SIG_UNBLOCK, _STOP_SIGNALS)
    serve(own)


def _exit_with_parent() -> None:
    parent = multiprocessing.parent_process()
    assert parent
    parent.join()
    os._exit(1)
