"""The pages that only show. What changes anything is in actions.py."""

from contextlib import suppress
from itertools import groupby
from typing import Annotated

from fastapi import APIRouter, Query, Response

from nafuda.base.errors import Error, NotFound
from nafuda.base.text import new_id, storable
from nafuda.identity import layout, names, passports
from nafuda.link import projects, review
from nafuda.ops import agents, approvals, fleet, notes, overviews, tellings
from nafuda.ops.review import undoable
from nafuda.web.console.actions import stamp_of
from nafuda.web.console.visit import ByPerson, Visit

router = APIRouter()

_PAGE = 25
_MOST_SHOWN = 1000
Shown = Annotated[int, Query(ge=1, le=_MOST_SHOWN)]  # a list grows by a link that asks for more


@router.get("/")
def fleet_page(visit: ByPerson) -> Response:
    return visit.page(
        "fleet",
        fleet=fleet.status(visit.link),
        budgets={briefing.agent: briefing for briefing in overviews.budgets(visit.link)},
        queued=len(visit.queue()),
        waiting=_waiting_approval(visit),
        spending=overviews.spending(visit.link, "7d"),
    )


def _waiting_approval(visit: Visit) -> int | None:
    """None if there is no telling; the page of approvals says why."""
    with suppress(Error):
        if visit.has_checkout:
            proposal = projects.propose(visit.link)
            return len(proposal.changes) or int(not proposal.is_empty)
    return None


@router.get("/agents/{name}")
def agent_page(visit: ByPerson, name: str) -> Response:
    agent = names.find(agents.team(visit.link), name)
    path = layout.passport_of(agent.name)
    return visit.page(
        "agent",
        agent=agent,
        passport=passports.parse(approvals.copies(visit.link)[path], path),
        standing=next((each for each in fleet.status(visit.link).agents if each.name == agent.name), None),
        briefing=agents.brief(visit.choosing(agent.name)),
        shelves=review.shelves(visit.link, agent=agent.name),
    )


@router.get("/queue")
def queue_page(visit: ByPerson, agent: str = "", limit: Shown = _PAGE) -> Response:
    latest = None
    with suppress(NotFound):
        latest = undoable(visit.link)
    return visit.page("queue", items=visit.queue(agent or None), agent=agent, limit=limit, latest=latest)


@router.get("/search")
def search_page(
    visit: ByPerson, q: str = "", agent: str = "", history: bool = False, limit: Shown = _PAGE
) -> Response:
    found = []
    if q.strip():
        found = overviews.search(visit.link, q, agent=agent or None, history=history, limit=limit + 1)
    return visit.page("search", q=q, agent=agent, history=history, limit=limit, found=found)


@router.get("/notes/{note_id}")
def note_page(visit: ByPerson, note_id: str, limit: Shown = _PAGE) -> Response:
    entry = review.entry(visit.link, storable(note_id))
    return visit.page(
        "note",
        entry=entry,
        versions=notes.history(visit.link, entry.note.id)[::-1],
        sessions=tellings.seen_by(visit.link, entry.note.id, limit=limit + 1),
        limit=limit,
    )


@router.get("/mail")
def mail_page(visit: ByPerson, party: str = "", limit: Shown = _PAGE) -> Response:
    threads = overviews.threads(visit.link, party=party or None, limit=limit + 1)
    return visit.page("mail", threads=threads, party=party, limit=limit)


@router.get("/mail/{message_id}")
def thread_page(visit: ByPerson, message_id: str) -> Response:
    messages = overviews.thread(visit.link, message_id)
    # A message to all is stored once for each recipient.
    letters = [list(copies) for _, copies in groupby(messages, lambda m: (m.author, m.sent_at, m.text))]
    return visit.page("thread", messages=messages, letters=letters, once=new_id("w"))


@router.get("/runs")
def runs_page(visit: ByPerson, agent: str = "", limit: Shown = _PAGE) -> Response:
    spending = overviews.spending(visit.link, "7d")
    return visit.page(
        "runs",
        runs=fleet.runs(visit.choosing(agent), limit + 1)[::-1],
        spending=[each for each in spending if agent in ("", each.agent)],
        agent=agent,
        limit=limit,
    )


@router.get("/runs/{run_id}")
def run_page(visit: ByPerson, run_id: str) -> Response:
    return visit.page("run", run=fleet.run(visit.link, run_id), chain=fleet.chain(visit.link, run_id))


@router.get("/sessions")
def sessions_page(visit: ByPerson, agent: str = "", limit: Shown = _PAGE) -> Response:
    sessions = tellings.past_sessions(visit.link, agent=agent or None, limit=limit + 1)
    return visit.page("sessions", sessions=sessions, agent=agent, limit=limit)


@router.get("/session")  # a client chooses the id, and it need not suit a path
def session_page(visit: ByPerson, id: str) -> Response:
    return visit.page("session", told=tellings.told(visit.link, id))


@router.get("/approvals")
def approvals_page(visit: ByPerson) -> Response:
    try:
        proposal = projects.propose(visit.link) if visit.has_checkout else None
    except Error as error:
        return visit.page("approvals", proposal=None, fault=str(error))
    return visit.page("approvals", proposal=proposal, fault=None, stamp=stamp_of(proposal))
