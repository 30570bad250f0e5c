"""One run of a hook: its arguments, its input and its deadline."""

import os
import select
import time

MAX_PAYLOAD_BYTES = 16 * 2**20
DEADLINE_SECONDS = 3.5  # with the start of Python on a busy machine, still within the clients' five
_STDIN, _STDOUT = 0, 1
_PAUSE_SECONDS = 0.05  # a silence after which input that ends in a brace may be complete


class Request:
    """`deadline` is by `time.monotonic`. This is a plain class, because a Record would import `typing`."""

    def __init__(self, argv: list[str], pid: int, deadline: float) -> None:
        self.argv, self.pid, self.deadline = argv, pid, deadline
        self.payload = bytearray()
        self.input_ended = False
        self.id = ""  # set once a warm process has been given the payload
        self.queue: tuple[str, int] | None = None  # the key and the pipe of hooks that wait for this one

    def seconds_left(self) -> float:
        return max(self.deadline - time.monotonic(), 0)

    def is_abandoned(self) -> bool:
        """Return whether it is too late to answer."""
        return not self.seconds_left()

    def read_input(self) -> None:
        """Read standard input until it ends, passes the limit, or pauses after a brace, or until the deadline."""
        while not self.input_ended:
            may_be_complete = self.payload[-64:].rstrip().endswith(b"}")
            try:
                timeout = _PAUSE_SECONDS if may_be_complete else self.seconds_left()
                if not select.select([_STDIN], [], [], timeout)[0]:
                    return
                chunk = os.read(_STDIN, 2**20)
            except OSError:
                chunk = b""  # there is no standard input
            self.payload += chunk
            self.input_ended = not chunk or len(self.payload) > MAX_PAYLOAD_BYTES

    def write_output(self, output: bytes) -> None:
        try:
            with open(_STDOUT, "wb", closefd=False) as stdout:
                stdout.write(output)
        except OSError:
            return  # the client has gone
