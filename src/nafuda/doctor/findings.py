"""What a check reports."""

from nafuda.base.record import Record

OK, WARNING, FAILED = "ok", "warning", "failed"


class Finding(Record):
    """Unless all is well, the message ends with the fix."""

    check: str
    level: str
    message: str
