import pytest

from nafuda.link.connection import connect


@pytest.fixture
def link(project):
    """The person's."""
    with connect(str(project.root)) as opened:
        yield opened
