import pytest


@pytest.fixture
def api(project, fleet):
    """An agent in a stand-in client, in a project with a commit."""
    agent = fleet.client("api", owns="api/**")
    project.write("api/cart.py", "one\n")
    project.commit()
    return agent
