"""Reading files outside the folder, in clients whose permissions can open a whole folder but not one file."""

import shlex

from nafuda.base.text import one_line
from nafuda.clients.protocol import Job

_TAIL_LINES = 500


def tail_commands(job: Job) -> list[str]:
    """Return a command for each readable file, to be allowed exactly as it stands."""
    # A client would take * or ? in a rule for a wildcard, and the commands go in the prompt.
    paths = [path for path in job.readable if path == one_line(path) and not {*path} & {*"*?"}]
    return [f"tail -n {_TAIL_LINES} {shlex.quote(path)}" for path in paths]


def prompt_with_tail_commands(job: Job) -> str:
    """Return the job's prompt, and then how to read its files."""
    commands = "".join(f"\n- {command}" for command in tail_commands(job))
    return job.prompt + (commands and f"\nTo read a file outside your folder, run exactly:{commands}\n")
