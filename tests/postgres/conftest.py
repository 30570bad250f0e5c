import os
from contextlib import ExitStack, closing

import pytest

from nafuda.store.opening import open_store


@pytest.fixture
def connections(store):
    """Opens the store, as often as it is called."""
    with ExitStack() as stack:
        yield lambda **options: stack.enter_context(closing(open_store(**options)))


@pytest.fixture
def sql(store, postgres_server):
    """Runs a statement in the test's database, behind nafuda's back."""
    database = os.environ["NAFUDA_DATABASE_URL"].rpartition("@/")[2].partition("?")[0]
    return lambda statement: postgres_server.sql(statement, database)


@pytest.fixture
def machine(tmp_path):
    """Gives the variables under which a command runs as if on the machine of that name."""

    def variables(name):
        (tmp_path / name).mkdir(exist_ok=True)
        (tmp_path / name / "machine").write_text(name)
        return {"NAFUDA_HOME": str(tmp_path / name)}

    return variables
