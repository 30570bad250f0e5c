"""The commands that a person has approved on this machine.

They are recorded beside the store and not in it, since a store may be shared or restored from elsewhere.
"""

import os
import re

from nafuda.base.errors import NotAllowed
from nafuda.base.home import home, private_folder
from nafuda.base.text import digest

_FOLDER = "approved-commands"


def allow(project: str, commands: list[str]) -> None:
    for command in commands:
        path = os.path.join(private_folder(_FOLDER), digest(f"{project} {command}"))
        os.close(os.open(path, os.O_CREAT, 0o600))


def is_allowed(project: str, command: str) -> bool:
    return os.path.exists(os.path.join(home(), _FOLDER, digest(f"{project} {command}")))


def caveat(command: str) -> str:
    """For a person who approves a command that was written for a shell; or nothing."""
    unquoted = re.sub(r"""\\.|'[^']*'|"(?:[^"\\]|\\.)*\"""", "q", command)
    if not (sign := re.search(r"&&|\|\||[|;]|(?<!\S)\d?[<>]+|\$\w+|^\w+=", unquoted)):
        return ""
    return f"The command runs with no shell, so {sign[0]} in it is only text. For a shell, use sh -c '…'."


def require(project: str, command: str) -> None:
    if not is_allowed(project, command):
        raise NotAllowed(
            f"The command {command!r} has not been approved on this machine. Run `nafuda approve`."
        )
