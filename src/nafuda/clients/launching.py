"""Starting a client as an agent.

Each run brings its own hooks and MCP server, so any folder or worktree will do. The `env` of a `Launch` from
this module is the process's whole environment.
"""

import shutil

from nafuda.base import environment, events
from nafuda.base.errors import BadInput, Error
from nafuda.clients import gitignore, install, load
from nafuda.clients.protocol import InstallSpec, Job, Launch, Outcome
from nafuda.git import project_keys
from nafuda.sessions.briefing import Briefing


def prepare_interactive(name: str, briefing: Briefing, folder: str, arguments: list[str]) -> Launch:
    """Return how to start the client in `folder` for a person to use."""
    spec = _prepare(name, folder, arguments, briefing.ceiling)
    client = load(name)
    for problem in client.find_problems(project_keys.default_root(folder)):
        if not problem.expected:  # a run brings what is needed for those that are
            raise Error(f"{client.TITLE} would run without its identity. {problem.message}")
    return _with_agent_environment(client.interactive_launch(spec, arguments), briefing.agent)


def prepare_job(name: str, briefing: Briefing, job: Job) -> Launch:
    """Return how to start the client on a job. Run it in `job.folder`, write `stdin` to it, and close that.

    Some clients put a hook's words after the prompt. So the briefing opens the prompt itself, and the hooks
    give it again only after a compaction.
    """
    client = load(name)
    spec = _prepare(name, job.folder, list(job.arguments), briefing.ceiling)
    if not client.SETTINGS_PER_RUN:
        for file in client.settings_files(job.folder):
            gitignore.skip_worktree(file.path)
    launch = client.job_launch(spec, job.replace(prompt=briefing.text + events.WAKE_HEADING + job.prompt))
    return _with_agent_environment(
        launch.replace(env={**launch.env, events.WOKEN_VARIABLE: "1"}), briefing.agent
    )


def parse_outcome(name: str, exit_code: int, stdout: str, stderr: str) -> Outcome:
    """Return how a job ended. The exit code is not enough: clients exit with 0 from a blocked prompt."""
    return load(name).parse_outcome(exit_code, stdout, stderr)


def _prepare(name: str, folder: str, arguments: list[str], briefing_bytes: int) -> InstallSpec:
    """Check that the client can run with nafuda, and install for one that takes no settings per run."""
    client = load(name)
    if not shutil.which(name):
        raise Error(
            f"{client.TITLE} is not installed: `{name}` is not on PATH. Install it, or choose another."
        )
    for option in {word.partition("=")[0] for word in arguments} & {*client.HOOKLESS_OPTIONS}:
        raise BadInput(f"With {option}, {client.TITLE} would run without its identity. Leave that out.")
    if not client.SETTINGS_PER_RUN and not install.is_installed(None, name):
        install.install_clients(folder, [name], briefing_bytes=briefing_bytes)
    return InstallSpec(install.nafuda_command(), "run", briefing_bytes)


def _with_agent_environment(launch: Launch, agent: str) -> Launch:
    return launch.replace(env=environment.agent_environment(agent) | launch.env)
