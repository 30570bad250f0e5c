import pytest

from tests.support.fleet import Fleet


@pytest.fixture
def fleet(project, tmp_path):
    made = Fleet(project, tmp_path / "fleet")
    yield made
    made.close()
