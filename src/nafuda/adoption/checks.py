"""The project's test and set-up commands, as proposals: they wait in config.toml until a person approves them."""

import os
import re
import shlex
from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

from nafuda.adoption.steps import Findings, Project, Step
from nafuda.agents import config, layout, metadata
from nafuda.agents.editing import edit_files
from nafuda.backend.base import Backend
from nafuda.base.errors import BadInput
from nafuda.transfer.records import Skipped

CHECK, SETUP = "land.check", "wake.setup"


class _Tool(NamedTuple):
    file: str  # at the root, which shows that the project uses it
    check: str
    setup: str = ""


# For each language's manifest, the tools that may go with it.
_TOOLS = {
    "pyproject.toml": [
        _Tool("uv.lock", "uv run pytest", "uv sync"),
        _Tool("poetry.lock", "poetry run pytest", "poetry install"),
        _Tool("pdm.lock", "pdm run pytest", "pdm install"),
        *(_Tool(file, "python3 -m pytest") for file in ("pyproject.toml", "pytest.ini", "setup.cfg")),
    ],
    "package.json": [
        _Tool("pnpm-lock.yaml", "pnpm test", "pnpm install --frozen-lockfile"),
        _Tool("yarn.lock", "yarn test", "yarn install"),
        *(_Tool(file, "bun run test", "bun install --frozen-lockfile") for file in ("bun.lock", "bun.lockb")),
        _Tool("package-lock.json", "npm test", "npm ci"),
        _Tool("package.json", "npm test", "npm install --no-package-lock"),
    ],
    "Cargo.toml": [_Tool("Cargo.toml", "cargo test")],
    "go.mod": [_Tool("go.mod", "go test ./...")],
    "build.gradle": [_Tool("gradlew", "./gradlew test")],
    "pom.xml": [_Tool("pom.xml", "mvn test")],
}
_TASK_RUNNERS = {"Makefile": "make", "justfile": "just"}
_PYTEST_FILES = ("pyproject.toml", "uv.lock", "poetry.lock", "setup.cfg", "pytest.ini")


def find(project: Project) -> Findings:
    tools = []
    for manifest, choices in _TOOLS.items():
        try:
            tools += _choose_tool(project.root, manifest, choices)
        except BadInput as error:
            yield Skipped.for_error(manifest, error)
    # A Makefile's tests are taken for all the tests, since they usually run the others.
    testers = list(_find_runners(project.root))[:1] or [tool for tool in tools if tool.check]
    if testers and _is_open(project, CHECK) and "audits" not in project.settings:  # they are its default
        checks = [tool.check for tool in testers]
        yield _step(project.backend, testers[0].file, CHECK, checks, checks)
    if (installers := [tool for tool in tools if tool.setup]) and _is_open(project, SETUP):
        setup = " && ".join(tool.setup for tool in installers)
        setup = shlex.join(["sh", "-c", setup]) if installers[1:] else setup
        yield _step(project.backend, installers[0].file, SETUP, setup, [setup])


def _choose_tool(root: str, manifest: str, choices: list[_Tool]) -> list[_Tool]:
    """Return the first tool whose file is there, if any, without its check if the project has no such tests."""
    found = [tool for tool in choices if os.path.isfile(os.path.join(root, tool.file))][:1]
    if found and manifest.endswith((".json", ".toml")):
        metadata.read_manifest(root, manifest)
    return [tool if _has_tests(root, manifest) else tool._replace(check="") for tool in found]


def _has_tests(root: str, manifest: str) -> bool:
    if manifest == "package.json":
        script = metadata.read_value(root, manifest, "scripts", "test")
        return bool(script) and "no test specified" not in script  # what `npm init` writes
    if manifest == "pyproject.toml":
        return any("pytest" in metadata.read_file(root, name) for name in _PYTEST_FILES)
    return True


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
    with edit_files(backend, {layout.CONFIG: lambda text: text and config.with_setting(text, name, value)}):
        pass  # written, and not approved
