"""A name for this account on this machine, which tells its paths from the same paths elsewhere."""

import os
import pwd
from contextlib import suppress

from nafuda.base.files import write_atomically
from nafuda.base.home import home, private_folder
from nafuda.base.text import digest


def project_key_prefix() -> str:
    """Return what precedes this machine's project keys in a shared store.

    The same path on two machines may be two projects.
    """
    return f"@{machine_name()} "


def machine_name() -> str:
    """Return the name. It is saved on first use, since a laptop's host name changes with its network."""
    path = os.path.join(home(), "machine")
    if saved := _read_first_word(path):
        return saved
    host = os.uname().nodename.partition(".")[0]
    name = "".join(f"{_user_name()}@{host}-{digest(_read_first_word('/etc/machine-id'))[:6]}".split())
    with suppress(OSError):  # a home that cannot be written gets the same name again
        private_folder()
        write_atomically(path, f"{name}\n")
    return name


def _user_name() -> str:
    try:
        return pwd.getpwuid(os.getuid()).pw_name
    except KeyError:  # as in a container that is run under a bare number
        return str(os.getuid())


def _read_first_word(path: str) -> str:
    try:
        with open(path, encoding="utf-8-sig", errors="replace") as file:
            return "".join(file.read(200).split()[:1])
    except OSError:
        return ""
