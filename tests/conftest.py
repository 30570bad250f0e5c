import os
import shutil

import pytest
import time_machine
from hypothesis import HealthCheck, settings

from nafuda.base import environment
from nafuda.base.home import private_folder
from nafuda.store import opening, sqlite
from nafuda.store.database import TIMEOUT
from nafuda.store.sqlite import SQLite
from tests.support import tools  # noqa: F401  (it notes the real environment before any test changes it)
from tests.support.fleet import Fleet
from tests.support.project import Clock, Project

settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")

_FOREIGN = ("NAFUDA_", "CLAUDE", "ANTHROPIC_", "CODEX_", "OPENAI_", "GEMINI_", "OPENCODE", "XDG_", "GIT_DIR")
_ALSO_CLEARED = ("CI", "EDITOR", "VISUAL", "PYTHONDONTWRITEBYTECODE", *environment.CLIENT_VARIABLES)
_SQLITE_ALONE = ("sqlite_only", "real_client", "browser", "peer")
_NOT_QUICK = ("slow", "postgres_only", "real_client", "browser", "peer")


def pytest_addoption(parser):
    parser.addoption(
        "--stores", default="sqlite,postgres", help="where to run the tests that use a store: sqlite,postgres"
    )
    parser.addoption(
        "--quick", action="store_true", help="only the fast tests on SQLite, which need nothing installed"
    )


def pytest_configure(config):
    if config.getoption("quick"):
        config.option.stores = "sqlite"
    config.addinivalue_line("markers", "postgres_only(alters_schema=False): about PostgreSQL itself")
    if not set(config.getoption("stores").split(",")) <= {"sqlite", "postgres"}:
        raise pytest.UsageError("--stores takes sqlite, postgres, or sqlite,postgres")


def pytest_collection_modifyitems(config, items):
    if config.getoption("quick"):
        slow = {item for item in items if any(map(item.get_closest_marker, _NOT_QUICK))}
        config.hook.pytest_deselected(items=list(slow))
        items[:] = [item for item in items if item not in slow]


def pytest_generate_tests(metafunc):
    if "store" in metafunc.fixturenames:
        marked = metafunc.definition.get_closest_marker
        own = (
            ["sqlite"] if any(map(marked, _SQLITE_ALONE)) else ["postgres"] if marked("postgres_only") else []
        )
        metafunc.parametrize("store", own or metafunc.config.getoption("stores").split(","), indirect=True)


@pytest.fixture(autouse=True)
def home(tmp_path_factory, monkeypatch):
    """A throwaway HOME and store, and no trace of whatever runs the tests."""
    for name in list(os.environ):
        if name.startswith(_FOREIGN) or name in _ALSO_CLEARED:
            monkeypatch.delenv(name)
    folder = tmp_path_factory.mktemp("home")
    (folder / ".gitconfig").write_text(
        "[user]\nname = test\nemail = test@example.invalid\n[init]\ndefaultBranch = main\n"
    )
    monkeypatch.setenv("HOME", str(folder))
    monkeypatch.setenv("NAFUDA_HOME", str(folder / "nafuda"))
    monkeypatch.setenv("NAFUDA_SEMANTIC", "off")
    return folder


@pytest.fixture(scope="session")
def postgres_server():
    from tests.support.postgres import Server

    with Server() as server:
        yield server


@pytest.fixture
def store(request, home, monkeypatch):
    """Names the kind of store that `project` is in. It starts empty."""
    if getattr(request, "param", "sqlite") == "sqlite":
        yield "sqlite"
        return
    server = request.getfixturevalue("postgres_server")
    marker = request.node.get_closest_marker("postgres_only")
    with server.empty_store(of_its_own=bool(marker and marker.kwargs.get("alters_schema"))) as url:
        monkeypatch.setenv("NAFUDA_DATABASE_URL", url)
        yield "postgres"


@pytest.fixture(scope="session")
def empty_sqlite_store(tmp_path_factory):
    """Copying this is far quicker than running the migrations."""
    path = tmp_path_factory.mktemp("template") / "store.db"
    opening.upgrade(SQLite(str(path), TIMEOUT)).close()
    return path


@pytest.fixture
def project(tmp_path, monkeypatch, store, empty_sqlite_store):
    """A git repository that is a project with one agent, `main`, and no client wired. It is the current folder."""
    # No test cuts the power, so this process need not wait for the disk.
    monkeypatch.setattr(sqlite, "_PRAGMAS", (*sqlite._PRAGMAS, "synchronous = OFF"))
    if not opening.store_exists():
        shutil.copy(empty_sqlite_store, private_folder())
    made = Project.create(tmp_path / "shop")
    monkeypatch.chdir(made.root)
    yield made
    made.close()


@pytest.fixture
def fleet(project, tmp_path):
    made = Fleet(project, tmp_path / "fleet")
    yield made
    made.close()


@pytest.fixture
def keeps_turns(project):
    """Has the project keep turns on PostgreSQL too, where it must ask for that."""
    project.configure('[turns]\nkeep = "90d"')


@pytest.fixture
def rename_host(monkeypatch):
    """Gives a function that changes this process's host name, as a laptop's does with its network."""
    system, name, *rest = os.uname()
    return lambda: monkeypatch.setattr(os, "uname", lambda: os.uname_result((system, f"not-{name}", *rest)))


@pytest.fixture
def clock():
    """Moves this process's time."""
    with time_machine.travel(Clock.START, tick=True) as traveller:
        yield Clock(traveller)
