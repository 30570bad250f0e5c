"""A running console, and the two ways of visiting one: a plain HTTP client, and Chromium."""

import threading
from contextlib import contextmanager
from html.parser import HTMLParser

import httpx

from nafuda.backend.connection import connect
from nafuda.sessions import deferring
from nafuda.web.console.launch import Console
from tests.support import tools


@contextmanager
def running(root, *, wait=False):
    """Gives the guard of a console in a thread of this process. It takes 0.2 s to stop, if one must `wait`."""
    with connect(str(root), cwd=str(root)) as backend:
        backend.prepare = deferring.catch_up  # as every command does
        console = Console(backend)
        thread = threading.Thread(target=console.run)
        thread.start()
        try:
            yield console.guard
        finally:
            console.stop()
            thread.join(None if wait else 0)


@contextmanager
def chromium():
    from playwright.sync_api import expect, sync_playwright

    expect.set_options(timeout=30_000)
    program = tools.debian("chromium", provides="chromium")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=program, args=["--no-proxy-server", "--disable-gpu"]
        )
        yield browser
        browser.close()


def press(page, *keys):
    for key in keys:
        page.keyboard.press(key)
        page.wait_for_selector("body:not([aria-busy])")


def click(scope, name):
    scope.get_by_text(name, exact=True).first.click()
    page = getattr(scope, "page", scope)
    page.wait_for_selector("body:not([aria-busy])")
    page.mouse.move(0, 0)  # or a quick click on the same spot would count as part of this one


def said(page):
    return page.locator("#notice").inner_text()


def plain_client(**options):
    # It speaks no TLS here, and loading certificates is most of what making one costs.
    return httpx.Client(trust_env=False, verify=False, timeout=60, **options)


class Visitor:
    """A client that keeps cookies and runs no script. It has followed `link`."""

    def __init__(self, link, **options):
        self.client = plain_client(follow_redirects=True, **options)
        self.client.base_url = self.root = self.client.get(link).raise_for_status().url

    def get(self, path="", **query):
        return Page(self.client.get(self.root.join(path), params=query or None))

    def post(self, action, **fields):
        return Page(self.client.post(f"do/{action}", data=fields))

    def submit(self, page, action, **typed):
        """Send the page's first form for this action, as a browser would."""
        return self.post(action, **page.form(action) | typed)

    def crawl(self):
        """Every page that links lead to, with each kind of form and of filter only once."""
        waiting, seen = [self.root.path], set()
        while waiting:
            path, _, query = (address := waiting.pop()).partition("?")
            kind = address if path.endswith("/session") else (path, bool(query), "=.nafuda" in query)
            if kind not in seen and path.startswith("/"):
                seen.add(kind)
                yield (page := self.get(address))
                waiting += page.links


class Page(HTMLParser):
    def __init__(self, response):
        super().__init__()
        self.response, self.status, self.url = response, response.status_code, str(response.url)
        self.text, self.tags, self.links, self.forms, self.exact = "", set(), [], [], []
        self._inside = None
        self.feed(response.text)

    def form(self, action):
        return next(fields for target, fields in self.forms if target.endswith(f"/do/{action}"))

    def link(self, part):
        return next(link for link in self.links if part in link)

    def handle_starttag(self, tag, attributes):
        given = dict(attributes)
        self.tags.add(tag)
        self._inside = tag, given
        if tag == "a":
            self.links.append(given["href"])
        elif tag == "form":
            self.forms.append((given["action"], {}))
        elif tag == "input" and "name" in given and (given.get("type") != "checkbox" or "checked" in given):
            self.forms[-1][1][given["name"]] = given.get("value", "on")

    def handle_endtag(self, tag):
        self._inside = None

    def handle_data(self, data):
        self.text += data
        tag, given = self._inside or (None, {})
        if tag == "textarea":
            self.forms[-1][1][given["name"]] = data.removeprefix("\n")
        elif tag == "pre":
            self.exact.append(data.removeprefix("\n"))
