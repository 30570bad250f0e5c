"""The routes on agents, notes, mail and plans. Each calls one operation; its docstring is in /openapi.json."""

from typing import Annotated

from fastapi import Path, Query, Response

from nafuda.agents import operations as agents
from nafuda.mail import operations as mail
from nafuda.mail.messages import NewMessage
from nafuda.memory import operations as memory
from nafuda.memory import plans
from nafuda.memory.writing import NewNote
from nafuda.review import operations as review
from nafuda.sessions import operations as sessions
from nafuda.store.notes import LIVE, WITHHELD
from nafuda.web.responses import reply
from nafuda.web.v1 import schemas
from nafuda.web.v1.dependencies import Reader, Writer, router_for

agents_router = router_for("agents")
notes_router = router_for("notes")
mail_router = router_for("mail")
plans_router = router_for("plans")

_NoteName = Annotated[str, Path(description="A note's id, or its key.", examples=["money"])]
_At = Annotated[schemas.Address | None, Query(description="Settles a key that several addresses have.")]
_NOTE_PATH = "/notes/{note:path}"  # a key may hold a slash
_PlanId = Annotated[
    str, Path(description="A plan's id, or `current` for the newest open one.", examples=["current"])
]


@agents_router.get("/whoami", response_model=schemas.Identity)
def whoami(backend: Reader) -> Response:
    """Who the token is, and in which project."""
    return reply(agents.whoami(backend))


@agents_router.get("/agents", response_model=list[schemas.Agent])
def list_agents(backend: Reader) -> Response:
    """The project's agents, as last approved."""
    return reply(agents.team(backend))


@agents_router.get("/briefing", response_model=schemas.Briefing)
def get_briefing(backend: Reader) -> Response:
    """What the agent is told when a session starts."""
    return reply(sessions.brief(backend))


@notes_router.get("/notes", response_model=list[schemas.Note])
def list_notes(
    backend: Reader, all: Annotated[bool, Query(description="Every state and branch.")] = False
) -> Response:
    """The live notes, oldest first."""
    return reply(memory.list_notes(backend, everything=all))


@notes_router.post("/notes", response_model=schemas.WrittenNote, status_code=201)
def remember(backend: Writer, note: schemas.NewNote) -> Response:
    """Write a note. A full shelf refuses it, except that a service's own oldest notes make room."""
    return reply(memory.remember(backend, NewNote(**dict(note))), 201)


@notes_router.get("/recall", response_model=list[schemas.Note | schemas.Turn])
def recall(
    backend: Reader,
    query: Annotated[str, Query(examples=["how is money stored"])],
    limit: Annotated[int, Query(ge=1, le=memory.MAX_RESULTS)] = 10,
    history: Annotated[bool, Query(description="Void and withheld notes too.")] = False,
    turns: Annotated[bool, Query(description="Turns too.")] = False,
    team: Annotated[
        bool, Query(description="Teammates' too. It needs a person's token, or `recall.team`.")
    ] = False,
) -> Response:
    """Search the live and archived notes. The best comes first."""
    return reply(
        memory.recall(backend, query, limit=limit, history=history, turns=turns, team=team, bounded=False)
    )


@notes_router.get(f"{_NOTE_PATH}/history", response_model=list[schemas.Note])
def get_history(backend: Reader, note: _NoteName, at: _At = None) -> Response:
    """Every version of a key, oldest first."""
    return reply(memory.history(backend, note, at=at))


@notes_router.post(f"{_NOTE_PATH}/keep", response_model=schemas.Note)
def keep(backend: Writer, note: _NoteName, at: _At = None) -> Response:
    """Confirm that a note still holds, which renews its lease."""
    return reply(review.keep_note(backend, note, at=at))


@notes_router.post(f"{_NOTE_PATH}/restore", response_model=schemas.Note)
def restore(backend: Writer, note: _NoteName, at: _At = None) -> Response:
    """Make an archived or void note live again."""
    return reply(memory.restore(backend, note, at=at))


@notes_router.post(f"{_NOTE_PATH}/erase", response_model=schemas.Erased)
def erase(backend: Writer, note: _NoteName, at: _At = None) -> Response:
    """Remove every version of a key for good, or the one note that an id names. For a person's token only."""
    return reply(memory.erase(backend, note, at=at))


@notes_router.get(_NOTE_PATH, response_model=schemas.Note)
def get_note(backend: Reader, note: _NoteName, at: _At = None) -> Response:
    """The note with this id; or for a key, its live note, or else its newest."""
    versions = memory.history(backend, note, at=at)
    return reply(max(reversed(versions), key=lambda each: (each.id == note, each.state in (LIVE, WITHHELD))))


@notes_router.delete(_NOTE_PATH, response_model=schemas.Note)
def forget(backend: Writer, note: _NoteName, at: _At = None) -> Response:
    """Make a note void. It can be restored. By id, this cannot end a version that the caller has not read."""
    return reply(memory.forget(backend, note, at=at))


@mail_router.get("/messages", response_model=list[schemas.Message])
def inbox(
    backend: Reader, all: Annotated[bool, Query(description="Those that are read too.")] = False
) -> Response:
    """The caller's unread messages, oldest first. Listing marks nothing."""
    return reply(mail.inbox(backend, everything=all))


@mail_router.post("/messages", response_model=schemas.SentMessage, status_code=201)
def send(backend: Writer, message: schemas.NewMessage) -> Response:
    """Send a message, or answer one. The sender is the token's holder."""
    fields = message.model_dump(exclude={"id", "after"})  # a receipt of protocol 1 depends on their order
    new = NewMessage(**fields, idempotency_key=message.id, after=message.after)
    return reply(mail.send(backend, new), 201)


@mail_router.post("/messages/{message}/read", response_model=schemas.Message)
def read_message(backend: Writer, message: str) -> Response:
    """Give the message with this id, and mark it as read if it is addressed to the caller."""
    return reply(mail.read(backend, [message])[0])


def _plan_id(plan: str) -> str | None:
    return None if plan == "current" else plan


@plans_router.get("/plans", response_model=list[schemas.Plan])
def list_plans(backend: Reader) -> Response:
    """The agent's plans, open and closed, oldest first."""
    return reply(plans.list_all(backend))


@plans_router.post("/plans", response_model=schemas.Plan, status_code=201)
def new_plan(backend: Writer, plan: schemas.NewPlan) -> Response:
    """Begin a plan, which becomes the current one."""
    return reply(plans.create(backend, plan.goal, plan.steps), 201)


@plans_router.get("/plans/{plan}", response_model=schemas.Plan)
def get_plan(backend: Reader, plan: _PlanId) -> Response:
    """One plan, with all its steps."""
    return reply(plans.show(backend, _plan_id(plan)))


@plans_router.post("/plans/{plan}/steps", response_model=schemas.Plan)
def add_steps(backend: Writer, plan: _PlanId, new: schemas.NewSteps) -> Response:
    """Add steps at the end."""
    return reply(plans.add_steps(backend, new.steps, _plan_id(plan)))


@plans_router.post("/plans/{plan}/steps/{number}/done", response_model=schemas.Plan)
def finish_step(
    backend: Writer, plan: _PlanId, number: Annotated[int, Path(ge=1, le=plans.MAX_STEPS)]
) -> Response:
    """Mark a step as done."""
    return reply(plans.finish_steps(backend, [number], _plan_id(plan)))


@plans_router.post("/plans/{plan}/close", response_model=schemas.Plan)
def close_plan(backend: Writer, plan: _PlanId, closing: schemas.Closing) -> Response:
    """Close a plan, and put how it ended in the journal."""
    return reply(plans.close(backend, closing.outcome, _plan_id(plan)))
