"""Starting a client as an agent.

Each run brings its own hooks and MCP server, so any folder or worktree will do.
"""

import os
import shutil
from typing import NoReturn

from nafuda.agents import operations as agents
from nafuda.backend import names
from nafuda.backend.base import Backend
from nafuda.base import environment, events
from nafuda.base.errors import Error
from nafuda.base.home import home
from nafuda.base.variables import getenv
from nafuda.clients import CLIENTS, common, gitignore, install, jobs, load
from nafuda.clients.jobs.progress import ProgressReader
from nafuda.clients.protocol import InstallSpec, Job, Launch, Outcome
from nafuda.git import project_keys
from nafuda.sessions import operations as sessions
from nafuda.sessions.briefing import Briefing


def exec_client(backend: Backend, agent: str, name: str | None, arguments: list[str]) -> NoReturn:
    """Replace this process with a client, for a person to use as this agent in the caller's folder."""
    # The new session is this agent's, whoever starts it.
    hints = backend.hints.replace(named=agent, sessions=(), in_client=True, chosen=None)
    briefing = sessions.brief(backend.with_hints(hints))
    name = name or names.find(agents.team(backend), briefing.agent).client or _default_client(backend.root)
    folder = os.path.join(backend.root, backend.relative_folder(backend.root)).rstrip("/")
    client = load(name)
    wired = {events.WIRED_VARIABLE: "1"} if client.SETTINGS_PER_RUN else {}
    project = backend.root if getenv("NAFUDA_PROJECT") else ""
    spec = _prepare(name, folder, arguments, briefing, wired | {"NAFUDA_PROJECT": project})
    launch = client.interactive_launch(spec, arguments)
    env = environment.agent_environment(briefing.agent)
    # The launch names the agent. A client's shared service would keep a name from here for later sessions.
    env = {key: env[key] for key in env.keys() - {"NAFUDA_AGENT", *wired}} | launch.env | {"PWD": folder}
    # Either may have been relative to the folder that is about to be left.
    absolute = {"NAFUDA_PROJECT": backend.root, "NAFUDA_HOME": home()}
    env |= {variable: path for variable, path in absolute.items() if env.get(variable)}
    backend.close()
    try:
        os.chdir(folder)
        os.execvpe(launch.command[0], launch.command, env)
    except OSError as error:
        raise Error(f"{launch.command[0]} could not be started: {error.strerror}. Reinstall it.") from None


def _default_client(root: str) -> str:
    """Return the first client on PATH, preferring one whose settings for the project have nafuda."""
    if not (available := install.available_clients()):
        raise Error(f"No client is on PATH. Install one of {', '.join(CLIENTS)}.")
    return next((name for name in available if install.is_installed(root, name)), available[0])


def prepare_job(name: str, briefing: Briefing, job: Job) -> Launch:
    """Return how to start the client on a job. Run it in `job.folder`, write `stdin` to it, and close that.

    `env` is the process's whole environment. Some clients put a hook's words after the prompt, so the briefing
    opens the prompt itself, and the hooks give it again only after a compaction.
    """
    client = load(name)
    spec = _prepare(name, job.folder, list(job.arguments), briefing, {})
    if not client.SETTINGS_PER_RUN:
        for file in client.settings_files(job.folder):
            gitignore.skip_worktree(file.path)
    prompt = briefing.text + events.WAKE_HEADING + job.prompt
    launch = jobs.load(name).job_launch(spec, job.replace(prompt=prompt))
    env = environment.agent_environment(briefing.agent) | launch.env | {events.WOKEN_VARIABLE: "1"}
    return launch.replace(env=env)


def parse_outcome(name: str, exit_code: int, stdout: str, stderr: str) -> Outcome:
    """Return how a job ended. The exit code is not enough: clients exit with 0 from a blocked prompt."""
    return jobs.load(name).parse_outcome(exit_code, stdout, stderr)


def read_progress(name: str, folder: str = "") -> ProgressReader:
    """Return a reader for one job's output. It joins a message's pieces, and names the call in a denial."""
    return ProgressReader(jobs.load(name), folder)


def reports_cost(name: str) -> bool:
    """Return whether the client says what a job cost in money."""
    return jobs.load(name).REPORTS_COST


def _prepare(
    name: str, folder: str, arguments: list[str], briefing: Briefing, variables: dict[str, str]
) -> InstallSpec:
    """Check that the client can run with nafuda, and install for one that takes no settings per run."""
    client = load(name)
    if not shutil.which(name):
        raise Error(
            f"{client.TITLE} is not installed: `{name}` is not on PATH. Install it, or choose another."
        )
    options = {*arguments[:1], *(word.partition("=")[0] for word in arguments if word.startswith("-"))}
    for option in options & {*client.HOOKLESS_OPTIONS}:
        common.refuse_hookless(client.TITLE, option)
    for place in {folder, project_keys.default_root(folder)}:
        for problem in client.find_problems(place):
            if not problem.expected:  # a run brings what is needed for those that are
                raise Error(f"{client.TITLE} would run without its identity. {problem.message}")
    if not client.SETTINGS_PER_RUN and not install.is_installed(None, name):
        install.install_clients(folder, [name], briefing_bytes=briefing.ceiling)
    variables = {"NAFUDA_AGENT": briefing.agent, **variables}
    return InstallSpec(install.nafuda_command(), "run", briefing.ceiling, variables=variables)
