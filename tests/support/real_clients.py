"""The four real clients, installed from npm and pointed at the scripted model inside a sandbox.

with Rig(tmp_path, "claude", "codex") as rig:
    rig.project("--client", "claude")
    rig.model.script(call("remember", text="Orders use cents"))
    rig.ask("claude", "Note the money rule")
    assert "Orders use cents" in rig.model.requests[-1].text
"""

import json
import os
import shutil
import sys
from pathlib import Path

from nafuda.clients import load
from tests.support import tools
from tests.support.model import Model
from tests.support.sandbox import Sandbox

PACKAGES = {
    "claude": "@anthropic-ai/claude-code",
    "codex": "@openai/codex",
    "gemini": "@google/gemini-cli",
    "opencode": "opencode-ai",
}
# What a person types after the client's name to ask one thing. The prompt comes last.
HEADLESS = {
    "claude": ["--permission-mode", "manual", "-p"],
    "codex": ["exec"],
    "gemini": ["-p"],
    "opencode": ["run"],
}
# What lets it edit and run commands without asking.
MAY_WORK = {
    "claude": ["--allowedTools", "Write", "Edit", "Bash"],
    "codex": ["--sandbox", "danger-full-access"],
    "gemini": ["--yolo"],
    "opencode": [],
}
# What makes it go on with its last session.
RESUME = {
    "claude": ["--continue"],
    "codex": ["resume", "--last"],
    "gemini": ["--resume", "latest"],
    "opencode": ["--continue"],
}
NAFUDA = Path(sys.executable).parent / "nafuda"
KEY = "dummy-key"


class Rig(Sandbox):
    """A sandbox with nafuda, the named clients and `model`. It uses the same kind of store as the test."""

    def __init__(self, folder, *clients):
        super().__init__(Path(folder) / "rig")
        self.model = Model(self.listen())
        self.python = sys.executable
        self.install(NAFUDA)
        self.env["NAFUDA_HOME"] = str(self.home / "nafuda")
        if url := os.environ.get("NAFUDA_DATABASE_URL"):
            self.env["NAFUDA_DATABASE_URL"] = url
        self.write(".gitconfig", "[user]\nname = Tester\nemail = tester@example.com\n")
        for client in clients:
            self.add_client(client)

    def add_client(self, client):
        package, version = PACKAGES[client], load(client).TESTED_VERSION
        folder = tools.npm_package(f"{client}-{version}", f"{package}@{version}")
        self.install(folder / "node_modules" / ".bin" / client)
        if not (self.bin / "node").exists():
            self.install(_node())
        self.env |= _SETUPS[client](self)

    def project(self, *init_arguments, name="shop"):
        """A git repository with nafuda set up and committed. Commands now start there."""
        self.cwd = self.home.parent / name
        (self.cwd / "src").mkdir(parents=True, exist_ok=True)
        (self.cwd / "src" / "app.py").write_text("print('shop')\n")
        self.check("git", "init", "--quiet", "--initial-branch=main")
        self.check("nafuda", "init", *init_arguments)
        self.commit()
        if (self.cwd / ".opencode").exists():
            _skip_opencodes_install(self.cwd / ".opencode")
        return self.cwd

    def worktree(self, name, *git_options):
        """A linked worktree of the project, beside it."""
        folder = self.cwd.parent / name
        self.check("git", *git_options, "worktree", "add", "--quiet", folder)
        if (folder / ".opencode").exists():
            _skip_opencodes_install(folder / ".opencode")
        return folder

    def trust_in_claude(self):
        """Answer what Claude Code's interface asks on first use."""
        approved = {"customApiKeyResponses": {"approved": [KEY]}, "hasCompletedOnboarding": True}
        self.write(".claude.json", approved | {"projects": {str(self.cwd): {"hasTrustDialogAccepted": True}}})

    def commit(self):
        self.check("git", "add", "--all")
        self.check("git", "commit", "--quiet", "--message", "Save")

    def check(self, *command, **options):
        """The output of a command that must succeed."""
        done = self.run(*command, **options)
        assert done.returncode == 0, f"{command} exited {done.returncode}:\n{done.stdout}\n{done.stderr}"
        return done.stdout

    def ask(self, client, prompt, *arguments, agent=None, **options):
        """One headless session: of the plain client, or through `nafuda run` if an agent is named."""
        start = ["nafuda", "run", agent, "--client", client, "--"] if agent else [client]
        *mode, last = HEADLESS[client]
        words = [last, *arguments] if client in ("codex", "opencode") else [*mode, *arguments, last]
        if client == "codex" and not agent:
            words[1:1] = ["--trust", "--dangerously-bypass-hook-trust"]  # stands for the person's review
        return self.run(*start, *words, prompt, **options)

    def converse(self, client, prompts, *arguments):
        """One headless session of several prompts, in which the client may work. Returns the session's turns."""
        for number, prompt in enumerate(prompts):
            done = self.ask(
                client, prompt, *MAY_WORK[client], *arguments, *(RESUME[client] if number else [])
            )
            assert done.returncode == 0, done.stderr
        return self.last_turns()

    def last_turns(self):
        """The turns that are stored of the latest session."""
        latest = json.loads(self.check("nafuda", "sessions", "--json"))[0]
        return json.loads(self.check("nafuda", "sessions", latest["id"], "--json"))["turns"]

    def write(self, name, content):
        """Put a file in the home folder."""
        (self.home / name).parent.mkdir(parents=True, exist_ok=True)
        (self.home / name).write_text(content if isinstance(content, str) else json.dumps(content))

    def close(self):
        super().close()
        self.model.close()


def _node():
    """The machine's Node.js if Gemini CLI can run on it, or else a newer one."""
    node = shutil.which("node", path=tools.REAL_ENVIRONMENT["PATH"])
    if int(tools.run(node, "--version")[1:].partition(".")[0]) >= 20:
        return node
    return tools.npm_package("node-22", "node@22") / "node_modules" / ".bin" / "node"


def _claude(rig):
    return {
        "ANTHROPIC_BASE_URL": rig.model.url,
        "ANTHROPIC_API_KEY": KEY,
        "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
        "CLAUDE_CODE_MAX_RETRIES": "0",
    }


def _codex(rig):
    rig.write(
        ".codex/config.toml",
        'model = "gpt-6.3-astra"\nmodel_provider = "mock"\nmodel_auto_compact_token_limit = 50000\n'
        "check_for_update_on_startup = false\n[analytics]\nenabled = false\n[features]\nplugins = false\n"
        f'[model_providers.mock]\nname = "mock"\nbase_url = "{rig.model.url}/v1"\n'
        'env_key = "MOCK_KEY"\nwire_api = "responses"\nrequest_max_retries = 0\nstream_max_retries = 0\n',
    )
    return {"MOCK_KEY": KEY}


def _gemini(rig):
    settings = {
        "security": {"auth": {"selectedType": "gemini-api-key"}},
        "model": {"name": "gemini-2.5-pro"},
        "general": {"maxAttempts": 1, "enableAutoUpdate": False, "enableAutoUpdateNotification": False},
        "privacy": {"usageStatisticsEnabled": False},
        "tools": {"useRipgrep": False},
    }
    rig.write(".gemini/settings.json", settings)
    return {
        "GOOGLE_GEMINI_BASE_URL": rig.model.url,
        "GEMINI_API_KEY": KEY,
        "GEMINI_CLI_TRUST_WORKSPACE": "true",
        "GEMINI_CLI_NO_RELAUNCH": "1",  # or it starts twice, to raise its memory limit
    }


def _skip_opencodes_install(folder):
    """Or at each start it tries to install its plugin library there, which is slow and cannot succeed offline."""
    (folder / "node_modules").mkdir(exist_ok=True)
    lock = {"packages": {"": {"dependencies": {"@opencode-ai/plugin": "*"}}}}
    (folder / "package-lock.json").write_text(json.dumps(lock))
    (folder / ".gitignore").write_text("node_modules\npackage-lock.json\n.gitignore\n")


def _opencode(rig):
    provider = {
        "npm": "@ai-sdk/openai-compatible",
        "options": {"baseURL": f"{rig.model.url}/v1", "apiKey": KEY},
        "models": {"mock": {"limit": {"context": 200_000, "output": 8000}}},
    }
    settings = {"provider": {"mock": provider}, "model": "mock/mock", "autoupdate": False, "snapshot": False}
    settings |= {"lsp": False, "formatter": False}  # or an edit has it try to download them
    rig.write(".config/opencode/opencode.json", settings)
    _skip_opencodes_install(rig.home / ".config/opencode")
    rig.write("models.json", {})
    return {
        "OPENCODE_MODELS_PATH": str(rig.home / "models.json"),  # reading its own list takes half of a run
        "OPENCODE_DISABLE_MODELS_FETCH": "1",
        "npm_config_offline": "true",
        "BUN_JSC_useDFGJIT": "0",  # a short run never earns back the optimiser's time
    }


_SETUPS = {"claude": _claude, "codex": _codex, "gemini": _gemini, "opencode": _opencode}
