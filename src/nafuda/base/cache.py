"""Small disposable files under NAFUDA_HOME/cache.

A cache only saves time, so nothing here raises: an entry that cannot be read is empty, and one that cannot be
written is dropped. Entries are replaced in one step, so threads and processes can share them without a lock.
"""

import os
import time
from contextlib import suppress

from nafuda.base.clock import DAY
from nafuda.base.files import read_or_empty
from nafuda.base.home import home, private_folder

MAX_AGE_SECONDS = 30 * DAY


class Cache:
    """One folder of entries, each a file that only its owner can read.

    It holds no state but the folder's name, so it can be a module's constant even if NAFUDA_HOME changes.
    """

    def __init__(self, folder: str) -> None:
        self._folder = folder

    def path(self, name: str = "") -> str:
        """Return the path of an entry, or of the folder. Neither need exist."""
        return os.path.join(home(), "cache", self._folder, name)

    def names(self) -> list[str]:
        try:
            return os.listdir(self.path())
        except OSError:
            return []

    def read_bytes(self, name: str) -> bytes:
        return read_or_empty(self.path(name))

    def read_text(self, name: str) -> str:
        return self.read_bytes(name).decode(errors="replace")

    def write(self, name: str, data: str | bytes) -> None:
        """Create or replace an entry. Text is stored as UTF-8."""
        temporary = f"{name}.{os.urandom(4).hex()}.tmp"
        try:
            self.make_folder()
            with open(
                os.open(self.path(temporary), os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "wb"
            ) as file:
                file.write(data.encode(errors="replace") if isinstance(data, str) else data)
            os.replace(self.path(temporary), self.path(name))
        except OSError:
            self.remove(temporary)

    def take(self, name: str) -> str:
        """Remove an entry and return its text."""
        if text := self.read_text(name):
            self.remove(name)
        return text

    def set_default(self, name: str, value: str) -> str:
        """Store a short value unless one is there, and return the one that is. Of racing callers, one wins.

        The entry is a symbolic link, which is made whole and only once. Only this method can read it.
        """
        try:
            self.make_folder()
            with suppress(FileExistsError):
                os.symlink(value, self.path(name))
            return os.readlink(self.path(name))
        except OSError:
            return value

    def increment(self, name: str) -> int:
        """Add one to a count and return it, or 0 if that fails. The count is the entry's size, so none is lost."""
        try:
            self.make_folder()
            with open(
                os.open(self.path(name), os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o600), "ab", 0
            ) as file:
                file.write(b".")
                return file.tell()
        except OSError:
            return 0

    def remove(self, name: str) -> None:
        with suppress(OSError):
            os.unlink(self.path(name))

    def sweep(self, *, keep_recently_read: bool = False) -> None:
        """Remove the entries that have not been written for 30 days."""
        cutoff = time.time() - MAX_AGE_SECONDS
        for name in self.names():
            with suppress(OSError):
                status = os.lstat(self.path(name))
                if status.st_mtime < cutoff and not (keep_recently_read and status.st_atime >= cutoff):
                    self.remove(name)

    def clear(self) -> None:
        """Remove every entry, and the folder."""
        for name in self.names():
            self.remove(name)
        with suppress(OSError):
            os.rmdir(self.path())

    def make_folder(self) -> None:
        with suppress(OSError):
            if not os.path.isdir(self.path()):
                private_folder("cache", self._folder)
