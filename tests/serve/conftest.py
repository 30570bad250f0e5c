import pytest

from tests.support.serving import Served


@pytest.fixture
def served(project):
    """A server of the store that `project` is in, with a second agent, `api`."""
    project.add_agent("api")
    project.write("src/cart.py", "def total(items):\n    return sum(item.cents for item in items)\n")
    project.commit()
    with Served(project) as server:
        yield server
