"""Telling machines apart, and folders. A host name will not do, since a laptop's changes with its network."""

import fcntl
import os
import sys

from nafuda.base.home import home, private_folder
from nafuda.base.text import digest, new_id

_FS_IOC_GETVERSION = 0x80087601
_MACHINE_ID_FILE = "/etc/machine-id"


def project_key_prefix() -> str:
    """Return what precedes this machine's project keys in a shared store.

    The same path on two machines may be two projects.
    """
    return f"@{machine_name()} "


def machine_name() -> str:
    """Return a lasting name for this account on this machine."""
    if saved := _read_first_word(os.path.join(home(), "machine")):
        return saved
    system_id = _read_first_word(_MACHINE_ID_FILE) or _keep("id", new_id("")) or ""  # macOS has none
    host = os.uname().nodename.partition(".")[0]
    name = "".join(f"{_user_name()}@{host}-{digest(system_id)[:6]}".split())
    return _keep("machine", name) or name


def first_host_name() -> str:
    """Return the host name as it was when this was first asked."""
    return _keep("host", os.uname().nodename) or os.uname().nodename


def host_id() -> str:
    """Return an id for the processes that share this one's pids. A copied or shared home does not carry it along."""
    try:
        return f"{_read_first_word('/proc/sys/kernel/random/boot_id')}-{os.stat('/proc/self/ns/pid').st_ino}"
    except OSError:
        return folder_id("/var/tmp")


def folder_id(path: str) -> str:
    """Return an id that a folder keeps when it is moved, and that a new one in its place lacks; "" if it is absent."""
    try:
        folder = os.open(path, os.O_RDONLY | os.O_DIRECTORY)
    except (OSError, ValueError):
        return ""
    status = os.fstat(folder)
    # An inode's number is soon used again, but with another generation or time of birth.
    birth = getattr(status, "st_birthtime", "")
    try:
        if sys.platform == "linux":
            birth = fcntl.ioctl(folder, _FS_IOC_GETVERSION, bytes(8)).hex()
    except OSError:
        pass  # this file system keeps no generations
    finally:
        os.close(folder)
    return f"{status.st_ino}.{birth}"


def _keep(name: str, word: str) -> str:
    """Save a word in the home unless one is there, and return the one that is; "" if the home cannot be written."""
    path = os.path.join(home(), name)
    if saved := _read_first_word(path):
        return saved
    try:
        with open(os.path.join(private_folder(), name), "a", encoding="utf-8") as file:
            file.write(f"{word}\n")  # appended, so that the first of several callers wins
    except OSError:
        return ""
    return _read_first_word(path)


def _user_name() -> str:
    import pwd  # a warm hook imports this module, and has no use for it

    try:
        return pwd.getpwuid(os.getuid()).pw_name
    except KeyError:  # as in a container that is run under a bare number
        return str(os.getuid())


def _read_first_word(path: str) -> str:
    try:
        with open(path, "rb") as file:
            return "".join(file.read(200).decode(errors="replace").lstrip("\ufeff").split()[:1])
    except OSError:
        return ""
