import pytest

from tests.support.serving import Served


@pytest.fixture
def me(request, project):
    """The agent `main`, on the store itself or through a server."""
    if getattr(request, "param", "local") == "local":
        yield project.open("main")
        return
    project.commit()
    with Served(project) as served, served.clone(served.token("main")).open() as remote:
        yield remote
