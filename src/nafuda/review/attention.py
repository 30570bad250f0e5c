"""What waits for a person besides tasks and agents: mail, approvals and the review queue."""

from contextlib import suppress

from nafuda.agents import projects
from nafuda.backend.base import Backend
from nafuda.base.errors import Error
from nafuda.base.record import Record
from nafuda.review import operations, overviews, workflows
from nafuda.store.messages import Message


class Attention(Record):
    mail: list[Message]  # newest first
    unapproved: int  # changes to the files in .nafuda/
    queued: int  # items to review


def gather(backend: Backend, *, has_checkout: bool = True) -> Attention:
    """Return what waits for the caller, who must be a person."""
    mail = overviews.other_mail(backend)
    if not has_checkout:
        return Attention(mail, 0, len(operations.queue(backend, [])))
    return Attention(mail, _count_unapproved(backend), len(workflows.queue(backend)))


def _count_unapproved(backend: Backend) -> int:
    with suppress(Error):
        proposal = projects.propose(backend)
        return len(proposal.changes) or int(not proposal.is_empty)
    return 1  # a file is invalid, and approving says which
