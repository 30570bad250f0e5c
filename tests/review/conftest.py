import pytest

from nafuda.backend.connection import connect


@pytest.fixture
def backend(project):
    """The person's."""
    with connect(str(project.root)) as opened:
        yield opened
