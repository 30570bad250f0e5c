"""The hook's entry point. It imports next to nothing, since starting Python is most of a warm hook's time."""

import os
import time

from nafuda.hook import warm
from nafuda.hook.request import DEADLINE_SECONDS, Request


def serve(argv: list[str]) -> int:
    """Answer the payload on standard input and exit. The hooks that take long return, as does a wrong one."""
    request = Request(argv, os.getpid(), deadline=time.monotonic() + DEADLINE_SECONDS)
    if argv[-1].endswith(":wait"):
        from nafuda.hook import waiter

        return waiter.serve(request)
    if argv[-1].endswith(":finish"):
        from nafuda.hook import finish

        return finish.serve(request)
    if (output := warm.ask(request)) is not None:
        request.write_output(output)
        os._exit(0)  # shutting the interpreter down would take a tenth of the hook's time
    from nafuda.hook import cold  # slow: this is what the warm process has already imported

    return cold.serve(request)
