"""What waits for a person besides tasks and agents: mail, approvals and the review queue."""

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
    invalid: str = ""  # the fault in those files that stops any approval


def gather(backend: Backend, *, has_checkout: bool = True) -> Attention:
    """Return what waits for the caller, who must be a person."""
    mail = overviews.other_mail(backend)
    if not has_checkout:
        return Attention(mail, 0, len(operations.queue(backend, [])))
    queued = len(workflows.queue(backend))
    try:
        proposal = projects.propose(backend)
    except Error as error:
        return Attention(mail, 0, queued, str(error))
    return Attention(mail, len(proposal.changes) or int(not proposal.is_empty), queued)
