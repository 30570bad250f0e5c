import pytest

from tests.support.project import Project


@pytest.fixture
def other(project, tmp_path):
    """A second project in the same store."""
    made = Project.create(tmp_path / "other")
    yield made
    made.close()
