import pytest

from nafuda.hook import warm_server


@pytest.fixture(params=["cold", "warm"])
def warm_and_cold(request, project):
    """Runs a test twice: with hooks that answer by themselves, and with this process answering for them."""
    if request.param == "cold":
        yield
        return
    with warm_server.serving(str(project.root)):
        yield
