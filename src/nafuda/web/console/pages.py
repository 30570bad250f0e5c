"""The pages that only show. What changes anything is in actions.py."""

from contextlib import suppress
from itertools import groupby
from typing import Annotated

from fastapi import APIRouter, Query, Response

from nafuda.agents import approvals, layout, passports, projects
from nafuda.agents import operations as agents
from nafuda.backend import names
from nafuda.base.errors import Error, NotFound
from nafuda.base.text import new_id, storable
from nafuda.memory import operations as memory
from nafuda.review import overviews
from nafuda.review import workflows as review_workflows
from nafuda.review.operations import undoable
from nafuda.runs import operations as runs
from nafuda.sessions import history
from nafuda.sessions import operations as sessions
from nafuda.web.console.actions import stamp_of
from nafuda.web.console.visit import ByPerson, Visit

router = APIRouter()

_PAGE = 25
_MAX_SHOWN = 1000
Shown = Annotated[int, Query(ge=1, le=_MAX_SHOWN)]  # a list grows by a link that asks for more


@router.get("/")
def fleet_page(visit: ByPerson) -> Response:
    return visit.page(
        "fleet",
        fleet=runs.status(visit.backend),
        budgets={briefing.agent: briefing for briefing in overviews.budgets(visit.backend)},
        queued=len(visit.queue()),
        waiting=_waiting_approval(visit),
        spending=overviews.spending(visit.backend, "7d"),
    )


def _waiting_approval(visit: Visit) -> int | None:
    """None if there is no telling; the page of approvals says why."""
    with suppress(Error):
        if visit.has_checkout:
            proposal = projects.propose(visit.backend)
            return len(proposal.changes) or int(not proposal.is_empty)
    return None


@router.get("/agents/{name}")
def agent_page(visit: ByPerson, name: str) -> Response:
    agent = names.find(agents.team(visit.backend), name)
    path = layout.passport_path(agent.name)
    return visit.page(
        "agent",
        agent=agent,
        passport=passports.parse(approvals.approved_files(visit.backend)[path], path),
        standing=next((each for each in runs.status(visit.backend).agents if each.name == agent.name), None),
        briefing=sessions.brief(visit.choosing(agent.name)),
        shelves=review_workflows.shelves(visit.backend, agent=agent.name),
    )


@router.get("/queue")
def queue_page(visit: ByPerson, agent: str = "", limit: Shown = _PAGE) -> Response:
    latest = None
    with suppress(NotFound):
        latest = undoable(visit.backend)
    return visit.page("queue", items=visit.queue(agent or None), agent=agent, limit=limit, latest=latest)


@router.get("/search")
def search_page(
    visit: ByPerson, q: str = "", agent: str = "", history: bool = False, limit: Shown = _PAGE
) -> Response:
    found = []
    if q.strip():
        found = overviews.search(visit.backend, q, agent=agent or None, history=history, limit=limit + 1)
    return visit.page("search", q=q, agent=agent, history=history, limit=limit, found=found)


@router.get("/notes/{note_id}")
def note_page(visit: ByPerson, note_id: str, limit: Shown = _PAGE) -> Response:
    entry = review_workflows.entry(visit.backend, storable(note_id))
    return visit.page(
        "note",
        entry=entry,
        versions=memory.history(visit.backend, entry.note.id)[::-1],
        sessions=history.sessions_given_note(visit.backend, entry.note.id, limit=limit + 1),
        limit=limit,
    )


@router.get("/mail")
def mail_page(visit: ByPerson, party: str = "", limit: Shown = _PAGE) -> Response:
    threads = overviews.threads(visit.backend, party=party or None, limit=limit + 1)
    return visit.page("mail", threads=threads, party=party, limit=limit)


@router.get("/mail/{message_id}")
def thread_page(visit: ByPerson, message_id: str) -> Response:
    messages = overviews.thread(visit.backend, message_id)
    # A message to all is stored once for each recipient.
    letters = [list(copies) for _, copies in groupby(messages, lambda m: (m.author, m.sent_at, m.text))]
    return visit.page("thread", messages=messages, letters=letters, once=new_id("w"))


@router.get("/runs")
def runs_page(visit: ByPerson, agent: str = "", limit: Shown = _PAGE) -> Response:
    spending = overviews.spending(visit.backend, "7d")
    return visit.page(
        "runs",
        runs=runs.runs(visit.choosing(agent), limit + 1)[::-1],
        spending=[each for each in spending if agent in ("", each.agent)],
        agent=agent,
        limit=limit,
    )


@router.get("/runs/{run_id}")
def run_page(visit: ByPerson, run_id: str) -> Response:
    return visit.page("run", run=runs.run(visit.backend, run_id), chain=runs.chain(visit.backend, run_id))


@router.get("/sessions")
def sessions_page(visit: ByPerson, agent: str = "", limit: Shown = _PAGE) -> Response:
    sessions = history.list_sessions(visit.backend, agent=agent or None, limit=limit + 1)
    return visit.page("sessions", sessions=sessions, agent=agent, limit=limit)


@router.get("/session")  # a client chooses the id, and it need not suit a path
def session_page(visit: ByPerson, id: str) -> Response:
    return visit.page("session", told=history.show_session(visit.backend, id))


@router.get("/approvals")
def approvals_page(visit: ByPerson) -> Response:
    try:
        proposal = projects.propose(visit.backend) if visit.has_checkout else None
    except Error as error:
        return visit.page("approvals", proposal=None, fault=str(error))
    return visit.page("approvals", proposal=proposal, fault=None, stamp=stamp_of(proposal))
