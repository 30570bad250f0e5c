"""Comparing an audit's findings with those of its last run, and mailing each new one to the owner of its file."""

from collections import Counter, defaultdict

from nafuda.backend.context import Context
from nafuda.base.authors import PERSON, SERVICE, Author
from nafuda.base.record import Record
from nafuda.base.text import clip, count, digest, one_line
from nafuda.mail import messages
from nafuda.mail.messages import NewMessage
from nafuda.store import watches
from nafuda.watch.findings import Finding
from nafuda.watch.incidents import find_owner

AUDIT = Author(SERVICE, "audit")
_MAX_LISTED_FINDINGS = 40
_FAILURE_PREFIX = "failure "  # of the key of a check that failed and named no file


class Audit(Record):
    """An `[[audits]]` entry of config.toml."""

    name: str
    command: str
    cron: str | None = None
    owner: str | None = None


class AssignedFinding(Record):
    """A finding as it is shown, with its owner."""

    file: str | None
    line: int | None
    message: str
    owner: str
    new: bool


class AuditResult(Record):
    """What one run of an audit found, and who was told."""

    name: str
    findings: list[AssignedFinding]
    fixed: int = 0
    mailed: list[str] = []  # noqa: RUF012
    problem: str | None = None  # why the check did not run to its end


def list_audits(ctx: Context) -> list[Audit]:
    return [Audit(**entry) for entry in ctx.settings_of(None).items("audits")]


def assess(ctx: Context, audit: Audit, findings: list[Finding], *, dry_run: bool) -> AuditResult:
    """Compare findings with the last run's. Unless this is a dry run, store them and mail the new ones."""
    audit_key = digest(f"{audit.name} {audit.command}")
    previous = Counter(watches.get_findings(ctx.db, ctx.project.id, audit_key))
    current = Counter(map(_finding_key, findings))
    if any(not finding.file for finding in findings):
        # A check that broke down says nothing about its earlier findings, so those are kept.
        kept = {key: times for key, times in previous.items() if not key.startswith(_FAILURE_PREFIX)}
        current = Counter(kept) | current

    owners = {file: find_owner(ctx, file, audit.owner) for file in {finding.file for finding in findings}}
    assigned = []
    to_mail: dict[str, list[Finding]] = defaultdict(list)
    for finding in findings:
        key = _finding_key(finding)
        # Of several alike in one file there is no telling which is the new one, so all count as new.
        is_new = current[key] > previous[key]
        owner = (owners[finding.file] or PERSON).name
        assigned.append(
            AssignedFinding(finding.file or None, finding.line or None, finding.message, owner, is_new)
        )
        if is_new and not dry_run:
            to_mail[owner].append(finding)

    if current != previous and not dry_run:
        watches.replace_findings(ctx.db, ctx.project.id, audit_key, current)
    for owner, new in to_mail.items():
        message = NewMessage(_format_report(audit, new), owner, kind="bug", wake=owner != PERSON.name)
        messages.send(ctx.with_caller(AUDIT, None), message)
    return AuditResult(audit.name, assigned, (previous - current).total(), sorted(to_mail))


def _finding_key(finding: Finding) -> str:
    key = digest(f"{finding.file}\n{finding.signature}")
    return key if finding.file else _FAILURE_PREFIX + key


def _format_report(audit: Audit, findings: list[Finding]) -> str:
    outcome = f"has {count(len(findings), 'new finding')}" if findings[0].file else "failed"
    lines = [f"The audit {clip(one_line(audit.name), 60)} {outcome}"]
    lines += map(str, findings[:_MAX_LISTED_FINDINGS])
    if len(findings) > _MAX_LISTED_FINDINGS:
        lines.append(f"({len(findings) - _MAX_LISTED_FINDINGS:,} more)")
    lines.append(f"To check again, run: {clip(one_line(audit.command), 500)}")
    return "\n".join(lines)
