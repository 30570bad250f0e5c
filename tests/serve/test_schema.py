"""schemathesis makes requests from the server's own OpenAPI document, well formed and not."""

import subprocess
import sys
from pathlib import Path

import pytest

CHECKS = "not_a_server_error,status_code_conformance,content_type_conformance,response_schema_conformance"


@pytest.mark.slow
def test_no_request_brings_a_server_error_or_an_undocumented_answer(project, served, tmp_path):
    project.json("remember", "Orders use integer cents", "--key", "money")
    project.json("plan", "new", "Move to cents")
    done = subprocess.run(
        [
            Path(sys.executable).with_name("schemathesis"), "run", f"{served.url}/openapi.json",
            "--header", f"Authorization: Bearer {served.token('human')}", "--checks", CHECKS,
            "--exclude-operation-id", "stream_changes",  # it never ends
            "--phases", "examples,fuzzing", "--max-examples", "8", "--seed", "1", "--generation-database", "none",
        ],
        cwd=tmp_path, capture_output=True, text=True,
    )  # fmt: skip
    assert done.returncode == 0, done.stdout[-6000:] + done.stderr
