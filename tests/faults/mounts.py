"""Running nafuda on read-only and full disks, in a mount namespace of its own."""

import json
import subprocess

import pytest

from tests.support.project import NAFUDA


def in_own_mounts(project, script):
    """Run a shell script that may mount things, and give the JSON value on each line that it prints."""
    if subprocess.run(["unshare", "--map-root-user", "--mount", "true"]).returncode:
        pytest.skip("needs to make a mount namespace")
    command = [
        "unshare",
        "--map-root-user",
        "--mount",
        "sh",
        "-c",
        f'n() {{ "{NAFUDA}" --json "$@"; }}\n{script}',
    ]
    done = subprocess.run(command, cwd=project.root, capture_output=True, text=True)
    assert "Traceback" not in done.stderr
    return [json.loads(line) for line in done.stdout.splitlines()]
