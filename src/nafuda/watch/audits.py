"""Audits: each finding goes to the owner of its file, and only when it is new."""

from collections import Counter, defaultdict

from nafuda.backend.context import Context
from nafuda.base.authors import PERSON, SERVICE, Author
from nafuda.base.record import Record
from nafuda.base.text import clip, count, digest, one_line
from nafuda.mail import messages
from nafuda.store import watches
from nafuda.watch import incidents
from nafuda.watch.findings import Finding

AUDIT = Author(SERVICE, "audit")
_MAX_LISTED = 40
_FAILURE = "failure "  # begins the key of a check that failed and named no file


class Audit(Record):
    name: str
    command: str
    cron: str | None = None
    owner: str | None = None


class Assigned(Record):
    file: str | None
    line: int | None
    message: str
    owner: str
    new: bool


class Result(Record):
    name: str
    findings: list[Assigned]
    fixed: int = 0
    mailed: list[str] = []  # noqa: RUF012
    problem: str | None = None  # why the check did not run to its end


def configured(ctx: Context) -> list[Audit]:
    return [Audit(**entry) for entry in ctx.settings_of(None).items("audits")]


def assess(ctx: Context, audit: Audit, findings: list[Finding], *, record: bool) -> Result:
    """Compare with the last run. With `record`, this becomes the last run and what is new is mailed."""
    stored_as = digest(f"{audit.name} {audit.command}")
    before, now = watches.get_findings(ctx.db, ctx.project.id, stored_as), Counter(map(_key, findings))
    if any(not finding.file for finding in findings):
        # A check that broke down says nothing about what it used to find.
        now = Counter({key: times for key, times in before.items() if not key.startswith(_FAILURE)}) | now
    owners = {file: incidents.owner_of(ctx, file, audit.owner) for file in {each.file for each in findings}}
    assigned: list[Assigned] = []
    news: dict[str, list[Finding]] = defaultdict(list)
    for finding in findings:
        # Of several alike in one file there is no telling which is the new one, so all are named.
        is_new = now[_key(finding)] > before.get(_key(finding), 0)
        owner = (owners[finding.file] or PERSON).name
        assigned.append(Assigned(finding.file or None, finding.line or None, finding.message, owner, is_new))
        if is_new and record:
            news[owner].append(finding)
    if record and now != Counter(before):
        watches.replace_findings(ctx.db, ctx.project.id, stored_as, now)
    for owner, theirs in news.items():
        letter = messages.NewMessage(_report(audit, theirs), owner, kind="bug", wake=owner != PERSON.name)
        messages.send(ctx.acting(AUDIT, None), letter)
    return Result(audit.name, assigned, (Counter(before) - now).total(), sorted(news))


def _key(finding: Finding) -> str:
    return _FAILURE * (not finding.file) + digest(f"{finding.file}\n{finding.gist}")


def _report(audit: Audit, findings: list[Finding]) -> str:
    name = clip(one_line(audit.name), 60)
    opening = f"The audit {name} " + (
        f"has {count(len(findings), 'new finding')}" if findings[0].file else "failed"
    )
    rest = [f"({len(findings) - _MAX_LISTED:,} more)"] if len(findings) > _MAX_LISTED else []
    listed = "\n".join([*map(str, findings[:_MAX_LISTED]), *rest])
    return f"{opening}\n{listed}\nTo check again, run: {clip(one_line(audit.command), 500)}"
