"""Run the manual's `console` examples, which need a client, a server or a history, and check their output.

Each page has a setup function. It creates what the examples assume, and maps their sample values to real ones.
"""

import re
import shutil

import pytest

from tests.support import postgres
from tests.support.model import say, write
from tests.support.real_clients import Rig
from tests.test_docs import ROOT, assert_printed

RUN_ELSEWHERE = ("uv tool install", "nafuda conformance")  # by test_installing.py and test_conformance.py
# These need a Docker engine, or the service manager of a login session.
NOT_RUN = ("docker ", "systemctl ", "loginctl ", "journalctl ", "launchctl ")
KEEPS_RUNNING = ("nafuda serve", "nafuda review --web")
AGENT = ("agent", "add", "api", "--role", "API engineer", "--purpose", "Keep the API correct")


def transcript(page):
    """The commands of a page, each with the lines that are shown after it."""
    blocks = re.findall(r"^```console\n(.*?)^```", page.read_text("utf-8"), re.S | re.M)
    steps = [step.splitlines() for block in blocks for step in re.split(r"^\$ ", block, flags=re.M)[1:]]
    return [(command, shown) for command, *shown in steps if not command.startswith(RUN_ELSEWHERE + NOT_RUN)]


def plain(rig, request):
    rig.project()
    return {}


def hermes_home(rig, request):
    shutil.copytree(ROOT / "tests/data/samples/hermes", rig.home / ".hermes")
    (rig.home / "webshop").mkdir()
    return {}


def past_sessions_and_hermes(rig, request):
    shutil.copytree(ROOT / "tests/data/samples/transcripts/codex", rig.home / ".codex/sessions")
    root = rig.project()
    for name in (".claude/agents/reviewer.md", ".claude/skills/release/SKILL.md"):
        rig.write(root / name, "---\ndescription: Does its job\n---\nTake care.\n")
    rig.write(root / "Cargo.toml", "")
    folder = ".claude/projects/" + re.sub(r"[^A-Za-z0-9]", "-", str(root))
    session = (ROOT / "tests/data/samples/transcripts/claude/session.jsonl").read_text("utf-8")
    rig.write(f"{folder}/session.jsonl", session.replace("/home/user/project", str(root)))
    rig.write(f"{folder}/memory/MEMORY.md", "- Orders use cents\n")
    return hermes_home(rig, request)


def two_clients(rig, request):
    rig.add_client("claude")
    rig.add_client("codex")
    rig.project()
    rig.check("nafuda", *AGENT, "--client", "claude")
    return {}


def an_agent_in_claude_code(rig, request):
    rig.add_client("claude")
    rig.project("--client", "claude")
    rig.check("nafuda", *AGENT, "--client", "claude")
    return {}


def an_agent_with_a_fix(rig, request):
    an_agent_in_claude_code(rig, request)
    rig.model.script(write("src/total.py", "ROUND = 'half up'"), say("Round totals half up"))
    return {"t4k2m9x7q1bc": "$(nafuda task list | grep -Eo '^t[a-z0-9]{11}')"}


def a_task_that_waits(rig, request):
    real_values = an_agent_with_a_fix(rig, request)
    rig.check("nafuda", "send", "api", "Round the totals", "--wake")
    return real_values


def a_past_session(rig, request):
    rig.project()
    rig.check("nafuda", "remember", "The port is 8081", "--key", "port")
    start = f'{{"hook_event_name": "SessionStart", "session_id": "3f9c1a2e-77", "cwd": "{rig.cwd}"}}'
    rig.check("nafuda", "hook", "claude", input=start)
    return {}


def a_token(rig, request):
    rig.project()
    return {"nafuda_agent_…": rig.check("nafuda", "token", "add", "main").split()[0]}


def an_empty_cluster(rig, request):
    server = request.getfixturevalue("postgres_server")
    rig.install(postgres.programs() / "createdb")
    rig.env |= {"PGHOST": str(server.folder), "PGUSER": "nafuda"}
    rig.project()
    moved_to = server.url(server.new_database(options=""))
    return {
        "postgresql://you@db.internal/nafuda?sslmode=verify-full": f"'{server.url('nafuda')}'",
        "postgresql://you@db.internal/nafuda": f"'{moved_to}'",
    }


SETUPS = {
    "adapters.md": hermes_home,
    "clients.md": two_clients,
    "console.md": plain,
    "getting-started.md": a_task_that_waits,
    "moving-in.md": past_sessions_and_hermes,
    "review.md": a_past_session,
    "steering.md": an_agent_in_claude_code,
    "store.md": an_empty_cluster,
    "tasks.md": an_agent_with_a_fix,
    "teams.md": a_token,
}


def as_script(command):
    if command.startswith(KEEPS_RUNNING):
        return f'exec 3< <(exec {command} 2>&1); read -r line <&3; echo "$line"'
    return f"{{ {command}\n}} <<< 'A prompt, for a client that is waiting for one'"


@pytest.mark.real_client
@pytest.mark.parametrize(
    "page", [p for p in sorted(ROOT.glob("docs/*.md")) if transcript(p)], ids=lambda p: p.name
)
@pytest.mark.slow
def test_the_examples_run_and_print_what_is_shown(tmp_path, request, page):
    with Rig(tmp_path) as rig:
        real_values = SETUPS[page.name](rig, request)
        script = "\n".join(as_script(command) for command, _ in transcript(page))
        for sample, real in real_values.items():
            script = script.replace(sample, real)
        printed = rig.check("bash", "-ec", f"exec 2>&1\n{script}").replace(str(rig.home), "/home/you")
    assert_printed([line for _, shown in transcript(page) for line in shown], printed)
