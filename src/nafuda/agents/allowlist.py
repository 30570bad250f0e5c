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
    """Record that the person has approved these commands for the project."""
    for command in commands:
        path = os.path.join(private_folder(_FOLDER), digest(f"{project} {command}"))
        os.close(os.open(path, os.O_CREAT, 0o600))


def is_allowed(project: str, command: str) -> bool:
    return os.path.exists(os.path.join(home(), _FOLDER, digest(f"{project} {command}")))


def require(project: str, command: str) -> None:
    """Raise NotAllowed unless the command has been approved for the project."""
    if not is_allowed(project, command):
        raise NotAllowed(
            f"The command {command!r} has not been approved on this machine. Run `nafuda approve`."
        )


def shell_warning(command: str) -> str:
    """Return a warning if the command uses shell syntax, which will have no effect; otherwise ""."""
    unquoted = re.sub(r"""\\.|'[^']*'|"(?:[^"\\]|\\.)*\"""", "q", command)
    if not (syntax := re.search(r"&&|\|\||[|;]|(?<!\S)\d?[<>]+|\$\w+|^\w+=", unquoted)):
        return ""
    return f"The command runs with no shell, so {syntax[0]} in it is only text. For a shell, use sh -c '…'."
