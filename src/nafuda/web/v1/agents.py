"""Routes that say who the caller and the agents are."""

from fastapi import Response

from nafuda.agents import operations as agents
from nafuda.sessions import operations as sessions
from nafuda.web.responses import reply
from nafuda.web.v1 import schemas
from nafuda.web.v1.dependencies import Reader, router_for

router = router_for("agents")


@router.get("/whoami", response_model=schemas.Identity)
def whoami(backend: Reader) -> Response:
    """Who the token is, and in which project."""
    return reply(agents.whoami(backend))


@router.get("/agents", response_model=list[schemas.Agent])
def list_agents(backend: Reader) -> Response:
    """The project's agents, as last approved."""
    return reply(agents.team(backend))


@router.get("/briefing", response_model=schemas.Briefing)
def get_briefing(backend: Reader) -> Response:
    """What the agent is told when a session starts."""
    return reply(sessions.brief(backend))
