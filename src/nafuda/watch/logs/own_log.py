"""nafuda's own log, which every project of the user shares."""

from functools import cache

from nafuda.base import clock
from nafuda.git import project_keys
from nafuda.watch.logs import lines
from nafuda.watch.logs.reading import Scanner
from nafuda.watch.logs.scanning import Entry

WATCH = ""  # no path in config.toml can be this
NAME = "nafuda's own log"
_NEWS_FOR = 7 * clock.DAY


def scanner(root: str) -> Scanner:
    """Finds this project's warnings and errors. A failed run is below those, since the waker tells of it."""
    since = clock.shift(clock.now(), -_NEWS_FOR)

    @cache
    def is_ours(folder: str) -> bool:
        return folder in (root, "") or not set(project_keys.keys(folder)).isdisjoint(project_keys.keys(root))

    def scan(text: str, _: int) -> tuple[list[Entry], int]:
        records = filter(None, map(lines.as_object, text.split("\n")))
        told = (
            str(record.get("message")).strip().splitlines()
            for record in records
            if record.get("level") != "info" and str(record.get("time")) >= since
            if is_ours(str(record.get("project")))
        )
        return [Entry(each) for each in told if each], 0

    return scan
