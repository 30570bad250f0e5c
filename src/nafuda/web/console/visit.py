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
from nafuda.web.console.display import TEMPLATES

_NOTICE = "nafuda_notice"  # the cookie that carries an outcome across a redirect
_NOTICE_BYTES = 600


class Visit:
    def __init__(self, request: Request) -> None:
        self.request = request
        self.backend: Backend = request.app.state.backend_for(request)

    @cached_property
    def outline(self) -> overviews.Outline:
        """It is for a person only, so asking for it is what refuses any other visitor."""
        self.request.state.outline = found = overviews.outline(self.backend)
        return found

    @cached_property
    def has_checkout(self) -> bool:
        """A server has none, and so no skills, rules or passports as files."""
        try:
            return bool(self.backend.root)
        except BadInput:
            return False

    def choosing(self, agent: str | None) -> Backend:
        return self.backend.with_hints(self.backend.hints.replace(chosen=agent or None))

    def queue(self, agent: str | None = None) -> list[ReviewItem]:
        if self.has_checkout:
            return review_workflows.queue(self.backend, agent=agent)
        return review_operations.queue(self.backend, [], agent=agent)

    def page(self, template: str, status: int = 200, **shown: Any) -> Response:
        return render(self.request, template, status, has_checkout=self.has_checkout, **shown)

    def redirect(self, path: str, notice: str, undo: str = "") -> Response:
        """`path` is from the console's root, whatever it holds: no form can lead anywhere else."""
        root = _root(self.request)
        response = RedirectResponse(root + path.lstrip("/\\"), 303)
        value = quote(f"{undo} {clip(notice, _NOTICE_BYTES)}", safe="")
        response.set_cookie(_NOTICE, value, max_age=60, path=root, httponly=True, samesite="strict")
        return response


def _person(request: Request) -> Visit:
    visit = Visit(request)
    _ = visit.outline
    return visit


ByPerson = Annotated[Visit, Depends(_person)]


def render(request: Request, template: str, status: int, **shown: Any) -> Response:
    root = _root(request)

    def url(*segments: str, **query: object) -> str:
        return root + address(*segments, **query)

    here = quote(request.scope["path"].removeprefix(root)) + (request.url.query and f"?{request.url.query}")
    common = {"url": url, "root": root, "here": here, "outline": getattr(request.state, "outline", None)}
    page = TEMPLATES.get_template(f"{template}.html").render(common | {"notice": _notice(request)} | shown)
    response = HTMLResponse(page, status)
    if _NOTICE in request.cookies:
        response.delete_cookie(_NOTICE, path=root)
    return response


def address(*segments: str, **query: object) -> str:
    """Of a page, from the console's root."""
    given = urlencode({name: value for name, value in query.items() if value}, doseq=True)
    return "/".join(quote(segment, safe="") for segment in segments) + (given and f"?{given}")


def _root(request: Request) -> str:
    return f"{request.scope['console_path']}/"


def _notice(request: Request) -> dict[str, str]:
    undo, _, text = unquote(request.cookies.get(_NOTICE, "")).partition(" ")
    return {"text": text, "undo": undo}
