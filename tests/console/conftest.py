import pytest

from tests.console.support import Visitor, chromium, running
from tests.tasks.conftest import api  # noqa: F401


@pytest.fixture
def console(project):
    with running(project.root) as guard:
        yield guard


@pytest.fixture
def visitor(console):
    found = Visitor(console.url)
    yield found
    found.client.close()


@pytest.fixture(scope="module")
def browser():
    with chromium() as launched:
        yield launched


@pytest.fixture
def tab(browser):
    """A script's error, or anything that the security policy stops, fails the test."""
    with browser.new_context(viewport={"width": 1200, "height": 800}) as context:
        page, faults = context.new_page(), []
        page.on("pageerror", lambda error: faults.append(error))
        page.on("console", lambda message: "Content Security" in message.text and faults.append(message.text))
        yield page
    assert faults == []


@pytest.fixture
def page(tab, console):
    tab.goto(console.url)
    tab.root = tab.url
    return tab
