"""Routes on mail."""

from typing import Annotated

from fastapi import Query, Response

from nafuda.mail import operations as mail
from nafuda.mail.messages import NewMessage
from nafuda.web.responses import reply
from nafuda.web.v1 import schemas
from nafuda.web.v1.dependencies import Reader, Writer, router_for

router = router_for("mail")


@router.get("/messages", response_model=list[schemas.Message])
def inbox(
    backend: Reader, all: Annotated[bool, Query(description="Those that are read too.")] = False
) -> Response:
    """The caller's unread messages, oldest first. Listing marks nothing."""
    return reply(mail.inbox(backend, everything=all))


@router.post("/messages", response_model=schemas.SentMessage, status_code=201)
def send(backend: Writer, message: schemas.NewMessage) -> Response:
    """Send a message, or answer one. The sender is the token's holder."""
    return reply(mail.send(backend, NewMessage(**message.model_dump(exclude={"id"}), once=message.id)), 201)


@router.post("/messages/{message}/read", response_model=schemas.Message)
def read_message(backend: Writer, message: str) -> Response:
    """Give the message with this id, and mark it as read if it is addressed to the caller."""
    return reply(mail.read(backend, [message])[0])
