"""The read-only pages. Whatever changes anything is in `actions`."""

from contextlib import suppress
from operator import attrgetter
from typing import Annotated

from fastapi import APIRouter, Query, Response

from nafuda.agents import approvals, layout, passports, projects
from nafuda.agents import operations as agents
from nafuda.backend import names
from nafuda.base.errors import Error, NotFound
from nafuda.base.text import new_id, storable
from nafuda.context import totals
from nafuda.mail.messages import EVERYONE
from nafuda.memory import operations as memory
from nafuda.review import attention, overviews
from nafuda.review import workflows as review_workflows
from nafuda.review.operations import undoable
from nafuda.rules import operations as rules
from nafuda.runs import operations as runs
from nafuda.sessions import history
from nafuda.sessions import operations as sessions
from nafuda.store.notes import TURN
from nafuda.store.runs import RUNNING
from nafuda.tasks import operations as tasks
from nafuda.tasks import workflows as tasks_workflows
from nafuda.web.console.actions import fingerprint
from nafuda.web.console.visit import PersonVisit, address

router = APIRouter()

_PAGE_SIZE = 25
_TURNS_PER_PAGE = 50
_MAX_LIMIT = 1000
Limit = Annotated[int, Query(ge=1, le=_MAX_LIMIT)]  # a list grows by a link that asks for more


@router.get("/")
def home_page(visit: PersonVisit) -> Response:
    visit.sync_tasks()
    fleet = runs.status(visit.backend, shelves=False)
    return visit.tasks_page(
        "home",
        fleet=fleet,
        tasks=fleet.tasks,
        news=overviews.task_news(visit.backend),
        attention=attention.gather(visit.backend, has_checkout=visit.has_checkout),
    )


@router.get("/tasks")
def tasks_page(visit: PersonVisit, ended: bool = False, limit: Limit = _PAGE_SIZE) -> Response:
    visit.sync_tasks()
    found = tasks.list_tasks(visit.backend, everything=ended)
    if ended:
        found = sorted((task for task in found if task.ended_at), key=attrgetter("ended_at"), reverse=True)
    news = overviews.task_news(visit.backend)
    return visit.tasks_page("tasks", tasks=found, news=news, ended=ended, limit=limit)


@router.get("/tasks/{task_id}")
def task_page(visit: PersonVisit, task_id: str) -> Response:
    if visit.has_checkout:
        diff = tasks_workflows.diff(visit.backend, task_id)
    else:
        _, diff = tasks.recorded_changes(visit.backend, task_id)
    details = tasks.show(visit.backend, task_id)
    live = (run.id for run in details.runs if run.outcome == RUNNING)
    running = {run_id: runs.run(visit.backend, run_id).activity for run_id in live}
    return visit.tasks_page("task", details=details, diff=diff, running=running, once=new_id("w"))


@router.get("/agents")
def fleet_page(visit: PersonVisit, state: str = "") -> Response:
    return visit.page(
        "fleet",
        state=state,
        fleet=runs.status(visit.backend),
        budgets={briefing.agent: briefing for briefing in overviews.budgets(visit.backend)},
    )


@router.get("/agents/{name}")
def agent_page(visit: PersonVisit, name: str) -> Response:
    agent = names.find(agents.team(visit.backend), name)
    path = layout.passport_path(agent.name)
    fleet = runs.status(visit.backend, shelves=False)
    as_agent = visit.backend_for_agent(agent.name)
    return visit.page(
        "agent",
        agent=agent,
        passport=passports.parse(approvals.approved_files(visit.backend)[path], path),
        activity=next((each for each in fleet.agents if each.name == agent.name), None),
        briefing=sessions.brief(as_agent),
        totals=totals.measure(as_agent, folder=as_agent.root) if visit.has_checkout else [],
        shelves=review_workflows.shelves(visit.backend, agent=agent.name),
    )


@router.get("/queue")
def queue_page(visit: PersonVisit, agent: str = "", limit: Limit = _PAGE_SIZE) -> Response:
    latest = None
    with suppress(NotFound):
        latest = undoable(visit.backend)
    return visit.page("queue", items=visit.queue(agent or None), agent=agent, limit=limit, latest=latest)


@router.get("/search")
def search_page(
    visit: PersonVisit, q: str = "", agent: str = "", history: bool = False, limit: Limit = _PAGE_SIZE
) -> Response:
    found = []
    if q.strip():
        found = overviews.search(visit.backend, q, agent=agent or None, history=history, limit=limit + 1)
    return visit.page("search", q=q, agent=agent, history=history, limit=limit, found=found)


@router.get("/notes/{note_id}")
def note_page(visit: PersonVisit, note_id: str, limit: Limit = _PAGE_SIZE) -> Response:
    entry = review_workflows.entry(visit.backend, storable(note_id), even_turn=True)
    if entry.note.kind == TURN:
        return visit.redirect(f"{address('session', id=entry.note.session, turn=note_id)}#{note_id}", "")
    return visit.page(
        "note",
        entry=entry,
        versions=memory.history(visit.backend, entry.note.id)[::-1],
        sessions=history.sessions_given_note(visit.backend, entry.note.id, limit=limit + 1),
        limit=limit,
    )


@router.get("/mail")
def mail_page(visit: PersonVisit, party: str = "", limit: Limit = _PAGE_SIZE) -> Response:
    threads = overviews.threads(visit.backend, party=party or None, limit=limit + 1)
    return visit.page("mail", threads=threads, party=party, limit=limit)


@router.get("/mail/{message_id}")
def thread_page(visit: PersonVisit, message_id: str) -> Response:
    messages = overviews.thread(visit.backend, message_id)
    parent = next((each for each in reversed(messages) if not each.author.is_person), messages[-1])
    is_to_all = parent.author.is_person and overviews.group_copies(messages)[-1][1:]
    to = EVERYONE if is_to_all else overviews.default_recipient(visit.backend, parent.id)
    return visit.page("thread", messages=messages, parent=parent, to=to, once=new_id("w"))


@router.get("/runs")
def runs_page(visit: PersonVisit, agent: str = "", limit: Limit = _PAGE_SIZE) -> Response:
    spending = overviews.spending(visit.backend, "7d")
    return visit.page(
        "runs",
        runs=runs.runs(visit.backend_for_agent(agent), limit + 1)[::-1],
        spending=[each for each in spending if agent in ("", each.agent)],
        agent=agent,
        limit=limit,
    )


@router.get("/runs/{run_id}")
def run_page(visit: PersonVisit, run_id: str) -> Response:
    return visit.page("run", details=runs.details(visit.backend, run_id))


@router.get("/sessions")
def sessions_page(visit: PersonVisit, agent: str = "", limit: Limit = _PAGE_SIZE) -> Response:
    sessions = history.list_sessions(visit.backend, agent=agent or None, limit=limit + 1)
    return visit.page("sessions", sessions=sessions, agent=agent, limit=limit)


@router.get("/session")  # a client chooses the id, and it need not suit a path
def session_page(
    visit: PersonVisit, id: str, page: Annotated[int, Query(ge=1)] = 1, turn: str = ""
) -> Response:
    record = history.show_session(
        visit.backend, id, limit=_TURNS_PER_PAGE, page=None if turn else page, turn=turn
    )
    return visit.page("session", record=record, page_size=_TURNS_PER_PAGE)


@router.get("/rules")
def rules_page(visit: PersonVisit, agent: str = "") -> Response:
    return visit.page("rules", rules=rules.report(visit.backend_for_agent(agent)), agent=agent)


@router.get("/approvals")
def approvals_page(visit: PersonVisit) -> Response:
    try:
        proposal = projects.propose(visit.backend) if visit.has_checkout else None
    except Error as error:
        changes = []
        with suppress(Error):  # the fault may be that a file cannot be read
            changes = approvals.pending_changes(visit.backend, layout.read_files(visit.backend.root))
        return visit.page("approvals", proposal=None, changes=changes, error=str(error))
    return visit.page("approvals", proposal=proposal, error=None, stamp=fingerprint(proposal))
