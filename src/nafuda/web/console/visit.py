"""One request to the console: whose it is, and the page or the redirect that answers it."""

from functools import cached_property
from typing import Annotated, Any
from urllib.parse import quote, unquote, urlencode

from fastapi import Depends, Request, Response
from fastapi.responses import HTMLResponse, RedirectResponse

from nafuda.backend.base import Backend
from nafuda.base.errors import BadInput
from nafuda.base.text import clip
from nafuda.review import operations as review_operations
from nafuda.review import overviews
from nafuda.review import workflows as review_workflows
from nafuda.review.items import ReviewItem
from nafuda.tasks import syncing
from nafuda.tasks.branches import Clone
from nafuda.web.console.display import TEMPLATES
from nafuda.web.console.landings import Landings

_NOTICE_COOKIE = "nafuda_notice"  # the cookie that carries an outcome across a redirect
_MAX_NOTICE_BYTES = 600


class Visit:
    """One request, with its backend and the ways to answer it."""

    def __init__(self, request: Request) -> None:
        self.request = request
        self.backend: Backend = request.app.state.backend_for(request)
        self.landings: Landings = request.app.state.landings

    @cached_property
    def outline(self) -> overviews.Outline:
        """What every page's header shows."""
        self.request.state.outline = found = overviews.outline(self.backend)
        return found

    def require_person(self) -> None:
        """Raise unless the visitor is a person: only one may read the outline."""
        _ = self.outline

    @cached_property
    def has_checkout(self) -> bool:
        """Whether there are skills, rules and passports as files. A server has none."""
        try:
            return bool(self.backend.root)
        except BadInput:
            return False

    def backend_for_agent(self, agent: str | None) -> Backend:
        """Return the backend as with --agent."""
        return self.backend.with_hints(self.backend.hints.replace(chosen=agent or None))

    def queue(self, agent: str | None = None) -> list[ReviewItem]:
        if self.has_checkout:
            return review_workflows.queue(self.backend, agent=agent)
        return review_operations.queue(self.backend, [], agent=agent)

    def page(self, template: str, **shown: Any) -> Response:
        return render(self.request, template, 200, has_checkout=self.has_checkout, **shown)

    def sync_tasks(self) -> None:
        """Bring the tasks and the checkout's branches in step, if there is a checkout."""
        if self.has_checkout and not self.outline.is_read_only:
            syncing.sync(self.backend)

    def tasks_page(self, template: str, **shown: Any) -> Response:
        """Render a page that offers to land tasks, and so reports how that has gone."""
        clone = Clone.find(self.backend.root) if self.has_checkout else None
        notice = _read_notice(self.request)
        notice["text"] = f"{notice['text']} {self.landings.take_news()}".strip()
        return self.page(
            template,
            has_branch=lambda branch: bool(clone and clone.tip(branch)),
            landings=self.landings,
            notice=notice,
            **shown,
        )

    def redirect(self, path: str, notice: str, undo: str = "") -> Response:
        """Redirect with a notice. `path` is from the console's root, so no form can lead anywhere else."""
        root = root_of(self.request)
        response = RedirectResponse(root + path.lstrip("/\\"), 303)
        value = quote(f"{undo} {clip(notice, _MAX_NOTICE_BYTES)}", safe="")
        response.set_cookie(_NOTICE_COOKIE, value, max_age=60, path=root, httponly=True, samesite="strict")
        return response


def _person_visit(request: Request) -> Visit:
    visit = Visit(request)
    visit.require_person()
    return visit


PersonVisit = Annotated[Visit, Depends(_person_visit)]


def render(request: Request, template: str, status: int, **shown: Any) -> Response:
    """Render a template with the values that every page has, and use up the pending notice."""
    root = root_of(request)

    def url(*segments: str, **query: object) -> str:
        return root + address(*segments, **query)

    here = quote(request.scope["path"].removeprefix(root)) + (request.url.query and f"?{request.url.query}")
    outline = getattr(request.state, "outline", None)
    common = {
        "url": url,
        "root": root,
        "here": here,
        "outline": outline,
        "may_act": not (outline and outline.is_read_only),
        "has_sign_in": outline and request.app.state.has_sign_in,
    }
    page = TEMPLATES.get_template(f"{template}.html").render(
        common | {"notice": _read_notice(request)} | shown
    )
    response = HTMLResponse(page, status)
    if _NOTICE_COOKIE in request.cookies:
        response.delete_cookie(_NOTICE_COOKIE, path=root)
    return response


def address(*segments: str, **query: object) -> str:
    """Return a page's URL, relative to the console's root."""
    given = urlencode({name: value for name, value in query.items() if value}, doseq=True)
    return "/".join(quote(segment, safe="") for segment in segments) + (given and f"?{given}")


def root_of(request: Request) -> str:
    """Return the path of the console's first page."""
    return f"{request.scope['console_path']}/"


def _read_notice(request: Request) -> dict[str, str]:
    undo, _, text = unquote(request.cookies.get(_NOTICE_COOKIE, "")).partition(" ")
    return {"text": text, "undo": undo}
