"""Routes on an agent's plans."""

from typing import Annotated

from fastapi import Path, Response

from nafuda.memory import plans
from nafuda.memory.plans import MAX_STEPS
from nafuda.web.responses import reply
from nafuda.web.v1 import schemas
from nafuda.web.v1.dependencies import Reader, Writer, router_for

router = router_for("plans")
_Id = Annotated[
    str, Path(description="A plan's id, or `current` for the newest open one.", examples=["current"])
]


def _plan_id(plan: str) -> str | None:
    return None if plan == "current" else plan


@router.get("/plans", response_model=list[schemas.Plan])
def list_plans(backend: Reader) -> Response:
    """The agent's plans, open and closed, oldest first."""
    return reply(plans.list_all(backend))


@router.post("/plans", response_model=schemas.Plan, status_code=201)
def new_plan(backend: Writer, plan: schemas.NewPlan) -> Response:
    """Begin a plan, which becomes the current one."""
    return reply(plans.create(backend, plan.goal, plan.steps), 201)


@router.get("/plans/{plan}", response_model=schemas.Plan)
def get_plan(backend: Reader, plan: _Id) -> Response:
    """One plan, with all its steps."""
    return reply(plans.show(backend, _plan_id(plan)))


@router.post("/plans/{plan}/steps", response_model=schemas.Plan)
def add_steps(backend: Writer, plan: _Id, new: schemas.NewSteps) -> Response:
    """Add steps at the end."""
    return reply(plans.add_steps(backend, new.steps, _plan_id(plan)))


@router.post("/plans/{plan}/steps/{number}/done", response_model=schemas.Plan)
def finish_step(backend: Writer, plan: _Id, number: Annotated[int, Path(ge=1, le=MAX_STEPS)]) -> Response:
    """Mark a step as done."""
    return reply(plans.finish_steps(backend, [number], _plan_id(plan)))


@router.post("/plans/{plan}/close", response_model=schemas.Plan)
def close_plan(backend: Writer, plan: _Id, closing: schemas.Closing) -> Response:
    """Close a plan, and put how it ended in the journal."""
    return reply(plans.close(backend, closing.outcome, _plan_id(plan)))
