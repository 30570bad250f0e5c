"""What an import did."""

from collections import Counter

from nafuda.base.record import Record
from nafuda.transfer.records import Skipped

MAX_LISTED = 1000
KNOWN = "already here"


class Raised(Record):
    """A ceiling that was raised. `agent` is None for one that the project shares."""

    agent: str | None
    name: str
    before: int
    after: int


class ImportReport(Record):
    format: str = ""
    live: int = 0
    archived: int = 0
    void: int = 0
    skipped: tuple[Skipped, ...] = ()
    skipped_count: int = 0
    agents: tuple[str, ...] = ()
    messages: int = 0
    plans: int = 0
    ceilings: tuple[Raised, ...] = ()
    notices: tuple[str, ...] = ()
    dry_run: bool = False


class Tally:
    """A report in the making. Its size has a limit, however much is skipped."""

    def __init__(self) -> None:
        self.counts: Counter[str] = Counter()
        self._listed: list[Skipped] = []
        self._unlisted: Counter[str] = Counter()
        self._known = 0

    def skip(self, where: str, why: str) -> None:
        # What is only here already must not crowd out what the person needs to know.
        self._known += why == KNOWN
        if (self._known if why == KNOWN else self.counts["skipped"] - self._known + 1) <= MAX_LISTED:
            self._listed.append(Skipped(where, why))
        else:
            self._unlisted[why if why in self._unlisted or len(self._unlisted) < 20 else "other reasons"] += 1
        self.counts["skipped"] += 1

    def report(self) -> ImportReport:
        counts = self.counts
        more = (Skipped(f"{number:,} more", why) for why, number in self._unlisted.items())
        notices = {
            "masked": "Secrets were masked in {:,} of the records.",
            "no room": "No room under the ceilings for {:,} of the notes: `recall` finds them in the archive.",
            "ended": "The import superseded or deleted {:,} of the notes that were here: `notes --all` shows them.",
            "refitted": "The imported settings lower a ceiling, which archived {:,} of the notes that were here.",
        }
        return ImportReport(
            live=counts["live"],
            archived=counts["archived"],
            void=counts["void"],
            skipped=(*self._listed, *more),
            skipped_count=counts["skipped"],
            messages=counts["messages"],
            plans=counts["plans"],
            notices=tuple(notice.format(counts[name]) for name, notice in notices.items() if counts[name]),
        )
