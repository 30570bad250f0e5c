"""The shell commands of a job: the script inside `sh -c`, and those that read a file outside the folder.

Gemini CLI and opencode can open a whole folder to a job but not one file, so there a command reads the file.
"""

import shlex
from contextlib import suppress

from nafuda.base.text import one_line
from nafuda.clients.protocol import Job

_TAIL_LINES = 500


def unwrap_shell(command: str) -> str:
    """Return the script in `sh -c SCRIPT`, or any other command as it is."""
    with suppress(ValueError):
        program, option, script = shlex.split(command)
        if program.rpartition("/")[2] in ("sh", "bash", "zsh") and option in ("-c", "-lc"):
            return script
    return command


def tail_commands(job: Job) -> list[str]:
    """Return a command for each readable file, to be allowed exactly as it stands."""
    # A client would take * or ? in a rule for a wildcard, and the commands go in the prompt.
    paths = [path for path in job.readable if path == one_line(path) and not {*path} & {*"*?"}]
    return [f"tail -n {_TAIL_LINES} {shlex.quote(path)}" for path in paths]


def prompt_with_tail_commands(job: Job) -> str:
    """Return the job's prompt, and then how to read its files."""
    commands = "".join(f"\n- {command}" for command in tail_commands(job))
    return job.prompt + (commands and f"\nTo read a file outside your folder, run exactly:{commands}\n")
