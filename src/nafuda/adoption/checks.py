"""The project's test and set-up commands, as proposals: they wait in config.toml until a person approves them."""

import os
import re
import shlex
from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

from nafuda.adoption.steps import Findings, Project, Step
from nafuda.agents import layout, metadata
from nafuda.agents.editing import edit_files
from nafuda.backend.base import Backend
from nafuda.transfer.importer.project_files import with_setting

CHECK, SETUP = "land.check", "wake.setup"


class _Tool(NamedTuple):
    file: str  # at the root, which shows that the project uses it
    check: str
    setup: str = ""


# For each language, the first tool whose file is there is taken.
_PYTHON = (
    _Tool("uv.lock", "uv run pytest", "uv sync"),
    _Tool("poetry.lock", "poetry run pytest", "poetry install"),
    _Tool("pdm.lock", "pdm run pytest", "pdm install"),
    *(_Tool(file, "python3 -m pytest") for file in ("pyproject.toml", "pytest.ini", "setup.cfg")),
)
_NODE = (
    _Tool("pnpm-lock.yaml", "pnpm test", "pnpm install --frozen-lockfile"),
    _Tool("yarn.lock", "yarn test", "yarn install"),
    *(_Tool(file, "bun run test", "bun install --frozen-lockfile") for file in ("bun.lock", "bun.lockb")),
    _Tool("package-lock.json", "npm test", "npm ci"),
    _Tool("package.json", "npm test", "npm install --no-package-lock"),
)
_OTHERS = (
    _Tool("Cargo.toml", "cargo test"),
    _Tool("go.mod", "go test ./..."),
    _Tool("gradlew", "./gradlew test"),
    _Tool("pom.xml", "mvn test"),
)
_TASK_RUNNERS = {"Makefile": "make", "justfile": "just"}
_PYTEST_FILES = (
    "pyproject.toml",
    "uv.lock",
    "poetry.lock",
    "setup.cfg",
    "pytest.ini",
    "requirements-dev.txt",
)


def find(project: Project) -> Findings:
    tools = list(_find_tools(project.root))
    # A Makefile's tests are taken for all the tests, since they usually run the others.
    runners = list(_find_runners(project.root))[:1]
    checks = [tool.check for tool in runners or tools if tool.check]
    setups = [tool.setup for tool in tools if tool.setup]
    setup = shlex.join(["sh", "-c", " && ".join(setups)]) if setups[1:] else "".join(setups)
    if checks and _is_open(project, CHECK) and "audits" not in project.settings:  # they are its default
        file = next(tool.file for tool in runners or tools if tool.check)
        yield _step(project.backend, file, CHECK, checks, checks)
    if setup and _is_open(project, SETUP):
        yield _step(project.backend, next(tool.file for tool in tools if tool.setup), SETUP, setup, [setup])


def _find_tools(root: str) -> Iterator[_Tool]:
    has_pytest = any("pytest" in metadata.read_file(root, name) for name in _PYTEST_FILES)
    script = metadata.read_value(root, "package.json", "scripts", "test")
    has_script = bool(script) and "no test specified" not in script  # what `npm init` writes
    for tools, has_tests in [
        (_PYTHON, has_pytest),
        (_NODE, has_script),
        *(([tool], True) for tool in _OTHERS),
    ]:
        if tool := next((each for each in tools if os.path.isfile(os.path.join(root, each.file))), None):
            yield tool if has_tests else tool._replace(check="")


def _find_runners(root: str) -> Iterator[_Tool]:
    for file, program in _TASK_RUNNERS.items():
        for target in ("test", "check"):
            if re.search(rf"(?m)^{target}[ \t]*:(?!:?=)", metadata.read_file(root, file)):
                yield _Tool(file, f"{program} {target}")


def _is_open(project: Project, name: str) -> bool:
    return name not in project.settings and name not in project.marks


def _step(backend: Backend, file: str, name: str, value: object, commands: list[str]) -> Step:
    summary = f"{' and '.join(f'`{each}`' for each in commands)}, proposed for {name}"
    return Step("checks", file, len(commands), summary, partial(_propose, backend, name, value), (name,))


def _propose(backend: Backend, name: str, value: object) -> None:
    with edit_files(backend, {layout.CONFIG: lambda text: text and with_setting(text, name, value)}):
        pass  # written, and not approved
