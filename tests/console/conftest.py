import pytest

from tests.console.support import Visitor, running


@pytest.fixture
def console(project):
    with running(project.root) as guard:
        yield guard


@pytest.fixture
def visitor(console):
    found = Visitor(console.url)
    yield found
    found.client.close()
